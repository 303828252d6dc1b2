package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/patches"
)

// Reproduction is an image beside a second build of it.
type Reproduction struct {
	Component  string `json:"component"`
	Original   string `json:"original"`
	Rebuilt    string `json:"rebuilt"`
	Reproduced bool   `json:"reproduced"`
	Difference string `json:"difference,omitempty"` // the first
}

// Reproduce builds the images again as their provenance describes, from the kit, in a new work tree.
// Unless warm is set it also starts from an empty Go cache, and so trusts no earlier compile.
func (b Builder) Reproduce(ctx context.Context, kit Kit, originals []images.Signed, warm bool) ([]Reproduction, error) {
	var origins []images.Origin
	var names []string
	for _, original := range originals {
		origin, err := original.Origin()
		if err != nil {
			return nil, err
		}
		if origins = append(origins, origin); !reflect.DeepEqual(origin.Recipe, origins[0].Recipe) {
			return nil, fmt.Errorf("%s and %s are from different builds\nReproduce them one at a time.", originals[0].Name, original.Name)
		}
		names = append(names, origin.Component)
	}
	plan, err := kit.replan(origins[0].Recipe, names)
	if err != nil {
		return nil, fmt.Errorf("the provenance of %s: %w", originals[0].Name, err)
	}
	b.noteDifferences(plan, origins)
	b.Progress.Stage("building %s again from %s", plan.Version, kit.Title())

	scratch, err := disk.Lock(ctx, filepath.Join(b.Cache, "reproduce"), b.Progress)
	if err != nil {
		return nil, err
	}
	defer scratch.Unlock()
	if err := os.RemoveAll(scratch.Path); err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch.Path)
	if b.Cache = scratch.Path; !warm {
		b.goCache = filepath.Join(scratch.Path, "go")
	}
	w, err := b.open(ctx, plan)
	if err != nil {
		return nil, err
	}
	defer w.close()
	all, err := w.pack(ctx)
	if err != nil {
		return nil, err
	}

	var results []Reproduction
	for i, original := range originals {
		rebuilt := all[slices.IndexFunc(all, func(p packed) bool { return p.component.Name == names[i] })].index
		digest, err := rebuilt.Digest()
		if err != nil {
			return nil, err
		}
		difference, err := images.Difference(original, rebuilt)
		if err != nil {
			return nil, fmt.Errorf("comparing %s: %w", original.Name, err)
		}
		results = append(results, Reproduction{names[i], original.Digest.String(), digest.String(), difference == "", difference})
	}
	return results, nil
}

// noteDifferences tells the user, before the long wait, what this machine has that the images were not built from.
func (b Builder) noteDifferences(plan Plan, origins []images.Origin) {
	var notes []string
	if toolchain := plan.Overrides.Toolchain; toolchain != "" {
		notes = append(notes, fmt.Sprintf("the toolchain differs: the images were built with %s, which will be used in place of the kit's", toolchain))
	}
	if origins[0].Kit == attest.KitFolder && plan.kit.Dir == "" {
		notes = append(notes, "the images were not built from the built-in kit: if theirs is another, give it with --kit")
	}
	for _, origin := range origins {
		component := plan.Components[slices.IndexFunc(plan.Components, func(c build.Component) bool { return c.Name == origin.Component })]
		notes = append(notes, differences(origin.Inputs, plan.inputs(component))...)
	}
	slices.Sort(notes)
	for _, note := range slices.Compact(notes) {
		b.Progress.Note("%s", note)
	}
}

func differences(theirs, ours attest.Inputs) (notes []string) {
	if theirs.Tool != ours.Tool {
		notes = append(notes, fmt.Sprintf("the tool differs: kubecarry %q built the images, and this is %q", theirs.Tool, ours.Tool))
	}
	for _, source := range ours.Sources {
		if !slices.ContainsFunc(theirs.Sources, func(s attest.Source) bool { return s.Lock == source.Lock }) {
			notes = append(notes, fmt.Sprintf("the kit differs: the images were not built from its lock of %s %s", source.Name, source.Version))
		}
	}
	if len(theirs.Components) > 0 && !reflect.DeepEqual(theirs.Components, ours.Components) {
		notes = append(notes, fmt.Sprintf("the kit differs: its lock describes %s in another way", ours.Components[0].Name))
	}
	theirs.Patches = theirs.Applied // also those that change only other components
	before := len(notes)
	for _, p := range ours.Patches {
		switch i := slices.IndexFunc(theirs.Patches, func(q patches.Patch) bool { return q.Name == p.Name }); {
		case i < 0:
			notes = append(notes, fmt.Sprintf("the kit differs: the images do not carry %s", p.File))
		case theirs.Patches[i].SHA256 != p.SHA256:
			notes = append(notes, fmt.Sprintf("the kit differs: the images carry another version of %s", p.File))
		}
	}
	for _, p := range theirs.Patches {
		if !slices.ContainsFunc(ours.Patches, func(q patches.Patch) bool { return q.Name == p.Name }) {
			notes = append(notes, fmt.Sprintf("the kit differs: it lacks %q, which the images carry", p.File))
		}
	}
	if len(notes) == before && !slices.EqualFunc(theirs.Patches, ours.Patches, func(p, q patches.Patch) bool { return p.Name == q.Name }) {
		notes = append(notes, "the kit differs: its patches are in another order")
	}
	return notes
}
