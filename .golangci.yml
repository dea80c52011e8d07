version: "2"

run:
  timeout: 30m
  allow-serial-runners: true
  build-tags: [matrix, soak, real]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - funlen
    - gochecknoinits
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    funlen:
      lines: 90
      statements: 60
    gocognit:
      min-complexity: 30
    depguard:
      rules:
        # Imports run down this list only, as docs/architecture.md explains. A name that ends in $ is one
        # package, and any other includes those below it.
        cli:
          list-mode: strict
          files: ["**/internal/cli/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/render
            - github.com/replank/replank/internal/client
            - github.com/replank/replank/internal/pool
            - github.com/replank/replank/internal/roll
            - github.com/replank/replank/internal/manifest
            - github.com/replank/replank/internal/kube
            - github.com/replank/replank/internal/finding
            - k8s.io
            - sigs.k8s.io
            - github.com/go-logr
            - github.com/prometheus
            - github.com/spf13
            - golang.org/x
        terraform:
          list-mode: strict
          files: ["**/internal/terraform/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/render
            - github.com/replank/replank/internal/client
            - github.com/replank/replank/internal/pool
            - github.com/replank/replank/internal/roll
            - github.com/replank/replank/internal/provider$
            - github.com/replank/replank/internal/provider/ibm
            - github.com/replank/replank/internal/storage/systems
            - github.com/replank/replank/internal/kube
            - github.com/replank/replank/internal/finding
            - k8s.io
            - sigs.k8s.io
            - github.com/go-logr
            - github.com/hashicorp
        render:
          list-mode: strict
          files: ["**/internal/render/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/render
            - github.com/replank/replank/internal/client
            - github.com/replank/replank/internal/roll
            - github.com/replank/replank/internal/finding
            - k8s.io
            - charm.land
            - github.com/charmbracelet
            - github.com/dustin/go-humanize
        client:
          list-mode: strict
          files: ["**/internal/client/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/client
            - github.com/replank/replank/internal/operator
            - github.com/replank/replank/internal/controller
            - github.com/replank/replank/internal/pool
            - github.com/replank/replank/internal/roll
            - github.com/replank/replank/internal/provider$
            - github.com/replank/replank/internal/provider/clouds
            - github.com/replank/replank/internal/storage$
            - github.com/replank/replank/internal/storage/kubeapi
            - github.com/replank/replank/internal/storage/systems
            - github.com/replank/replank/internal/manifest
            - github.com/replank/replank/internal/kube
            - github.com/replank/replank/internal/finding
            - k8s.io
            - sigs.k8s.io
            - github.com/go-logr
            - golang.org/x
        operator:
          list-mode: strict
          files: ["**/internal/operator/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/operator
            - github.com/replank/replank/internal/controller
            - github.com/replank/replank/internal/provider$
            - github.com/replank/replank/internal/provider/clouds
            - k8s.io
            - sigs.k8s.io
            - github.com/go-logr
            - github.com/prometheus
        controller:
          list-mode: strict
          files: ["**/internal/controller/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/controller
            - github.com/replank/replank/internal/pool
            - github.com/replank/replank/internal/roll
            - github.com/replank/replank/internal/provider$
            - github.com/replank/replank/internal/provider/clouds
            - github.com/replank/replank/internal/storage$
            - github.com/replank/replank/internal/storage/kubeapi
            - github.com/replank/replank/internal/storage/systems
            - github.com/replank/replank/internal/storage/zfs/localpv
            - github.com/replank/replank/internal/manifest
            - github.com/replank/replank/internal/kube
            - k8s.io
            - sigs.k8s.io
            - github.com/cyphar
            - github.com/fluxcd
            - github.com/go-logr
            - github.com/gofrs
            - github.com/google
            - github.com/prometheus
            - github.com/robfig
            - golang.org/x
        # These only decide: no client, file or network. forbidigo keeps the clock out too.
        pure:
          list-mode: strict
          files: ["**/internal/pool/**", "**/internal/roll/**", "!$test"]
          allow:
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/pool
            - github.com/replank/replank/internal/roll
            - github.com/replank/replank/internal/provider$
            - github.com/replank/replank/internal/storage$
            - github.com/replank/replank/internal/kube/expression
            - github.com/replank/replank/internal/kube/marks
            - github.com/replank/replank/internal/finding
            - k8s.io/api/
            - k8s.io/apimachinery/pkg/api/
            - k8s.io/apimachinery/pkg/apis
            - k8s.io/apimachinery/pkg/labels
            - k8s.io/apimachinery/pkg/runtime
            - k8s.io/apimachinery/pkg/selection
            - k8s.io/apimachinery/pkg/types
            - k8s.io/apimachinery/pkg/util
            - k8s.io/component-helpers
            - k8s.io/utils/ptr
            - github.com/go-logr/logr
            - github.com/google/uuid
            - cmp
            - crypto/sha256
            - encoding
            - errors
            - fmt
            - hash
            - iter
            - maps
            - math
            - path$
            - reflect
            - regexp
            - slices
            - strconv
            - strings
            - time
            - unicode
        roll:
          files: ["**/internal/roll/**", "!$test"]
          deny:
            - pkg: github.com/replank/replank/internal/pool
              desc: pool comes before roll
        lifecycle:
          files: ["**/internal/roll/lifecycle/**"]
          deny:
            - pkg: github.com/replank/replank/internal/roll/capacity
              desc: a step knows its pool only through the interface Capacity
        provider:
          list-mode: strict
          files: ["**/internal/provider/**", "!$test", "!**/providertest/**"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/provider
            - github.com/replank/replank/internal/kube
            - github.com/replank/replank/internal/finding
            - k8s.io
            - github.com/Azure
            - github.com/IBM
            - github.com/aws
            - github.com/evanphx
            - github.com/spf13
            - golang.org/x
            - google.golang.org
        storage:
          list-mode: strict
          files: ["**/internal/storage/**", "!$test", "!**/storagetest/**", "!**/internal/sandbox/**"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/storage
            - github.com/replank/replank/internal/kube
            - github.com/replank/replank/internal/finding
            - k8s.io
            - sigs.k8s.io
            - github.com/go-logr
            - github.com/prometheus
            - go.yaml.in
            - golang.org/x
        manifest:
          list-mode: strict
          files: ["**/internal/manifest/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/manifest
            - github.com/replank/replank/internal/kube
            - k8s.io
            - sigs.k8s.io
            - github.com/hbollon
            - go.yaml.in
            - golang.org/x
        kube:
          list-mode: strict
          files: ["**/internal/kube/**", "**/internal/finding/**", "**/api/v1alpha1/**", "!$test"]
          allow:
            - $gostd
            - github.com/replank/replank/api
            - github.com/replank/replank/internal/kube
            - k8s.io
            - sigs.k8s.io
            - github.com/google
            - golang.org/x
        # A model shares nothing with the code that it tests, but for the API's types.
        sandbox:
          list-mode: strict
          files: ["**/internal/sandbox/**"]
          allow:
            - $gostd
            - github.com/replank/replank/internal/sandbox
            - github.com/replank/replank/test
            - github.com/replank/replank/charts
            - github.com/replank/replank/api
            - k8s.io
            - sigs.k8s.io
            - github.com/IBM
            - github.com/aws
            - github.com/evanphx
            - github.com/go-logr
            - github.com/google
            - github.com/jackc
            - github.com/spf13
            - go.etcd.io
            - golang.org/x
        programs:
          files: ["**/cmd/replank/**", "**/cmd/terraform-provider-replank/**"]
          deny:
            - pkg: github.com/replank/replank/internal/sandbox
              desc: replank reaches the sandbox as it reaches production
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: a decision gets its time as an argument
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [funlen, forbidigo]
      - path-except: internal/(pool|roll)/
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/replank/replank]
