package kit

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Remove takes patches out of the releases. A file goes when no release is left that carries it.
// Later patches that lean on one are merged; the result has the verdicts of those that now conflict.
func (w *Session) Remove(ctx context.Context, names []string, releases []upstream.Release) (Result, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer d.close()
	releases = d.current(releases)
	names = slices.Clone(names)
	folders := make([]string, len(names))
	for i := range names {
		if folders[i], names[i], err = w.find(names[i]); err != nil {
			return Result{}, err
		}
	}

	// A patch that cannot be read must be removable too, so a series that does not load has nothing to merge.
	before, _ := targets(w.Patches, releases, "")
	bases := patches.Bases{}
	var affected []*target
	for _, t := range before {
		for _, name := range names {
			if err := d.forget(name, t.source); err != nil {
				return Result{}, err
			}
		}
		if !dependsOn(t.series, names) {
			continue
		}
		if err := w.judge(ctx, patches.Options{Bases: bases, Lock: true}, t); err != nil {
			return Result{}, err
		}
		bases.Learn(t.steps, t.source.Version, false)
		for _, p := range t.series {
			for _, need := range p.Needs {
				i := t.series.Index(need)
				if i >= 0 && slices.Contains(names, need) && !slices.Contains(names, p.Name) && t.steps[i].Verdict != patches.Upstream {
					return Result{}, fmt.Errorf("%s needs %s\nRemove both, or neither.", p.Name, need)
				}
			}
		}
		affected = append(affected, t)
	}
	for i, name := range names {
		if err := d.except(folders[i], name, releases); err != nil {
			return Result{}, err
		}
	}
	if err := d.prune(); err != nil {
		return Result{}, err
	}
	for _, t := range affected {
		if t.series, err = patches.LoadFor(d.patches(), t.release.Name, t.source); err != nil {
			return Result{}, err
		}
		t.steps = nil
	}
	result, err := w.finish(ctx, d, bases, affected...)
	result.Rows = slices.DeleteFunc(result.Rows, func(r Row) bool { return r.Verdict != patches.Conflict && r.MergedFrom == "" })
	return result, err
}

// find gives the folder and the name of a patch that is named as in patches list, or by its file.
func (w *Session) find(given string) (folder, name string, err error) {
	var known []string
	for _, folder := range w.folders() {
		listing, err := patches.ReadListing(w.Patches, folder)
		if err != nil {
			return "", "", err
		}
		for _, line := range listing {
			if line.File != "" && (strings.EqualFold(given, line.Name()) || strings.EqualFold(path.Base(given), line.File)) {
				return folder, line.Name(), nil
			} else if line.File != "" {
				known = append(known, line.Name())
			}
		}
	}
	return "", "", fmt.Errorf("the kit has no patch %q. It has:\n  %s", given, strings.Join(known, "\n  "))
}

// dependsOn reports whether taking the named patches out of the series may matter to what stays, or to the lock.
func dependsOn(series patches.Series, names []string) bool {
	var files []string
	for _, p := range series {
		if slices.Contains(names, p.Name) {
			files = append(files, p.Files...)
		} else if slices.ContainsFunc(p.Files, func(f string) bool { return slices.Contains(files, f) }) ||
			slices.ContainsFunc(p.Needs, func(need string) bool { return slices.Contains(names, need) }) {
			return true
		}
	}
	return slices.ContainsFunc(files, patches.Bookkeeping)
}

// except takes a patch out of the releases.
func (d *draft) except(folder, name string, releases []upstream.Release) error {
	return d.editSeries(folder, func(listing patches.Listing) patches.Listing {
		line := &listing[listing.Index(name)]
		for _, release := range releases {
			if slices.Contains(d.carriers(folder), release.Name) && !slices.Contains(line.Except, release.Name) {
				line.Except = append(line.Except, release.Name)
				d.files[variant(folder, release.Name, line.File)] = nil
			}
		}
		d.dropped = append(d.dropped, name)
		return listing
	})
}

// prune deletes the patches that except has left with no release. The line of one that another needs stays, to show
// that it was not forgotten.
func (d *draft) prune() error {
	listed, _ := patches.List(d.patches(), d.releases) // as in Remove
	for _, folder := range patchFolders(d.patches(), d.releases) {
		var gone []string
		if err := d.editSeries(folder, func(listing patches.Listing) patches.Listing {
			return slices.DeleteFunc(listing, func(line patches.Line) bool {
				stays := line.File == "" || !slices.Contains(d.dropped, line.Name()) ||
					slices.ContainsFunc(d.carriers(folder), func(carrier string) bool { return !slices.Contains(line.Except, carrier) }) ||
					slices.ContainsFunc(listed, func(p patches.Listed) bool { return slices.Contains(p.Needs, line.Name()) })
				if !stays {
					d.files[variant(folder, "", line.File)], gone = nil, append(gone, line.Name())
				}
				return !stays
			})
		}); err != nil {
			return err
		}
		for _, name := range gone {
			if err := d.remember(name, origin.Edition{}); err != nil {
				return err
			}
		}
	}
	return nil
}
