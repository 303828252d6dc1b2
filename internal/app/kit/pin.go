package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Move names a version for a source.
type Move struct {
	Source, Version string
	Release         string // for another source than Kubernetes, whose version says it
	Toolchain       string // if not the lock's
	From            string // the release whose patches are carried over, if not the nearest

	// Drop is asked, if set, whether the patches that are upstream should leave the release.
	Drop func(names []string) bool
}

// Pinned is the result of a Move.
type Pinned struct {
	Release   string            `json:"release"`
	Source    string            `json:"source"`
	From      string            `json:"from,omitempty"` // none if the release or the source is new
	To        string            `json:"to"`
	Revision  upstream.Revision `json:"revision"`
	Dropped   []string          `json:"dropped,omitempty"`
	Toolchain *Switched         `json:"toolchain,omitempty"` // set if nothing else has changed
	Result
}

// Pin adds or moves a release, or a source in one, and carries the patches over. A conflict is no failure:
// the pin moves, and builds of the release stop until the conflict is resolved.
func (w *Session) Pin(ctx context.Context, move Move) (Pinned, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Pinned{}, err
	}
	defer d.close()
	if r, only := move.onlyToolchain(d.releases); only {
		moved, err := w.pinToolchain(ctx, d, []upstream.Release{r}, move.Toolchain)
		return Pinned{
			Release: r.Name, Source: move.Source, From: move.Version, To: move.Version, Revision: cmp.Or(r.SourceRevisions[move.Source], r.Revision),
			Toolchain: &Switched{r.Name, r.Toolchain, move.Toolchain}, Result: Result{[]Row{}, moved.Changed},
		}, err
	}
	from, to, bases, err := w.prepare(ctx, d.releases, move)
	if err != nil {
		return Pinned{}, err
	}
	release := to.release
	pinned := Pinned{Release: release.Name, Source: move.Source, To: move.Version, Revision: cmp.Or(release.SourceRevisions[move.Source], release.Revision)}
	if i := slices.IndexFunc(d.releases, func(r upstream.Release) bool { return r.Name == release.Name }); i >= 0 {
		old, _ := d.releases[i].Source(move.Source)
		if was := d.releases[i]; (was.TimeZones != release.TimeZones || was.ComponentStamps != release.ComponentStamps) && len(release.Sources) > 1 {
			w.Progress.Note("the images get the time zone data %s and a stamp for each component, so the revision of each other source goes up by one", release.TimeZones)
		}
		pinned.From, d.releases[i] = old.Version, release
	} else {
		d.releases = append(d.releases, release)
	}
	if from.release.Name != release.Name {
		if err := d.inherit(from, to); err != nil {
			return Pinned{}, err
		}
	}
	if err := d.pin(w.Upstream, release, to.source); err != nil {
		return Pinned{}, err
	}
	if to.series, err = patches.LoadFor(d.patches(), release.Name, to.source); err != nil {
		return Pinned{}, err
	}
	// With no patch to try, nothing else would show that the lock gives a tree.
	if err := w.withTree(ctx, to, func(*upstream.Tree) error { return nil }); err != nil {
		return Pinned{}, err
	}
	if pinned.Rows, err = w.settle(ctx, d, bases, to); err != nil {
		return Pinned{}, err
	}
	if pinned.Dropped, err = d.dropUpstream(to, move.Drop); err != nil {
		return Pinned{}, err
	}
	if pinned.Changed, err = d.commit(ctx); err != nil {
		return Pinned{}, err
	}
	if semver.Compare(pinned.To, pinned.From) < 0 {
		w.Progress.Note("%s is older than %s: if you have pushed %s+%s before, raise the revision in upstream/%s/lock.yaml",
			pinned.To, pinned.From, pinned.To, pinned.Revision, release.Name)
	}
	return pinned, nil
}

// pin drafts the release's lock, from the one in a kit's upstream folder, and the pins of the sources.
func (d *draft) pin(from fs.FS, release upstream.Release, sources ...upstream.Source) error {
	for _, source := range sources {
		for name, text := range source.PinFiles(release.Name) {
			d.files["upstream/"+name] = text
		}
	}
	name, lock, err := release.Lock(from)
	d.files["upstream/"+name] = lock
	return err
}

