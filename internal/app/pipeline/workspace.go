package pipeline

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Builder is the machine's side of a build. Nothing in it changes a digest.
type Builder struct {
	Cache    string // an absolute path
	CAFile   string // for the registry of a base image
	Progress progress.Func
	Keyring  *sign.Keyring // may be nil

	goCache   string // if set, in place of the user's
	headStart bool   // compile the standard library while the trees are made
}

// CacheDir is where work trees are kept.
func CacheDir() (string, error) {
	if dir := os.Getenv("KUBECARRY_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no cache folder (%w)\nName one in KUBECARRY_CACHE.", err)
	}
	return filepath.Join(dir, "kubecarry"), nil
}

// workspace holds a plan's work trees, patched and locked.
type workspace struct {
	Builder
	plan    Plan
	trees   []patches.Applied
	carried map[string][]patches.Patch // by component, after findCarried
	stamps  []attest.Stamp             // after pack
	builder attest.Builder             // while the result is written
}

// open patches every tree before any of them is compiled, so that a conflict costs no wait.
// Trees are locked in the order of the lock, which begins with Kubernetes.
func (b Builder) open(ctx context.Context, plan Plan) (_ *workspace, err error) {
	tool, err := gotool.Find(ctx, plan.Recipe.Toolchain)
	if err != nil {
		return nil, err
	}
	if b.goCache != "" {
		tool = tool.With("GOCACHE="+b.goCache, "GOCACHEPROG=")
	}
	if b.headStart {
		defer build.HeadStart(ctx, tool, plan.Recipe.Platforms[0])()
	}
	if err := git.Check(ctx); err != nil {
		return nil, err
	}
	w := &workspace{Builder: b, plan: plan}
	defer func() {
		if err != nil {
			w.close()
		}
	}()
	for _, source := range plan.Sources {
		tree, err := upstream.Checkout(ctx, source.Source, tool, b.Cache, b.Progress)
		if err != nil {
			return nil, err
		}
		applied, err := b.patch(ctx, plan, tree, source.Series)
		if err != nil {
			tree.Close()
			return nil, err
		}
		w.trees = append(w.trees, applied)
	}
	return w, nil
}

func (b Builder) patch(ctx context.Context, plan Plan, tree *upstream.Tree, series patches.Series) (patches.Applied, error) {
	source, release := tree.Source, plan.Recipe.Release
	if len(series) > 0 {
		b.Progress.Stage("patching %s %s", source.Name, source.Version)
	}
	applied, err := patches.Apply(ctx, tree, series)
	switch {
	case errors.As(err, new(*patches.ConflictError)):
		return applied, fmt.Errorf("%w\nResolve it with: %s", err, plan.kit.CommandFor(release, source.Name, "patches", "edit"))
	case errors.As(err, new(*patches.UnlockedError)):
		return applied, fmt.Errorf("%w\nLock it with: %s", err, plan.kit.PinCommand(release, source))
	case err != nil:
		return applied, err
	}
	for _, p := range series {
		if applied.Series.Index(p.Name) < 0 {
			b.Progress.Note("%s is in %s already, so it is left out; drop it with: %s",
				p.Name, source.Version, plan.kit.Command("patches", "remove", p.Name, "--release", release))
		}
	}
	for _, step := range applied.Steps {
		for _, note := range step.Notes {
			b.Progress.Note("%s: %s", step.Patch.Name, note)
		}
	}
	return applied, nil
}

func (w *workspace) close() {
	for _, tree := range w.trees {
		tree.Close()
	}
}

// packed is a component's index, and what went into it.
type packed struct {
	component build.Component
	version   string
	contents  []images.Contents // one for each platform
	index     v1.ImageIndex     // nil if it has no image
}

// pack compiles and packs the plan's components.
func (w *workspace) pack(ctx context.Context) ([]packed, error) {
	for _, tree := range w.trees {
		if theirs := tree.UpstreamToolchain(); version.Compare(tree.Go.Version, theirs) < 0 && !w.plan.Recipe.Stock {
			w.Progress.Note("upstream builds %s %s with %s, so %s lacks some fixes to the standard library; --toolchain %s has them",
				tree.Source.Name, tree.Source.Version, theirs, tree.Go.Version, theirs)
		}
	}
	all := make([]packed, len(w.plan.Components))
	for _, platform := range w.plan.Recipe.Platforms {
		compiled, err := w.compile(ctx, platform)
		if err != nil {
			return nil, err
		}
		for _, contents := range compiled {
			p := &all[slices.Index(w.plan.Components, contents.Binary.Component)]
			p.component, p.version = contents.Binary.Component, w.plan.Recipe.Version(contents.Binary.Tree.Source)
			p.contents = append(p.contents, contents)
		}
	}
	w.Progress.Stage("packing")
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0) + 1)
	for i := range all {
		if !w.plan.hasImage(all[i].component) {
			continue
		}
		group.Go(func() (err error) {
			all[i].index, err = images.Pack(all[i].version, all[i].contents)
			return err
		})
	}
	return all, errors.Join(group.Wait(), ctx.Err())
}

func (w *workspace) compile(ctx context.Context, platform build.Platform) (all []images.Contents, err error) {
	recipe, shared := w.plan.Recipe, images.Contents{TimeZones: w.plan.Recipe.TimeZones}
	if recipe.Base != "" {
		registry := images.Registry{CAFile: w.CAFile, Progress: w.Progress}
		if shared.Base, err = registry.Base(ctx, recipe.Base, platform); err != nil {
			return nil, err
		}
	}
	var binaries []build.Binary
	for _, tree := range w.trees {
		own := w.plan.componentsOf(tree.Source)
		if len(own) == 0 {
			continue
		}
		reported := recipe.Version(tree.Source)
		if recipe.PlainVersion {
			reported = tree.Source.Version
		}
		compile := build.Compile
		if recipe.ComponentStamps {
			compile = build.CompileEach
		}
		compiled, err := compile(ctx, tree, own, platform, reported, w.Progress)
		if err != nil {
			return nil, err
		}
		binaries = append(binaries, compiled...)
	}
	if slices.ContainsFunc(w.plan.Components, func(c build.Component) bool { return w.plan.hasImage(c) && images.NeedsRunner(c) }) {
		if shared.Runner, err = build.CompileRunner(ctx, w.trees[0], platform); err != nil {
			return nil, err
		}
	}
	for _, shared.Binary = range binaries {
		shared.Keep = shared.Binary.Path + ".layer"
		all = append(all, shared)
		if binary := shared.Binary; binary.Stamp != "" {
			w.stamps = append(w.stamps, attest.Stamp{Component: binary.Component.Name, Platform: platform, Commit: binary.Stamp})
		}
	}
	return all, nil
}
