SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

CONTROLLER_GEN_VERSION := v0.23.0
CONTROLLER_GEN := .tools/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
CRDS := internal/kube/install/crds

# Everything is built as a release is, so that all targets share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
# The race detector needs cgo, and cgo a C compiler.
RACE = $(shell command -v "$$(go env CC)" >/dev/null && echo -race)
WITH_RACE = $(if $(RACE),CGO_ENABLED=1)
# `make lint` vets, and debug information is most of the time that linking takes.
GO_TEST := go test -vet=off -ldflags=-w
TEST_BIN := bin/e2e
# A sandbox keeps about one core busy.
SANDBOXES ?= $(shell getconf _NPROCESSORS_ONLN | awk '{ print ($$1 > 8 ? 8 : $$1) }')
# Go's test cache cannot see the programs that a test runs.
WITH_SANDBOXES = REPLANK_BIN=$(TEST_BIN) $(GO_TEST) -count=1 -timeout 3h -parallel $(SANDBOXES)
SHARDS := 16
SEEDS := 100000
KILLS := 200
FUZZ := 30s
BENCH := .
REAL := .
SKIP :=
SYSTEMS :=
ROLLS := 10
CEPH_ROLLS := 3
# Sandboxes mostly wait, and are meant to load each other.
AT_ONCE := 5

.PHONY: help build karpenter dist generate check-generated lint fast test test-programs test-real e2e soak repeat fuzz bench demo demo-reboot demo-ceph

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build replank, its Terraform provider and the sandbox into bin/
	go build -ldflags=-w -o bin/ ./cmd/...

dist: ## Build the release archives into dist/; PLATFORMS and VERSION are optional
	@hack/dist.sh

demo: build ## Roll a practice cluster: IBM Cloud, Longhorn, 9 nodes
	@bash hack/demo.sh

demo-reboot: build ## Reboot a practice cluster in place: no cloud, Longhorn, 6 nodes
	@bash hack/demo-reboot.sh

demo-ceph: build ## Roll a practice cluster that runs real Ceph
	@bash hack/demo-ceph.sh

fast: ## Run the tests that need no sandbox
	$(GO_TEST) -short ./...

# Packages that start a control plane go one at a time, lest they starve each other.
# In those, replank itself runs under the race detector. The simulation has one goroutine.
test: test-programs ## Run the tests, with the race detector
	@[ -n "$(RACE)" ] || echo "note: there is no C compiler, so the race detector is off"
	$(WITH_RACE) $(GO_TEST) $(RACE) $$(hack/packages.sh light | grep -v /test/sim)
	$(GO_TEST) ./test/sim
	$(WITH_SANDBOXES) -p 1 $$(hack/packages.sh heavy)

# replank is built as a release is, since the race detector's build cannot run in an empty image.
test-real: build ## Run the tests on real kubelets, Cluster API, OpenZFS and Ceph 18, as root; REAL and SKIP choose by name
	REPLANK_BIN=bin $(GO_TEST) -count=1 -timeout 3h -parallel $(SANDBOXES) -p 1 -tags real -run '^TestReal.*($(REAL))' -skip '$(SKIP)' \
		$$(grep -rl --include='*_test.go' '^//go:build.*\breal\b' . | xargs dirname | sort -u)

karpenter: ## Build real Karpenter into bin/, for `replank-sandbox up --cloud karpenter`
	go -C test/karpenter build -ldflags=-w -o "$(CURDIR)/bin/karpenter-kwok" .

e2e: test-programs ## Run the fault matrices; SHARD=1 to 16 runs a part
	@tests=$$(hack/shard.sh $(SHARDS) $(SHARD)); set -x; \
	$(WITH_SANDBOXES) -v -p 1 -tags matrix -run "$$tests" ./test/e2e ./test/ship ./test/terraform
	[ "$(or $(SHARD),1)" != 1 ] || $(GO_TEST) -tags matrix -parallel 8 -run Contract ./internal/provider/...

soak: build ## Simulate SEEDS rolls under random faults, and kill replank KILLS times in the sandbox
	go test -count=1 -timeout 0 -tags soak ./test/sim -seeds $(SEEDS)
	REPLANK_BIN=bin go test -count=1 -timeout 0 -parallel $(SANDBOXES) -v -tags soak -run Kills ./test/soak -kills $(KILLS)

repeat: build ## Roll each storage system ROLLS times, and Ceph CEPH_ROLLS times; SYSTEMS="mayastor cstor" chooses
	rm -rf bin/repeat-logs
	REPLANK_BIN=bin $(GO_TEST) -count=1 -timeout 0 -v -tags soak -run AgainAndAgain ./test/soak \
		-systems '$(SYSTEMS)' -rolls $(ROLLS) -ceph-rolls $(CEPH_ROLLS) -at-once $(AT_ONCE) -logs "$(CURDIR)/bin/repeat-logs"

fuzz: ## Fuzz each parser for FUZZ: a time, or a count such as 500x
	@hack/fuzz.sh $(FUZZ)

bench: build ## Measure every target of docs/performance.md; BENCH=Reference runs one
	REPLANK_BIN=bin go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./bench

# The linter's cache holds absolute paths, so another checkout's would replay findings that are excused here.
lint: ## Run golangci-lint and go vet
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" golangci-lint run ./...
	go vet -tags matrix,soak,real ./...

generate: $(CONTROLLER_GEN) ## Regenerate the CRDs, deep copies, roles and plain manifests
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=$(CRDS)
	CONTROLLER_GEN=$(CONTROLLER_GEN) hack/manifests.sh

check-generated: $(CONTROLLER_GEN) ## Fail if generated files are out of date
	@fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir="$$fresh/crds" output:object:dir="$$fresh"; \
	diff -ru $(CRDS) "$$fresh/crds" && diff -u api/v1alpha1/zz_generated.deepcopy.go "$$fresh/zz_generated.deepcopy.go" || \
	{ echo "error: generated files are out of date. Run \`make generate\`." >&2; exit 1; }
	CONTROLLER_GEN=$(CONTROLLER_GEN) hack/manifests.sh --check

# The sandbox is built without the race detector, which would slow every test.
test-programs:
	go build -ldflags=-w -o $(TEST_BIN)/ $(filter-out ./cmd/replank,$(wildcard ./cmd/*))
	$(WITH_RACE) go build -ldflags=-w $(RACE) -o $(TEST_BIN)/ ./cmd/replank
	$(TEST_BIN)/replank-sandbox install

$(CONTROLLER_GEN):
	GOBIN="$(CURDIR)/$(@D)" go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
