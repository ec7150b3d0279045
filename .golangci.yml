version: "2"

run:
  build-tags: [integration]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nakedret
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        functions:
          files: ["**/functions/**", "**/internal/**", "!**/internal/demo/**", "!**/internal/rig/**", "!**/internal/seed/**", "!$test"]
          deny:
            - pkg: stackhand/internal/sandbox
              desc: the sandbox must not end up in a function
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
