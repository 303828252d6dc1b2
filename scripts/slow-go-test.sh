#!/bin/sh
# Runs `go test -tags slow ARG...` on the real binaries of 1.37, with no route out. It builds them first.
# CLOUD= leaves out the cloud controllers, for tests that do not run them.
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/bin/tools:$PATH
export CGO_ENABLED=0 # as in the Makefile
make --silent bin/kubecarry
go mod download
(cd internal/stage/audit/govulncheck && go mod download -modfile govulncheck.mod)
built=$(bin/kubecarry verify --kit . --release 1.37 --cloud "${CLOUD-aws,openstack}" --build-only -o json)
KUBECARRY_ETCD=$(printf %s "$built" | jq -er .etcd)
KUBECARRY_KWOK=$(printf %s "$built" | jq -er .kwok)
KUBECARRY_NODE=$(go run ./e2e/internal/nodeprograms)
bin=bin/linux-$(go env GOARCH)
export KUBECARRY_ETCD KUBECARRY_KWOK KUBECARRY_NODE KUBECARRY_BUILT="$PWD/out/1.37" KUBECARRY_TOOL="$PWD/bin/kubecarry"
export KUBECARRY_PATCHED_BIN="$PWD/out/1.37/$bin" KUBECARRY_STOCK_BIN="$PWD/out/1.37-stock/$bin"
exec scripts/isolated.sh go test -tags slow -count 1 -p 1 -timeout 60m -v "$@"
