package kit

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/spelling"
	"github.com/kubecarry/kubecarry/internal/stage/verify/script"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Scenarios lists the kit's own scenarios, and then the curated ones.
func (k Kit) Scenarios() ([]scenario.Scenario, error) {
	all := curated.Scenarios()
	if k.Dir == "" {
		return all, nil
	}
	// The runner keeps the logs of shared planes beside those of the scenarios.
	own, err := script.Load(os.DirFS(k.Dir), append(namesOf(all), "shared"))
	return append(own, all...), err
}

func namesOf(all []scenario.Scenario) []string {
	names := []string{curated.UnitTests}
	for _, s := range all {
		names = append(names, s.Name)
	}
	return names
}

// UnknownProofs describes each Proof: trailer of the patch that names no scenario, and so would never be run.
func (k Kit) UnknownProofs(p patches.Patch) (problems []string) {
	if len(p.Proofs) == 0 {
		return nil
	}
	all, err := k.Scenarios()
	known := namesOf(all)
	for _, name := range p.Proofs {
		if slices.Contains(known, name) {
			continue
		}
		if err != nil {
			return []string{fmt.Sprintf("its Proof: names %q, and the kit's scenarios cannot be read: %s", name, strings.ReplaceAll(err.Error(), "\n", ". "))}
		}
		way := "correct or delete that line, or write the scenario in the kit's " + script.Folder + "/"
		if meant := spelling.Closest(name, known); meant != "" {
			way = "did you mean " + meant + "?"
		}
		problems = append(problems, fmt.Sprintf("its Proof: names %q, and there is no such scenario; %s", name, way))
	}
	return problems
}
