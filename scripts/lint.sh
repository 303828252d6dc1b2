#!/bin/sh
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/bin/tools:$PATH
shellcheck .ci/run .github/*.sh scripts/*.sh verify/cluster/node.sh
actionlint .github/workflows/*.yml
promtool test rules examples/testdata/alerts.yaml
go vet -tags slow ./...
scripts/check-api.sh
# A cached finding names the checkout that it was made in, and its nolint comment is looked up there.
# So each checkout has its own cache, and a moved checkout gets a new one.
GOLANGCI_LINT_CACHE=$PWD/bin/lint-cache$PWD golangci-lint run --timeout 20m
