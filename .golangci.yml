version: "2"

run:
  build-tags: [e2e, soak]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush and printing
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allow-types-before: "*testing.T,testing.TB"
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: var-naming
    # Data flows one way: see docs/architecture.md. Tests may reach across.
    depguard:
      rules:
        binary:
          files: ["$all", "!**/e2e/**"]
          deny:
            - { pkg: sigs.k8s.io/controller-runtime, desc: only the end-to-end tests may link it }
            - { pkg: k8s.io/client-go/kubernetes, desc: use the dynamic client to keep the binary small }
            - { pkg: k8s.io/client-go/informers, desc: use tools/cache to keep the binary small }
        licence:
          files: ["$all"]
          deny:
            - { pkg: github.com/grafana/loki/v3, desc: Loki's main module is AGPL }
        model:
          list-mode: strict
          files: ["${config-path}/model/**", "!$test"]
          allow: [$gostd]
        ingest:
          files: ["${config-path}/ingest/**", "!$test"]
          deny:
            - { pkg: tokenwatch/detectors, desc: ingest knows nothing of findings }
            - { pkg: tokenwatch/remediate, desc: ingest knows nothing of repairs }
            - { pkg: tokenwatch/web, desc: ingest knows nothing of pages }
            - { pkg: tokenwatch/internal/slinky, desc: ingest knows nothing of Tokens }
            - { pkg: tokenwatch/internal/kube, desc: ingest knows nothing of Tokens }
        detectors:
          files: ["${config-path}/detectors/**", "!$test"]
          deny:
            - { pkg: tokenwatch/ingest, desc: detectors know nothing of sources }
            - { pkg: tokenwatch/remediate, desc: detectors know nothing of repairs }
            - { pkg: tokenwatch/web, desc: detectors know nothing of pages }
            - { pkg: tokenwatch/internal/kube, desc: detectors do no I/O }
            - { pkg: tokenwatch/internal/store, desc: detectors do no I/O }
            - { pkg: k8s.io/client-go, desc: detectors do no I/O }
            - { pkg: net/http, desc: detectors do no I/O }
        remediate:
          files: ["${config-path}/remediate/**", "!$test"]
          deny:
            - { pkg: tokenwatch/ingest, desc: remediate knows nothing of log formats }
            - { pkg: tokenwatch/detectors, desc: remediate reads findings from the report }
            - { pkg: tokenwatch/web, desc: remediate serves no HTTP }
            - { pkg: github.com/gin-gonic/gin, desc: remediate serves no HTTP }
        web:
          files: ["${config-path}/web/**", "!$test"]
          deny:
            - { pkg: tokenwatch/ingest, desc: web knows nothing of parsing }
            - { pkg: tokenwatch/detectors, desc: web knows nothing of parsing }
            - { pkg: tokenwatch/internal/analysis, desc: web knows nothing of parsing }
            - { pkg: tokenwatch/remediate, desc: web knows nothing of Kubernetes }
            - { pkg: tokenwatch/internal/kube, desc: web knows nothing of Kubernetes }
            - { pkg: k8s.io, desc: web knows nothing of Kubernetes }
        parts:
          files:
            - "${config-path}/ingest/**"
            - "${config-path}/detectors/**"
            - "${config-path}/remediate/**"
            - "${config-path}/web/**"
            - "!$test"
          deny:
            - { pkg: tokenwatch/internal/service, desc: the service is made of these parts }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
