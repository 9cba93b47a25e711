version: "2"

run:
  allow-parallel-runners: true

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - gocheckcompilerdirectives
    - govet
    - ineffassign
    - misspell
    - nilnesserr
    - nolintlint
    - staticcheck
    - unconvert
    - unused
  settings:
    misspell:
      mode: restricted # comments only: strings hold vendors' field names
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # QF are matters of taste. ST1005: errors that reach users start with
      # names such as Kafka. ST1000 and ST102x demand comments that say nothing.
      checks: [all, -QF*, -ST1000, -ST1005, -ST1020, -ST1021, -ST1022]
    depguard:
      # Imports point one way: cmd, internal, projections, events, domain.
      rules:
        domain:
          files: ["${base-path}/domain/**", "!$test"]
          deny:
            - { pkg: tarn/events, desc: domain imports nothing else of Tarn }
            - { pkg: tarn/projections, desc: domain imports nothing else of Tarn }
            - { pkg: tarn/internal, desc: domain imports nothing else of Tarn }
            - { pkg: os, desc: domain does no I/O }
            - { pkg: net/http, desc: domain does no I/O }
            - { pkg: github.com/nats-io, desc: domain does no I/O }
            - { pkg: github.com/twmb/franz-go, desc: domain does no I/O }
            - { pkg: github.com/apache, desc: domain does no I/O }
            - { pkg: github.com/aws, desc: domain does no I/O }
            - { pkg: github.com/Azure, desc: domain does no I/O }
            - { pkg: math/rand, desc: randomness comes in as an argument }
            - { pkg: crypto/rand, desc: randomness comes in as an argument }
        events:
          files: ["${base-path}/events/**", "!$test"]
          deny:
            - { pkg: tarn/projections, desc: events imports only domain }
            - { pkg: tarn/internal, desc: events imports only domain }
        projections:
          files: ["${base-path}/projections/**", "!$test"]
          deny:
            - { pkg: tarn/internal, desc: projections imports only events and domain }
        engine:
          files:
            - "${base-path}/internal/{column,record,decode,parquet,storage,lake,delta}/**"
            - "!$test"
          deny:
            - { pkg: tarn/internal/api, desc: the table engine knows nothing of the API }
            - { pkg: tarn/projections, desc: the table engine knows nothing of the read models }
        decoders:
          files: ["${base-path}/internal/decode/**", "!$test"]
          deny:
            - { pkg: github.com/twmb/franz-go/pkg/kgo, desc: decoders see only bytes and column buffers }
            - { pkg: github.com/apache/arrow-go, desc: decoders see only bytes and column buffers }
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      # A test's own HTTP helpers close the body, which the linter cannot see.
      - { path: _test\.go, linters: [bodyclose] }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
