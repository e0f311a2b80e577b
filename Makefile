.DEFAULT_GOAL := help
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c

# Each set of compiler flags compiles Kubernetes anew, which takes minutes, so
# every target keeps to Go's defaults. Leaving out DWARF only speeds up linking.
GO_BUILD := go build -ldflags=-w

# Only packages with tests: the others include the API server, which must not be
# compiled under the race detector. The oracle goes first: it keeps one core busy
# for minutes, and at the end it would leave the others idle.
PACKAGES ?= ./test/oracle $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...)
# An end-to-end package runs a control plane, which keeps a core busy.
TEST_FLAGS ?= -p 2

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/stencil and bin/stencil-sandbox (10 minutes the first time)
	$(GO_BUILD) -o bin/ ./cmd/stencil ./test/stencil-sandbox

.PHONY: demo
demo: build ## Watch Stencil place pods on a local cluster
	bin/stencil-sandbox demo

# Without GORACE, each of several hundred programs would sleep a second at its exit.
.PHONY: test
test: ## Run all tests, with the race and cache mutation detectors
	$(GO_BUILD) -buildvcs=false -o bin/test/ ./test/stencil-sandbox
	@GORACE=atexit_sleep_ms=0 KUBE_CACHE_MUTATION_DETECTOR=true RAPID_SEED=$${RAPID_SEED:-1} go test -race -vet=off -ldflags=-w -timeout 30m $(TEST_FLAGS) $(PACKAGES)

# Kubernetes 1.34 has no mutating policies, so it needs the webhook.
APISERVER_1_34 ?= $(CURDIR)/bin/tools/kubernetes-1.34/bin/kube-apiserver

$(CURDIR)/bin/tools/kubernetes-1.34/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set APISERVER_1_34 to the full path of a kube-apiserver." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(@D)/..) --channel conda-forge kubernetes-server=1.34

.PHONY: test-1.34
test-1.34: $(APISERVER_1_34) ## Run the main job on Kubernetes 1.34 from conda-forge, in webhook mode
	go test -vet=off -ldflags=-w -count=1 -timeout 30m ./test/e2e/admission -v -run OlderKubernetes -apiserver $<

.PHONY: soak
soak: ## Check a million random decisions against kube-scheduler's plugins
	go test -vet=off -ldflags=-w -timeout 60m ./test/oracle -v -run Random -decisions 1000000 $(SOAK_FLAGS)

.PHONY: chaos
chaos: ## Run the long form of the fault suite; CHAOS_FLAGS=-seed=N repeats a run
	go test -vet=off -ldflags=-w -count=1 -timeout 90m ./test/e2e/chaos -v -seed 0 -passes 3 -scale 3 -unhurried -churn 200000 $(CHAOS_FLAGS)

.PHONY: bench
bench: build ## Measure Stencil beside kube-scheduler; BENCH_FLAGS=--quick is shorter
	bin/stencil-sandbox bench $(BENCH_FLAGS)

.PHONY: lint
lint: ## Run golangci-lint, which includes go vet and the formatters
	.ci/golangci-lint run ./... ./test/stencil-sandbox/...

.PHONY: generate
generate: ## Regenerate the generated files
	go generate ./...

.PHONY: verify
verify: ## Fail if a generated file is stale
	.ci/verify

.PHONY: image
image: ## Build the image into dist/image; IMAGE=REGISTRY/REPOSITORY:TAG also pushes it
	go run ./deploy/internal/release -version '$(VERSION)' -push '$(IMAGE)' image

.PHONY: release
release: ## Write the files of release VERSION=vX.Y.Z into dist/release
	go run ./deploy/internal/release -version '$(VERSION)' release

.PHONY: clean
clean: ## Delete what was built
	rm -rf bin dist out
