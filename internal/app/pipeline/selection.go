package pipeline

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/stage/build/uses"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Selection is what becomes of the scenarios of a Verification.
type Selection struct {
	Run        []scenario.Scenario
	NotCarried []string // they are about a patch that the build does not carry
	Unaffected []string // no patch can affect them. A run without them is partial all the same
}

// selection leaves out nothing that the user has named.
func (b Builder) selection(ctx context.Context, v Verification, plan Plan, carried []patches.Patch) (Selection, error) {
	if v.Named {
		return Selection{Run: v.Scenarios}, nil
	}
	var s Selection
	if s.Run, s.NotCarried = curated.For(v.Scenarios, carried); !v.Changed || len(s.Run) == 0 {
		return s, nil
	}
	b.Progress = nil // the build has said all that there is to say of the patches
	w, err := b.open(ctx, plan)
	if err != nil {
		return s, err
	}
	defer w.close()
	changes, err := w.changes(ctx)
	if err != nil {
		return s, err
	}
	started := map[string][]string{}
	imported := func(controllers []string) (folders []string, err error) {
		key := strings.Join(controllers, " ")
		if started[key] == nil {
			// The controller manager always reads its configuration, and always runs the token controller.
			for _, name := range slices.Concat(controllers, []string{"apis/config/scheme", "serviceaccount"}) {
				folders = append(folders, controllersFolder+name)
			}
			started[key], err = uses.Imported(ctx, w.trees[0], build.Host.Arch(), folders)
		}
		return started[key], err
	}
	all := s.Run
	s.Run = nil
	for _, one := range all {
		if is, err := affected(one, changes, imported); err != nil {
			return s, err
		} else if is {
			s.Run = append(s.Run, one)
		} else {
			s.Unaffected = append(s.Unaffected, one.Name)
		}
	}
	return s, nil
}

const controllersFolder = "pkg/controller/"

// change is what one patch changes.
type change struct {
	proofs      []string
	components  []string
	clouds      []string // whose controller managers are among the components
	controllers []string // the folders of its code, if all of them are below controllersFolder
}

func (w *workspace) changes(ctx context.Context) (all []change, err error) {
	for _, tree := range w.trees {
		if len(tree.Steps) == 0 {
			continue
		}
		used, err := uses.Find(ctx, tree, build.Host.Arch())
		if err != nil {
			return nil, err
		}
		for _, step := range tree.Steps {
			c := change{proofs: step.Patch.Proofs, components: used.ChangedBy(step)}
			for _, component := range tree.Source.Describe().Components {
				if component.Cloud != "" && slices.Contains(c.components, component.Name) {
					c.clouds = append(c.clouds, component.Cloud)
				}
			}
			if tree.Source.Name == upstream.Kubernetes {
				c.controllers = onlyControllers(step.Changes.Paths())
			}
			all = append(all, c)
		}
	}
	return all, nil
}

// onlyControllers gives the folders of the files that are not for tests, or nil if one is not a controller's Go file.
func onlyControllers(files []string) (folders []string) {
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") || strings.HasPrefix(file, "test/") || strings.Contains(file, "/testdata/") {
			continue
		}
		if !strings.HasPrefix(path.Dir(file), controllersFolder) || path.Ext(file) != ".go" {
			return nil
		}
		folders = append(folders, path.Dir(file))
	}
	return folders
}

// affected reports whether a patch names the scenario, or changes code that the scenario runs. imported gives the
// folders whose code runs when some controllers do.
func affected(s scenario.Scenario, changes []change, imported func(controllers []string) ([]string, error)) (bool, error) {
	reach := curated.ReachOf(s)
	for _, c := range changes {
		if slices.Contains(c.proofs, s.Name) || slices.Contains(c.components, build.APIServer) || slices.Contains(c.clouds, s.Cloud) {
			return true, nil
		}
		for _, component := range reach.Components {
			if !slices.Contains(c.components, component) {
				continue
			}
			if component != build.ControllerManager || c.controllers == nil || reach.Controllers == nil {
				return true, nil
			}
			running, err := imported(reach.Controllers)
			if err != nil || slices.ContainsFunc(c.controllers, func(folder string) bool { return slices.Contains(running, folder) }) {
				return true, err
			}
		}
	}
	return false, nil
}

// Listed is a scenario, and whether a Verification would run it.
type Listed struct {
	Scenario string        `json:"scenario"`
	Kind     scenario.Kind `json:"kind"`
	Claim    string        `json:"claim"`
	SHA256   string        `json:"sha256,omitempty"` // of a kit's own
	Runs     bool          `json:"runs"`
	Skipped  string        `json:"skipped,omitempty"` // why not
}

// List says what Prove would run. It builds nothing.
func (b Builder) List(ctx context.Context, v Verification) ([]Listed, error) {
	plan, err := v.Kit.Plan(v.Release, DefaultRecipe(v.Release), v.Components)
	if err != nil {
		return nil, err
	}
	selected, err := b.selection(ctx, v, plan, plan.inputs(plan.Components...).Patches)
	if err != nil {
		return nil, err
	}
	all := []Listed{}
	if v.UnitTests {
		all = append(all, Listed{Scenario: curated.UnitTests, Kind: verify.Tests, Runs: true,
			Claim: "each patch's own tests fail without it and pass with it, and the patched packages pass their unit tests"})
	}
	for _, s := range v.Scenarios {
		one := Listed{Scenario: s.Name, Kind: s.Kind, Claim: s.Claim, SHA256: s.SHA256}
		switch {
		case slices.Contains(selected.NotCarried, s.Name):
			one.Skipped = "not carried"
		case slices.Contains(selected.Unaffected, s.Name):
			one.Skipped = "unaffected"
		default:
			one.Runs = true
		}
		all = append(all, one)
	}
	return all, nil
}
