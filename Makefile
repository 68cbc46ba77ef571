# Most targets need only Go, make and git: the modules under tools/ pin every other program.
# Those that need more say so, and .ci/install installs it.

REPLICAS ?= 3
WORKERS ?= 3
DEMO_DIR ?= .demo
SEED ?= 1
DURATION ?= 3m
SOAK ?= 30m
SCENARIO ?=
IMAGEFLAGS ?=

# The race detector needs cgo, which Go turns off where there is no C compiler.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
WITH_RACE := CGO_ENABLED=$(if $(RACE),1,0) go test $(RACE)
# Every other build goes without, and so shares its compiled packages with the image.
export CGO_ENABLED := 0
TESTFLAGS ?=

CONTROLLER_GEN := go tool -modfile=tools/gen/go.mod controller-gen
GOLANGCI_LINT := $$(go tool -modfile=tools/lint/go.mod -n golangci-lint)
CHART := charts/shardfleet
GENERATED := api charts docs/reference internal/cli/join shard
MODULES := . examples/jobset-operator tools/dashboards tools/image tools/reference

# -count=1, as the test cache cannot see that the replicas' code has changed. make lint runs vet.
E2E_FLAGS := -count=1 -vet=off -timeout=30m
E2E := $(WITH_RACE) $(E2E_FLAGS)
LARGE := go test $(E2E_FLAGS)
APART := browser|chart|differential|install|monitoring|operators|upgrade

.PHONY: help build image demo programs lint generate verify
.PHONY: test test-unit test-e2e test-chart test-monitoring test-browser test-install test-operators test-upgrade test-kueue test-wide test-library test-estimates chaos sabotage soak bench
.NOTPARALLEL:

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/shardfleet.
	go build -o bin/shardfleet ./cmd/shardfleet

image: ## Build bin/shardfleet-image.tar for amd64 and arm64. IMAGEFLAGS=-help lists the options.
	go -C tools/image run . -source='$(CURDIR)' $(IMAGEFLAGS)

demo: ## Run a hub, WORKERS workers and REPLICAS replicas in DEMO_DIR, until Ctrl-C.
	go build -o bin/demo ./e2e/demo
	@exec bin/demo -replicas='$(REPLICAS)' -workers='$(WORKERS)' -dir='$(DEMO_DIR)'

test: test-unit test-e2e ## Run the unit and end-to-end tests.

test-unit: ## Run the tests that need no API server.
	$(WITH_RACE) -vet=off $(TESTFLAGS) $$(go list ./... | grep -v '/e2e/')
	go test -vet=off $(TESTFLAGS) ./controllers/quota/internal/simulation
	go -C tools/image test $(TESTFLAGS) ./...
	go -C tools/reference test -count=1 $(TESTFLAGS) ./...

# -p=2, as a package spends about half its time waiting for Leases.
test-e2e: programs ## Run the end-to-end tests.
	$(E2E) -p=2 -parallel=3 $$(go list ./e2e/... | grep -vE '/e2e/($(APART))$$') $(TESTFLAGS)

test-chart: programs ## Render the chart, and install it on an API server. Needs helm.
	$(E2E) ./e2e/chart $(TESTFLAGS)

test-monitoring: programs ## Test the alerts and dashboards. Needs prometheus and promtool.
	$(E2E) ./e2e/monitoring $(TESTFLAGS)

test-browser: programs ## Test shardfleet dashboard. Needs chromium and chromedriver.
	$(E2E) ./e2e/browser $(TESTFLAGS)

test-install: ## Install the chart and the image on a real kubelet. Needs root and a node's programs.
	$(E2E) ./e2e/install $(TESTFLAGS)

# -parallel=32, as each test mostly waits for an operator.
test-operators: programs ## Run every kind of job with its real operator, on a hub and on a worker.
	$(E2E) -parallel=32 ./e2e/operators $(TESTFLAGS)

test-upgrade: programs ## Upgrade a fleet under load from the last release. Needs git history.
	$(E2E) ./e2e/upgrade $(TESTFLAGS)

