// Package curated lists the scenarios that go with kubecarry's own patches.
package curated

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/scenarios/cloud"
	"github.com/kubecarry/kubecarry/verify/scenarios/comparison"
	"github.com/kubecarry/kubecarry/verify/scenarios/quota/admission"
	"github.com/kubecarry/kubecarry/verify/scenarios/quota/replenishment"
	"github.com/kubecarry/kubecarry/verify/scenarios/scaledown"
	"github.com/kubecarry/kubecarry/verify/scenarios/scheduling"
)

// UnitTests is the name that picks the patched packages' unit tests, as if they were a scenario.
const UnitTests = "unit-tests"

// Scenarios lists every proof, guard and comparison.
func Scenarios() []scenario.Scenario {
	return slices.Concat(
		replenishment.Scenarios(),
		admission.Scenarios(),
		scheduling.Scenarios(),
		scaledown.Scenarios(),
		comparison.Scenarios(),
		cloud.Scenarios(),
	)
}

// Of keeps the scenarios that test the component's source: Kubernetes, or a cloud's provider. Other sources have none.
func Of(scenarios []scenario.Scenario, c build.Component) []scenario.Scenario {
	return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario.Scenario) bool {
		return s.Cloud != c.Cloud || c.Cloud == "" && c.Source != upstream.Kubernetes
	})
}

// Select returns the named scenarios. With no names it returns those of the control plane and of the clouds,
// and the unit tests.
func Select(names, clouds []string) (selected []scenario.Scenario, unitTests bool, err error) {
	return SelectFrom(Scenarios(), names, clouds)
}

// SelectFrom is Select among other scenarios than the curated ones alone.
func SelectFrom(all []scenario.Scenario, names, clouds []string) (selected []scenario.Scenario, unitTests bool, err error) {
	known := []string{UnitTests}
	for _, s := range all {
		known = append(known, s.Name)
		byDefault := len(names) == 0 && (s.Cloud == "" || slices.Contains(clouds, s.Cloud))
		if byDefault || slices.Contains(names, s.Name) {
			selected = append(selected, s)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, false, fmt.Errorf("there is no scenario %q. Choose from:\n  %s", name, strings.Join(known, "\n  "))
		}
	}
	return selected, len(names) == 0 || slices.Contains(names, UnitTests), nil
}

// For keeps the scenarios that are about no patch, or about one of those carried. It names the others.
func For(scenarios []scenario.Scenario, carried []patches.Patch) (kept []scenario.Scenario, leftOut []string) {
	for _, s := range scenarios {
		if concerns(s, carried) {
			kept = append(kept, s)
		} else {
			leftOut = append(leftOut, s.Name)
		}
	}
	return kept, leftOut
}

// Orphans names the proofs, of a cloud or for "" of the control plane, that a patch of the series names and no
// applied patch does.
func Orphans(scenarios []scenario.Scenario, cloud string, series, applied []patches.Patch) (names []string) {
	for _, s := range scenarios {
		proves := func(p patches.Patch) bool { return slices.Contains(p.Proofs, s.Name) }
		if s.Kind == scenario.Proof && s.Cloud == cloud && slices.ContainsFunc(series, proves) && !slices.ContainsFunc(applied, proves) {
			names = append(names, s.Name)
		}
	}
	return names
}

// AsGuards makes guards of the named scenarios, which must then pass on stock too.
func AsGuards(scenarios []scenario.Scenario, names []string) []scenario.Scenario {
	scenarios = slices.Clone(scenarios)
	for i, s := range scenarios {
		if slices.Contains(names, s.Name) {
			scenarios[i].Kind = scenario.Guard
		}
	}
	return scenarios
}

// Proves reports whether the patch names a proof that exists.
func Proves(p patches.Patch) bool {
	return slices.ContainsFunc(Scenarios(), func(s scenario.Scenario) bool { return s.Kind == scenario.Proof && slices.Contains(p.Proofs, s.Name) })
}
