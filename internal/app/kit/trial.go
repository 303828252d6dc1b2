package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// trial tries versions of modules on top of a source's series. It holds the source's tree.
type trial struct {
	*Session
	*target
	tree       *upstream.Tree
	components []build.Component  // that must compile; with none, nothing is compiled
	goMod      []byte             // as the series leaves it
	refused    map[string]string  // why, by module
	ceilings   map[string]ceiling // by module, for those of the refused of which a lower version may do
	kept       []module.Version   // no other module's bump may move these
}

// ceiling is a version of a module that could not be used.
type ceiling struct {
	version string
	broken  []string // the packages that did not compile with it
}

func (w *Session) withTrial(ctx context.Context, t *target, components []build.Component, work func(*trial) error) error {
	return w.withTree(ctx, t, func(tree *upstream.Tree) error {
		if _, err := patches.Apply(ctx, tree, t.series); err != nil {
			return fmt.Errorf("%w\nTo see how to resolve it, run: %s", err, w.CommandFor(t.release.Name, t.source.Name, "patches", "check"))
		}
		goMod, err := os.ReadFile(filepath.Join(tree.Dir, "go.mod"))
		if err != nil {
			return err
		}
		return work(&trial{w, t, tree, components, goMod, map[string]string{}, map[string]ceiling{}, nil})
	})
}

// patch gives the text of a patch that asks go.mod for the versions.
func (t *trial) patch(ctx context.Context, mail patches.Mail, wanted []module.Version) ([]byte, error) {
	file, err := modfile.Parse("go.mod", t.goMod, nil)
	if err != nil {
		return nil, err
	}
	for _, m := range wanted {
		if err := file.AddRequire(m.Path, m.Version); err != nil {
			return nil, err
		}
	}
	holding := func(text []byte) git.Commit {
		return git.Commit{Files: git.Files{"go.mod": {Mode: git.Regular, Data: text}}}
	}
	commits, err := t.tree.Commit(ctx, "", holding(t.goMod), holding(modfile.Format(file.Syntax)))
	if err != nil {
		return nil, err
	}
	return mail.Format(ctx, t.tree.Repo, commits[0], commits[1])
}

// apply leaves the tree with the series and the versions.
func (t *trial) apply(ctx context.Context, wanted []module.Version) (patches.Applied, error) {
	if len(wanted) == 0 {
		return patches.Apply(ctx, t.tree, t.series)
	}
	text, err := t.patch(ctx, patches.Mail{Subject: "Try other versions"}, wanted)
	if err != nil {
		return patches.Applied{}, err
	}
	p, err := patches.Parse(t.source.Name+"/go.mod", text)
	if err != nil {
		return patches.Applied{}, err
	}
	steps, err := patches.Judge(ctx, t.tree, append(slices.Clip(t.series), p), patches.Options{Lock: true})
	if err != nil {
		return patches.Applied{}, err
	}
	if last := steps[len(steps)-1]; last.Verdict == patches.Conflict {
		return patches.Applied{}, errors.New(strings.Join(places(last.Conflicts), "\n"))
	}
	applied, err := patches.Commit(ctx, t.tree, steps)
	if err != nil {
		return patches.Applied{}, err
	}
	return applied, t.tree.Switch(ctx, applied.Commit)
}

// A check is what a tree with new versions must pass.
type check func(context.Context, patches.Applied) error

func vendors(context.Context, patches.Applied) error { return nil }

func (t *trial) builds(ctx context.Context, tree patches.Applied) error {
	_, err := build.Compile(ctx, tree, t.components, build.Host, t.source.Version, t.Progress)
	return err
}

// compiles is builds for only a few packages, and so much quicker.
func compiles(packages []string) check {
	return func(ctx context.Context, tree patches.Applied) error {
		args := slices.Concat([]string{"build", "-buildvcs=false", "-o", os.DevNull}, build.FlagsFor(tree.Tree), packages)
		_, err := build.ForPlatform(tree.Go, build.Host).Run(ctx, tree.Dir, args...)
		return err
	}
}

// try gives the failure of the versions, or an error that is not theirs.
func (t *trial) try(ctx context.Context, wanted []module.Version, passes check) (failure, err error) {
	tree, failure := t.apply(ctx, wanted)
	if failure == nil {
		failure = t.checkKept()
	}
	if failure == nil {
		failure = passes(ctx, tree)
	}
	if ctx.Err() != nil || errors.Is(failure, syscall.ENOSPC) || errors.Is(failure, gotool.ErrSilent) || errors.As(failure, new(*upstream.HashError)) {
		return nil, cmp.Or(ctx.Err(), failure)
	}
	if failure != nil && len(wanted) == 0 {
		return nil, fmt.Errorf("with %s and no other version of any module: %w", t.release.Toolchain, failure)
	}
	return failure, nil
}

