package evidence

import (
	"maps"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// scriptsOf gives the hash of each of a kit's own scenarios.
func scriptsOf(known []scenario.Scenario) map[string]string {
	hashes := map[string]string{}
	for _, s := range known {
		if s.SHA256 != "" {
			hashes[s.Name] = s.SHA256
		}
	}
	return hashes
}

// withLatestScripts applies withScripts to the attestations of several pushes, by the latest of each platform.
func withLatestScripts(all []Proofs) []Proofs {
	latest := map[build.Platform]int{}
	for i, p := range all {
		if at, seen := latest[p.Platform]; !seen || !p.lastRun().Before(all[at].lastRun()) {
			latest[p.Platform] = i
		}
	}
	current := slices.Clone(all)
	for i, p := range all {
		if at := latest[p.Platform]; at != i {
			current[i] = p.withScripts(all[at].Scripts)
		}
	}
	return current
}

func (p Proofs) lastRun() (last time.Time) {
	for _, result := range p.Results {
		if result.Time.After(last) {
			last = result.Time
		}
	}
	return last
}

// withScripts gives earlier results as they stand now that the kit has these scripts. What a script showed before it was
// edited or deleted no longer counts, unless that is a failure on patched: only a run that passes ends that.
func (p Proofs) withScripts(now map[string]string) Proofs {
	p.Results = slices.DeleteFunc(slices.Clone(p.Results), func(r Result) bool {
		failedOnPatched := !r.Patched.Passed && (r.Patched.Error == "" || r.Stock.Error == "")
		return r.SHA256 != "" && r.SHA256 != now[r.Scenario] && !failedOnPatched
	})
	p.Required = slices.DeleteFunc(slices.Clone(p.Required), func(name string) bool {
		return p.Scripts[name] != "" && p.Scripts[name] != now[name] && p.find(name) < 0
	})
	p.Scripts = maps.Clone(p.Scripts)
	maps.DeleteFunc(p.Scripts, func(name, _ string) bool { return !slices.Contains(p.Required, name) })
	return p
}
