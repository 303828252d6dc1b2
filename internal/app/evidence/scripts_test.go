package evidence

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

func TestAResultOfAScriptIsTrueOnlyOfThatScript(t *testing.T) {
	f := newFixture(t)
	f.passEverything()
	// record has the kit's script at a hash, or with "" deleted, and runs it if patched is given.
	record := func(hash string, patched ...verify.Outcome) {
		run := Verified{Platform: amd64, Known: known, Rows: []verify.Row{row("quota", true)}}
		if hash != "" {
			run.Known = append(slices.Clip(known), scenario.Scenario{Name: "own", Kind: scenario.Guard, SHA256: hash})
		}
		for _, outcome := range patched {
			run.Rows = append(run.Rows, verify.Row{Scenario: "own", Kind: scenario.Guard, SHA256: hash, Stock: verify.Outcome{Passed: true, Error: outcome.Error}, Patched: outcome})
		}
		must(f.RecordVerify(t.Context(), run))
	}
	expect := func(what, want string) {
		t.Helper()
		if err := f.of(build.APIServer).suffices(amd64); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", what, err, want)
		}
	}
	record("a")
	expect("not run", "has not run own")
	record("a", verify.Outcome{Passed: true})
	expect("passed", "")
	record("b")
	expect("edited", "has not run own")
	record("b", verify.Outcome{Error: "a typing error"})
	expect("broken on both sides", "could not run")
	record("")
	expect("deleted", "")
	record("c", verify.Outcome{})
	record("")
	expect("deleted after it found a fault", "the guard fails on patched")
	record("d", verify.Outcome{Passed: true})
	expect("put right", "")
}

func TestAnEarlierPushDoesNotVouchForAnEditedScript(t *testing.T) {
	f, prefix := newFixtureOfOne(t), startRegistry(t)
	f.passEverything()
	with := func(hash string) []scenario.Scenario {
		return append(slices.Clip(known), scenario.Scenario{Name: "own", Kind: scenario.Guard, SHA256: hash})
	}
	passed := verify.Outcome{Passed: true}
	must(f.RecordVerify(t.Context(), Verified{Platform: amd64, Known: with("a"),
		Rows: []verify.Row{{Scenario: "own", Kind: scenario.Guard, SHA256: "a", Stock: passed, Patched: passed}}}))
	gate := Gate{Require: RequireVerify, Platform: amd64}
	f.expect(gate, f.push(prefix), "")
	must(f.RecordVerify(t.Context(), Verified{Platform: amd64, Known: with("b"), Rows: []verify.Row{row("quota", true)}}))
	f.expect(gate, f.push(prefix), "has not run own")
}

func TestARunOfWhatChangedIsPartialUntilTheRestHasRun(t *testing.T) {
	f := newFixture(t)
	must(f.RecordVerify(t.Context(), Verified{
		Platform: amd64, Known: known, Rows: []verify.Row{row("quota", true)}, UnitTested: ok(build.Select(nil, nil)), Unaffected: []string{"affinity"}}))
	image := f.of(build.APIServer)
	if _, err := f.check(Gate{Require: RequireVerify, Platform: amd64}, image.target); err == nil || !strings.Contains(err.Error(), "has not run affinity") {
		t.Errorf("the gate says %v", err)
	}
	if got := image.evidence().Lines()[0]; !strings.Contains(got, "partial, 1 of 1 checks passed, 1 not run (verify --changed left out 1") {
		t.Errorf("the evidence says %s", got)
	}
	f.verify(row("affinity", true))
	if _, err := f.check(Gate{Require: RequireVerify, Platform: amd64}, image.target); err != nil || strings.Contains(image.evidence().Lines()[0], "changed") {
		t.Errorf("after the rest: %v, %s", err, image.evidence().Lines()[0])
	}
}
