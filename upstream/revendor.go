package upstream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/gofile"
)

// Revendor vendors again on top of commit. It returns the files that this changes, and the hashes of the modules
// that stock does not pin. Those that the source's Bumped has are checked; the caller decides about the rest.
func (t *Tree) Revendor(ctx context.Context, commit string) (git.Files, Hashes, error) {
	// It takes seconds, so the result is kept as a commit whose message is the hashes.
	key, err := t.vendoringKey(ctx, commit)
	if err != nil {
		return nil, nil, err
	}
	ref := "refs/kubecarry/vendored/" + key
	lock := strings.TrimSuffix(t.Source.sumFile, ".sum") + ".bumped.sum"
	if _, err := t.Run(ctx, nil, "rev-parse", "--verify", "--quiet", ref); err != nil {
		if err := t.revendor(ctx, commit, ref, lock); err != nil {
			return nil, nil, err
		}
	}
	message, err := t.Run(ctx, nil, "log", "-1", "--format=%B", ref)
	if err != nil {
		return nil, nil, err
	}
	hashes, err := parseHashes(message)
	if err != nil {
		return nil, nil, err
	}
	for _, m := range hashes.keys() {
		if want := t.Source.Bumped[m]; want != "" && want != hashes[m] {
			return nil, nil, &HashError{Module: m.String(), Lock: lock, Want: want, Got: hashes[m]}
		}
	}
	changes, err := t.ChangesIn(ctx, commit, ref, "vendor")
	return changes, hashes, err
}

// vendoringKey hashes what the commit changes of all that vendoring reads. Most edits to a patch leave it as it is.
func (t *Tree) vendoringKey(ctx context.Context, commit string) (string, error) {
	after, err1 := t.ChangesIn(ctx, t.Stock, commit, ":!vendor")
	before, err2 := t.ChangesIn(ctx, commit, t.Stock, ":!vendor")
	if err := errors.Join(err1, err2); err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, name := range after.Paths() {
		if path.Base(name) == "go.mod" && before[name] == nil {
			return commit, nil // a new module may replace a dependency, and then all of its files are copied
		}
		if is := readByVendoring(name, after[name]); is != readByVendoring(name, before[name]) {
			fmt.Fprintf(hash, "%q %q\n", name, is)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

func readByVendoring(name string, f *git.File) string {
	switch {
	case f == nil:
		return ""
	case f.Mode == git.Link, slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum"}, path.Base(name)):
		return f.Mode + string(f.Data)
	case path.Ext(name) == ".go":
		return string(gofile.Outline(f.Data))
	}
	return ""
}

func (t *Tree) revendor(ctx context.Context, commit, ref, lock string) error {
	t.report.Stage("vendoring %s %s again", t.Source.Name, t.Source.Version)
	if err := t.Switch(ctx, commit); err != nil {
		return err
	}
	// Bumped is left out here, so that all that stock does not pin comes back, whatever is locked already.
	hashes, err := vendor(ctx, t.fetcher, t.Source.sums, t.Dir)
	if err != nil {
		return explain(err, lock)
	}
	modules, err := t.addVendor(ctx)
	if err != nil {
		return err
	}
	pins := maps.Clone(t.Source.sums)
	maps.Copy(pins, hashes)
	maps.Copy(pins, t.Source.Bumped)
	fetched, err := fetch(ctx, t.fetcher, modules, pins, lock)
	if err != nil {
		return err
	}
	maps.DeleteFunc(fetched, func(m module.Version, _ download) bool { return t.Source.sums[m] != "" })
	hashes.add(fetched)

	return t.RunAll(ctx,
		[]string{"commit", "--quiet", "--allow-empty", "--cleanup=verbatim", "--message", fmt.Sprintf("# vendored\n\n%s", hashes.Text())},
		[]string{"update-ref", ref, "HEAD"})
}

// addVendor stages vendor/, and lists the modules whose files there are not stock's, which were checked with stock.
func (t *Tree) addVendor(ctx context.Context) (modules []module.Version, err error) {
	if _, err := t.Run(ctx, nil, "add", "--all", "--force", "vendor"); err != nil {
		return nil, err
	}
	changed, err1 := t.Run(ctx, nil, "diff-index", "--cached", "--name-only", "-z", t.Stock, "--", "vendor")
	list, err2 := os.ReadFile(filepath.Join(t.Dir, ModulesFile))
	for folder, m := range Vendored(list) {
		if t.Source.sums[m] == "" || strings.Contains("\x00"+changed, "\x00vendor/"+folder+"/") {
			modules = append(modules, m)
		}
	}
	module.Sort(modules)
	return modules, errors.Join(err1, err2)
}
