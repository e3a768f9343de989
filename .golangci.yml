version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, ineffassign, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: ["(*nexus/config.Problem).Suggest"] # it returns its receiver
    gocritic:
      disabled-checks: [appendAssign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
