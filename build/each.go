package build

import (
	"context"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/build/compile"
	"github.com/kubecarry/kubecarry/internal/stage/build/uses"
	"github.com/kubecarry/kubecarry/patches"
)

// CompileEach is Compile, but stamps each component with a commit that depends only on what that component is compiled
// from. So a change to the tree leaves the other components as they were, and they are not linked again.
func CompileEach(ctx context.Context, tree patches.Applied, components []Component, platform Platform, version string, report progress.Func) ([]Binary, error) {
	var names []string
	for _, c := range components {
		names = append(names, c.Name)
	}
	inputs, err := inputsOf(ctx, tree, platform, names...)
	if err != nil {
		return nil, err
	}
	jobs, stale := make([]compile.Job, len(components)), compile.Job{Tree: tree, Arch: platform.Arch()}
	for i, c := range components {
		stamped := tree
		stamped.Commit = inputs[i].Commit
		jobs[i] = compile.Job{
			Tree: tree, Arch: platform.Arch(), Inputs: inputs[i], Packages: []string{c.Describe().Package}, Output: c.Name,
			Flags: []string{"-buildvcs=true", "-ldflags=" + compile.LinkerFlags(stamped, version, c.Describe().Stamps...)},
		}
		if jobs[i].Done("own." + c.Name) {
			report.Note("%s has not changed for %s, so it is not linked again", c.Name, platform)
		} else {
			stale.Packages = append(stale.Packages, jobs[i].Packages...)
		}
	}
	// Each link takes a go command of its own. Side by side, those would each compile the packages that they share.
	if len(stale.Packages) > 1 {
		if err := stale.FillCache(ctx, report); err != nil {
			return nil, err
		}
		report = nil
	}

	binaries := make([]Binary, len(components))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(compile.Parallel())
	for i, c := range components {
		group.Go(func() error {
			dir, err := jobs[i].Into(ctx, "own."+c.Name, report)
			binaries[i] = Binary{Component: c, Platform: platform, Path: filepath.Join(dir, c.Name), Tree: tree, Stamp: inputs[i].Commit}
			return err
		})
	}
	return binaries, group.Wait()
}

// inputsOf commits what each of the programs is compiled from.
func inputsOf(ctx context.Context, tree patches.Applied, platform Platform, programs ...string) ([]compile.Inputs, error) {
	used, err := uses.Find(ctx, tree, platform.Arch())
	if err != nil {
		return nil, err
	}
	files, err := tree.List(ctx, tree.Commit)
	if err != nil {
		return nil, err
	}
	all := make([]compile.Inputs, len(programs))
	var group errgroup.Group
	for i, name := range programs {
		group.Go(func() error {
			list, err := used.Inputs(name, files)
			if err == nil {
				all[i], err = compile.CommitInputs(ctx, tree, name, platform.Arch(), list)
			}
			return err
		})
	}
	return all, group.Wait()
}
