package kit

import (
	"context"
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

// edited is a commit of the editor, which will be a patch.
type edited struct {
	name     string // "" for a new one
	mail     patches.Mail
	from, to string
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
