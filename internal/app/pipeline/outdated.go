package pipeline

import (
	"fmt"
	"slices"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/upstream"
)

// Outdated lists the changes to its kit that a release's folder does not have yet: patches and pins that have not been
// built, and scenarios that have not been run. It finds none if the folder's kit is not on this machine.
func Outdated(built images.Release, checked []evidence.Image) (warnings []string) {
	record, recorded := readKitRecord(built.Dir)
	if !recorded || record.Dir == "" || built.Stock {
		return nil
	}
	k, err := OpenKit(BuiltFrom(built.Dir))
	if err != nil {
		return nil
	}
	release, err := upstream.Find(k.Upstream, built.Release)
	if err != nil {
		return nil
	}
	if record.Contents != (Plan{Recipe: built.Recipe, kit: k, release: release}).kitContents() ||
		built.Overrides.Toolchain == "" && built.Toolchain != release.Toolchain || built.Overrides.Revision == "" && built.Revision != release.Revision {
		warnings = append(warnings, fmt.Sprintf("the kit's patches or pins have changed since %s was built, so these images may lack those changes. "+
			"To include them, build again", built.Dir))
	}
	var proofs []evidence.Proofs
	for _, image := range checked {
		proofs = append(proofs, image.Evidence.Proofs...)
	}
	scripts, _ := k.Scenarios() // verify reports a script that cannot be read
	for _, s := range scripts {
		if s.SHA256 != "" && len(proofs) > 0 && !slices.ContainsFunc(proofs, func(p evidence.Proofs) bool { return p.Scripts[s.Name] == s.SHA256 }) {
			warnings = append(warnings, fmt.Sprintf("the evidence does not cover the scenario %s, which was added or edited after `kubecarry verify` last ran", s.Name))
		}
	}
	return warnings
}
