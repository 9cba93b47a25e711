# Run `make` for a list of targets. docs/testing.md says what each needs.

PKGS ?= ./...
PYTHON ?= python3
PREFIX ?= $(HOME)/.local
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

TARN_TOOLS ?= .tools
override TARN_TOOLS := $(abspath $(TARN_TOOLS))
export TARN_TOOLS

# Every target compiles with the same settings, so they share one build cache.
export CGO_ENABLED := 0
override GOFLAGS := $(filter-out -trimpath,$(GOFLAGS)) -trimpath
export GOFLAGS
export AWS_EC2_METADATA_DISABLED := true

# .ci/run takes this version from conda-forge.
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= $(TARN_TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)

# Each prints the path of a Python environment, which it installs if needed.
INTEROP_ENV = $(PYTHON) test/interop/harness/tools.py
RUFF_ENV = $(INTEROP_ENV) ruff

RACE ?= $(if $(shell command -v $(firstword $(shell go env CC))),1)

.PHONY: help build install dist run test lint lint-go lint-python format interop interop-quick chaos chaos-quick bench clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/tarn, bin/api, bin/worker and bin/gateway
	go build -o bin/ ./cmd/...

install: build ## Copy tarn, tarn-api, tarn-worker and tarn-gateway into PREFIX/bin (default ~/.local)
	install -d "$(PREFIX)/bin"
	install bin/tarn "$(PREFIX)/bin/tarn"
	set -e; for name in api worker gateway; do install bin/$$name "$(PREFIX)/bin/tarn-$$name"; done

dist: ## Pack the binaries, docs and deployment files into dist/, for each of PLATFORMS
	set -e; for platform in $(PLATFORMS); do \
		name=tarn-$$platform; \
		rm -rf dist/$$name; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -ldflags=-s -o dist/$$name/bin/ ./cmd/...; \
		cp -R LICENSE README.md docs deploy dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done

run: ## Start all of Tarn in one process, with a demo table (ARGS adds flags)
	go build -o bin/ ./cmd/tarn
	exec bin/tarn dev --demo $(ARGS)

test: ## Run the Go tests, with the race detector if there is a C compiler (PKGS, ARGS, RACE=0)
	$(if $(filter 1,$(RACE)),CGO_ENABLED=1 go test -race,go test) $(PKGS) $(ARGS)

lint: lint-go lint-python ## Run every linter

lint-go: $(GOLANGCI_LINT) ## Check types, then run golangci-lint, which includes go vet (PKGS)
	go build -o /dev/null $(PKGS)
	$(GOLANGCI_LINT) run $(PKGS)
	go vet ./internal/parquet/zstdframe # golangci-lint does not check assembly

lint-python: ## Run ruff
	env=$$($(RUFF_ENV)) && "$$env/bin/ruff" check . && "$$env/bin/ruff" format --check .

format: ## Format Go and Python
	go fmt ./...
	env=$$($(RUFF_ENV)) && "$$env/bin/ruff" check --select I --fix . && "$$env/bin/ruff" format .

interop: build ## Check Tarn against real Kafka and outside clients (ARGS goes to pytest)
	env=$$($(INTEROP_ENV)) && cd test/interop && "$$env/bin/python" -m pytest $(ARGS)

interop-quick: ## Run the part of interop that CI runs
	$(MAKE) interop ARGS='-m quick $(ARGS)'

chaos: build ## Break Tarn's processes and servers at random, then check the tables (ARGS goes to pytest)
	env=$$($(INTEROP_ENV)) && cd test/chaos && "$$env/bin/python" -m pytest $(ARGS)

chaos-quick: ## Run the short form of chaos
	$(MAKE) chaos ARGS='-m quick $(ARGS)'

bench: build ## Measure Tarn beside Apache Iceberg's Kafka Connect sink (ARGS=--help)
	env=$$($(INTEROP_ENV)) && PYTHONPATH=test/interop "$$env/bin/python" test/bench $(ARGS)

clean: ## Remove the binaries and archives
	rm -rf bin dist

$(GOLANGCI_LINT):
	@scripts/install-go-tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION) $@
