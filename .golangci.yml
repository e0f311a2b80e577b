version: "2"

run:
  # Several checkouts on one machine take turns instead of failing.
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - gocyclo
    - intrange
    - loggercheck
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        product:
          files: ["!$test", "!**/test/**"]
          deny:
            - pkg: github.com/stencil-scheduler/stencil/test
              desc: the product does not depend on its tests
            - pkg: go.etcd.io
              desc: stencil does not link etcd
            - pkg: k8s.io/kubernetes/cmd/kube-apiserver
              desc: stencil does not link the API server
        tests:
          files: ["!**/test/stencil-sandbox/**"]
          deny:
            - pkg: github.com/stencil-scheduler/stencil/test/stencil-sandbox
              desc: it is a module of its own, with the API server in it; use the harness
    gocyclo:
      min-complexity: 20
    modernize:
      disable:
        - newexpr # ptr.To is how Kubernetes code says it.
        - stringsbuilder # It flags loops of two or three short strings.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - comments
      - std-error-handling

formatters:
  enable:
    - gci
    - gofmt
  settings:
    gci:
      sections: [standard, default, localmodule]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
