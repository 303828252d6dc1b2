package kit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Saving names what to save.
type Saving struct {
	Release upstream.Release
	Source  string
	Shared  bool // the edits are for the other releases too
}

// Saved is the result of a save. The tree stays open, at the next conflict if there is one.
type Saved struct {
	Result
	Tree Opened `json:"tree"`
}

// Save writes the editor's commits back as patches. A file whose patch still gives its commit is not touched.
func (w *Session) Save(ctx context.Context, what Saving) (Saved, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Saved{}, err
	}
	defer d.close()
	t, err := w.targetOf(d.release(what.Release), what.Source)
	if err != nil {
		return Saved{}, err
	}
	e, err := w.editor(t.release.Name, t.source)
	if err != nil {
		return Saved{}, err
	}
	if e.state.Reopening {
		return w.resume(ctx, e, t)
	}
	if err := w.checkCurrent(e, t); err != nil {
		return Saved{}, err
	}
	if err := w.withTree(ctx, t, func(tree *upstream.Tree) error { return e.checkSettled(ctx, tree) }); err != nil {
		return Saved{}, err
	}
	commits, err := e.edits(ctx, t.series, w.Progress)
	if err != nil {
		return Saved{}, err
	}
	if err := w.checkDropped(ctx, e, t, commits); err != nil {
		return Saved{}, err
	}
	if err := w.checkIgnored(ctx, e); err != nil {
		return Saved{}, err
	}
	dropped := e.dropped(t.series, commits)

	// The patches that are not in the editor may have to merge with the edits, from the series as it was.
	bases := patches.Bases{}
	if err := w.judge(ctx, patches.Options{Bases: bases, Lock: true}, t); err != nil {
		return Saved{}, err
	}
	bases.Learn(t.steps, t.source.Version, false)
	releases := []upstream.Release{t.release}
	if what.Shared {
		releases = d.releases
	}
	if err := w.withTree(ctx, t, func(tree *upstream.Tree) error {
		stack, err := patches.NewStack(ctx, tree, t.series, patches.Options{Lock: true})
		if err != nil {
			return err
		}
		for i := range commits {
			if err := w.save(ctx, d, e, t, stack, commits, i, releases); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return Saved{}, err
	}
	for _, p := range t.series {
		if _, opened := e.state.Hashes[p.Name]; opened {
			delete(bases, p.SHA256)
			if slices.Contains(dropped, p.Name) {
				err = errors.Join(err, d.except(p.Folder(), p.Name, releases))
			}
			err = errors.Join(err, d.forget(p.Name, t.source))
		}
	}
	if err = errors.Join(err, d.prune(), d.reorder(t.source, commits)); err != nil {
		return Saved{}, err
	}
	after, err := targets(d.patches(), releases, t.source.Name)
	if err != nil {
		return Saved{}, err
	}
	// The kit and the tree's state change as one. Otherwise a second save would take the same commits for new.
	if d.files[path.Join(workFolder, t.release.Name, t.source.Name, ".git", stateFile)], err = json.Marshal(e.reopening()); err != nil {
		return Saved{}, err
	}
	if e.state.New != "" {
		d.files[path.Join(workFolder, t.release.Name, filepath.Base(e.state.Message))] = nil
	}
	var saved Saved
	if saved.Result, err = w.finish(ctx, d, bases, after...); err != nil {
		return Saved{}, err
	}
	if t, err = w.targetOf(t.release, t.source.Name); err == nil {
		saved.Tree, err = w.open(ctx, e, t, "")
	}
	return saved, err
}

// resume opens the tree that an interrupted edit or save has left. Neither leaves anything to save.
func (w *Session) resume(ctx context.Context, e *editor, t *target) (Saved, error) {
	if unsaved, err := e.unsaved(ctx); err != nil {
		return Saved{}, err
	} else if unsaved {
		return Saved{}, w.editedSince(e, t)
	}
	w.Progress.Note("an earlier command was interrupted in %s, which is now opened again from the kit", e.Dir)
	opened, err := w.open(ctx, e, t, "")
	return Saved{Result{Rows: []Row{}, Changed: Changed{Written: []string{}, Deleted: []string{}}}, opened}, err
}

// save drafts commit i as a patch of the releases, and puts it on the stack.
func (w *Session) save(ctx context.Context, d *draft, e *editor, t *target, stack *patches.Stack, commits []edited, i int, releases []upstream.Release) error {
	c := &commits[i]
	changes, err := e.Changes(ctx, c.from, c.to)
	if err != nil {
		return err
	}
	if err := w.checkResolved(e, *c, changes); err != nil {
		return err
	}
	var old patches.Patch
	if c.name != "" {
		old = t.series[t.series.Index(c.name)]
		step, err := stack.Try(ctx, old)
		if err != nil {
			return err
		}
		if step.Verdict == patches.Applies && step.Changes.Equal(changes) && slices.Equal(strings.Fields(old.Mail().Message()), strings.Fields(c.mail.Message())) {
			stack.Push(step)
			return nil
		}
	}
	text, err := c.mail.Format(ctx, e.Repo, c.from, c.to)
	if err != nil {
		return err
	}
	p, err := patches.Parse(path.Join(t.source.Name, nameFor(c.mail.Subject)+".patch"), text)
	if err != nil {
		return fmt.Errorf("the commit %q cannot be a patch: %w", c.mail.Subject, err)
	}
	if !slices.Equal(strings.Fields(p.Mail().Body), strings.Fields(c.mail.Body)) {
		return fmt.Errorf("as a patch, the commit %q would lose part of its message\nIndent each line of it that is --- or that starts a diff, and save again.", c.mail.Subject)
	}
	if twin := slices.IndexFunc(t.series, func(other patches.Patch) bool { return e.state.Hashes[other.Name] == "" && other.Repeats(p) }); c.name == "" && twin >= 0 {
		return fmt.Errorf("the commit %q is in the kit already, as %s\nDrop the commit, and save again.", c.mail.Subject, t.series[twin].Name)
	}
	step, err := stack.Try(ctx, p)
	if err != nil {
		return err
	}
	for _, name := range changes.Paths() {
		if step.Verdict != patches.Applies || !patches.Bookkeeping(name) && !changes[name].Equal(step.Changes[name]) {
			return fmt.Errorf("as a patch, the commit %q would not give its %s%s\nIf it bumps a dependency, put edits to vendor/ in a commit after it.",
				c.mail.Subject, name, strings.Join(append([]string{""}, places(step.Conflicts)...), "\n  "))
		}
	}
	stack.Push(step)

	switch {
	case c.name == "":
		c.name = d.unused(t.source.Name, cmp.Or(c.chosen, p.Name))
		return d.insert(t.source.Name, c.name, text, releases, func(l patches.Listing) int {
			for _, earlier := range slices.Backward(commits[:i]) {
				if at := l.Index(earlier.name); at >= 0 {
					return at + 1
				}
			}
			if first := slices.IndexFunc(l, func(line patches.Line) bool { return line.File != "" }); first >= 0 {
				return first
			}
			return len(l)
		})
	case len(releases) > 1:
		d.files[old.File] = text
		return nil
	}
	return d.store(old, t.release.Name, text)
}

// reorder deals the lines of the commits' patches out again among themselves, in the order of the commits.
func (d *draft) reorder(source upstream.Source, commits []edited) (err error) {
	for _, folder := range source.PatchFolders() {
		err = errors.Join(err, d.editSeries(folder, func(listing patches.Listing) patches.Listing {
			var lines []patches.Line
			var slots []int
			for _, c := range commits {
				if at := listing.Index(c.name); at >= 0 {
					lines, slots = append(lines, listing[at]), append(slots, at)
				}
			}
			slices.Sort(slots)
			for i, slot := range slots {
				listing[slot] = lines[i]
			}
			return listing
		}))
	}
	return err
}
