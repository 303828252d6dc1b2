#!/bin/sh
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/bin/tools:$PATH
shellcheck .ci/run scripts/*.sh
go vet -tags slow ./...
golangci-lint run --timeout 20m
