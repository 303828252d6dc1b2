package curated

import (
	"slices"
	"testing"

	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

func TestOurOwnKitIsHeldToEveryScenario(t *testing.T) {
	var carried []patches.Patch
	for _, p := range curatedPatches(t) {
		carried = append(carried, p.Patch)
	}
	if _, leftOut := For(Scenarios(), carried); len(leftOut) > 0 {
		t.Errorf("it leaves out %v", leftOut)
	}
	for guard, about := range subjects {
		for name, kind := range map[string]scenario.Kind{guard: scenario.Guard, about.proof: scenario.Proof} {
			if !slices.ContainsFunc(Scenarios(), func(s scenario.Scenario) bool { return s.Name == name && s.Kind == kind }) {
				t.Errorf("there is no %s called %s", kind, name)
			}
		}
	}
}

func TestAGuardOfOnePatchRunsForAnotherOnTheSameCode(t *testing.T) {
	all := []scenario.Scenario{{Name: "anti-affinity-exempt", Kind: scenario.Guard}, {Name: "anti-affinity-off-switch", Kind: scenario.Guard}}
	for _, c := range []struct {
		patch patches.Patch
		kept  int
	}{
		{patches.Patch{Files: []string{"pkg/controller/job/job.go"}}, 0},
		{patches.Patch{Files: []string{"pkg/scheduler/scheduler.go"}}, 1},
		{patches.Patch{Name: "renamed", Proofs: []string{"anti-affinity-existing"}}, 2},
	} {
		if kept, _ := For(all, []patches.Patch{c.patch}); len(kept) != c.kept {
			t.Errorf("%+v: kept %d, want %d", c.patch, len(kept), c.kept)
		}
	}
}
