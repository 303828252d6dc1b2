package kit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// edited is a commit of the editor, which will be a patch.
type edited struct {
	name     string // "" for a new one
	chosen   string // the name for a new one, if the user has given it
	mail     patches.Mail
	from, to string
}

// edits reads the editor's commits. While it is stopped, all that follows the last patch belongs to the stopped one,
// and likewise to one that Start has named.
func (e *editor) edits(ctx context.Context, series patches.Series, report progress.Func) (commits []edited, err error) {
	if err := e.look(ctx); err != nil {
		return nil, err
	}
	git, head, files := e.git(), e.seen.Head, e.seen.Files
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
			return nil, fmt.Errorf("the commits in %s are not a linear history on top of %s\nMake them linear: %s rebase %[2]s", e.Dir, upstream.StockBranch, git)
		}
		if verb, _, _ := strings.Cut(c.mail.Subject, " "); slices.Contains([]string{"fixup!", "squash!", "amend!"}, verb) {
			return nil, fmt.Errorf("%q is a fixup or squash commit\nFold it into its commit first: %s rebase --interactive --autosquash %s", c.mail.Subject, git, upstream.StockBranch)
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
		mail := messageFor(e.state.Stopped, series[series.Index(e.state.Stopped)].Mail(), commits[own:], report)
		stopped := edited{name: e.state.Stopped, mail: mail, from: parent, to: files}
		if own < len(commits) {
			stopped.from = commits[own].from
		}
		return append(commits[:own], stopped), nil
	}
	if e.state.New != "" {
		started := edited{chosen: e.state.New, from: parent, to: files}
		if own < len(commits) {
			started.from = commits[own].from
		}
		if changes, err := e.Changes(ctx, started.from, files); err != nil {
			return nil, err
		} else if len(changes) > 0 {
			started.mail, err = e.newMessage(commits[own:])
			return append(commits[:own], started), err
		}
		return nil, fmt.Errorf("no file has changed for the new patch %s, so nothing was saved\nMake the change in %s, and save again.", e.state.New, e.Dir)
	}
	loose, err := e.Changes(ctx, head, files)
	if err == nil && len(loose) > 0 {
		err = fmt.Errorf("%s has uncommitted changes, so it is not clear which patch they belong to:\n  %s\n"+
			"After %s add --all, make them a new patch with git commit, or part of one with git commit --amend or --fixup.",
			e.Dir, strings.Join(loose.Paths(), "\n  "), git)
	}
	return commits, err
}

// messageFor gives the message of the patch that the tree was stopped at, once the user has committed to it.
// A subject alone, such as "resolved", only names the commit: it must not replace the patch's reasons and its trailers.
func messageFor(name string, mail patches.Mail, commits []edited, report progress.Func) patches.Mail {
	taken := -1
	for i, c := range commits {
		if c.mail.Body != "" {
			taken = i
		}
	}
	for i, c := range commits {
		if i != taken && (c.mail.Subject != mail.Subject || c.mail.Body != "") {
			report.Note("the commit %q goes into %s without its message; to reword the patch, amend its commit after this, and save again", c.mail.Subject, name)
		}
	}
	if taken < 0 {
		return mail
	}
	trailers := mail.Trailers()
	mail.Subject, mail.Body = commits[taken].mail.Subject, commits[taken].mail.Body
	if mail.Trailers() == "" && trailers != "" {
		mail.Body += "\n\n" + trailers
		report.Note("%s takes the message of your commit, and keeps its trailers", name)
	}
	return mail
}
