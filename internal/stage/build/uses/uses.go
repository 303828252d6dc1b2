// Package uses finds the components that a patch changes, without compiling any.
package uses

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/stage/build/compile"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Uses says which components are compiled from which parts of a work tree. Bit i of a value stands for Components[i],
// and the bit after theirs for /go-runner.
type Uses struct {
	Key        string // of the tree's outline and the question that this answers
	Components []string
	Folders    map[string]uint
	Modules    map[string]uint
	Embedded   map[string]uint // by file
	Ignored    map[string]bool // files of those folders that build constraints leave out
	Files      map[string]uint // all that the go command reads to compile them
	Profiles   map[string]uint // files that it reads if they are there
	Settings   map[string]uint // what it takes from go.mod, go.work and vendor/modules.txt, as lines of text
}

// Find asks the go command. The last answer is kept beside the tree.
func Find(ctx context.Context, tree patches.Applied, arch string) (Uses, error) {
	u := Uses{Folders: map[string]uint{}, Modules: map[string]uint{}, Embedded: map[string]uint{}, Ignored: map[string]bool{}}
	u.Files, u.Profiles, u.Settings = map[string]uint{}, map[string]uint{}, map[string]uint{}
	const fields = "ImportPath,Name,Dir,Imports,Module,DefaultGODEBUG,GoFiles,SFiles,HFiles,SysoFiles,EmbedFiles,IgnoredGoFiles,InvalidGoFiles"
	args := append([]string{"list", "-e", "-deps", "-buildvcs=false", "-json=" + fields}, compile.FlagsFor(tree.Tree)...)
	for _, c := range tree.Source.Describe().Components {
		u.Components, args = append(u.Components, c.Name), append(args, path.Join(tree.Source.Module, c.Package))
	}
	if tree.Source.Name == upstream.Kubernetes {
		args = append(args, compile.RunnerPackage)
	}
	kept := tree.Scratch("uses-" + arch + ".json")
	u.Key = fmt.Sprint("format 6 ", tree.Stock, outline(tree.Steps), args, u.Components)
	var last Uses
	if text, err := os.ReadFile(kept); err == nil && json.Unmarshal(text, &last) == nil && last.Key == u.Key {
		return last, nil
	}
	if err := tree.Switch(ctx, tree.Commit); err != nil {
		return Uses{}, err
	}
	out, err := compile.ForArch(tree.Go, arch).Run(ctx, tree.Dir, args...)
	if err == nil {
		err = u.read(out, tree.Tree)
	}
	if err != nil {
		return Uses{}, fmt.Errorf("listing the packages of %s %s: %w", tree.Source.Name, tree.Source.Version, err)
	}
	text, err := json.Marshal(u)
	if err != nil {
		return Uses{}, err
	}
	return u, renameio.WriteFile(kept, text, 0o666)
}

// listed is a package as go list describes it.
type listed struct {
	ImportPath, Name, Dir, DefaultGODEBUG string
	Imports, EmbedFiles, IgnoredGoFiles   []string
	GoFiles, SFiles, HFiles, SysoFiles    []string
	InvalidGoFiles                        []string // a build must meet these too, and fail
	Module                                struct {
		Path, Version, GoVersion string
		Replace                  struct{ Path, Version string }
	}
}

func (u *Uses) read(list []byte, tree *upstream.Tree) error {
	var all []listed
	for decoder := json.NewDecoder(bytes.NewReader(list)); decoder.More(); {
		var pkg listed
		if err := decoder.Decode(&pkg); err != nil {
			return err
		}
		all = append(all, pkg)
	}
	top, err := filepath.EvalSymlinks(tree.Dir) // as the go command reports it
	if err != nil {
		return err
	}
	users := map[string]uint{compile.RunnerPackage: 1 << len(u.Components)}
	for i, c := range tree.Source.Describe().Components {
		users[path.Join(tree.Source.Module, c.Package)] |= 1 << i
	}
	for _, pkg := range slices.Backward(all) { // each comes after all that it imports
		by := users[pkg.ImportPath]
		for _, imported := range pkg.Imports {
			users[imported] |= by
		}
		dir, err := filepath.Rel(top, pkg.Dir)
		if err != nil || !filepath.IsLocal(dir) {
			continue
		}
		u.Folders[dir] = by
		u.Modules[pkg.Module.Path] |= by
		u.addInputs(pkg, dir, by)
		for _, name := range pkg.EmbedFiles {
			u.Embedded[path.Join(dir, name)] |= by
		}
		for _, name := range pkg.IgnoredGoFiles {
			u.Ignored[path.Join(dir, name)] = !strings.HasSuffix(name, "_arm64.go")
		}
	}
	return nil
}

// ChangedBy names the components whose binaries the step changes, or would if it applied.
func (u Uses) ChangedBy(step patches.Step) []string {
	by, names := u.changedBy(step), []string{}
	for i, name := range u.Components {
		if by&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// ChangesRunner reports whether a step of the Kubernetes tree changes /go-runner.
func (u Uses) ChangesRunner(step patches.Step) bool {
	return u.changedBy(step)&(1<<len(u.Components)) != 0
}

func (u Uses) changedBy(step patches.Step) (by uint) {
	files := step.Patch.Files
	if step.Verdict == patches.Applies {
		files = step.Changes.Paths()
	}
	for _, name := range files {
		before, after := step.Before[name], step.Changes[name]
		compiled := slices.Contains([]string{".go", ".s", ".h", ".syso"}, path.Ext(name)) && !strings.HasSuffix(name, "_test.go")
		// The go command was asked about the tree with the step, which may be what took the file out of the build.
		if compiled && (!u.Ignored[name] || before != nil && differ(constraint, before, after)) {
			by |= u.Folders[path.Dir(name)]
		}
		by |= u.Embedded[name]
		if before != nil && after == nil && !strings.HasSuffix(name, "_test.go") {
			for embedded, users := range u.Embedded {
				if path.Dir(embedded) == path.Dir(name) {
					by |= users
				}
			}
		}
		if name == "go.work" && differ(runtimeDefault, before, after) {
			by = ^uint(0)
		}
	}
	if step.Bump != nil {
		for _, move := range step.Bump.Modules {
			by |= u.Modules[move.Module]
		}
	}
	return by
}

var (
	constraint     = regexp.MustCompile(`(?m)^//go:build .*`)
	runtimeDefault = regexp.MustCompile(`(?m)^go .*|\w+=\S+`) // the lines that set GODEBUG's defaults
)

// differ reports whether two versions of a file differ in what the pattern finds.
func differ(pattern *regexp.Regexp, before, after *git.File) bool {
	find := func(f *git.File) [][]byte { return pattern.FindAll(cmp.Or(f, &git.File{}).Data, -1) }
	return !slices.EqualFunc(find(before), find(after), bytes.Equal)
}
