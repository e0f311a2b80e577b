.DEFAULT_GOAL := help
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c

# Each set of compiler flags compiles Kubernetes anew, which takes minutes, so every
# target has this one. Debugging information takes a sixth of the compiler's time.
# Kustomize's Go plugins would keep the linker from dropping dead code.
export GOFLAGS := $(shell go env GOFLAGS) -gcflags=all=-dwarf=false -tags=kustomize_disable_go_plugin_support
# A compiler ends before it needs to collect garbage.
GO_BUILD := GOGC=off GOMEMLIMIT=2GiB go build -ldflags=-w
GO_TEST := go test -vet=off -ldflags=-w
# Stencil uses no unsafe pointers, and checking them takes a fifth of its time.
RACE := -race -gcflags='all=-dwarf=false -d=checkptr=0'

# The linter and the API server would spend much of their time collecting garbage.
# The benchmarks keep Go's defaults.
check test lint generate verify: export GOGC ?= 400
check test lint generate verify: export GOMEMLIMIT ?= 6GiB
check test: export KUBE_CACHE_MUTATION_DETECTOR := true
check test: export RAPID_SEED ?= 1

# The slowest go first, or they would end on one core with the other idle.
PACKAGES ?= $(addprefix ./test/,e2e/chaos e2e/replay e2e/admission e2e/install e2e/cli e2e/sandbox e2e/shards oracle gangs) ./...
# An end-to-end package spends about half of its time waiting.
TEST_FLAGS ?= -p 4

# The race detector has nothing to find in these, where no two goroutines share
# anything. Any other package runs under it. "make test SEQUENTIAL=" spares none.
SEQUENTIAL ?= test/oracle test/gangs test/gpus policies% deploy% internal/hami internal/instant internal/quantity internal/shard/assign \
	$(addprefix cmd/stencil/internal/,config document get manifest policies% root term version why) \
	$(addprefix scheduler/internal/,arbiter class cluster decision fullness inspect labelindex nodeset pending placement preemption publish quota ranking refusal) \
	$(addprefix scheduler/internal/,reservation resources state topology workload) \
	$(addprefix test/internal/,bench bench/kubescheduler bench/perfsuite% bench/results bench/synthetic timeline trace)

