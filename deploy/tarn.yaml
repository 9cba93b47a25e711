# Every process gets the same file. docs/configuration.md has TLS, SASL and registries.
organization: local
clusters:
  - id: lkc-local
    name: main
    environment: env-local
    brokers: [kafka:19092]
