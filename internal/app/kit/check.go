package kit

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/internal/stage/build/uses"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Row is the verdict on one patch for one release.
type Row struct {
	Patch      string          `json:"patch"`
	Release    string          `json:"release"`
	Source     string          `json:"source"`
	Version    string          `json:"version"`
	Verdict    patches.Verdict `json:"verdict"`
	Files      []string        `json:"files"`
	Components []string        `json:"components"` // whose binaries it changes

	Conflicts  []patches.Place `json:"conflicts,omitempty"`
	After      []string        `json:"after,omitempty"`      // the earlier conflicts but for which it would fit
	MergedFrom string          `json:"mergedFrom,omitempty"` // set if it takes a three-way merge from that version
	Modules    []patches.Move  `json:"modules,omitempty"`
	Replaced   []string        `json:"replaced,omitempty"` // files whose hunks vendoring stands in for
	Notes      []string        `json:"notes,omitempty"`
}

// Check judges the patches of the releases, for one source or for "" all. A patch applies only if a build will take it.
func (w *Session) Check(ctx context.Context, releases []upstream.Release, source string) ([]Row, error) {
	all, err := targets(w.Patches, releases, source)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(t *target) bool { return len(t.series) == 0 })
	if err := w.judge(ctx, patches.Options{Bases: patches.Bases{}}, all...); err != nil {
		return nil, err
	}
	rows := []Row{}
	for _, t := range all {
		more, err := w.describe(ctx, t)
		if err != nil {
			return nil, err
		}
		for i, step := range t.steps {
			row, way := &more[i], w.PinCommand(t.release.Name, t.source)
			if module := step.Unlocked(t.source); module != "" {
				row.Verdict, row.Conflicts = patches.Conflict, []patches.Place{{File: "go.mod", Line: 1, Reason: "the kit has no hash for " + module}}
				row.Notes = append(row.Notes, "lock it with: "+way)
			} else if places := step.StopsBuild(t.source); len(places) > 0 && step.Verdict != patches.Conflict {
				row.Verdict, row.Conflicts, row.MergedFrom = patches.Conflict, places, ""
				row.Notes = append(row.Notes, fmt.Sprintf("it needs a three-way merge from %s, which a build does not do; the merge is clean, so save it with: %s", step.Base, way))
			}
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

// judge gives the targets their steps. What conflicts is tried again, by a merge from a release that it fits.
func (w *Session) judge(ctx context.Context, options patches.Options, all ...*target) error {
	for _, t := range all {
		if err := w.learnRecorded(ctx, t, options.Bases); err != nil {
			return err
		}
		if err := w.run(ctx, t, options); err != nil {
			return err
		}
	}
	for _, t := range all {
		if !slices.ContainsFunc(t.steps, func(s patches.Step) bool { return s.Verdict == patches.Conflict && !s.ExactBase && s.After == nil }) {
			continue
		}
		others, err := w.others(ctx, t, all)
		if err != nil {
			return err
		}
		if len(others) == 0 {
			continue
		}
		for _, other := range others {
			options.Bases.Learn(other.steps, other.source.Version, false)
		}
		if err := w.run(ctx, t, options); err != nil {
			return err
		}
	}
	return nil
}

// others gives the same source in the kit's other releases, judged, the nearest first.
func (w *Session) others(ctx context.Context, t *target, judged []*target) ([]*target, error) {
	releases, err := upstream.List(w.Upstream)
	if err != nil {
		return nil, err
	}
	var others []*target
	for _, release := range byNearness(releases, t.release.Version()) {
		source, pinned := release.Source(t.source.Name)
		if !pinned || source.Version == t.source.Version || release.Name == t.release.Name {
			continue
		}
		if i := slices.IndexFunc(judged, func(o *target) bool { return o.release.Name == release.Name && o.source.Name == source.Name }); i >= 0 {
			others = append(others, judged[i])
			continue
		}
		other, err := w.targetOf(release, source.Name)
		if err != nil {
			return nil, err
		}
		// Another release's tree takes half a minute to make, so only one that carries the patch is asked.
		if !slices.ContainsFunc(t.steps, func(s patches.Step) bool {
			return s.Verdict == patches.Conflict && slices.ContainsFunc(other.series, func(p patches.Patch) bool { return p.SHA256 == s.Patch.SHA256 })
		}) {
			continue
		}
		if err := w.run(ctx, other, patches.Options{}); err != nil {
			return nil, err
		}
		others = append(others, other)
	}
	return others, nil
}

// byNearness orders releases by the distance of their minor from that of version. Of two as near, the older is first.
func byNearness(releases []upstream.Release, version string) []upstream.Release {
	minor := func(version string) (n int) {
		_, _ = fmt.Sscanf(semver.MajorMinor(version), "v1.%d", &n) // both are checked versions
		return n
	}
	distance := func(r upstream.Release) int {
		return max(minor(r.Version())-minor(version), minor(version)-minor(r.Version()))
	}
	return slices.SortedStableFunc(slices.Values(releases), func(a, b upstream.Release) int { return distance(a) - distance(b) })
}

func (w *Session) run(ctx context.Context, t *target, options patches.Options) error {
	if len(t.series) == 0 {
		return nil
	}
	return w.withTree(ctx, t, func(tree *upstream.Tree) (err error) {
		w.Progress.Stage("trying the patches on %s %s", t.source.Name, t.source.Version)
		t.steps, err = patches.Judge(ctx, tree, t.series, options)
		return err
	})
}

// learnRecorded goes back to the versions that the kit's unfinished merges came from.
func (w *Session) learnRecorded(ctx context.Context, t *target, bases patches.Bases) error {
	byBase := map[string][]string{}
	for _, p := range t.series {
		if recorded, found := p.MergeOnto(t.source); found && bases[p.SHA256] == nil {
			byBase[recorded.Base] = append(byBase[recorded.Base], p.Name)
		}
	}
	for version, names := range byBase {
		if err := w.learnFrom(ctx, t, version, names, bases); err != nil {
			return err
		}
	}
	return nil
}

// learnFrom takes another version of the target's source as what the named patches were written for.
func (w *Session) learnFrom(ctx context.Context, t *target, version string, names []string, bases patches.Bases) (err error) {
	then := &target{release: t.release, series: t.series}
	if then.source, err = w.resolve(ctx, t.release, t.source, version); err != nil {
		return err
	}
	if err := w.run(ctx, then, patches.Options{Bases: patches.Bases{}, Lock: true}); err != nil {
		return err
	}
	bases.Learn(slices.DeleteFunc(then.steps, func(s patches.Step) bool { return !slices.Contains(names, s.Patch.Name) }), version, true)
	return nil
}

func (w *Session) resolve(ctx context.Context, release upstream.Release, described upstream.Source, version string) (upstream.Source, error) {
	tool, err := w.tool(ctx, release.Toolchain)
	if err != nil {
		return upstream.Source{}, err
	}
	return described.Resolve(ctx, tool, version, w.Cache, w.Progress)
}

// describe gives a row for each of the target's steps.
func (w *Session) describe(ctx context.Context, t *target) ([]Row, error) {
	rows := []Row{}
	if len(t.steps) == 0 {
		return rows, nil
	}
	var used uses.Uses
	if err := w.withTree(ctx, t, func(tree *upstream.Tree) error {
		applied, err := patches.Commit(ctx, tree, t.steps)
		if err == nil {
			used, err = uses.Find(ctx, applied, "amd64")
		}
		return err
	}); err != nil {
		return nil, err
	}
	for _, step := range t.steps {
		row := Row{
			Patch: step.Patch.Name, Release: t.release.Name, Source: t.source.Name, Version: t.source.Version,
			Verdict: step.Verdict, Files: step.Patch.Files, Components: used.ChangedBy(step),
			Conflicts: step.Conflicts, After: step.After, Notes: step.Notes,
		}
		if !step.AsWritten && step.Verdict != patches.Conflict {
			row.MergedFrom = step.Base
		}
		if step.Bump != nil {
			row.Modules, row.Replaced = step.Bump.Modules, step.Bump.Replaced
		}
		if len(row.Components) == 0 && !used.ChangesRunner(step) && step.Verdict == patches.Applies {
			row.Notes = append(row.Notes, "warning: it changes none of the binaries that kubecarry builds")
		}
		for _, problem := range w.UnknownProofs(step.Patch) {
			row.Notes = append(row.Notes, "warning: "+problem)
		}
		rows = append(rows, row)
	}
	return rows, nil
}
