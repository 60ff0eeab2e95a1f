CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/countersign
CONTROLLER_GEN_VERSION := v0.22.0
CONTROLLER_GEN := $(CACHE)/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(CACHE)/apidiff-$(APIDIFF_VERSION)/apidiff
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
IMAGE_PLATFORMS ?= linux/amd64 linux/arm64
REVISION ?= $(shell git rev-parse HEAD)
DIST ?= dist
# Both save resident memory. Without the first, Kustomize imports package plugin, and the linker then keeps every unused
# symbol. Without the second, Google's storage client brings in xDS for a gRPC transport that it is not asked to use.
TAGS := kustomize_disable_go_plugin_support,disable_grpc_modules

.PHONY: image image-root test-image FORCE
.PHONY: build demo test test-fast interop soak bench dist lint generate chart check-generated check-api cluster-binaries object-store gitea helm-kustomize browser

build:
	go build -tags $(TAGS) -o bin/ ./cmd/countersign ./cmd/sandbox
	ln -sf countersign bin/kubectl-countersign
	ln -sf countersign bin/kubectl_complete-countersign

demo: build cluster-binaries
	@exec bin/sandbox --dir bin/demo --demo $(if $(filter-out 0,$(AUTO)),--auto)

# The packages that have tests, among those that the patterns match. A broken one is listed too, so that go test reports it.
tested = go list -e -f '{{if or .TestGoFiles .XTestGoFiles .Error}}{{.ImportPath}}{{end}}' $(1)

# Tests named TestSlow... need an API server, a browser or the built program, and so do the suites below test/.
test-fast:
	@{ $(call tested,./...) | grep -v /test/; echo ./test/tiers ./test/manual; } | COUNTERSIGN_TEST_FAST=1 sh test/run.sh bin/test/plain -tags $(TAGS) -skip '^TestSlow'

# The longest suites start first, and the others pass beside them. make lint vets.
# The API servers take most of the time, and less of it when they collect garbage less often.
test: export GORACE = atexit_sleep_ms=0
test: export GOGC = $(if $(COUNTERSIGN_TEST_RACE),100,300)
test: cluster-binaries object-store gitea helm-kustomize browser
	@$(call tested,./test/e2e ./test/soak ./test/upgrade ./test/install ./...) | \
	  sh test/run.sh $(if $(COUNTERSIGN_TEST_RACE),bin/test/race -race,bin/test/plain) -tags $(TAGS) -timeout 60m -p 3

soak: cluster-binaries
	go test -count=1 -timeout 0 ./test/soak -v -ginkgo.v -ginkgo.timeout=40m -ginkgo.focus="$(or $(ONLY),storm|prevail|fleet)" \
	  -proposals=$(or $(PROPOSALS),200) -outages=$(or $(OUTAGES),16) $(if $(SEED),-ginkgo.seed=$(SEED))

bench: build cluster-binaries
	go run ./test/bench --program bin/countersign --dir bin/bench $(if $(SIZES),--sizes $(SIZES)) $(if $(MEMBERS),--members $(MEMBERS)) $(if $(PROFILE),--profile)

# The program as it is shipped, for a platform such as linux/arm64. Go knows whether it is up to date.
# Without Git's state in it, a clone and the Dockerfile's copy of the source give the same bytes.
static = $(foreach platform,$(1),bin/static/$(platform)/countersign)
bin/static/%/countersign: FORCE
	CGO_ENABLED=0 GOOS=$(*D) GOARCH=$(*F) go build -tags $(TAGS) -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$(VERSION)" -o $@ ./cmd/countersign
FORCE:

dist: $(call static,$(PLATFORMS))
	rm -rf $(DIST)/countersign-* $(DIST)/SHA256SUMS
	set -e; for platform in $(PLATFORMS); do \
	  name=countersign-$(VERSION)-$${platform%/*}-$${platform#*/}; mkdir -p $(DIST)/$$name; \
	  cp -R $(call static,$$platform) LICENSE README.md docs config $(DIST)/$$name; rm $(DIST)/$$name/config/*.go; \
	  ln -s countersign $(DIST)/$$name/kubectl-countersign; ln -s countersign $(DIST)/$$name/kubectl_complete-countersign; \
	  tar -C $(DIST) -czf $(DIST)/$$name.tar.gz $$name; rm -r $(DIST)/$$name; \
	done
	cd $(DIST) && shasum -a 256 *.tar.gz > SHA256SUMS

image: $(call static,$(IMAGE_PLATFORMS))
	mkdir -p $(DIST)
	go run ./cmd/image -version "$(VERSION)" -revision "$(REVISION)" -source "$(SOURCE)" -output $(DIST)/image.tar $^

# The files of one platform's image, for the Dockerfile.
image-root: $(call static,$(IMAGE_PLATFORMS))
	rm -rf $(DIST)/root && mkdir -p $(DIST)/root
	go run ./cmd/image -layer -output $(DIST)/layer.tar $^
	tar -C $(DIST)/root -xpf $(DIST)/layer.tar && rm $(DIST)/layer.tar

# Not part of make test: the static program shares no compiled package with the tests. The suite gets a network of its own,
# where the chart's ports are free, and is not root there. So it can fetch nothing, and what it needs is fetched first.
test-image: cluster-binaries helm-kustomize
	go mod download
	tools="$$(sh test/image/assets.sh)" && PATH="$$tools:$$PATH" go test -tags $(TAGS),image -ldflags='-s -w' -vet=off -count=1 -timeout 60m \
	  -exec 'bwrap --dev-bind / / --unshare-net --unshare-user --uid 1000 --gid 1000 --die-with-parent' ./test/image

interop: build cluster-binaries
	INTEROP_BIN="$(if $(INTEROP_BIN),$$(cd "$(INTEROP_BIN)" && pwd))" go test -tags interop -count=1 -timeout 90m -v ./test/interop -ginkgo.v -ginkgo.timeout 85m -ginkgo.label-filter "$(ONLY)"

# The linter's cache is keyed by content but holds absolute paths, so checkouts that share one report each other's files.
lint:
	go vet -tags interop,image ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" golangci-lint run

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=config/crd
	go run ./test/apidoc api/v1alpha1 > docs/api.md
	@$(MAKE) --no-print-directory chart

# A chart can read no file outside its folder, and Flux drops symbolic links.
chart:
	rm -rf config/chart/generated
	for dir in crd rbac webhook; do mkdir -p config/chart/generated/$$dir && cp config/$$dir/*.yaml config/chart/generated/$$dir; done
	cp config/default/keep.yaml config/chart/generated

check-generated: generate
	@test -z "$$(git status --porcelain -- api config docs/api.md)" || { git status --short -- api config docs/api.md; echo "Run make generate and commit the result."; exit 1; }

check-api: $(APIDIFF)
	@sh test/upgrade/check-api.sh $(APIDIFF)

# Fetched once here, so that suites which start side by side do not all fetch them.
cluster-binaries:
	@sh test/cluster/assets.sh >/dev/null

object-store:
	@sh test/objectstore/assets.sh >/dev/null

gitea:
	@sh test/giteaserver/assets.sh >/dev/null

helm-kustomize:
	@sh test/tools/assets.sh >/dev/null

# The review pages are tested in Chromium. Only root on Debian can be given one without being asked.
browser:
	@command -v "$${COUNTERSIGN_TEST_CHROMIUM:-chromium}" >/dev/null || \
	  { [ "$$(id -u)" = 0 ] && apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium >/dev/null; } || \
	  { echo "Install chromium, or name a Chrome program in COUNTERSIGN_TEST_CHROMIUM."; exit 1; }

$(CONTROLLER_GEN):
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