test-kueue: programs ## Compare what Kueue and the fleet admit, for the cohorts of SEED. Needs Linux, and builds Kueue.
	$(LARGE) -v -timeout=0 -parallel=10 ./e2e/differential -seed='$(SEED)' $(TESTFLAGS)

test-wide: programs ## Run the tests of size at their full size.
	$(LARGE) -v -p=1 -parallel=1 -run='TestAWideQuota|TestFleetStaysRight|TestSkewedLoad|TestAFlood|TestABurst' ./e2e/quota ./e2e/sharding ./e2e/fairness ./e2e/dispatch -wide $(TESTFLAGS)

test-library: programs ## Shard JobSet's operator under 500 JobSets, and build the guide's example outside the checkout. Needs git.
	$(LARGE) -v -run='TestTheJobSetOperator|TestAModuleElsewhere' ./e2e/library -wide $(TESTFLAGS)

test-estimates: programs ## Compare estimated starts with real ones, for the Jobs of SEED.
	$(LARGE) -v -run=TestEstimates ./e2e/cli -estimates -seed='$(SEED)' $(TESTFLAGS)

chaos: programs ## Judge every promise under the faults of SEED, for DURATION.
	$(LARGE) -v -timeout=0 -run=TestPromisesHold ./e2e/chaos -seed='$(SEED)' -duration='$(DURATION)' $(TESTFLAGS)

sabotage: programs ## Show that make chaos catches builds that lack a safeguard.
	$(LARGE) -v -run=TestABuildWithout ./e2e/chaos -sabotage -seed='$(SEED)' $(TESTFLAGS)

soak: programs ## Rebalance for SOAK, and fail if memory, goroutines or connections grow.
	$(LARGE) -v -timeout=0 -run=TestNothingGrows ./e2e/chaos -soak='$(SOAK)' $(TESTFLAGS)

bench: programs ## Run every benchmark, or the one that SCENARIO names. Needs Linux.
	@case '$(SCENARIO)' in ''|scaleout|memory|dispatch|utilisation|placement|cohorts|backlog|gate|restart|failover|growth|large|library) ;; \
		*) echo 'SCENARIO is one of scaleout, memory, dispatch, utilisation, placement, cohorts, backlog, gate, restart, failover, growth, large and library.' >&2; exit 2;; esac
	$(LARGE) -timeout=0 -run='^$$' -bench='(?i)Benchmark$(SCENARIO)' -benchtime=1x ./e2e/bench $(TESTFLAGS)

programs: ## Build the control plane and the operators into the user's cache, if they are not there.
	@go run ./e2e/internal/binaries/prefetch

lint: ## Run go vet and golangci-lint.
	@lint=$(GOLANGCI_LINT) && for module in $(MODULES); do \
		echo "linting $$module"; (cd $$module && go vet ./... && "$$lint" run ./...) || exit; \
	done

generate: ## Write deep copies, CRDs, the hub's RBAC, join's manifest, dashboards and references from the code.
	$(CONTROLLER_GEN) object paths=./api/...
	$(CONTROLLER_GEN) crd rbac:roleName=shardfleet paths=./... output:crd:dir=$(CHART)/manifests/hub output:rbac:dir=$(CHART)/manifests/hub
	go run ./internal/jobkind/catalog/genrights $(CHART)/manifests/worker/account.yaml
	cp $(CHART)/manifests/worker/account.yaml internal/cli/join/zz_generated.account.yaml
	cp $(CHART)/manifests/hub/shardfleet.dev_shardmaps.yaml shard/zz_generated.shardmaps.yaml
	go -C tools/dashboards run . '$(CURDIR)/$(CHART)'
	go -C tools/reference run . '$(CURDIR)'

# Compares with the working tree and not with HEAD, so that it also serves before a commit.
verify: ## Fail if generate changes any file.
	@before=$$(mktemp -d) && trap 'rm -rf "$$before"' EXIT && tar -cf - $(GENERATED) | tar -xf - -C "$$before" && \
	$(MAKE) --no-print-directory generate && \
	for dir in $(GENERATED); do \
		diff -ru "$$before/$$dir" $$dir || { echo 'Generated files were stale and have been rewritten: commit them.' >&2; exit 1; }; \
	done
