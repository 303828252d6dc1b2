package kit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/internal/textfile"
	"github.com/kubecarry/kubecarry/patches"
)

const messageTemplate = `# The message of the patch %s. Lines like this one are left out, and so are the trailers that you leave empty.
# First, one line that says what the patch does:


# Then what goes wrong without it, and when it can be dropped:


# Risk is what could go wrong with it. Off-switch is the NAME=VALUE in the environment that turns it off.
# Upstream is a report or a pull request. Proof is a scenario that fails without it, such as one in the kit's scenarios/.
Risk:
Off-switch:
Upstream:
Proof:
`

var (
	// A line that starts with the number of an issue, as #123 does, is no comment.
	unfilled    = regexp.MustCompile(`(?mi)^(#([ \t].*)?|(Risk|Off-switch|Upstream|Proof):[ \t]*)(\n|\z)`)
	blankLines  = regexp.MustCompile(`\n([ \t]*\n){2,}`)
	trailerLine = regexp.MustCompile(`(?i)^(Risk|Off-switch|Upstream|Proof|Needs|Fixes):`)
)

// Start opens the source after its last patch. All that is then changed in the tree becomes one patch, what.Patch.
// Edits that are in the tree already, and in no patch, become part of it.
func (w *Session) Start(ctx context.Context, what Editing) (Opened, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Opened{}, err
	}
	defer d.close()
	t, err := w.targetOf(d.release(what.Release), what.Source)
	if err != nil {
		return Opened{}, err
	}
	if d.unused(t.source.Name, what.Patch) != what.Patch {
		return Opened{}, fmt.Errorf("the kit has a patch called %s already\nChoose another name, or change that patch with: %s",
			what.Patch, w.CommandFor(t.release.Name, t.source.Name, "patches", "edit", what.Patch))
	}
	e, err := w.editor(t.release.Name, t.source)
	if err != nil {
		return Opened{}, err
	}
	unsaved, err := e.unsaved(ctx)
	switch {
	case err != nil:
	case !unsaved || what.Discard:
		_, err = w.open(ctx, e, t, "")
	case e.state.Reopening:
		err = w.editedSince(e, t)
	case e.state.Stopped != "" || e.state.New != "" && e.state.New != what.Patch:
		err = w.unsavedEdits(e, t)
	}
	if err != nil {
		return Opened{}, err
	}
	if e.state.Stopped != "" {
		return Opened{}, fmt.Errorf("%s does not apply, and a new patch would come after it\nResolve it first: %s",
			e.state.Stopped, w.CommandFor(t.release.Name, t.source.Name, "patches", "edit"))
	}
	state := e.state
	state.New, state.Message, state.Unsaved = what.Patch, e.messageFile(what.Patch), unsaved && !what.Discard
	if _, err := os.Stat(state.Message); errors.Is(err, fs.ErrNotExist) { // one that the user has begun stays
		if err := os.WriteFile(state.Message, fmt.Appendf(nil, messageTemplate, what.Patch), 0o666); err != nil {
			return Opened{}, err
		}
	}
	return state.Opened, e.setState(state)
}

// messageFile is beside the tree, where it cannot become part of the patch.
func (e *editor) messageFile(name string) string {
	return filepath.Join(filepath.Dir(e.Dir), name+".message")
}

// newMessage reads the message that the user has written for the new patch. If they have left the template as it was,
// that of their first commit counts.
func (e *editor) newMessage(commits []edited) (patches.Mail, error) {
	file := e.messageFile(e.state.New)
	text, err := textfile.ReadFile(file, 1)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return patches.Mail{}, fmt.Errorf("%s: %w", file, err)
	}
	message := strings.TrimSpace(blankLines.ReplaceAllString(unfilled.ReplaceAllString(string(text), ""), "\n\n"))
	mail := patches.Mail{Date: time.Now()}
	if len(commits) > 0 {
		if mail = commits[0].mail; message == "" {
			return mail, nil
		}
	}
	if message == "" || trailerLine.MatchString(message) {
		return mail, fmt.Errorf("%s has no subject yet, so nothing was saved\nWrite a line that says what it does at the top of %s, and save again.", e.state.New, file)
	}
	subject, body, _ := strings.Cut(message, "\n")
	mail.Subject, mail.Body = strings.TrimSpace(subject), strings.TrimSpace(body)
	return mail, nil
}
