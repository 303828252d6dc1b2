package kit

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// patchEmail marks a commit whose author's name is that of its patch. An amend or a rebase keeps the author.
const patchEmail = "patch@kubecarry.invalid"

// Opened is a work tree that is open for editing.
type Opened struct {
	Dir       string          `json:"dir"`
	Release   string          `json:"release"`
	Source    string          `json:"source"`
	Commits   []string        `json:"commits"`             // the patches that have one
	Upstream  []string        `json:"upstream,omitempty"`  // those that need none
	Stopped   string          `json:"stopped,omitempty"`   // the patch that is in the files, with no commit yet
	Conflicts []patches.Place `json:"conflicts,omitempty"` // of that patch
	New       string          `json:"new,omitempty"`       // the patch that all further changes will make
	Message   string          `json:"message,omitempty"`   // the file for the message of that patch
	Unsaved   bool            `json:"unsaved"`             // it was open already, and is left as it was
}

// Editing names what to edit.
type Editing struct {
	Release upstream.Release
	Source  string
	Patch   string // to stop at, if any; for Start, the new one
	Discard bool   // start again, though there are unsaved edits
}

// Edit opens the source with one commit a patch, and stops at the first conflict. One with unsaved edits stays as it is.
func (w *Session) Edit(ctx context.Context, what Editing) (Opened, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Opened{}, err
	}
	defer d.close()
	t, err := w.targetOf(d.release(what.Release), what.Source)
	if err != nil {
		return Opened{}, err
	}
	if what.Patch != "" {
		if _, what.Patch, err = w.find(what.Patch); err != nil {
			return Opened{}, err
		}
		if t.series.Index(what.Patch) < 0 {
			return Opened{}, fmt.Errorf("%s of release %s does not carry %s", t.source.Name, t.release.Name, what.Patch)
		}
	}
	e, err := w.editor(t.release.Name, t.source)
	if err != nil {
		return Opened{}, err
	}
	if e.state.Unsaved, err = e.unsaved(ctx); err != nil {
		return Opened{}, err
	}
	if e.state.Unsaved && !what.Discard {
		if e.state.Reopening {
			return Opened{}, w.editedSince(e, t)
		}
		if what.Patch != "" && what.Patch != e.state.Stopped {
			return Opened{}, w.unsavedEdits(e, t)
		}
		return e.state.Opened, nil
	}
	return w.open(ctx, e, t, what.Patch)
}

// open lays the target out in the editor, whatever that held. Its old commits stay in the reflog.
func (w *Session) open(ctx context.Context, e *editor, t *target, stopAt string) (Opened, error) {
	if err := w.judge(ctx, patches.Options{Bases: patches.Bases{}, Lock: true}, t); err != nil {
		return Opened{}, err
	}
	var stock string
	if err := w.withTree(ctx, t, func(tree *upstream.Tree) error {
		stock = tree.Stock
		return e.fetch(ctx, tree, w.Progress)
	}); err != nil {
		return Opened{}, err
	}
	state := editState{Format: editFormat, Lock: t.source.Digest(), Hashes: map[string]string{}}
	state.Opened = Opened{Dir: e.Dir, Release: t.release.Name, Source: t.source.Name, Commits: []string{}}
	var commits []git.Commit
	for _, step := range t.steps {
		p := step.Patch
		if step.Verdict == patches.Upstream {
			state.Upstream = append(state.Upstream, p.Name)
			continue
		}
		state.Hashes[p.Name] = p.SHA256
		commits = append(commits, git.Commit{Author: p.Name + " <" + patchEmail + ">", Message: p.Mail().Message(), Files: step.Changes})
		if step.Verdict == patches.Conflict || p.Name == stopAt {
			state.Stopped, state.Conflicts = p.Name, step.Conflicts
			break
		}
		state.Commits = append(state.Commits, p.Name)
	}
	stored, err := e.Commit(ctx, stock, commits...)
	if err != nil {
		return Opened{}, err
	}
	if err := e.layOut(ctx, slices.Insert(stored, 0, stock), len(state.Commits)); err != nil {
		return Opened{}, err
	}
	state.position = e.seen
	return state.Opened, e.setState(state)
}

func (w *Session) unsavedEdits(e *editor, t *target) error {
	return fmt.Errorf("%s has unsaved edits\nSave them with: %s\nOr throw them away with --discard.",
		e.Dir, w.CommandFor(t.release.Name, t.source.Name, "patches", "save"))
}

// editedSince is the error for a tree that the user has changed after kubecarry was interrupted in it.
func (w *Session) editedSince(e *editor, t *target) error {
	return fmt.Errorf("an earlier command was interrupted in %s, and the edits made there since cannot be saved\n"+
		"The kit still has everything that was saved before. Copy out what you need, and start again: %s --discard",
		e.Dir, w.CommandFor(t.release.Name, t.source.Name, "patches", "edit"))
}