MODULE := github.com/stencil-scheduler/stencil
# Go is asked once, and only by a target that needs the list.
tested = $(eval tested := $(or $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' $(PACKAGES)),$(error no tests in $(PACKAGES))))$(tested)
end_to_end = $(filter $(MODULE)/test/e2e/%,$(tested))
raced = $(filter-out $(end_to_end) $(addprefix $(MODULE)/,$(SEQUENTIAL)),$(tested))

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/stencil and bin/stencil-sandbox (10 minutes the first time)
	$(GO_BUILD) -o bin/ ./cmd/stencil ./test/stencil-sandbox

.PHONY: demo
demo: build ## Watch Stencil place pods on a local cluster
	bin/stencil-sandbox demo

.PHONY: check
check: lint ## Lint, then run all but the end-to-end tests, without the race detector
	@$(GO_TEST) $(TEST_FLAGS) $(filter-out $(end_to_end),$(tested))

# An end-to-end test only drives programs, so the race detector is in the stencil
# that it starts. Without GORACE, each of those would sleep a second at its exit.
.PHONY: test
test: export GORACE := atexit_sleep_ms=0
test: ## Run all tests, with the race and cache mutation detectors
	$(if $(end_to_end),$(GO_BUILD) -buildvcs=false -o bin/test/ ./test/stencil-sandbox)
	$(if $(end_to_end),$(GO_BUILD) -buildvcs=false -o bin/test/race-false/ ./cmd/stencil)
	$(if $(end_to_end),$(GO_BUILD) -buildvcs=false $(RACE) -o bin/test/race-true/ ./cmd/stencil)
	@status=0; \
	$(if $(raced),$(GO_TEST) $(RACE) $(TEST_FLAGS) $(raced) || status=1;) \
	$(if $(filter-out $(raced),$(tested)),STENCIL_PREBUILT=1 $(GO_TEST) -timeout 30m $(TEST_FLAGS) $(filter-out $(raced),$(tested)) || status=1;) \
	exit $$status

# Kubernetes 1.34 has no mutating policies, so it needs the webhook.
APISERVER_1_34 ?= $(CURDIR)/bin/tools/kubernetes-1.34/bin/kube-apiserver

$(CURDIR)/bin/tools/kubernetes-1.34/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set APISERVER_1_34 to the full path of a kube-apiserver." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(@D)/..) --channel conda-forge kubernetes-server=1.34

.PHONY: test-1.34
test-1.34: $(APISERVER_1_34) ## Run the main job on Kubernetes 1.34 from conda-forge, in webhook mode
	$(GO_TEST) -count=1 -timeout 30m ./test/e2e/admission -v -run OlderKubernetes -apiserver $<

# The last release: its source, from the history, and its program.
RELEASED := $(CURDIR)/bin/released/d81b5f6

$(RELEASED)/bin/stencil:
	mkdir -p $(RELEASED)
	git archive $(notdir $(RELEASED)) | tar -x -C $(RELEASED)
	cd $(RELEASED) && GOWORK=off $(GO_BUILD) -buildvcs=false -o bin/ ./cmd/stencil

.PHONY: test-upgrade
test-upgrade: $(RELEASED)/bin/stencil ## Have the last release hand over to this tree's scheduler under load
	$(GO_TEST) -count=1 -timeout 30m ./test/e2e/install -v -run HandsOver -released $(RELEASED)

# A folder with kubelet and kube-proxy, at most three releases older than the sandbox.
NODE_PROGRAMS ?= $(CURDIR)/bin/tools/node-1.34/bin

$(CURDIR)/bin/tools/node-1.34/bin/kubelet:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set NODE_PROGRAMS to the full path of a folder with kubelet and kube-proxy." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(@D)/..) --channel conda-forge kubernetes-node=1.34

.PHONY: test-node
test-node: $(NODE_PROGRAMS)/kubelet $(RELEASED)/bin/stencil ## Run the chart and its work under a real kubelet and containerd; needs root
	@type containerd runc ip iptables /bin/busybox /usr/lib/cni/bridge >/dev/null || { \
		echo "On Debian: apt-get install containerd runc containernetworking-plugins iproute2 iptables busybox-static" >&2; exit 1; }
	$(GO_TEST) -count=1 -timeout 40m -exec $(CURDIR)/test/e2e/node/contain ./test/e2e/node -v -node-programs $(NODE_PROGRAMS) -released $(RELEASED)

OPERATORS := $(CURDIR)/bin/operators

.PHONY: test-operators
test-operators: ## Build JobSet, LeaderWorkerSet, Kubeflow, KubeRay, Volcano, Kueue and Karpenter, and run their workloads
	cd test/operators && GOWORK=off $(GO_BUILD) -buildvcs=false -o $(OPERATORS)/ tool ./...
	$(GO_TEST) -count=1 -timeout 30m -parallel 8 ./test/e2e/operators -v -operators $(OPERATORS) $(OPERATORS_FLAGS)

.PHONY: soak
soak: ## Check a million decisions against kube-scheduler's plugins, 20,000 histories of gangs, and odd objects
	$(GO_TEST) -timeout 60m ./test/oracle -v -run Random -decisions 1000000 $(SOAK_FLAGS)
	$(GO_TEST) -timeout 0 ./test/gangs -run 'Random|Hostile' -seeds 20000 -hostile-seeds 10000 -timed-seeds 3000 -move-seeds 10000
	$(GO_TEST) -timeout 60m ./scheduler -run OddObjects -odd-clusters 2000

.PHONY: chaos
chaos: ## Run the long form of the fault suite; CHAOS_FLAGS=-seed=N repeats a run
	$(GO_TEST) -count=1 -timeout 90m ./test/e2e/chaos -v -seed 0 -passes 3 -scale 3 -unhurried -churn 200000 $(CHAOS_FLAGS)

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
verify: ## Regenerate, and fail if a generated file was stale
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
