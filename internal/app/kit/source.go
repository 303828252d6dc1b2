package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// NewSource is a Go module to build programs from.
type NewSource struct {
	Module, Version string
	Name            string               // in place of the one that the module's path suggests
	Components      []upstream.Component // besides those that the kit, or the built-in one, has for the module
	Releases        []upstream.Release
}

// AddedSource is the result of AddSource.
type AddedSource struct {
	Source     string   `json:"source"`
	Version    string   `json:"version"`
	Releases   []string `json:"releases"`
	Components []string `json:"components"` // that are new to one of them
	Result
}

// AddSource pins a module for the releases, or gives more components to one that they pin. If it fails, it changes nothing.
func (w *Session) AddSource(ctx context.Context, n NewSource) (AddedSource, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return AddedSource{}, err
	}
	defer d.close()
	added := AddedSource{Version: n.Version}
	before := slices.Clone(d.releases)
	var all []*target
	for _, release := range d.current(n.Releases) {
		t, fresh, err := w.withSource(ctx, before, release, n)
		if err != nil {
			return AddedSource{}, err
		}
		if err := w.withTree(ctx, t, func(tree *upstream.Tree) error { return w.checkPrograms(ctx, tree, fresh) }); err != nil {
			return AddedSource{}, err
		}
		d.releases[slices.IndexFunc(d.releases, func(r upstream.Release) bool { return r.Name == release.Name })] = t.release
		if err := d.pin(w.Upstream, t.release, t.source); err != nil {
			return AddedSource{}, err
		}
		// The kit may hold patches for it, from another release or from before it was removed.
		if t.series, err = patches.LoadFor(d.patches(), release.Name, t.source); err != nil {
			return AddedSource{}, err
		}
		if _, had := release.Source(t.source.Name); !had {
			all = append(all, t)
		}
		added.Source, added.Releases = t.source.Name, append(added.Releases, release.Name)
		for _, c := range fresh {
			if !slices.Contains(added.Components, c.Name) {
				added.Components = append(added.Components, c.Name)
			}
		}
	}
	added.Result, err = w.finish(ctx, d, patches.Bases{}, all...)
	return added, err
}

// withSource gives the release as it will be, and the components that are new to it.
func (w *Session) withSource(ctx context.Context, releases []upstream.Release, release upstream.Release, n NewSource) (*target, []upstream.Component, error) {
	source, known := describe(releases, release, func(s upstream.Source) bool { return s.Module == n.Module && (n.Name == "" || n.Name == s.Name) })
	if !known {
		source = upstream.Source{Name: cmp.Or(n.Name, nameForModule(n.Module)), Module: n.Module}
		if parts := strings.Split(n.Module, "/"); parts[0] == "github.com" && len(parts) > 2 {
			source.Repository = "https://" + path.Join(parts[:3]...)
		}
	}
	// A source's patches are in the folder of its name, for every release.
	if other, taken := describe(releases, release, func(s upstream.Source) bool {
		return s.Module != n.Module && slices.Contains(s.PatchFolders(), source.Name) ||
			slices.ContainsFunc(s.Components, func(c upstream.Component) bool { return c.Cloud == source.Name })
	}); taken && modulePrefix(other.Module) != modulePrefix(n.Module) {
		return nil, nil, fmt.Errorf("the name %s is taken by %s\nGive this source another with --name.", source.Name, other.Module)
	}
	old, had := release.Source(source.Name)
	fresh := slices.Clone(n.Components)
	if !had { // naming a component that comes with the module changes nothing
		fresh = slices.Concat(source.Components, slices.DeleteFunc(fresh, func(c upstream.Component) bool {
			return slices.ContainsFunc(source.Components, func(own upstream.Component) bool { return own.Name == c.Name && own.Package == c.Package })
		}))
	}
	switch {
	case had && old.Module != n.Module:
		return nil, nil, fmt.Errorf("release %s has a source called %s already, which is %s\nGive this one another --name.", release.Name, old.Name, old.Module)
	case had && old.Version != n.Version:
		old.Version, n.Version = n.Version, old.Version
		return nil, nil, fmt.Errorf("release %s pins %s %s already\nMove the pin with: %s", release.Name, old.Name, n.Version, w.PinCommand(release.Name, old))
	case len(fresh) == 0:
		return nil, nil, fmt.Errorf("no program to build from %s was named\nName a program in it, as in: --component NAME=./cmd/NAME", n.Module)
	}
	source.Version, source.Components = n.Version, slices.Concat(old.Components, fresh)
	if err := release.With(source).Check(); err != nil {
		return nil, nil, fmt.Errorf("release %s: %w", release.Name, err)
	}
	if !had {
		var err error
		if source, err = w.resolve(ctx, release, source, n.Version); err != nil {
			return nil, nil, err
		}
	}
	return &target{release: release.With(source), source: source}, fresh, nil
}

// modulePrefix is a module's path without its major version.
func modulePrefix(modulePath string) string {
	prefix, _, _ := module.SplitPathVersion(modulePath)
	return prefix
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameForModule(modulePath string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(path.Base(modulePrefix(modulePath))), "-"), "-")
}

// RemoveSource takes a source and its components out of the releases. It deletes no patch.
func (w *Session) RemoveSource(ctx context.Context, name string, releases []upstream.Release) (Changed, error) {
	if name == upstream.Kubernetes {
		return Changed{}, errors.New("every release needs Kubernetes, so that source cannot be removed\nTo drop a whole release, delete its folder in upstream/.")
	}
	d, err := w.begin(ctx)
	if err != nil {
		return Changed{}, err
	}
	defer d.close()
	for _, release := range d.current(releases) {
		source, pinned := release.Source(name)
		if !pinned {
			continue
		}
		if w.Unsaved(ctx, release.Name, source) {
			return Changed{}, fmt.Errorf("%s has unsaved edits\nSave them with: %s\nOr delete that folder.",
				w.EditDir(release.Name, name), w.CommandFor(release.Name, name, "patches", "save"))
		}
		w.Progress.Note("release %s built %s as %s+%s; if you add it again, describe it as before, and give it a higher revision",
			release.Name, name, source.Version, cmp.Or(release.SourceRevisions[name], release.Revision))
		for file := range source.PinFiles(release.Name) {
			d.files["upstream/"+file] = nil
		}
		d.files["upstream/"+upstream.BumpedFile(release.Name, name)] = nil
		if err := d.pin(w.Upstream, release.Without(name)); err != nil {
			return Changed{}, err
		}
	}
	if len(d.files) == 0 {
		return Changed{}, fmt.Errorf("no such release pins %s\nSee what each release has: %s", name, w.Command("upstream", "list"))
	}
	changed, err := d.commit(ctx)
	if _, statErr := fs.Stat(w.Patches, name); err == nil && statErr == nil {
		w.Progress.Note("the patches in patches/%s stay, and apply to any release that pins %[1]s", name)
	}
	return changed, err
}
