// Package cloud holds the proofs and guards of the cloud controllers. Each runs a real controller between a real API
// server and a fake cloud.
package cloud

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Scenarios are those of every cloud, each named CLOUD-FAULT.
func Scenarios() []scenario.Scenario {
	var all []scenario.Scenario
	// The slowest come first, so that the rest run beside them.
	for _, t := range slices.Concat(sharedTrials, []trial{randomSequences}) {
		all = append(all, t.on(aws), t.on(openStack))
	}
	for _, t := range awsTrials {
		all = append(all, t.on(aws))
	}
	for _, t := range openStackTrials {
		all = append(all, t.on(openStack))
	}
	return append(all, awsHistories.comparison(), openStackHistories.comparison())
}

var awsTrials = []trial{
	orphanedNLB, recreatedNLB, recreatedRules, orphanedParts,
	partsInUse, copiedNLB, sameNameALB, protectedNLB, othersMTURule, heldGroup, slowCleanup,
}

// trial is a scenario that has yet to be given a cloud.
type trial struct {
	name, claim string
	kind        scenario.Kind
	busy        bool     // the controller has many Services, so it gets large pages and all the workers it can use
	env         []string // switches for the controller, as NAME=value
	run         func(context.Context, *cluster) (scenario.Result, error)
}

// on ends every trial alike: the Services are deleted, the cloud must be left clean, and the calls must stop.
func (t trial) on(p provider) scenario.Scenario {
	run := func(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
		c, err := startCluster(ctx, env, p, t)
		if err != nil {
			return scenario.Result{}, err
		}
		defer c.stop()

		result, err := t.run(ctx, c)
		var end scenario.Result
		if err == nil {
			end, err = c.windDown(ctx)
		}
		// An unknown call is the likely cause of any other error.
		if unknown := c.cloud.Err(); unknown != nil {
			err = unknown
		}
		return judge(result.Passed && end.Passed, "%s; %s", result.Measured, end.Measured), err
	}
	return scenario.Scenario{Name: p.name + "-" + t.name, Kind: t.kind, Claim: t.claim, Cloud: p.name, Run: run}
}

func judge(passed bool, format string, args ...any) scenario.Result {
	return scenario.Result{Passed: passed, Measured: fmt.Sprintf(format, args...)}
}

// count is "1 rule" or "2 rules".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
