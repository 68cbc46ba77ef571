version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errname
  - errorlint
  - gocheckcompilerdirectives
  - gocritic
  - intrange
  - loggercheck
  - makezero
  - misspell
  - modernize
  - nilnesserr
  - nolintlint
  - nosprintfhostport
  - promlinter
  - reassign
  - revive
  - unconvert
  - usestdlibvars
  - wastedassign
  settings:
    depguard:
      # Imports run one way, down the package map in docs/architecture.md.
      rules:
        everywhere:
          deny:
          - {pkg: k8s.io/kubernetes, desc: it cannot be imported without replace lines}
        api:
          files: ["**/api/v1alpha1/*.go", "!$test"]
          allow: [$gostd, k8s.io/api/, k8s.io/apimachinery/]
        below-cli:
          files: ["${base-path}/internal/app/**", "${base-path}/controllers/**", "${base-path}/internal/workload/**", "${base-path}/internal/jobkind/**", "${base-path}/shard/**", "${base-path}/coordinator/**", "${base-path}/lease/**", "${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/internal/cli, desc: imports run down the package map}]
        below-app:
          files: ["${base-path}/controllers/**", "${base-path}/internal/workload/**", "${base-path}/internal/jobkind/**", "${base-path}/shard/**", "${base-path}/coordinator/**", "${base-path}/lease/**", "${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/internal/app, desc: imports run down the package map}]
        below-controllers:
          files: ["${base-path}/internal/workload/**", "${base-path}/internal/jobkind/**", "${base-path}/shard/**", "${base-path}/coordinator/**", "${base-path}/lease/**", "${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/controllers, desc: imports run down the package map}]
        below-workload:
          files: ["${base-path}/internal/jobkind/**", "${base-path}/shard/**", "${base-path}/coordinator/**", "${base-path}/lease/**", "${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/internal/workload, desc: imports run down the package map}]
        below-jobkind:
          files: ["${base-path}/shard/**", "${base-path}/coordinator/**", "${base-path}/lease/**", "${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/internal/jobkind, desc: imports run down the package map}]
        below-shard:
          files: ["${base-path}/coordinator/**", "${base-path}/lease/**", "${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/shard$, desc: imports run down the package map}]
        below-coordinator:
          files: ["${base-path}/lease/**", "${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/coordinator, desc: imports run down the package map}]
        below-lease:
          files: ["${base-path}/internal/sharding/**", "${base-path}/internal/kube/**"]
          deny: [{pkg: github.com/shardfleet/shardfleet/lease, desc: imports run down the package map}]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/shardfleet/shardfleet]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
