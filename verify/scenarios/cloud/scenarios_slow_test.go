//go:build slow

package cloud

import (
	"cmp"
	"testing"
	"time"

	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/scenarios/scaledown"
	"github.com/kubecarry/kubecarry/verify/verifytest"
)

func TestScenarios(t *testing.T) { verifytest.Run(t, Scenarios(), scaledown.Trace) }

// TestManySequences runs only on patched, as it makes the edits that stock gets wrong. Nothing of any Service may be left
// but target groups: one whose node port the Service has lost cannot be shown to be its own, and so has to stay.
func TestManySequences(t *testing.T) {
	for _, cloud := range []provider{aws, openStack} {
		t.Run(cloud.name, func(t *testing.T) {
			many := randomSequences
			many.run = sequences{seeds: 200, rounds: 2, allEdits: true, mayLeave: []fakecloud.Kind{fakecloud.SharedRule, fakecloud.TargetGroup}}.run
			many.env = []string{strictFinalizers}
			runOnPatched(t, many.on(cloud))
		})
	}
}

func runOnPatched(t *testing.T, s scenario.Scenario) {
	t.Helper()
	rows, err := verify.Run(t.Context(), []scenario.Scenario{s}, verify.Options{Patched: verifytest.Patched(t), Timeout: 25 * time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Log(rows[0].Patched.Measured)
	if verify.Problems(rows) > 0 {
		t.Errorf("it failed: %s\nLogs are in %s", cmp.Or(rows[0].Patched.Error, rows[0].Patched.Measured), rows[0].Logs)
	}
}
