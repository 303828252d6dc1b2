// Package pipeline joins the stages: pin, patch, compile, pack, sign and prove.
package pipeline

import (
	"errors"
	"fmt"
	"go/version"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/stage/images/pack"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Kit is a kit to plan builds from.
type Kit struct{ kit.Kit }

// OpenKit opens a kit as kit.Open does.
func OpenKit(dir string) (Kit, error) {
	opened, err := kit.Open(dir)
	return Kit{opened}, err
}

// Plan is a build that the kit has been found good for.
type Plan struct {
	Version    string // of the release: v1.37.3+carry.1
	Recipe     attest.Recipe
	Overrides  images.Overrides
	Components []build.Component
	Sources    []PlannedSource

	kit     Kit
	release upstream.Release
}

// PlannedSource is a source with the patches that it will get.
type PlannedSource struct {
	upstream.Source
	Series patches.Series
}

// Choose is build.Choose, with the way out of a source that the release lacks.
func (k Kit) Choose(release upstream.Release, names, clouds []string) ([]build.Component, error) {
	components, err := build.Choose(release, names, clouds)
	if errors.As(err, new(*build.UnpinnedError)) {
		err = fmt.Errorf("%w\nSee what each release has: %s", err, k.Command("upstream", "list"))
	}
	return components, err
}

// Plan reads all that the components need from the kit.
func (k Kit) Plan(release upstream.Release, recipe attest.Recipe, components []build.Component) (Plan, error) {
	if recipe.Stock {
		recipe = recipe.WithRevision("")
		recipe.PlainVersion, recipe.ComponentStamps = false, false
	}
	if recipe.Base != "" {
		recipe.TimeZones = ""
	}
	if err := pack.CheckTimeZones(recipe.TimeZones); err != nil {
		return Plan{}, fmt.Errorf("timeZones of release %s: %w", release.Name, err)
	}
	plan := Plan{Version: recipe.Version(release.Sources[0]), Recipe: recipe, Components: components, kit: k, release: release}
	if recipe.Revision != release.Revision || !maps.Equal(recipe.SourceRevisions, release.SourceRevisions) {
		plan.Overrides.Revision = recipe.Revision
	}
	if recipe.Toolchain != release.ToolchainFor(recipe.Stock) {
		plan.Overrides.Toolchain = recipe.Toolchain
	}
	for _, source := range release.Sources {
		if !slices.ContainsFunc(components, func(c build.Component) bool { return holdsProgramOf(c, source.Name) }) {
			continue
		}
		planned := PlannedSource{Source: source}
		if !recipe.Stock {
			var err error
			if planned.Series, err = patches.LoadFor(k.Patches, release.Name, source); err != nil {
				return Plan{}, err
			}
		}
		plan.Sources = append(plan.Sources, planned)
	}
	return plan, nil
}

// replan plans a build from a recipe that was read from a file, and so checks what a command line would have.
func (k Kit) replan(recipe attest.Recipe, names []string) (Plan, error) {
	release, err := upstream.Find(k.Upstream, recipe.Release)
	if err != nil {
		return Plan{}, err
	}
	components, err := k.Choose(release, names, nil)
	if err != nil {
		return Plan{}, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(components, func(c build.Component) bool { return c.Name == name }) {
			return Plan{}, fmt.Errorf("%q is not a component", name)
		}
	}
	var platforms []string
	for _, platform := range recipe.Platforms {
		platforms = append(platforms, string(platform))
	}
	if recipe.Platforms, err = build.Platforms(platforms); err != nil {
		return Plan{}, err
	}
	if !version.IsValid(recipe.Toolchain) {
		return Plan{}, fmt.Errorf("%q is not a Go version", recipe.Toolchain)
	}
	if !recipe.Stock {
		if recipe.Revision, err = release.Revision.With(string(recipe.Revision)); err != nil {
			return Plan{}, err
		}
	}
	for _, revision := range recipe.SourceRevisions {
		if checked, err := release.Revision.With(string(revision)); err != nil || checked != revision {
			return Plan{}, fmt.Errorf("%q is not a revision", revision)
		}
	}
	return k.Plan(release, recipe, components)
}

// holdsProgramOf reports whether the component's image holds a program from the source.
func holdsProgramOf(c build.Component, source string) bool {
	return c.Source == source || (source == upstream.Kubernetes && images.NeedsRunner(c))
}

// hasImage is false only for a component that needs a base and has none.
func (p Plan) hasImage(c build.Component) bool {
	return p.Recipe.Base != "" || !c.Describe().Image.NeedsBase
}

func (p Plan) componentsOf(source upstream.Source) []build.Component {
	return slices.DeleteFunc(slices.Clone(p.Components), func(c build.Component) bool { return c.Source != source.Name })
}

// inputs lists what will go into the components' images, with no commits yet.
func (p Plan) inputs(components ...build.Component) attest.Inputs {
	in := attest.Inputs{Recipe: p.Recipe, Tool: ToolVersion(), Patches: []patches.Patch{}}
	for _, c := range components {
		source, _ := p.release.Source(c.Source)
		described := c.Describe()
		described.Stamps = slices.Concat(source.Stamps, described.Stamps)
		in.Components = append(in.Components, attest.Component{Component: described, Source: c.Source})
	}
	for _, source := range p.Sources {
		if slices.ContainsFunc(components, func(c build.Component) bool { return holdsProgramOf(c, source.Name) }) {
			in.Sources = append(in.Sources, attest.SourceOf(source.Source))
		}
		if !slices.ContainsFunc(components, func(c build.Component) bool { return c.Source == source.Name }) {
			continue
		}
		for _, patch := range source.Series {
			// The providers share some.
			if !slices.ContainsFunc(in.Patches, func(listed patches.Patch) bool { return listed.File == patch.File }) {
				in.Patches = append(in.Patches, patch)
			}
		}
	}
	return in
}

// unknownProofs describes the Proof: trailers of the plan's patches that name no scenario.
func (p Plan) unknownProofs() (problems []string) {
	for _, patch := range p.inputs(p.Components...).Patches {
		for _, problem := range p.kit.UnknownProofs(patch) {
			problems = append(problems, patch.File+": "+problem)
		}
	}
	return problems
}

// DefaultRecipe is the patched build that the release's lock describes, for this machine.
func DefaultRecipe(release upstream.Release) attest.Recipe {
	return attest.Recipe{
		Release:   release.Name,
		Revision:  release.Revision,
		Toolchain: release.Toolchain,
		TimeZones: release.TimeZones,
		Platforms: []build.Platform{build.Host},

		ComponentStamps: release.ComponentStamps,
		SourceRevisions: release.SourceRevisions,
	}
}

// stockOf is the build that a patched one is held against. If the user has overridden the lock's Go, stock gets theirs.
func stockOf(release upstream.Release, patched attest.Recipe) attest.Recipe {
	stock := DefaultRecipe(release)
	if stock.Stock, stock.Toolchain = true, patched.Toolchain; patched.Toolchain == release.Toolchain {
		stock.Toolchain = release.ToolchainFor(true)
	}
	return stock
}

// OutDir is the folder, under out, of a release's patched or stock build.
func OutDir(out, release string, stock bool) string {
	if stock {
		release += "-stock"
	}
	return filepath.Join(out, release)
}
