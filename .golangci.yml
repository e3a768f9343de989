version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, ineffassign, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
