#!/bin/sh
# Times kubecarry beside upstream's build and ko. This script fetches; e2e/internal/bench measures, with no route out.
set -eu
cd "$(dirname "$0")/.."
older=v1.37.2
PATH=$PWD/bin:$PWD/bin/tools:$PATH
# Not mktemp: ko refuses to write to a path with capital letters.
dir=${TMPDIR:-/var/tmp}/kubecarry-bench.$$
mkdir -m 700 "$dir"
trap 'rm -rf "$dir"' EXIT

make --silent bin/kubecarry
command -v ko >/dev/null || { echo "bench: ko is not on PATH. Run scripts/install-tools.sh" >&2 && exit 1; }
GOBIN=$PWD/bin/tools go install github.com/bradfitz/go-tool-cache/cmd/go-cacher@v0.0.0-20260919185303-c660171c910c \
	github.com/bradfitz/go-tool-cache/cmd/go-cacher-server@v0.0.0-20260919185303-c660171c910c
go build -o "$dir/bench" ./e2e/internal/bench

# A kit for each state of the source. The peers get its patched work tree, already vendored.
for kit in older newer edited; do
	kubecarry init "$dir/$kit" --kit . --release 1.37 --label carry >&2
done
kubecarry upstream pin --kit "$dir/older" $older >&2
edited=$dir/edited/patches/kubernetes/quota-startup.patch
sed -i 's/^\(+\tinformerPatience = \)30 /\131 /' "$edited"
grep -q 'informerPatience = 31 ' "$edited"
for kit in older newer edited; do
	kubecarry patches edit --kit "$dir/$kit" --release 1.37 >&2
	mv "$dir/$kit/work" "$dir/$kit-work"
done
scripts/isolated.sh "$dir/bench" "$@" "$dir"

# This case runs on your own caches, and times kubecarry alone.
if [ $# = 0 ]; then
	rm -rf "$dir"
	CLOUD='' scripts/slow-go-test.sh -run '^$' -bench FixToNode -benchtime 1x ./e2e
fi
