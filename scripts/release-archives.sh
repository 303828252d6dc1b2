#!/bin/sh
# Usage: scripts/release-archives.sh DIR [OS/ARCH]...
# Writes kubecarry's archives, each with shell completions, and their SHA256SUMS into DIR. It needs GNU tar.
# The version is the one that the go command takes from git, so tag the commit first.
set -eu
[ $# -gt 0 ] || { echo "usage: $0 DIR [OS/ARCH]..." >&2; exit 2; }
mkdir -p -- "$1"
out=$(cd -- "$1" && pwd)
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

compile() { # OS/ARCH FILE
	GOOS=${1%/*} GOARCH=${1#*/} GOAMD64=v1 GOARM64=v8.0 CGO_ENABLED=0 GOFLAGS=' ' GOWORK=off \
		go build -trimpath -gcflags=all=-dwarf=false -ldflags='-s -w' -o "$2" .
}

mkdir -p "$work/files/completions"
compile "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" "$work/kubecarry"
version=$("$work/kubecarry" version | cut -d ' ' -f 2)
if [ "$version" = '(devel)' ]; then
	echo "the go command found no version: run this in a git clone, not in a linked work tree or a copy" >&2
	exit 1
fi
"$work/kubecarry" completion bash >"$work/files/completions/kubecarry.bash"
"$work/kubecarry" completion zsh >"$work/files/completions/_kubecarry"
"$work/kubecarry" completion fish >"$work/files/completions/kubecarry.fish"
cp -R LICENSE README.md CHANGELOG.md docs "$work/files"

mkdir "$work/archives"
for platform; do
	echo "compiling kubecarry $version for $platform" >&2
	name=kubecarry-$version-${platform%/*}-${platform#*/}
	cp -R "$work/files" "$work/$name"
	compile "$platform" "$work/$name/kubecarry"
	tar --create --file "$work/archives/$name.tar" --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner \
		--mode=u=rwX,go=rX --mtime="@$(git log -1 --format=%ct)" "$name"
	gzip --no-name "$work/archives/$name.tar"
done
mv "$work"/archives/* "$out"
cd "$out"
sha256sum kubecarry-*.tar.gz >SHA256SUMS
cat SHA256SUMS
