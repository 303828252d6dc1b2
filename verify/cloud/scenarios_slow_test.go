//go:build slow

package cloud

import (
	"cmp"
	"testing"
	"time"

	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scaledown"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/verifytest"
)

func TestScenarios(t *testing.T) { verifytest.Run(t, Scenarios(), scaledown.Trace) }

// TestManySequences runs only on patched, as it makes the edits that stock gets wrong.
func TestManySequences(t *testing.T) {
	options := verify.Options{Patched: verifytest.Patched(t), Timeout: 25 * time.Minute}
	for _, test := range []struct {
		provider
		mayLeave []fakecloud.Kind
	}{{aws, balancerParts}, {openStack, nil}} {
		t.Run(test.name, func(t *testing.T) {
			many := randomSequences
			many.run = sequences{seeds: 200, rounds: 2, allEdits: true, mayLeave: test.mayLeave}.run
			rows, err := verify.Run(t.Context(), []scenario.Scenario{many.on(test.provider)}, options)
			if err != nil {
				t.Fatal(err)
			}
			t.Log(rows[0].Patched.Measured)
			if verify.Problems(rows) > 0 {
				t.Errorf("it failed: %s\nLogs are in %s", cmp.Or(rows[0].Patched.Error, rows[0].Patched.Measured), rows[0].Logs)
			}
		})
	}
}
