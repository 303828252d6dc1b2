package kit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/git"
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

// edited is a commit of the editor, which will be a patch.
type edited struct {
	name     string // "" for a new one
	mail     patches.Mail
	from, to string
}

// Save writes the editor's commits back as patches. A file whose patch still gives its commit is not touched.
func (w *Workshop) Save(ctx context.Context, what Saving) (Saved, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Saved{}, err
	}
	defer d.close()
	t, err := targetOf(w.Patches, what.Release, what.Source)
	if err != nil {
		return Saved{}, err
	}
	e, err := w.editor(t.release.Name, t.source)
	if err != nil {
		return Saved{}, err
	}
	if err := w.checkCurrent(e, t); err != nil {
		return Saved{}, err
	}
	commits, err := e.edits(ctx, t.series)
	if err != nil {
		return Saved{}, err
	}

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
			if err := d.save(ctx, e, t, stack, commits, i, releases); err != nil {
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
			if !slices.ContainsFunc(commits, func(c edited) bool { return c.name == p.Name }) {
				err = errors.Join(err, w.checkUnneeded(t.series, p.Name, commits, e), d.except(p.Folder(), p.Name, releases))
			}
			err = errors.Join(err, d.forget(p.Name, t.source))
		}
	}
	if err = errors.Join(err, d.prune(), d.reorder(t.source.Name, commits)); err != nil {
		return Saved{}, err
	}
	after, err := targets(d.patches(), releases, t.source.Name)
	if err != nil {
		return Saved{}, err
	}
	var saved Saved
	if saved.Result, err = w.finish(ctx, d, bases, after...); err != nil {
		return Saved{}, err
	}
	if t, err = targetOf(w.Patches, t.release, t.source.Name); err == nil {
		saved.Tree, err = w.open(ctx, e, t, "")
	}
	return saved, err
}

// checkCurrent keeps a save from undoing what was done to the kit since the tree was opened.
func (w *Workshop) checkCurrent(e *editor, t *target) error {
	edit := w.CommandFor(t.release.Name, t.source.Name, "patches", "edit")
	if e.state.Format == 0 {
		return fmt.Errorf("%s of release %s is not open for editing\nOpen it with: %s", t.source.Name, t.release.Name, edit)
	}
	changed := ""
	if e.state.Lock != t.source.Digest() {
		changed = "the pin"
	}
	for name, hash := range e.state.Hashes {
		if i := t.series.Index(name); i < 0 || t.series[i].SHA256 != hash {
			changed = name
		}
	}
	if changed != "" {
		return fmt.Errorf("%s has changed in the kit since %s was opened, so nothing was saved\n"+
			"Copy out what you need, with git diff or git format-patch %s, and start again: %s --discard", changed, e.Dir, upstream.StockBranch, edit)
	}
	return nil
}

func (w *Workshop) checkUnneeded(series patches.Series, dropped string, commits []edited, e *editor) error {
	for _, p := range series {
		_, opened := e.state.Hashes[p.Name]
		if slices.Contains(p.Needs, dropped) && (!opened || slices.ContainsFunc(commits, func(c edited) bool {
			return c.name == p.Name && strings.Contains(c.mail.Body, dropped)
		})) {
			return fmt.Errorf("the commit of %s is gone, but %s needs it\nDrop both, or neither.", dropped, p.Name)
		}
	}
	return nil
}

