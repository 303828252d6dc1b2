#!/usr/bin/env bash
# The slow checks that CI has no time for. They need what scripts/install-tools.sh installs.
# They take hours, so a run goes on after a failure, and a second run of the same commit skips the steps that passed.
# Arguments name the steps to run, so that several machines can share the work.
# shellcheck disable=SC2329 # step calls the functions
set -uo pipefail
cd "$(dirname "$0")/.." || exit
export CGO_ENABLED=0 # as in the Makefile

if changes=$(git status --porcelain) && [ -z "$changes" ]; then
	results=out/test-full/$(git rev-parse 'HEAD^{tree}')
else
	results=out/test-full/uncommitted
	rm -rf "$results"
fi
mkdir -p "$results" || exit
summary='' status=0 chosen=" $* " known=' '

step() { # NAME COMMAND...
	local name=$1 began=$SECONDS outcome
	shift
	known+="$name "
	if [ "$chosen" != '  ' ] && [[ $chosen != *" $name "* ]]; then
		summary+="$name: not run"$'\n'
		return
	fi
	if [ ! -e "$results/$name.passed" ]; then
		printf '\n== %s\n' "$name"
		"$@" 2>&1 | tee "$results/$name.log" && echo "$((SECONDS - began))" >"$results/$name.passed"
	fi
	if [ -e "$results/$name.passed" ]; then
		outcome="passed in $(<"$results/$name.passed") s, $(grep -c -e '--- SKIP' "$results/$name.log") tests skipped"
	else
		outcome="FAILED: see $results/$name.log" status=1
	fi
	summary+="$name: $outcome"$'\n'
}

clouds_of() { # RELEASE
	bin/kubecarry upstream list --kit . -o json |
		jq -r --arg r "$1" '.[] | select(.release == $r) | [.sources[].components[].cloud // empty] | join(",")'
}

verify() { # RELEASE
	local clouds
	clouds=$(clouds_of "$1") &&
		bin/kubecarry verify --kit . --release "$1" --cloud "$clouds" --build-only &&
		scripts/isolated.sh make verify RELEASE="$1" CLOUD="$clouds"
}

conformance() { # RELEASE FOCUS
	bin/kubecarry conformance --kit . --release "$1" --stand-ins --build-only &&
		scripts/isolated.sh make conformance RELEASE="$1" STAND_INS=1 FOCUS="$2"
}

reproduce() { make build RELEASE=1.37 && bin/kubecarry images reproduce --kit . out/1.37; }

tests_in_e2e() { go test -vet=off -list '^Test' "$@" ./e2e | grep '^Test' | sort; }

slow_packages() {
	local release clouds
	for release in 1.35 1.36; do # one test patches every release, with no route out
		clouds=$(clouds_of "$release") && bin/kubecarry fetch --kit . --release "$release" --cloud "$clouds" || return
	done
	go list ./... | grep -v '/e2e$' | xargs scripts/slow-go-test.sh -timeout 3h -skip '^TestScenarios$'
}

# The later steps run with no route out.
bin/kubecarry fetch --kit . --release 1.37 --component etcd,coredns && scripts/install-signing-tools.sh &&
	go mod download -modfile verify/cluster/containerd/containerd.mod || exit
quick=$(tests_in_e2e) && slow=$(tests_in_e2e -tags slow | grep -vxF "$quick") || exit

step verify-1.37 verify 1.37
step conformance-1.37 conformance 1.37 ''
for test in $slow; do
	if [[ $test = TestRealKit* ]]; then # these fetch other releases, so they need the module proxy
		step "$test" go test -vet=off -tags slow -count 1 -timeout 3h -v -run "^$test\$" ./e2e
	else
		step "$test" scripts/slow-go-test.sh -timeout 3h -run "^$test\$" ./e2e
	fi
done
step quick-e2e-with-real-tools scripts/slow-go-test.sh -run "^($(paste -sd '|' <<<"$quick"))\$" ./e2e
step other-packages slow_packages # their TestScenarios would repeat verify
step reproduce reproduce
step arm64 bin/kubecarry build --kit . --release 1.37 --platform linux/arm64 --out out/arm64
for release in 1.36 1.35; do
	step "verify-$release" verify "$release"
	step "conformance-$release" conformance "$release" 'ResourceQuota|\[sig-(scheduling|apps)\]'
done

for name; do
	[[ $known = *" $name "* ]] || summary+="$name: there is no such step"$'\n' status=2
done
printf '\n%s' "$summary"
exit "$status"
