package kit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/internal/stage/patch/intake"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Addition is patches to be put at the end of a series.
type Addition struct {
	Inputs    []Input
	Folder    string             // a source, or a folder that several share
	Releases  []upstream.Release // that will carry them
	Name      string             // in place of the names that the inputs suggest
	Base      string             // the version that they were written for, if known
	Directory string             // of the tree, that their paths start in
}

// incoming is one commit of an input.
type incoming struct {
	Input
	alone bool // in its input
	notes []string
}

// Add puts patches in the kit, and gives their verdicts. A conflict is no failure: it is there to be resolved.
func (w *Session) Add(ctx context.Context, a Addition) (Result, error) {
	var all []incoming
	for _, in := range a.Inputs {
		parts, err := patches.Split(in.Text)
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", in.Origin, err)
		}
		for _, part := range parts {
			var notes []string
			in.Text, notes = intake.Repair(part)
			all = append(all, incoming{in, len(parts) == 1, notes})
		}
	}
	d, err := w.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer d.close()
	if err := w.pinProvider(d, a.Folder, a.Releases); err != nil {
		return Result{}, err
	}
	releases := d.current(a.Releases)
	before, err := targets(w.Patches, releases, a.Folder)
	if err != nil {
		return Result{}, err
	}
	if len(before) == 0 {
		return Result{}, fmt.Errorf("no such release pins %s\nSee what each release has: %s", a.Folder, w.Command("upstream", "list"))
	}
	var names []string
	if err := w.withTree(ctx, before[len(before)-1], func(tree *upstream.Tree) error {
		stack, err := patches.NewStack(ctx, tree, nil, patches.Options{})
		if err == nil {
			names, err = d.take(a, all, before, stack)
		}
		return err
	}); err != nil {
		return Result{}, err
	}

	after, err := targets(d.patches(), releases, a.Folder)
	if err != nil {
		return Result{}, err
	}
	bases := patches.Bases{}
	if a.Base != "" {
		// The series to try there is that of the base's own release, if the kit has it.
		t := after[max(0, slices.IndexFunc(after, func(t *target) bool { return upstream.Minor(t.source.Version) == upstream.Minor(a.Base) }))]
		if err := w.learnFrom(ctx, t, a.Base, names, bases); err != nil {
			return Result{}, err
		}
	}
	rows, err := w.settle(ctx, d, bases, after...)
	if err != nil {
		return Result{}, err
	}
	for _, t := range after {
		for _, step := range t.steps {
			if i := slices.Index(names, step.Patch.Name); i >= 0 && !bytes.HasSuffix(all[i].Text, []byte("\n")) {
				if err := step.CheckLastLine(); err != nil {
					return Result{}, fmt.Errorf("%s: %w", all[i].Origin, err)
				}
			}
		}
	}
	result := Result{Rows: slices.DeleteFunc(rows, func(r Row) bool { return !slices.Contains(names, r.Patch) && r.Verdict != patches.Conflict })}
	for i, row := range result.Rows {
		if at := slices.Index(names, row.Patch); at >= 0 {
			result.Rows[i].Notes = slices.Concat(all[at].notes, row.Notes)
		}
	}
	result.Changed, err = d.commit(ctx)
	return result, err
}

// current gives the releases as they are now that the kit is locked.
func (d *draft) current(releases []upstream.Release) []upstream.Release {
	return slices.DeleteFunc(slices.Clone(d.releases), func(r upstream.Release) bool {
		return !slices.ContainsFunc(releases, func(asked upstream.Release) bool { return asked.Name == r.Name })
	})
}

// release is current for one. No command takes a release out of a kit, but a user may.
func (d *draft) release(asked upstream.Release) upstream.Release {
	return append(d.current([]upstream.Release{asked}), asked)[0]
}

// take drafts the files and their lines in the series, and returns their names.
func (d *draft) take(a Addition, all []incoming, into []*target, tree *patches.Stack) (names []string, err error) {
	var carried patches.Series
	for _, t := range into {
		carried = append(carried, t.series...)
	}
	holds := func(name string) bool {
		return tree.Holds(name) || slices.ContainsFunc(carried, func(p patches.Patch) bool { return slices.Contains(p.Files, name) })
	}
	for i, in := range all {
		text, err := patches.Reroot(in.Text, a.Directory, holds)
		var p patches.Patch
		if err == nil {
			p, err = patches.Parse(path.Join(a.Folder, "patch"), text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.Origin, err)
		}
		if twin := slices.IndexFunc(carried, p.Repeats); twin >= 0 {
			return nil, fmt.Errorf("%s is in the kit already, as %s", in.Origin, carried[twin].Name)
		}
		switch p.Name = patches.Slug(in.Name, ""); {
		case a.Name != "" && len(all) > 1:
			p.Name = fmt.Sprintf("%s-%d", a.Name, i+1)
		case a.Name != "":
			p.Name = a.Name
		case !in.alone || p.Name == "":
			p.Name = d.unused(a.Folder, nameFor(p.Subject))
		}
		if d.unused(a.Folder, p.Name) != p.Name {
			return nil, fmt.Errorf("%s: the kit has another patch called %s\nGive this one a --name, or remove that one first.", in.Origin, p.Name)
		}
		if err := d.insert(a.Folder, p.Name, p.Text(), a.Releases, func(l patches.Listing) int { return len(l) }); err != nil {
			return nil, err
		}
		names, carried = append(names, p.Name), append(carried, p)
	}
	return names, nil
}

// nameFor makes a name of a subject's first words.
func nameFor(subject string) string {
	name := strings.ToLower(patches.Slug(subject, "patch"))
	if len(name) > 50 {
		name = name[:cmp.Or(max(strings.LastIndex(name[:51], "-"), 0), 50)]
	}
	return name
}

// unused gives the name, with a number if a patch or a file has it. Letter case does not count, as on some disks.
func (d *draft) unused(folder, name string) string {
	taken := func(name string) bool {
		for _, dir := range patchFolders(d.patches(), d.releases) {
			listing, _ := patches.ReadListing(d.patches(), dir) // one that cannot be read is reported when it is used
			if slices.ContainsFunc(listing, func(l patches.Line) bool { return l.File != "" && strings.EqualFold(l.Name(), name) }) {
				return true
			}
		}
		return slices.ContainsFunc(d.carriers(folder), func(release string) bool {
			_, err := fs.Stat(d, variant(folder, release, name+".patch"))
			return err == nil
		})
	}
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

// insert drafts a new patch for the releases, at the line that where gives.
func (d *draft) insert(folder, name string, text []byte, releases []upstream.Release, where func(patches.Listing) int) error {
	line := patches.Line{File: name + ".patch", Except: slices.DeleteFunc(d.carriers(folder), func(carrier string) bool {
		return slices.ContainsFunc(releases, func(r upstream.Release) bool { return r.Name == carrier })
	})}
	file := variant(folder, "", line.File)
	if old, err := fs.ReadFile(d, file); err == nil { // the user may have copied it there first
		if p, err := patches.Parse(line.File, old); err != nil || !bytes.Equal(p.Text(), text) {
			return fmt.Errorf("%s already exists, but no series lists it\nMove it away, or give another --name.", file)
		}
	}
	err := d.editSeries(folder, func(l patches.Listing) patches.Listing { return slices.Insert(l, where(l), line) })
	d.files[file] = text
	return errors.Join(err, d.remember(name, origin.Edition{})) // an earlier patch of that name may have been deleted by hand
}