var errKept = errors.New("you asked to keep that module with --keep")

func (t *trial) checkKept() error {
	vendored, err := t.vendored()
	for _, m := range t.kept {
		if now, used := vendored[m.Path]; used && now != m {
			return fmt.Errorf("requires %s, and %w", now, errKept)
		}
	}
	return err
}

// fit gives those of the versions that pass the check together, and notes why it left out each of the others.
func (t *trial) fit(ctx context.Context, wanted []module.Version, passes check) ([]module.Version, error) {
	for {
		failure, err := t.try(ctx, wanted, passes)
		if failure == nil {
			return wanted, err
		}
		t.Progress.Note("the new versions do not build together, so they are tried module by module: %s", firstError(failure))
		narrowed := passes
		if packages := brokenPackages(failure); len(packages) > 0 {
			narrowed = compiles(packages)
		}
		if wanted, err = t.leaveOut(ctx, t.bySuspicion(ctx, wanted, failure), failure, narrowed); err != nil {
			return nil, err
		}
	}
}

// leaveOut drops modules from the front until the rest pass, and then takes back those that were not at fault.
// Starting from all of them keeps most of what has been compiled.
func (t *trial) leaveOut(ctx context.Context, wanted []module.Version, failure error, passes check) (kept []module.Version, err error) {
	dropped := 0
	for ; failure != nil; dropped++ {
		t.refuse(wanted[dropped], failure)
		t.Progress.Stage("trying without %s", wanted[dropped])
		if failure, err = t.try(ctx, wanted[dropped+1:], passes); err != nil {
			return nil, err
		}
	}
	kept = wanted[dropped:]
	for _, m := range wanted[:dropped-1] {
		t.Progress.Stage("trying again with %s", m)
		with := append(slices.Clip(kept), m)
		if failure, err = t.try(ctx, with, passes); err != nil {
			return nil, err
		} else if failure != nil {
			t.refuse(m, failure)
			continue
		}
		kept = with
		delete(t.refused, m.Path)
		delete(t.ceilings, m.Path)
	}
	return kept, nil
}

func (t *trial) refuse(m module.Version, failure error) {
	t.refused[m.Path] = fmt.Sprintf("%s does not build: %s", m.Version, firstError(failure))
	if errors.Is(failure, errKept) {
		t.refused[m.Path] = fmt.Sprintf("%s %v", m.Version, failure)
	}
	t.ceilings[m.Path] = ceiling{m.Version, brokenPackages(failure)}
}

// bySuspicion puts first the modules that the failure names, or that a package which failed imports.
func (t *trial) bySuspicion(ctx context.Context, wanted []module.Version, failure error) []module.Version {
	mentions := failure.Error()
	if packages := brokenPackages(failure); len(packages) > 0 {
		out, _ := t.tree.Go.Run(ctx, t.tree.Dir, append([]string{"list", "-e", "-buildvcs=false", "-f", "{{.Imports}}"}, packages...)...) // it only saves time
		mentions += string(out)
	}
	return slices.SortedStableFunc(slices.Values(wanted), func(a, b module.Version) int {
		return strings.Count(mentions, b.Path) - strings.Count(mentions, a.Path)
	})
}

var (
	brokenPackage = regexp.MustCompile(`(?m)(?:^|: )# (\w\S*)$`)
	compilerError = regexp.MustCompile(`\S+\.go:\d+:\d+: .*`)
)

func brokenPackages(failure error) (packages []string) {
	for _, found := range brokenPackage.FindAllStringSubmatch(failure.Error(), -1) {
		packages = append(packages, found[1])
	}
	return packages
}

// firstError is the line of a failure that says most.
func firstError(failure error) string {
	said := failure.Error()
	if program, is := errors.AsType[*child.Error](failure); is {
		said = regexp.MustCompile(`(?m)^go: downloading .*\n`).ReplaceAllString(program.Stderr, "")
	}
	first, _, _ := strings.Cut(strings.ReplaceAll(said, "\n\t", " "), "\n")
	return cmp.Or(compilerError.FindString(said), first)
}
