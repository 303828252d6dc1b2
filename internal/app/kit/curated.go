package kit

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/internal/spelling"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// CuratedPrefix marks the name of a curated patch where a file could stand.
const CuratedPrefix = "curated:"

// AddCurated puts curated patches in the releases, each after those that it needs, and gives their verdicts.
func (w *Session) AddCurated(ctx context.Context, names []string, releases []upstream.Release) (Result, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer d.close()
	h, err := w.holding(d.releases)
	if err != nil {
		return Result{}, err
	}
	in := &intaker{Session: w, d: d, holding: h, added: map[string]string{}}
	var asked []origin.Edition
	for _, name := range names {
		e, err := h.offer(name)
		if err != nil {
			return Result{}, err
		}
		if own, found := h.find(e.Name); found && len(in.lacking(e, releases)) == 0 {
			return Result{}, fmt.Errorf("%s is in the kit already, as %s\nTake a newer version of it with: %s", e.Name, own.name, w.Command("patches", "update"))
		}
		asked = append(asked, e)
	}
	var folders []string
	for _, e := range asked {
		if err := w.pinProvider(d, e.Folder, releases); err != nil {
			return Result{}, err
		}
		lacking := in.lacking(e, releases)
		if _, brought := in.holding.find(e.Name); !brought && len(lacking) == 0 {
			return Result{}, fmt.Errorf("%s does not apply to any release and source that you gave\nSee where it applies: %s\nSee what the kit pins: %s",
				e.Name, Kit{Named: true}.Command("patches", "list"), w.Command("upstream", "list"))
		}
		if err := in.bring(e, lacking, ""); err != nil {
			return Result{}, err
		}
		folders = append(folders, e.Folder)
	}

	before, err := targetsOf(w.Patches, d.current(releases), folders)
	if err != nil {
		return Result{}, err
	}
	after, err := targetsOf(d.patches(), d.current(releases), folders)
	if err != nil {
		return Result{}, err
	}
	bases := patches.Bases{}
	if err := in.learn(ctx, before, after, bases); err != nil {
		return Result{}, err
	}
	result, err := w.finish(ctx, d, bases, after...)
	result.Rows = slices.DeleteFunc(result.Rows, func(r Row) bool {
		_, added := in.added[r.Patch]
		return !added && r.Verdict != patches.Conflict && r.MergedFrom == ""
	})
	for i, row := range result.Rows {
		if by := in.added[row.Patch]; by != "" {
			result.Rows[i].Notes = append(row.Notes, "it was added because "+by+" needs it")
		}
	}
	return result, err
}

// offer finds a curated patch by the name that a user typed.
func (h holding) offer(name string) (origin.Edition, error) {
	var known []string
	for _, e := range h.offered {
		if known = append(known, e.Name); strings.EqualFold(e.Name, strings.TrimSuffix(name, ".patch")) {
			return e, nil
		}
	}
	if meant := spelling.Closest(name, known); meant != "" {
		return origin.Edition{}, fmt.Errorf("there is no curated patch %q; did you mean %s?", name, meant)
	}
	return origin.Edition{}, fmt.Errorf("there is no curated patch %q. Choose from:\n  %s", name, strings.Join(known, "\n  "))
}

// pinProvider drafts the curated pin of a cloud provider, if that is the folder's source and none of the releases has it.
func (w *Session) pinProvider(d *draft, folder string, releases []upstream.Release) error {
	if slices.ContainsFunc(d.current(releases), func(r upstream.Release) bool { return r.Sharers(folder) > 0 }) {
		return nil
	}
	for i, release := range d.releases {
		theirs, _ := upstream.Find(Curated.Upstream, release.Name) // one that it lacks has no sources
		source, _ := theirs.Source(folder)
		if !IsProvider(source) || !slices.ContainsFunc(releases, func(r upstream.Release) bool { return r.Name == release.Name }) {
			continue
		}
		source.Bumped = nil
		d.releases[i] = release.With(source)
		if err := d.releases[i].Check(); err != nil {
			return fmt.Errorf("release %s: %w", release.Name, err)
		}
		if err := d.pin(w.Upstream, d.releases[i], source); err != nil {
			return err
		}
		w.Progress.Note("release %s did not pin %s, and gets %s", release.Name, source.Name, source.Version)
	}
	return nil
}

// targetsOf is targets for several folders.
func targetsOf(files fs.FS, releases []upstream.Release, folders []string) (all []*target, err error) {
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		more, err := targets(files, releases, folder)
		if err != nil {
			return nil, err
		}
		for _, t := range more {
			if sameTarget(all, t) == nil {
				all = append(all, t)
			}
		}
	}
	return all, nil
}

func sameTarget(all []*target, t *target) *target {
	if i := slices.IndexFunc(all, func(o *target) bool { return o.release.Name == t.release.Name && o.source.Name == t.source.Name }); i >= 0 {
		return all[i]
	}
	return nil
}

// intaker drafts curated patches into a kit.
type intaker struct {
	*Session
	d       *draft
	holding holding           // as it is in the draft
	added   map[string]string // for each patch that it has added, the one that needs it, if any
}

// lacking names those of the releases that could carry the patch, and do not.
func (in *intaker) lacking(e origin.Edition, releases []upstream.Release) (names []string) {
	own, _ := in.holding.find(e.Name)
	for _, release := range in.d.current(releases) {
		if _, offered := e.For(release.Name); offered && release.Sharers(e.Folder) > 0 && own.on[release.Name].SHA256 == "" {
			names = append(names, release.Name)
		}
	}
	return names
}

