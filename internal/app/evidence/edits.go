package evidence

import (
	"slices"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// commitOf is the patched commit of the component's source.
func commitOf(in attest.Inputs, component string) string {
	c, _ := in.Component(component)
	if i := slices.IndexFunc(in.Sources, func(s attest.Source) bool { return s.Name == c.Source }); i >= 0 {
		return in.Sources[i].Commit
	}
	return ""
}

// atCommit gives results as they stand now that the source is at commit. An edit to a patch's message or tests leaves
// the images as they were, so what scenarios showed still holds. But the Go tests must run again, and the messages may
// name other proofs. A Go test that failed counts until they have run after it: anyone may push an older pass.
func atCommit(all []Proofs, commit string) []Proofs {
	current := func(p Proofs) bool { return p.Commit == commit || p.Commit == "" } // with none, the digests imply it
	now := slices.Clone(all)
	for i, p := range all {
		others := slices.DeleteFunc(slices.Clone(all), func(other Proofs) bool { return other.Platform != p.Platform })
		now[i].Results = slices.DeleteFunc(slices.Clone(p.Results), func(r Result) bool {
			testedSince := slices.ContainsFunc(others, func(other Proofs) bool { // perhaps under another name
				return other.UnitTestsAt.After(r.Time) && (!current(p) || current(other) && other.UnitTests)
			})
			return slices.Contains(goTests, r.Kind) && (testedSince || !current(p) && !p.failed(r))
		})
		if current(p) {
			continue
		}
		now[i].UnitTests, now[i].Commit = false, commit
		if slices.ContainsFunc(others, current) { // which has said what is required now. withScripts decides about the kit's own scenarios.
			now[i].Required = slices.DeleteFunc(slices.Clone(p.Required), func(name string) bool { return p.Scripts[name] == "" })
		}
	}
	return now
}

var goTests = []scenario.Kind{verify.Unit, verify.Tests, verify.NoTests}
