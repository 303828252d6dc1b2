#!/bin/sh
# Installs what the linters and the slow tests need, on Debian, as root, with micromamba on PATH.
# Programs from conda-forge are kept in the user's cache folder, and linked into bin/tools.
set -eu
cd "$(dirname "$0")/.."

packages="apache2-utils bind9-dnsutils busybox-static containerd containernetworking-plugins curl docker-registry
	haproxy iproute2 iptables jq libcap2-bin netcat-openbsd nftables openssl runc skopeo"
# shellcheck disable=SC2086 # a list
if ! dpkg --status $packages >/dev/null 2>&1; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $packages
fi

mkdir -p bin/tools
conda() { # NAME PACKAGE VERSION
	prefix=${XDG_CACHE_HOME:-$HOME/.cache}/kubecarry-tools/$2-$3
	[ -x "$prefix/bin/$2" ] || micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$2=$3"
	ln -sf "$prefix/bin/$2" "bin/tools/$1"
}
conda golangci-lint golangci-lint 2.12.2
conda shellcheck shellcheck 0.11.0
conda actionlint actionlint 1.7.12
conda cosign2 cosign 2.6.0
conda cosign3 cosign 3.0.4
conda syft syft 1.44.0
conda trivy trivy 0.70.0
conda ko ko 0.18.1

# Debian has promtool only in the package of the Prometheus server, which installing would start.
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/kubecarry-tools/prometheus
if [ ! -x "$prefix/usr/bin/promtool" ]; then
	mkdir -p "$prefix"
	apt-get update -qq
	(cd "$prefix" && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb)
fi
ln -sf "$prefix/usr/bin/promtool" bin/tools/promtool

GOBIN=$PWD/bin/tools go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
