package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/internal/spelling"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Bumping asks for other versions of a source's dependencies.
type Bumping struct {
	Releases  []upstream.Release
	Source    string
	Modules   []module.Version // a version may be a query, such as latest
	Name      string           // of the patch, if not the usual
	NoCompile bool
}

// Bumped is the result of a Bumping or a Fixing.
type Bumped struct {
	Result
	Toolchain *Switched `json:"toolchain,omitempty"`
	Compiled  []string  `json:"compiled"` // the components
	Remaining []Remains `json:"remaining"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// celGo decides which admission policies and CRDs the API server accepts, and its releases change that.
const celGo = "github.com/google/cel-go"

// Remains is a module that stays as it was.
type Remains struct {
	Release string `json:"release"`
	Source  string `json:"source"`
	Module  string `json:"module"`
	Reason  string `json:"reason"`
}

// Bump adds a patch to each release that takes the modules to their versions. It leaves out those that do not compile.
func (w *Session) Bump(ctx context.Context, b Bumping) (Bumped, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Bumped{}, err
	}
	defer d.close()
	bumped := newBumped()
	for _, release := range d.current(b.Releases) {
		t, err := w.targetOf(release, b.Source)
		if err != nil {
			return Bumped{}, err
		}
		components := usualComponents(t)
		if b.NoCompile {
			components = nil
		}
		if err := w.withTrial(ctx, t, components, func(t *trial) error {
			named, wanted, err := t.resolve(ctx, b.Modules)
			if err == nil && len(wanted) > 0 {
				wanted, err = t.fit(ctx, wanted, t.builds)
			}
			if err == nil {
				err = bumped.warnOfRaised(ctx, t, named, wanted)
			}
			if err != nil {
				return err
			}
			return bumped.add(ctx, d, t, b.Name, patches.Mail{Subject: "Bump " + some(pathsOf(wanted))}, wanted)
		}); err != nil {
			return Bumped{}, err
		}
	}
	err = w.finishBumps(ctx, d, &bumped)
	return bumped, err
}

// usualComponents are the source's default ones or, if it has none, all.
func usualComponents(t *target) []build.Component {
	all := slices.DeleteFunc(build.Components(t.release), func(c build.Component) bool { return c.Source != t.source.Name })
	if usual := slices.DeleteFunc(slices.Clone(all), func(c build.Component) bool { return !c.Describe().Default }); len(usual) > 0 {
		return usual
	}
	return all
}

// resolve turns queries into versions. Named has each module at the version that the user expects, and wanted has those
// that are not there yet.
func (t *trial) resolve(ctx context.Context, asked []module.Version) (named, wanted []module.Version, err error) {
	vendored, err := t.vendored()
	if err != nil {
		return nil, nil, err
	}
	for _, m := range asked {
		has, used := vendored[m.Path]
		switch {
		case t.source.Holds(m.Path):
			return nil, nil, fmt.Errorf("%s comes with %s, so it cannot be bumped by itself\nPin a later version of that source instead, with: %s", m.Path, t.source.Name, t.CommandFor(t.release.Name, t.source.Name, "upstream", "pin", "VERSION"))
		case !used:
			way := suggestModule(m.Path, slices.Collect(maps.Keys(vendored)))
			return nil, nil, fmt.Errorf("%s %s does not use a module %s\n%s", t.source.Name, t.source.Version, m.Path, way)
		}
		got, err := t.download(ctx, m)
		if err != nil {
			return nil, nil, fmt.Errorf("%w\n%s", err, gotool.Advice(err))
		}
		if m.Version = got.Version; semver.Compare(has.Version, m.Version) >= 0 {
			t.Progress.Note("%s %s has %s %s already", t.source.Name, t.source.Version, m.Path, has.Version)
			m.Version = has.Version
		} else {
			wanted = append(wanted, m)
		}
		named = append(named, m)
	}
	return named, wanted, nil
}

// vendored gives the modules that the tree has now, by path.
func (t *trial) vendored() (map[string]module.Version, error) {
	list, err := os.ReadFile(filepath.Join(t.tree.Dir, upstream.ModulesFile))
	return upstream.Vendored(list), err
}

// suggestModule is the way out for a user who has named a module that is not among those used.
func suggestModule(name string, used []string) string {
	used = slices.Sorted(slices.Values(used))
	meant := spelling.Closest(name, used)
	if i := slices.IndexFunc(used, func(path string) bool { return strings.HasSuffix(path, "/"+name) }); i >= 0 {
		meant = used[i]
	}
	if meant == "" {
		return "Give a module's path as an audit prints it, and not a package's."
	}
	return "Did you mean " + meant + "?"
}

// downloaded is the go command's account of a module. GoMod names a file.
type downloaded struct{ Version, GoMod, Error string }

func (t *trial) download(ctx context.Context, m module.Version) (answer downloaded, err error) {
	tool, err := t.tool(ctx, t.release.Toolchain)
	if err != nil {
		return answer, err
	}
	out, err := tool.Fetch(ctx, "/", "mod", "download", "-json", m.String())
	if json.Unmarshal(out, &answer) == nil && answer.Error != "" {
		return answer, errors.New(strings.Join(strings.Fields(answer.Error), " "))
	}
	return answer, err
}

// warnOfRaised compares the tree, as the trial has left it, with the versions that the user named. Go takes the highest
// version that any module requires, so a named version is only a minimum.
func (b *Bumped) warnOfRaised(ctx context.Context, t *trial, named, wanted []module.Version) error {
	vendored, err := t.vendored()
	if err != nil {
		return err
	}
	for _, m := range named {
		got := module.Version{Path: m.Path, Version: vendored[m.Path].Version}
		if semver.Compare(got.Version, m.Version) > 0 {
			b.Warnings = append(b.Warnings, fmt.Sprintf("release %s gets %s %s, and not the %s that you named, because %s requires it. "+
				"To have %[4]s, remove the new patch, and bump again without that module or with an earlier version of it.",
				t.release.Name, m.Path, got.Version, m.Version, t.requirer(ctx, wanted, got)))
		}
	}
	return nil
}

// requirer names one of the modules whose go.mod requires the version.
func (t *trial) requirer(ctx context.Context, modules []module.Version, required module.Version) string {
	for _, m := range modules {
		got, _ := t.download(ctx, m) // the warning can do without the name
		text, _ := os.ReadFile(got.GoMod)
		file, err := modfile.ParseLax(got.GoMod, text, nil)
		if err == nil && slices.ContainsFunc(file.Require, func(r *modfile.Require) bool { return r.Mod == required }) {
			return m.String()
		}
	}
	return "another of the modules"
}

func pathsOf(modules []module.Version) (paths []string) {
	for _, m := range modules {
		paths = append(paths, m.Path)
	}
	return slices.Sorted(slices.Values(paths))
}

func newBumped() Bumped {
	return Bumped{Result: Result{Rows: []Row{}}, Compiled: []string{}, Remaining: []Remains{}}
}

// add drafts the patch of a trial that has ended, and leaves a row for finishBumps to fill in.
func (b *Bumped) add(ctx context.Context, d *draft, t *trial, name string, mail patches.Mail, wanted []module.Version) error {
	for _, path := range slices.Sorted(maps.Keys(t.refused)) {
		b.Remaining = append(b.Remaining, Remains{t.release.Name, t.source.Name, path, t.refused[path]})
	}
	if len(wanted) == 0 {
		return nil
	}
	for _, c := range t.components {
		if !slices.Contains(b.Compiled, c.Name) {
			b.Compiled = append(b.Compiled, c.Name)
		}
	}
	if name == "" {
		name = strings.NewReplacer("-"+upstream.Kubernetes+"-", "-", "cloud-provider-", "").Replace("bumps-" + t.source.Name + "-" + t.release.Name)
		name = d.unused(t.source.Name, name)
	} else if d.unused(t.source.Name, name) != name {
		return fmt.Errorf("the kit has another patch called %s\nGive another --name, and one --release at a time.", name)
	}
	text, err := t.patch(ctx, mail, wanted)
	if err != nil {
		return err
	}
	b.Rows = append(b.Rows, Row{Patch: name, Release: t.release.Name, Source: t.source.Name})
	return d.insert(t.source.Name, name, text, []upstream.Release{t.release}, func(l patches.Listing) int { return len(l) })
}

// finishBumps locks the modules of the new patches, and writes the kit.
func (w *Session) finishBumps(ctx context.Context, d *draft, b *Bumped) (err error) {
	added := b.Rows
	var changed []*target
	for _, row := range added {
		more, err := targets(d.patches(), d.current([]upstream.Release{{Name: row.Release}}), row.Source)
		if err != nil {
			return err
		}
		changed = append(changed, more...)
	}
	b.Result, err = w.finish(ctx, d, patches.Bases{}, changed...)
	b.Rows = slices.DeleteFunc(b.Rows, func(row Row) bool {
		return !slices.ContainsFunc(added, func(ours Row) bool { return ours.Patch == row.Patch })
	})
	for _, row := range b.Rows {
		if row.Source == upstream.Kubernetes && slices.ContainsFunc(row.Modules, func(m patches.Move) bool { return m.Module == celGo }) {
			b.Warnings = append(b.Warnings, fmt.Sprintf("%s moves %s, so admission policies and CRD rules that work on stock may fail, and verify "+
				"does not check yours. v0.30.0 refuses some timestamps, and raises some costs. To leave it alone, remove that patch, and run "+
				"audit --fix with --keep %[2]s.", row.Patch, celGo))
		}
	}
	return err
}
