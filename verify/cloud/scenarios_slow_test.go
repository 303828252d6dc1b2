//go:build slow

package cloud

import (
	"testing"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scaledown"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/verifytest"
)

func TestScenarios(t *testing.T) { verifytest.Run(t, Scenarios(), scaledown.Trace) }

// TestManySequences runs only on patched, as it makes the edits that stock gets wrong.
func TestManySequences(t *testing.T) {
	t.Setenv("KUBECARRY_STOCK_BIN", "")
	verifytest.Patched(t)
	many := func(p provider, mayLeave ...fakecloud.Kind) scenario.Scenario {
		t := randomSequences
		t.claim = "After any edits, with faults and restarts, the cloud holds exactly the live balancers"
		t.run = sequences{seeds: 200, rounds: 2, allEdits: true, mayLeave: mayLeave}.run
		return t.on(p)
	}
	verifytest.Run(t, []scenario.Scenario{many(aws, balancerParts...), many(openStack)}, nil)
}
