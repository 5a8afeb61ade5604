export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: help run build test lint e2e screenshot bench bench-secrets profile soak manifests dist clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## Open the dashboard on an example incident (needs only Go; ARGS adds flags)
	go build -o bin/replay ./examples/replay
	@data=$$(mktemp -d) && : >"$$data/incident.log" || exit; \
		bin/replay examples/incident.log >>"$$data/incident.log" & \
		trap 'kill $$! 2>/dev/null; rm -rf "$$data"' EXIT; trap : HUP INT TERM; \
		bin/tokenwatch serve --follow "$$data/incident.log" --open --data-dir "$$data" $(ARGS)

build: ## Build bin/tokenwatch
	go build -o bin/tokenwatch ./cmd/tokenwatch

test: ## Run the tests that need only Go
	go test ./...

# The make of macOS finds a program on the PATH above only by way of env.
# The linter's cache holds absolute paths, and loses sight of a nolint in another checkout, so each has its own.
lint: ## Run go vet, gofmt and golangci-lint, installing that if it is missing
	@hack/install-tools.sh lint
	go vet -tags e2e,soak ./...
	env GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" golangci-lint run

# One package at a time: Chromium would starve the tests that run against the clock.
e2e: ## Run the tests on real components, installing those that are missing (ARGS adds flags)
	@hack/install-tools.sh e2e
	go test -tags e2e -count=1 -p=1 -timeout=20m ./e2e/... $(ARGS)

screenshot: ## Retake docs/images/ from the example incident, in Chromium
	@hack/install-tools.sh e2e
	CI=true go test -tags e2e -count=1 ./e2e/browser -run TestScreenshots -screenshots "$(CURDIR)/docs/images"

bench: build ## Time analyze beside mtail and ripgrep, installing those if missing (ARGS adds flags; with none, serve and bench-secrets follow)
	@hack/install-tools.sh bench
	go build -o bin/bench ./bench
	@bin/bench $(ARGS)
	@$(if $(ARGS),,bin/bench -serve && $(MAKE) --no-print-directory bench-secrets)

bench-secrets: ## Measure check and serve on 5,000 Secrets in a real API server (ARGS adds flags)
	@hack/install-tools.sh cluster
	go test -C e2e/bench -tags e2e,soak -count=1 -timeout=0 $(ARGS)

profile: ## Retake the CPU profile by which the compiler optimises the program
	go test -trimpath ./bench -run '^$$' -bench Analyze -benchtime 5s -o bin/bench.test -cpuprofile cmd/tokenwatch/default.pgo

soak: ## Guard 100 faulty Tokens through 20 minutes of restarts (ARGS=-for=2m shortens it)
	@hack/install-tools.sh e2e
	go test -C e2e/soak -tags e2e,soak -count=1 -timeout=0 -v $(ARGS)

manifests: ## Generate deploy/manifests/tokenwatch.yaml from the chart, installing helm if it is missing
	@hack/install-tools.sh helm
	@rendered=$$(helm template tokenwatch deploy/chart --namespace tokenwatch) && \
		printf '%s\n' '# Generated from deploy/chart by "make manifests". Do not edit.' "$$rendered" >deploy/manifests/tokenwatch.yaml

dist: ## Build a release into dist/, installing GoReleaser and helm if they are missing (VERSION names it; PLATFORMS=linux/amd64 narrows it)
	@hack/install-tools.sh dist
	@hack/dist.sh dist

clean: ## Remove what was built or installed into the checkout
	rm -rf bin dist .tools
