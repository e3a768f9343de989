version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, ineffassign, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: # each returns a problem that is already recorded
        - (*nexus/config.Problem).Suggest
        - (*nexus/config.Problem).Among
        - (*nexus/query.Error).Suggest
        - (*nexus/sqljob.converter).refuse
    gocritic:
      disabled-checks: [appendAssign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
