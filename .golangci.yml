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
      # Imports point down the layers in docs/architecture.md. Tests may reach up to the harness.
      rules:
        functions:
          files: ["**/functions/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli, desc: a function links only its own resource}
            - {pkg: stackhand/internal/dev, desc: the sandbox must not end up in a function}
            - {pkg: stackhand/internal/provider, desc: a function links only its own resource}
        dev:
          files: ["**/internal/dev/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
        provider:
          files: ["**/internal/provider/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
            - {pkg: stackhand/internal/dev/, desc: imports point down}
        resource:
          files: ["**/internal/resource/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
            - {pkg: stackhand/internal/dev/, desc: imports point down}
            - {pkg: stackhand/internal/provider, desc: imports point down}
        ecs-ecr-lightsail:
          files: ["**/internal/ecs/**", "**/internal/ecr/**", "**/internal/lightsail/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
            - {pkg: stackhand/internal/dev/, desc: imports point down}
            - {pkg: stackhand/internal/provider, desc: imports point down}
            - {pkg: stackhand/internal/resource/, desc: imports point down}
        iam:
          files: ["**/internal/iam/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
            - {pkg: stackhand/internal/dev/, desc: imports point down}
            - {pkg: stackhand/internal/provider, desc: imports point down}
            - {pkg: stackhand/internal/resource/, desc: imports point down}
            - {pkg: stackhand/internal/ecs/, desc: imports point down}
            - {pkg: stackhand/internal/ecr/, desc: imports point down}
            - {pkg: stackhand/internal/lightsail/, desc: imports point down}
        state:
          files: ["**/internal/state/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
            - {pkg: stackhand/internal/dev/, desc: imports point down}
            - {pkg: stackhand/internal/provider, desc: imports point down}
            - {pkg: stackhand/internal/resource/, desc: imports point down}
            - {pkg: stackhand/internal/ecs/, desc: imports point down}
            - {pkg: stackhand/internal/ecr/, desc: imports point down}
            - {pkg: stackhand/internal/lightsail/, desc: imports point down}
            - {pkg: stackhand/internal/iam/, desc: imports point down}
        cfn:
          files: ["**/internal/cfn/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
            - {pkg: stackhand/internal/dev/, desc: imports point down}
            - {pkg: stackhand/internal/provider, desc: imports point down}
            - {pkg: stackhand/internal/resource/, desc: imports point down}
            - {pkg: stackhand/internal/ecs/, desc: imports point down}
            - {pkg: stackhand/internal/ecr/, desc: imports point down}
            - {pkg: stackhand/internal/lightsail/, desc: imports point down}
            - {pkg: stackhand/internal/iam/, desc: imports point down}
            - {pkg: stackhand/internal/state, desc: imports point down}
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: stackhand/internal/cli/, desc: imports point down}
            - {pkg: stackhand/internal/dev/, desc: imports point down}
            - {pkg: stackhand/internal/provider, desc: imports point down}
            - {pkg: stackhand/internal/resource/, desc: imports point down}
            - {pkg: stackhand/internal/ecs/, desc: imports point down}
            - {pkg: stackhand/internal/ecr/, desc: imports point down}
            - {pkg: stackhand/internal/lightsail/, desc: imports point down}
            - {pkg: stackhand/internal/iam/, desc: imports point down}
            - {pkg: stackhand/internal/state, desc: imports point down}
            - {pkg: stackhand/internal/cfn/, desc: imports point down}
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
