# Each target is one call of bin/kubecarry or of a script. The variables are listed by `make help`.
.PHONY: help build verify audit conformance push release registry kubecarry test test-full bench lint
.NOTPARALLEL:

# kubecarry is built without cgo. With the same setting, the tests and the linters share its compiled packages.
export CGO_ENABLED = 0

# A variable's text reaches the command as one word, whatever it holds.
quote = '$(subst ','\'',$(value $1))'
flag = $(if $(value $2),--$1=$(call quote,$2))
# Only from the command line: KUBECONFIG in the environment must not aim the suite at a cluster.
typed = $(if $(filter command line,$(origin $2)),$(call flag,$1,$2))
# kubecarry's messages name flags. This tells it that make ran it, and which variable to name for each flag.
variables = release=RELEASE out=OUT ca-file=CA_FILE key=KEY cloud=CLOUD component=COMPONENTS base=BASE platform=PLATFORMS \
	revision=REVISION seed=SEED rounds=ROUNDS db=DB stand-ins=STAND_INS test-images=TEST_IMAGES focus=FOCUS kubeconfig=KUBECONFIG yes=YES
kubecarry = KUBECARRY_MAKE='$(variables)' bin/kubecarry --kit .
release = --release=$(call quote,RELEASE) $(call flag,out,OUT) $(call flag,ca-file,CA_FILE)

# The kit is left out: make passes --kit, so an edited patch need not wait for kubecarry to be linked again.
sources := go.mod go.sum main.go $(wildcard patches/*.go upstream/*.go upstream/*.yaml) \
	$(shell find .github build images internal verify -type f ! -name '*_test.go' ! -path '*/testdata/*')

help: ## show this
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

build: bin/kubecarry ## signed images: RELEASE=1.37 [CLOUD=aws,openstack] [COMPONENTS=etcd] [BASE=] [PLATFORMS=linux/amd64,linux/arm64] [KEY=] [REVISION=] [OUT=]
	@$(kubecarry) build $(release) $(call flag,cloud,CLOUD) $(call typed,component,COMPONENTS) $(call typed,base,BASE) $(call flag,platform,PLATFORMS) $(call flag,key,KEY) $(call flag,revision,REVISION)

verify: bin/kubecarry ## prove the patches on real binaries: RELEASE=1.37 [CLOUD=] [SEED=] [ROUNDS=] [KEY=] [OUT=]
	@$(kubecarry) verify $(release) $(call flag,cloud,CLOUD) $(call typed,seed,SEED) $(call typed,rounds,ROUNDS) $(call flag,key,KEY)

audit: bin/kubecarry ## list the images' known vulnerabilities, and sign the list: RELEASE=1.37 [CLOUD=] [DB=] [KEY=] [OUT=]
	@$(kubecarry) audit --sign $(release) $(call flag,cloud,CLOUD) $(call typed,db,DB) $(call flag,key,KEY)

conformance: bin/kubecarry ## upstream's suite on the images, as root: RELEASE=1.37 [STAND_INS=1 | TEST_IMAGES=] [FOCUS=] [KUBECONFIG= [YES=1]] [KEY=] [OUT=]
	@$(kubecarry) conformance $(release) $(call flag,stand-ins,STAND_INS) $(call flag,test-images,TEST_IMAGES) $(call flag,focus,FOCUS) $(call typed,kubeconfig,KUBECONFIG) $(call typed,yes,YES) $(call flag,key,KEY)

push: registry bin/kubecarry ## push a built release: RELEASE=1.37 REGISTRY=registry.example.com/k8s [KEY=] [CA_FILE=] [OUT=]
	@$(kubecarry) images push $(release) $(call flag,key,KEY) -- $(call quote,REGISTRY)

release: registry build verify conformance push ## all four, up to the first failure: RELEASE=1.37 REGISTRY=, and their options

registry:
	$(if $(value REGISTRY),,$(error Say where to push: make $(lastword $(MAKECMDGOALS)) RELEASE=1.37 REGISTRY=registry.example.com/k8s))

kubecarry: ## leave the tool, with today's kit in it, at bin/kubecarry
	@scripts/build-tool.sh bin/kubecarry

# `make lint` vets. Here it would add minutes to a first run.
test: ## the quick tests, which need only Go, git and make
	go test -vet=off -timeout 30m ./...

test-full: bin/kubecarry ## the slow tests, on every release: see docs/development.md
	scripts/test-full.sh

bench: ## build times beside upstream's build and ko, in up to an hour: see docs/build.md
	scripts/bench.sh

lint: ## golangci-lint, go vet, apidiff, shellcheck and actionlint
	scripts/lint.sh

bin/kubecarry: $(sources)
	@scripts/build-tool.sh $@
