package kit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/patches"
)

// Updating names the curated patches that are to get their newer versions.
type Updating struct {
	Names     []string // by default all
	DryRun    bool
	Overwrite bool // take our version even where the user's changes do not merge
}

// Action is what an update does with one patch.
type Action string

// The actions.
const (
	Replaced    Action = "replaced"
	Merged      Action = "merged"      // with the user's changes
	Added       Action = "added"       // a newer version needs it
	Clashes     Action = "clashes"     // with the user's changes
	Overwritten Action = "overwritten" // the user's file is kept beside it
)

// Update is one patch's part in an update.
type Update struct {
	Patch    string   `json:"patch"`
	From     string   `json:"from,omitempty"`
	To       string   `json:"to"`
	Releases []string `json:"releases"`
	Action   Action   `json:"action"`
	Notes    []string `json:"notes,omitempty"`
}

// UpdateResult is the result of an update. The kit stays as it was after a dry run, and if a patch clashes.
type UpdateResult struct {
	Patches []Update `json:"patches"`
	Result
}

// Clash reports whether the user's changes to a patch have stopped the update.
func (u UpdateResult) Clash() bool {
	return slices.ContainsFunc(u.Patches, func(one Update) bool { return one.Action == Clashes })
}

// Update gives the kit's curated patches their newer versions, in the places that they have.
func (w *Session) Update(ctx context.Context, what Updating) (UpdateResult, error) {
	result := UpdateResult{[]Update{}, Result{[]Row{}, Changed{Written: []string{}, Deleted: []string{}}}}
	d, err := w.begin(ctx)
	if err != nil {
		return result, err
	}
	defer d.close()
	old, err := w.holding(d.releases)
	if err != nil {
		return result, err
	}
	chosen, err := w.outdated(old, what.Names)
	if err != nil || len(chosen) == 0 {
		return result, err
	}
	var folders []string
	for _, p := range chosen {
		folders = append(folders, p.folder)
	}
	before, err := targetsOf(w.Patches, d.releases, folders)
	if err != nil {
		return result, err
	}
	var open []*target
	if !what.DryRun {
		if open, err = w.cleanEditors(ctx, before); err != nil {
			return result, err
		}
	}

	in := &intaker{Session: w, d: d, holding: holding{offered: old.offered}, added: map[string]string{}}
	for _, p := range old.held {
		p.on = maps.Clone(p.on)
		in.holding.held = append(in.holding.held, p)
	}
	if result.Patches, err = in.replace(old, chosen); err != nil {
		return result, err
	}
	after, err := targetsOf(d.patches(), d.releases, folders)
	if err != nil {
		return result, err
	}
	bases := patches.Bases{}
	if err := in.learn(ctx, before, after, bases); err != nil {
		return result, err
	}
	for i, p := range chosen {
		if err := in.keepChanges(ctx, old, p, &result.Patches[i], before, bases, what.Overwrite); err != nil {
			return result, err
		}
	}
	if result.Clash() {
		return result, nil
	}
	if after, err = targetsOf(d.patches(), d.releases, folders); err != nil {
		return result, err
	}
	if result.Rows, err = w.settle(ctx, d, bases, after...); err != nil {
		return result, err
	}
	result.Rows = slices.DeleteFunc(result.Rows, func(r Row) bool { return r.Verdict == patches.Applies && r.MergedFrom == "" })
	if what.DryRun {
		return result, nil
	}
	if result.Changed, err = d.commit(ctx); err != nil {
		return result, err
	}
	return result, w.reopen(ctx, open)
}

// outdated lists the patches that have a newer version: all, or the named ones and those that their new versions need.
func (w *Session) outdated(h holding, names []string) (chosen []held, err error) {
	wanted := map[string]bool{}
	for _, name := range names {
		if _, name, err = w.find(strings.TrimPrefix(name, CuratedPrefix)); err != nil {
			return nil, err
		}
		if wanted[name] = true; !slices.ContainsFunc(h.held, func(p held) bool { return p.name == name }) {
			return nil, fmt.Errorf("%s is the kit's own patch, so kubecarry has no other version of it", name)
		}
	}
	for _, p := range slices.Backward(h.held) { // each comes after those that it needs
		if len(names) > 0 && !wanted[p.name] {
			continue
		}
		switch i := origin.Index(h.offered, p.base.Name); {
		case i < 0:
			w.Progress.Note("kubecarry no longer offers %s, so it stays as it is; its changelog says why", p.name)
		case p.base.After(h.offered[i]):
			w.Progress.Note("%s is from %s, which is newer than this kubecarry, so it stays as it is", p.name, p.base.From)
		}
		e, behind := h.newer(p)
		for _, release := range behind {
			is, _ := h.text(e, release)
			for _, need := range is.Needs {
				wanted[need] = true
			}
		}
		if len(behind) > 0 {
			chosen = slices.Insert(chosen, 0, p)
		}
	}
	return chosen, nil
}

// replace drafts the newer versions as they are, and then what those need.
func (in *intaker) replace(old holding, chosen []held) (all []Update, err error) {
	for _, p := range chosen {
		e, behind := old.newer(p)
		own := in.holding.held[slices.IndexFunc(in.holding.held, func(own held) bool { return own.name == p.name })]
		if err := in.put(own, e, behind); err != nil {
			return nil, err
		}
		was, _ := p.base.For(slices.Max(behind))
		is, _ := e.For(slices.Max(behind))
		all = append(all, Update{p.name, p.base.From, e.From, behind, Replaced, origin.Differences(was, is)})
	}
	for _, p := range chosen {
		if err := in.bringNeeds(old.newer(p)); err != nil {
			return nil, err
		}
	}
	for _, own := range in.holding.held {
		if by, added := in.added[own.name]; added {
			all = append(all, Update{own.name, "", own.base.From, own.releases(), Added, []string{by + " now needs it"}})
		}
	}
	return all, nil
}
