package upstream

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/sync/errgroup"

	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// treeFormat is part of a work tree's path. Raise it when the same lock would give other files.
const treeFormat = "v1"

// StockBranch names a work tree's commit with no patch.
const StockBranch = "stock"

// Tree is a source in upstream's git layout, vendored, as a repository of its own.
// It belongs to this process until Close.
type Tree struct {
	git.Repo
	Source Source
	Stock  string    // the commit with no patch
	Go     Toolchain // set up to build the tree, with no network

	folder  *disk.Folder
	fetcher gotool.Go // with the network and the user's module cache
	report  progress.Func
}

// Checkout returns the source's work tree from the cache, making it first if need be.
func Checkout(ctx context.Context, source Source, tool Toolchain, cache string, report Progress) (*Tree, error) {
	name := fmt.Sprintf("%s-%s-%s-%.12s", source.Name, source.Version, tool.Version, source.Digest())
	folder, err := disk.Lock(ctx, filepath.Join(cache, "trees", treeFormat, name), report)
	if err != nil {
		return nil, err
	}
	t := &Tree{Repo: git.Repo{Dir: filepath.Join(folder.Path, "src"), Date: source.Date}, Source: source, folder: folder}
	t.fetcher, t.report = tool, report
	// Stamping a version makes the go command overwrite what the module cache knows of that version,
	// so it gets an empty one: all that it needs is in vendor/.
	t.Go = tool.With(git.Shield()...).With(
		"GOWORK="+filepath.Join(t.Dir, "go.work"), "GOPROXY=off", "GOMODCACHE="+t.Scratch("modules"))

	if !folder.Exists() {
		err = folder.Replace(func(dir string) error { return create(ctx, tool, source, dir, report) })
	}
	if err == nil {
		err = t.open(ctx)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func create(ctx context.Context, tool gotool.Go, source Source, dir string, report progress.Func) error {
	modules := source.sums.Modules()
	report.Stage("fetching %s %s and checking %d modules", source.Name, source.Version, len(modules))
	fetched, err := downloadAll(ctx, tool, modules, source.sums, source.sumFile)
	if err != nil {
		return fmt.Errorf("fetching %s: %w", source.root(), err)
	}
	report.Stage("making the work tree of %s %s", source.Name, source.Version)
	repo := git.Repo{Dir: filepath.Join(dir, "src"), Date: source.Date}
	// The check takes a core that the rest would leave idle. A tree that fails it is never moved into place.
	var check errgroup.Group
	check.Go(func() error { return checkFiles(fetched, source.sums, source.sumFile) })
	_, err = layOut(ctx, tool, source, fetched, repo.Dir)
	if err := check.Wait(); err != nil {
		return fmt.Errorf("fetching %s: %w", source.root(), err)
	}
	if err != nil {
		return err
	}
	if modules, err = vendoredModules(repo.Dir); err != nil {
		return err
	}
	if err := source.requireHashes(modules); err != nil {
		return err
	}
	return repo.Import(ctx, StockBranch, source.Module+" "+source.Version)
}

func (t *Tree) open(ctx context.Context) (err error) {
	if err = t.BreakLocks(); err == nil {
		t.Stock, err = t.Run(ctx, nil, "rev-parse", "--verify", StockBranch+"^{commit}")
	}
	if err != nil {
		return fmt.Errorf("the work tree is damaged: %w\nDelete %s, and it will be made again.", err, t.folder.Path)
	}
	return nil
}

// Close lets other processes use the tree.
func (t *Tree) Close() { t.folder.Unlock() }

// Scratch names a path beside the tree's files, under the same lock.
func (t *Tree) Scratch(name string) string { return filepath.Join(t.folder.Path, name) }

// Switch makes the tree's files exactly those of commit, whatever state they were left in.
func (t *Tree) Switch(ctx context.Context, commit string) error {
	return t.RunAll(ctx,
		[]string{"checkout", "--quiet", "--force", "--detach", commit},
		[]string{"clean", "--quiet", "-ffdx"},
		// The go command takes the main module's version from this tag, and scanners take it from there.
		[]string{"tag", "--force", t.Source.Version, commit})
}

// UpstreamToolchain is the Go version that upstream builds this source with, or "" if it does not say.
func (t *Tree) UpstreamToolchain() string {
	text, err := os.ReadFile(filepath.Join(t.Dir, ".go-version"))
	if err != nil {
		return ""
	}
	return "go" + strings.TrimSpace(string(text))
}

// Language is the Go version in the source's go.mod, such as go1.26.0, or "" if it does not say.
func (t *Tree) Language() string {
	text, _ := os.ReadFile(filepath.Join(t.Dir, "go.mod")) // the go command reports what is wrong with it
	mod, err := modfile.ParseLax("go.mod", text, nil)
	if err != nil || mod.Go == nil {
		return ""
	}
	return "go" + mod.Go.Version
}
