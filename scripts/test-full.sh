#!/bin/sh
# The slow checks that CI has no time for. They need what scripts/install-tools.sh installs.
set -eux
cd "$(dirname "$0")/.."

for release in 1.35 1.36 1.37; do
	clouds=$(bin/kubecarry upstream list --kit . -o json |
		jq -r --arg r $release '.[] | select(.release == $r) | [.sources[].components[].cloud // empty] | join(",")')
	bin/kubecarry verify --kit . --release $release --cloud "$clouds" --build-only
	scripts/isolated.sh make verify RELEASE=$release CLOUD="$clouds"
	bin/kubecarry conformance --kit . --release $release --stand-ins --build-only
	[ $release = 1.37 ] && focus= || focus='ResourceQuota|\[sig-(scheduling|apps)\]'
	scripts/isolated.sh make conformance RELEASE=$release STAND_INS=1 FOCUS="$focus"
done

bin/kubecarry build --kit . --release 1.37 --platform linux/arm64 --out out/arm64
bin/kubecarry images reproduce --kit . out/1.37

bin/kubecarry fetch --kit . --release 1.37 --component etcd,coredns

# These fetch other releases, so they need the module proxy. TestScenarios would repeat `make verify`.
go test -tags slow -count 1 -timeout 3h -v -run '^TestRealKit' ./e2e

scripts/install-signing-tools.sh
# The sweeps take most of an hour each.
sweeps='^TestSweepOfARealRegistry$|^TestKitEditsSurviveAnInterruptAtEveryStep$'
scripts/slow-go-test.sh -timeout 3h -run "$sweeps" ./e2e
scripts/slow-go-test.sh -timeout 3h -skip "^TestScenarios\$|^TestRealKit|$sweeps" ./...
