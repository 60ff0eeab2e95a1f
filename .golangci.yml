version: "2"
run:
  tests: true
  build-tags: [interop, image]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, ginkgolinter, gocritic, gocyclo, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    gocyclo:
      min-complexity: 22
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: var-naming
        - name: indent-error-flow
        - name: receiver-naming
    depguard:
      rules:
        api:
          files: ["**/api/**"]
          deny:
            - {pkg: github.com/countersign/countersign, desc: api holds types and imports nothing of ours}
        core:
          files: ["**/approvals/**", "**/internal/**", "!**/internal/ui/**", "!$test"]
          deny:
            - {pkg: github.com/countersign/countersign/controllers, desc: imports point inward}
            - {pkg: github.com/countersign/countersign/integrations, desc: imports point inward}
            - {pkg: github.com/countersign/countersign/internal/ui, desc: imports point inward}
        gate:
          files: ["**/approvals/**", "!$test"]
          deny:
            - {pkg: net/http, desc: the gate knows no channel}
        controllers:
          files: ["**/controllers/**", "**/internal/ui/**", "!$test"]
          deny:
            - {pkg: github.com/countersign/countersign/integrations, desc: cmd wires integrations in through interfaces}
        integrations:
          files: ["**/integrations/**", "!$test"]
          deny:
            - {pkg: github.com/countersign/countersign/controllers, desc: cmd wires controllers in through interfaces}
        people:
          files: ["**/controllers/**", "**/integrations/**", "!$test"]
          deny:
            - {pkg: github.com/countersign/countersign/internal/ui, desc: only cmd and tests import what faces people}
        product:
          files: ["!**/test/**", "!**/cmd/sandbox/**", "!$test"]
          deny:
            - {pkg: github.com/countersign/countersign/test, desc: stand-ins stay out of the product}
        real-server:
          deny:
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test on a real API server}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [staticcheck], text: "ST1001", path: "_test\\.go$"}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/countersign/countersign]