// bringNeeds drafts what the edition needs on the releases, and they lack.
func (in *intaker) bringNeeds(e origin.Edition, releases []string) error {
	for _, release := range releases {
		p, _ := e.For(release)
		for _, name := range p.Needs {
			need, err := in.holding.offer(name)
			if err == nil {
				err = in.bring(need, in.lacking(need, []upstream.Release{{Name: release}}), e.Name)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// bring drafts the edition for releases that lack it, with what it needs.
func (in *intaker) bring(e origin.Edition, releases []string, neededBy string) error {
	if len(releases) == 0 {
		return nil
	}
	if err := in.bringNeeds(e, releases); err != nil {
		return err
	}
	own, found := in.holding.find(e.Name)
	if _, behind := in.holding.newer(own); found && len(behind) > 0 {
		return fmt.Errorf("the kit has an older %s for other releases\nTake the newer one first: %s", own.name, in.Command("patches", "update", own.name))
	} else if !found {
		if in.d.unused(e.Folder, e.Name) != e.Name {
			return fmt.Errorf("the kit has a patch of its own called %s\nGive that another name first: %s", e.Name, in.Command("patches", "rename", e.Name, "NEW"))
		}
		own = held{name: e.Name, folder: e.Folder, on: map[string]patches.Patch{}, base: e}
		first, _ := in.holding.text(e, releases[0])
		if err := in.d.insert(e.Folder, e.Name, first.Text(), nil, func(l patches.Listing) int { return in.holding.place(e, first, l) }); err != nil {
			return err
		}
		in.holding.held = append(in.holding.held, own)
	}
	if _, added := in.added[own.name]; !added {
		in.added[own.name] = neededBy
	}
	return in.put(own, e, releases)
}

// place finds the line for a patch: before the first that follows it among the curated ones, and after those that it needs.
func (h holding) place(e origin.Edition, p patches.Patch, listing patches.Listing) int {
	at := len(listing)
	for _, later := range h.offered[origin.Index(h.offered, e.Name)+1:] {
		if own, found := h.find(later.Name); found && listing.Index(own.name) >= 0 {
			at = min(at, listing.Index(own.name))
		}
	}
	for _, need := range p.Needs {
		at = max(at, listing.Index(need)+1)
	}
	return at
}

// put gives a patch the edition's text on the releases, and records that. Its other releases keep their text.
func (in *intaker) put(own held, e origin.Edition, releases []string) error {
	for _, release := range releases {
		own.on[release], _ = in.holding.text(e, release)
	}
	in.holding.held[slices.IndexFunc(in.holding.held, func(p held) bool { return p.name == own.name })].base = e
	if err := in.d.write(own); err != nil {
		return err
	}
	return in.d.remember(own.name, e, own.releases()...)
}

// write drafts the files of a patch that its series lists: the shared one has the text of its newest release.
func (d *draft) write(own held) error {
	var file string
	if err := d.editSeries(own.folder, func(listing patches.Listing) patches.Listing {
		line := &listing[listing.Index(own.name)]
		file, line.Except = line.File, slices.DeleteFunc(line.Except, func(release string) bool { return own.on[release].SHA256 != "" })
		return listing
	}); err != nil {
		return err
	}
	shared := own.on[slices.Max(own.releases())].Text()
	d.files[variant(own.folder, "", file)] = shared
	for release, p := range own.on {
		if d.files[variant(own.folder, release, file)] = p.Text(); bytes.Equal(p.Text(), shared) {
			d.files[variant(own.folder, release, file)] = nil
		}
	}
	return nil
}

// learn finds what to merge from. The kit's patches fit its series as it was, and a curated one fits the curated series.
func (in *intaker) learn(ctx context.Context, before, after []*target, bases patches.Bases) error {
	if err := in.judge(ctx, patches.Options{Bases: bases, Lock: true}, before...); err != nil {
		return err
	}
	for _, t := range before {
		bases.Learn(t.steps, t.source.Version, false)
	}
	for _, t := range after {
		if err := in.learnCurated(ctx, t, bases); err != nil {
			return err
		}
	}
	return nil
}

func (in *intaker) learnCurated(ctx context.Context, t *target, bases patches.Bases) error {
	releases, err := upstream.List(Curated.Upstream)
	if err != nil {
		return err
	}
	theirs, err := targets(Curated.Patches, byNearness(releases, t.release.Version()), t.source.Name)
	if err != nil || len(theirs) == 0 {
		return err
	}
	series := theirs[0].series
	last := -1
	for i, p := range series {
		series[i], _ = in.holding.text(origin.Edition{On: map[string]patches.Patch{t.release.Name: p}}, t.release.Name)
		if own, found := in.holding.find(p.Name); found && own.on[t.release.Name].SHA256 == series[i].SHA256 && bases[series[i].SHA256] == nil {
			last = i
		}
	}
	// The tree of the curated version takes half a minute to make, so the kit's own is tried first.
	for _, on := range []*target{t, theirs[0]} {
		trial := &target{release: on.release, source: on.source, series: series[:last+1]}
		if err := in.run(ctx, trial, patches.Options{Bases: patches.Bases{}, Lock: true}); err != nil {
			return err
		}
		bases.Learn(trial.steps, trial.source.Version, false)
		if !slices.ContainsFunc(trial.steps, func(s patches.Step) bool { return s.Verdict == patches.Conflict }) {
			break
		}
	}
	return nil
}
