#!/bin/sh
# Installs what TestSigning and TestMoto need besides scripts/install-tools.sh. These are large, and zot has to be compiled.
set -eu
cd "$(dirname "$0")/.."
tools=${XDG_CACHE_HOME:-$HOME/.cache}/kubecarry-tools
mkdir -p bin/tools

conda() { # NAME PACKAGE VERSION PROGRAM
	[ -x "$tools/$2-$3/bin/$4" ] || micromamba create --quiet --yes --prefix "$tools/$2-$3" --override-channels --channel conda-forge "$2=$3"
	ln -sf "$tools/$2-$3/bin/$4" "bin/tools/$1"
}
conda moto_server moto 5.1.22 moto_server
conda moto-python moto 5.1.22 python
conda skopeo-sigstore skopeo 1.22.0 skopeo
conda vault vault 2.0.1 vault

# With no build tags zot has no extensions, and without optimisation it compiles sooner.
zot=$tools/zot-2.1.23/bin/zot
if [ ! -x "$zot" ]; then
	source=$(GOTOOLCHAIN=go1.27.3 go mod download -json zotregistry.dev/zot/v2@v2.1.23 | jq -er .Dir)
	GOTOOLCHAIN=go1.27.3 CGO_ENABLED=0 go build -C "$source" -buildvcs=false -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o "$zot" ./cmd/zot
fi
ln -sf "$zot" bin/tools/zot

released=$tools/kubecarry-c723583
if [ ! -x "$released/kubecarry" ]; then
	mkdir -p "$released/source"
	git archive --output "$released/source.tar" c723583
	tar -xf "$released/source.tar" -C "$released/source"
	go build -C "$released/source" -buildvcs=false -ldflags='-s -w' -o "$released/kubecarry" .
	rm -r "$released/source" "$released/source.tar"
fi
ln -sf "$released/kubecarry" bin/tools/kubecarry-released

# The tests compile the KMS clients with no network.
(cd internal/stage/images/kmsclient && go mod download -modfile kms.mod)
