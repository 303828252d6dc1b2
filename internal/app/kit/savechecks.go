package kit

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// checkCurrent keeps a save from undoing what was done to the kit since the tree was opened.
func (w *Session) checkCurrent(e *editor, t *target) error {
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

// checkSettled refuses a tree in which git has work left to do, or whose stock branch is not stock.
func (e *editor) checkSettled(ctx context.Context, tree *upstream.Tree) error {
	for _, name := range unfinished {
		if _, err := os.Stat(e.Path(name)); err == nil {
			what := "a rebase or a git am"
			if name == "sequencer" {
				what = "a cherry-pick or a revert"
			}
			return fmt.Errorf("%s is under way in %s\nFinish or abort it, and save again.", what, e.Dir)
		}
	}
	stock, err := e.stock(ctx)
	if err == nil && stock != tree.Stock {
		err = fmt.Errorf("the branch %s in %s is no longer upstream's source, so nothing was saved\n"+
			"Cherry-pick any commit of yours from it onto the branch %s. Then put it back with: %s update-ref refs/heads/%[1]s %[5]s",
			upstream.StockBranch, e.Dir, editBranch, e.git(), tree.Stock)
	}
	return err
}

// dropped names the patches that were opened and now have no commit.
func (e *editor) dropped(series patches.Series, commits []edited) (names []string) {
	for _, p := range series {
		if e.state.Hashes[p.Name] != "" && !slices.ContainsFunc(commits, func(c edited) bool { return c.name == p.Name }) {
			names = append(names, p.Name)
		}
	}
	return names
}

// checkDropped lets patches go only if the user took their commits off the branch, and did not just look elsewhere.
func (w *Session) checkDropped(ctx context.Context, e *editor, t *target, commits []edited) error {
	dropped := e.dropped(t.series, commits)
	branch, err := e.Run(ctx, nil, "branch", "--show-current")
	if err != nil {
		return err
	}
	if branch != editBranch {
		left, err := e.Run(ctx, nil, "rev-list", "--ignore-missing", "refs/heads/"+editBranch, "^"+e.seen.Head, "^"+e.state.Head)
		if err != nil || left == "" && len(dropped) == 0 {
			return err
		}
		return fmt.Errorf("%s is not on the branch %s, and lacks commits of it, so nothing was saved\nGo back with: %s checkout %[2]s", e.Dir, editBranch, e.git())
	}
	if len(dropped) == 0 {
		return nil
	}
	// An older kubecarry kept no note of an interrupted checkout, but git's log of the branch shows who moved it last.
	mover, err := e.Run(ctx, nil, "log", "--walk-reflogs", "-1", "--format=%gn <%ge>", "refs/heads/"+editBranch)
	if err != nil {
		return err
	}
	if mover == git.Identity || len(commits) == 0 && len(dropped) > 1 {
		return fmt.Errorf("%s has no commit for %s, so nothing was saved\nIf you mean to drop them: %s\nTo start again from the kit: %s --discard",
			e.Dir, strings.Join(dropped, ", "), w.Command(slices.Concat([]string{"patches", "remove"}, dropped, []string{"--release", t.release.Name})...),
			w.CommandFor(t.release.Name, t.source.Name, "patches", "edit"))
	}
	for _, p := range t.series {
		for _, name := range dropped {
			if slices.Contains(p.Needs, name) && (e.state.Hashes[p.Name] == "" || slices.ContainsFunc(commits, func(c edited) bool {
				return c.name == p.Name && strings.Contains(c.mail.Body, name)
			})) {
				return fmt.Errorf("the commit of %s is gone, but %s needs it\nDrop both, or neither.", name, p.Name)
			}
		}
	}
	return nil
}

// checkIgnored speaks of the new files that git leaves out. Most are what an editor or a test wrote, but a patch that
// lacks one of its Go files is broken.
func (w *Session) checkIgnored(ctx context.Context, e *editor) error {
	out, err := e.Output(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	if err != nil || len(out) == 0 {
		return err
	}
	ignored := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	source := slices.DeleteFunc(slices.Clone(ignored), func(name string) bool {
		return path.Ext(name) != ".go" || strings.Contains("/"+name, "/_") || strings.Contains("/"+name, "/.") // as the go command skips them
	})
	if len(source) > 0 {
		return fmt.Errorf("git ignores these new files, so they would be in no patch, and nothing was saved: %s\n"+
			"Delete each, or take it in with: %s add --force FILE", some(source), e.git())
	}
	w.Progress.Note("git ignores these new files, so they stay in the tree and are in no patch: %s; to take one in: %s add --force FILE", some(ignored), e.git())
	return nil
}

func some(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func places(all []patches.Place) (lines []string) {
	for _, place := range all {
		lines = append(lines, place.String())
	}
	return lines
}

func (w *Session) checkResolved(e *editor, c edited, changes git.Files) error {
	if len(changes) == 0 && c.name == "" {
		return fmt.Errorf("nothing is left of %q\nDrop its commit.", c.mail.Subject)
	} else if len(changes) == 0 {
		return fmt.Errorf("nothing is left of %q\nIf it is no longer needed, drop its commit, or use: %s",
			c.mail.Subject, w.Command("patches", "remove", c.name, "--release", e.state.Release))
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
		return fmt.Errorf("%q still has unresolved conflicts in %s:\n  %s", c.mail.Subject, e.Dir, strings.Join(places(left), "\n  "))
	}
	return nil
}
