#!/bin/sh
# Builds kubecarry for this machine at the given path. It is static, so that it also runs on a node and in an agent's image.
set -eu

need="Install Go 1.21 or newer from https://go.dev/dl/; it fetches the toolchain that a build pins."
if ! command -v go >/dev/null; then
	printf 'kubecarry: the go command is not on PATH\n%s\n' "$need" >&2
	exit 1
fi
installed=$(cd / && GOTOOLCHAIN=local go version)
case $installed in
*" go1."[0-9][.\ ]* | *" go1.1"[0-9][.\ ]* | *" go1.20"[.\ ]*)
	printf 'kubecarry: this Go is too old (%s)\n%s\n' "$installed" "$need" >&2
	exit 1
	;;
esac

echo "compiling kubecarry" >&2
# Written aside, because another make may be running the old one. GOFLAGS is a space, as empty means "see go env".
trap 'rm -f "$1.$$"' EXIT
CGO_ENABLED=0 GOOS='' GOARCH='' GOFLAGS=' ' GOWORK=off go build -ldflags='-s -w' -o "$1.$$" .
mv -f "$1.$$" "$1"
