package evidence

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/verify/conformance"
)

// suite is the predicate of ConformanceType.
type suite struct {
	Format int  `json:"format"`
	Runs   Runs `json:"runs"`
}

// Run is one run of the conformance suite.
type Run struct {
	conformance.Report
	Platform build.Platform `json:"platform,omitempty"` // none if the cluster may have run any of several
	Time     time.Time      `json:"time"`
}

// Where names the platform.
func (r Run) Where() string { return cmp.Or(string(r.Platform), "an unknown platform") }

// Whole reports whether the run was of the whole suite, and most of that passed.
// The embedded cluster cannot run every test.
func (r Run) Whole() bool { return r.Focus == "" && 2*r.Count(conformance.Passed) > len(r.Tests) }

// supersedes reports whether the run says all that an earlier one did.
func (r Run) supersedes(earlier Run) bool {
	if r.Platform != earlier.Platform || (r.StandIns && !earlier.StandIns) || (earlier.Whole() && !r.Whole()) {
		return false
	}
	outcomes := map[string]conformance.Outcome{}
	for _, test := range r.Tests {
		outcomes[test.Name] = test.Outcome
	}
	return !slices.ContainsFunc(earlier.Tests, func(test conformance.Test) bool {
		return test.Outcome != conformance.NotRun && !replaces(outcomes[test.Name], test.Outcome)
	})
}

// replaces reports whether a test's later outcome takes the place of its earlier one. Only a pass ends a regression:
// on a broken cluster, stock fails too.
func replaces(later, earlier conformance.Outcome) bool {
	if earlier == conformance.Regression {
		return later == conformance.Passed || later == conformance.Regression
	}
	return later != conformance.NotRun && later != ""
}

// Runs are in the order of time, and none is superseded by a later one.
type Runs []Run

func (runs Runs) with(run Run) Runs { return append(slices.DeleteFunc(runs, run.supersedes), run) }

func (runs Runs) on(platform build.Platform) Runs {
	return slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Platform != platform })
}

// Regressions names the tests that failed on patched alone, and have not passed since.
func (runs Runs) Regressions() []string { return runs.standing(conformance.Regression) }

// Unexplained names the tests that last failed, with no run on stock to say why.
func (runs Runs) Unexplained() []string { return runs.standing(conformance.Failed) }

func (runs Runs) standing(outcome conformance.Outcome) []string {
	type test struct {
		name     string
		platform build.Platform
	}
	latest := map[test]conformance.Outcome{}
	for _, run := range runs {
		for _, t := range run.Tests {
			if id := (test{t.Name, run.Platform}); replaces(t.Outcome, latest[id]) {
				latest[id] = t.Outcome
			}
		}
	}
	names := map[string]bool{}
	for id, last := range latest {
		if last == outcome {
			names[id.name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func mergeRuns(suites []suite) Runs {
	var all Runs
	for _, s := range suites {
		all = append(all, s.Runs...)
	}
	slices.SortStableFunc(all, func(a, b Run) int { return a.Time.Compare(b.Time) })
	merged := Runs{}
	for _, run := range all {
		merged = merged.with(run)
	}
	return merged
}
