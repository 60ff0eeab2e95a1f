CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/countersign
CONTROLLER_GEN_VERSION := v0.22.0
CONTROLLER_GEN := $(CACHE)/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen

.PHONY: build demo test lint generate check-generated cluster-binaries

build:
	go build -o bin/ ./cmd/countersign ./cmd/sandbox

demo: build cluster-binaries
	@exec bin/sandbox --dir bin/demo --demo $(if $(filter-out 0,$(AUTO)),--auto)

test: cluster-binaries
	go test -race -count=1 -timeout 30m ./...

lint:
	go vet ./...
	golangci-lint run

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=config/crd

check-generated: generate
	@test -z "$$(git status --porcelain -- api config/crd)" || { git status --short -- api config/crd; echo "Run make generate and commit the result."; exit 1; }

# Fetched once here, so that suites which start side by side do not all fetch them.
cluster-binaries:
	@sh test/cluster/assets.sh >/dev/null

$(CONTROLLER_GEN):
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
