#!/bin/sh
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/bin/tools:$PATH
shellcheck .ci/run scripts/*.sh verify/cluster/node.sh
go vet -tags slow ./...
golangci-lint run --timeout 20m
