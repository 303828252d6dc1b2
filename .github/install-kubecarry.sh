#!/bin/sh
# Puts kubecarry on the PATH of a job's later steps. KUBECARRY_SOURCE is its git URL, and KUBECARRY_REF a tag or commit.
set -eu
source=.
if [ -n "${KUBECARRY_SOURCE:-}" ]; then
	source=$RUNNER_TEMP/kubecarry-source
	git clone --quiet --no-checkout -- "$KUBECARRY_SOURCE" "$source"
	git -C "$source" checkout --quiet "${KUBECARRY_REF:?set this repository variable to a tag or commit of kubecarry}" --
elif ! grep -qs '^module github.com/kubecarry/kubecarry' go.mod; then
	echo "::error::Set the repository variables KUBECARRY_SOURCE and KUBECARRY_REF to kubecarry's git URL and a tag or commit."
	exit 1
fi
go build -C "$source" -o "$RUNNER_TEMP/bin/kubecarry" .
echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
