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
// name other proofs. A Go test that failed counts until they have run.
func atCommit(all []Proofs, commit string) []Proofs {
	current := func(p Proofs) bool { return p.Commit == commit || p.Commit == "" } // with none, the digests imply it
	now := slices.Clone(all)
	for i, p := range all {
		if current(p) {
			continue
		}
		var verified, tested bool
		for _, other := range all {
			if current(other) && other.Platform == p.Platform {
				verified, tested = true, tested || other.UnitTests
			}
		}
		now[i].UnitTests, now[i].Commit = false, commit
		now[i].Results = slices.DeleteFunc(slices.Clone(p.Results), func(r Result) bool {
			return slices.Contains(goTests, r.Kind) && (tested || !p.failed(r))
		})
		if verified { // which has said what is required now. withScripts decides about the kit's own scenarios.
			now[i].Required = slices.DeleteFunc(slices.Clone(p.Required), func(name string) bool { return p.Scripts[name] == "" })
		}
	}
	return now
}

var goTests = []scenario.Kind{verify.Unit, verify.Tests, verify.NoTests}
