version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - dupl
    - errorlint
    - gocyclo
    - intrange
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      comparison: false # system calls return bare error numbers
    gocyclo:
      min-complexity: 22
    revive:
      rules:
        - {name: exported, arguments: [disableChecksOnMethods]}
        - name: package-comments
        - name: indent-error-flow
        - name: redefines-builtin-id
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
