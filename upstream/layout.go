package upstream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/kubecarry/kubecarry/internal/gotool"
)

// StagingDir is where a work tree holds a staging module, as upstream's git repository does.
func StagingDir(modulePath string) string { return path.Join("staging/src", modulePath) }

// layOut fills dir with the source, its staging modules and a vendor folder, from the fetched modules.
func layOut(ctx context.Context, tool gotool.Go, source Source, fetched map[module.Version]string, dir string) error {
	if err := os.CopyFS(dir, os.DirFS(fetched[source.root()])); err != nil {
		return err
	}
	for _, m := range source.Staging {
		if err := os.CopyFS(filepath.Join(dir, StagingDir(m.Path)), os.DirFS(fetched[m])); err != nil {
			return err
		}
	}
	if err := writeWorkspace(source, dir); err != nil {
		return err
	}
	if err := vendor(ctx, tool, source, dir); err != nil {
		return fmt.Errorf("vendoring %s: %w", source.root(), err)
	}
	vendored, err := vendoredModules(dir)
	if err != nil {
		return err
	}
	return source.requireHashes(vendored)
}

// vendor has the lock stand in for go.work.sum meanwhile. It pins the go.mod files that only a workspace
// reads, and what the go command would add to upstream's file must not reach the commit.
func vendor(ctx context.Context, tool gotool.Go, source Source, dir string) error {
	name := filepath.Join(dir, "go.work.sum")
	theirs, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.WriteFile(name, slices.Concat(source.goSum(), theirs), 0o666); err != nil {
		return err
	}
	if _, err := tool.With("GOWORK="+filepath.Join(dir, "go.work")).Run(ctx, dir, "work", "vendor"); err != nil {
		return err
	}
	return os.WriteFile(name, theirs, 0o666)
}

// writeWorkspace makes go.work use exactly the modules in the tree. Kubernetes' own also lists samples that
// are not published, and a cloud provider has none.
func writeWorkspace(source Source, dir string) error {
	name := filepath.Join(dir, "go.work")
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = workspaceHeader(filepath.Join(dir, "go.mod"))
	}
	if err != nil {
		return err
	}
	work, err := modfile.ParseWork(name, text, nil)
	if err != nil {
		return err
	}
	uses := []string{"."}
	for _, m := range source.Staging {
		uses = append(uses, "./"+StagingDir(m.Path))
	}
	for _, use := range work.Use {
		if !slices.Contains(uses, use.Path) {
			err = errors.Join(err, work.DropUse(use.Path))
		}
	}
	for _, use := range uses {
		err = errors.Join(err, work.AddUse(use, ""))
	}
	if err != nil {
		return err
	}
	work.Cleanup()
	return os.WriteFile(name, modfile.Format(work.Syntax), 0o666)
}

// workspaceHeader carries over the lines of go.mod that set a binary's GODEBUG defaults: a workspace ignores them there.
func workspaceHeader(goMod string) ([]byte, error) {
	text, err := os.ReadFile(goMod)
	if err != nil {
		return nil, err
	}
	mod, err := modfile.Parse(goMod, text, nil)
	if err != nil {
		return nil, err
	}
	header := ""
	if mod.Go != nil {
		header = "go " + mod.Go.Version + "\n"
	}
	for _, setting := range mod.Godebug {
		header += "godebug " + setting.Key + "=" + setting.Value + "\n"
	}
	return []byte(header), nil
}

// vendoredModules lists the modules that gave vendor/ a package, after replacement.
func vendoredModules(dir string) ([]module.Version, error) {
	text, err := os.ReadFile(filepath.Join(dir, "vendor", "modules.txt"))
	if err != nil {
		return nil, err
	}
	var modules []module.Version
	var heading []string // "# path version" or "# path [version] => path version"
	for line := range strings.Lines(string(text)) {
		switch {
		case strings.HasPrefix(line, "# "):
			heading = strings.Fields(line)
		case !strings.HasPrefix(line, "#") && heading != nil:
			modules = append(modules, module.Version{Path: heading[len(heading)-2], Version: heading[len(heading)-1]})
			heading = nil
		}
	}
	return modules, nil
}
