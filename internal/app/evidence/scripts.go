package evidence

import (
	"maps"
	"slices"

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