// edits reads the editor's commits. While it is stopped, all that follows the last patch belongs to the stopped one.
func (e *editor) edits(ctx context.Context, series patches.Series) (commits []edited, err error) {
	git := "git -C " + child.Quote(e.Dir)
	for _, name := range []string{"rebase-merge", "rebase-apply"} {
		if _, err := os.Stat(e.Path(name)); err == nil {
			return nil, fmt.Errorf("a rebase or a git am is under way in %s\nFinish or abort it, and save again.", e.Dir)
		}
	}
	head, files, err := e.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	log, err := e.Run(ctx, nil, "log", "--reverse", "--format=%H%x00%P%x00%an%x00%ae%x00%aI%x00%s%x00%b%x00", upstream.StockBranch+".."+head)
	if err != nil {
		return nil, err
	}
	parent, err := e.Run(ctx, nil, "rev-parse", upstream.StockBranch)
	if err != nil {
		return nil, err
	}
	own := 0 // commits up to the last that is a patch's
	for f := strings.Split(log, "\x00"); len(f) > 7; f = f[7:] {
		c := edited{from: parent, to: strings.TrimSpace(f[0]), mail: patches.Mail{Author: f[2] + " <" + f[3] + ">", Subject: f[5], Body: strings.TrimSpace(f[6])}}
		c.mail.Date, _ = time.Parse(time.RFC3339, f[4]) // git wrote it
		if f[1] != parent {
			return nil, fmt.Errorf("the commits in %s are not one row on top of %s\nPut them in one: %s rebase %[2]s", e.Dir, upstream.StockBranch, git)
		}
		if verb, _, _ := strings.Cut(c.mail.Subject, " "); slices.Contains([]string{"fixup!", "squash!", "amend!"}, verb) {
			return nil, fmt.Errorf("%q is to be folded into another commit\nDo that first: %s rebase --interactive --autosquash %s", c.mail.Subject, git, upstream.StockBranch)
		}
		// An amend with --reset-author leaves the subject to go by.
		i := slices.IndexFunc(series, func(p patches.Patch) bool {
			return e.state.Hashes[p.Name] != "" && !slices.ContainsFunc(commits, func(c edited) bool { return c.name == p.Name }) &&
				(f[3] == patchEmail && f[2] == p.Name || f[3] != patchEmail && f[5] == p.Subject && !strings.Contains(log, "\x00"+p.Name+"\x00"+patchEmail))
		})
		if i >= 0 && series[i].Name != e.state.Stopped {
			c.name, own = series[i].Name, len(commits)+1
			c.mail.Author, c.mail.Date = series[i].Mail().Author, series[i].Mail().Date
		}
		commits, parent = append(commits, c), c.to
	}
	if e.state.Stopped != "" {
		stopped := edited{name: e.state.Stopped, mail: series[series.Index(e.state.Stopped)].Mail(), from: parent, to: files}
		if own < len(commits) {
			stopped.from = commits[own].from
		}
		return append(commits[:own], stopped), nil
	}
	loose, err := e.Changes(ctx, head, files)
	if err == nil && len(loose) > 0 {
		err = fmt.Errorf("%s has changes in no commit, so it is not clear which patch they belong to:\n  %s\n"+
			"After %s add --all, make them a new patch with git commit, or part of one with git commit --amend or --fixup.",
			e.Dir, strings.Join(loose.Paths(), "\n  "), git)
	}
	return commits, err
}

// save drafts commit i as a patch of the releases, and puts it on the stack.
func (d *draft) save(ctx context.Context, e *editor, t *target, stack *patches.Stack, commits []edited, i int, releases []upstream.Release) error {
	c := &commits[i]
	changes, err := e.Changes(ctx, c.from, c.to)
	if err != nil {
		return err
	}
	if err := e.checkResolved(*c, changes); err != nil {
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
		c.name = d.unused(t.source.Name, p.Name)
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

func places(all []patches.Place) (lines []string) {
	for _, place := range all {
		lines = append(lines, place.String())
	}
	return lines
}

func (e *editor) checkResolved(c edited, changes git.Files) error {
	if len(changes) == 0 {
		return fmt.Errorf("nothing is left of %q\nIf it is no longer needed, drop its commit, or use: kubecarry patches remove", c.mail.Subject)
	}
	var left []patches.Place
	for _, name := range changes.Paths() {
		if f := changes[name]; f != nil && path.Ext(name) == patches.RejectSuffix {
			left = append(left, patches.Place{File: name, Line: 1, Reason: "make this change by hand, or decide against it, and delete the file"})
		} else if f != nil && len(patches.Markers(f.Data)) > 0 {
			left = append(left, patches.Place{File: name, Line: patches.Markers(f.Data)[0], Reason: "a conflict marker"})
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("%q is not resolved yet in %s:\n  %s", c.mail.Subject, e.Dir, strings.Join(places(left), "\n  "))
	}
	return nil
}

// reorder deals the lines of the commits' patches out again among themselves, in the order of the commits.
func (d *draft) reorder(source string, commits []edited) (err error) {
	for _, folder := range patches.Folders(source) {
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