func (d *draft) dropUpstream(t *target, wanted func([]string) bool) (names []string, err error) {
	for _, step := range t.steps {
		// Another source of the release may still need a patch that they share.
		if step.Verdict == patches.Upstream && !t.sharesFile(step.Patch) {
			names = append(names, step.Patch.Name)
		}
	}
	if len(names) == 0 || wanted == nil || !wanted(names) {
		return nil, nil
	}
	for _, name := range names {
		folder := t.series[t.series.Index(name)].Folder()
		err = errors.Join(err, d.except(folder, name, []upstream.Release{t.release}), d.forget(name, t.source))
	}
	return names, errors.Join(err, d.prune())
}

// prepare gives the target that a move starts from, the one that it leads to, and the bases to merge from.
// What is new to the kit starts from the nearest release.
func (w *Session) prepare(ctx context.Context, releases []upstream.Release, move Move) (from, to *target, bases patches.Bases, err error) {
	nearest := byNearness(releases, move.Version)[0]
	release := nearest
	if move.Source != upstream.Kubernetes {
		if release, err = upstream.Find(w.Upstream, move.Release); err != nil {
			return nil, nil, nil, err
		}
	} else if name := upstream.Minor(move.Version); nearest.Name != name {
		if release = nearest.Sibling(name); len(nearest.Sources) > 1 {
			w.Progress.Note("release %s starts with only Kubernetes as a source: pin any others with --source", name)
		}
	}
	if move.Toolchain != "" && move.Toolchain != release.Toolchain { // the new version may need it, on stock too
		release.Toolchain, release.StockToolchain = move.Toolchain, ""
	}
	described, _ := describe(releases, release, func(s upstream.Source) bool { return s.Name == move.Source })
	source, err := w.resolve(ctx, release, described, move.Version)
	if err != nil {
		return nil, nil, nil, err
	}
	old, _ := release.Source(move.Source)
	if old.Version == source.Version {
		if err := old.Agrees(source); err != nil {
			return nil, nil, nil, err
		}
	}
	release = release.With(source)
	if err := release.Check(); err != nil {
		return nil, nil, nil, fmt.Errorf("release %s: %w", release.Name, err)
	}
	// Only a version that has had no tag yet may get other data without a new revision. A newer kubecarry's data stays.
	if move.Source == upstream.Kubernetes && semver.Compare(source.Version, old.Version) > 0 {
		release = release.Renewed(max(release.TimeZones, images.TimeZones))
	}
	if to, err = w.targetOf(release, move.Source); err != nil {
		return nil, nil, nil, err
	}

	from, bases = to, patches.Bases{}
	for _, candidate := range byNearness(releases, to.release.Version()) {
		if _, pinned := candidate.Source(move.Source); !pinned || move.From != "" && move.From != candidate.Name {
			continue
		}
		if from, err = w.targetOf(candidate, move.Source); err != nil {
			return nil, nil, nil, err
		}
		to.series = from.series
		if from.source.Version != source.Version {
			err = errors.Join(w.learnRecorded(ctx, from, bases), w.run(ctx, from, patches.Options{Bases: bases, Lock: true}))
			bases.Learn(from.steps, from.source.Version, true)
		}
		break
	}
	return from, to, bases, err
}

// inherit gives a source that is new to a release the patches that it has in another, variants and exceptions included.
func (d *draft) inherit(from, to *target) error {
	for _, folder := range to.source.PatchFolders() {
		if to.release.Sharers(folder) > 1 { // the release has those already
			continue
		}
		for _, p := range from.series {
			if p.File == variant(folder, from.release.Name, p.File) {
				d.files[variant(folder, to.release.Name, path.Base(p.File))] = p.Text()
			}
		}
		if err := d.editSeries(folder, func(listing patches.Listing) patches.Listing {
			for i, line := range listing {
				if slices.Contains(line.Except, from.release.Name) && !slices.Contains(line.Except, to.release.Name) {
					listing[i].Except = append(line.Except, to.release.Name)
				}
			}
			return listing
		}); err != nil {
			return err
		}
	}
	return nil
}
