package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/upstream"
)

const (
	// workFolder holds the trees that are open for editing. They are in the kit, where no build and no cleaning of
	// the cache goes.
	workFolder = "work"
	editBranch = "patches"
	editFormat = 1

	stateFile    = "kubecarry.json"
	statePattern = workFolder + "/*/*/.git/" + stateFile
)

func isEditState(name string) bool {
	matches, _ := path.Match(statePattern, name) // fails only for a bad pattern
	return matches
}

// editState is kept in the tree's .git folder.
type editState struct {
	Format int `json:"format"`
	Opened
	Lock   string            `json:"lock"`   // the source's digest
	Hashes map[string]string `json:"hashes"` // of the patches in Commits and Stopped
	position

	// Reopening is set from when the tree's commits stop standing for the kit's patches until they do again. A tree
	// that is left so says nothing about the kit, and must never be saved.
	Reopening bool     `json:"reopening,omitempty"`
	Toward    []string `json:"toward,omitempty"` // the commits that it is moving to, the one with all the files last
}

// position is what a tree holds.
type position struct {
	Head  string `json:"head"`
	Files string `json:"files"` // the tree of its working files
}

// editor is a source's work tree for editing.
type editor struct {
	git.Repo
	state editState // zero if it is not open
	seen  position  // by the last look
}

// EditDir is where a source of a release is edited.
func (k Kit) EditDir(release, source string) string {
	return filepath.Join(k.Dir, workFolder, release, source)
}

// BeingEdited lists the releases and sources that are open for editing.
func (k Kit) BeingEdited() (open []Opened) {
	states, _ := fs.Glob(os.DirFS(k.Dir), statePattern) // fails only for a bad pattern
	for _, state := range states {
		dir := filepath.Dir(filepath.Dir(state))
		open = append(open, Opened{Release: filepath.Base(filepath.Dir(dir)), Source: filepath.Base(dir)})
	}
	return open
}

func (k Kit) editor(release string, source upstream.Source) (*editor, error) {
	dir, err := filepath.Abs(k.EditDir(release, source.Name))
	if err != nil {
		return nil, err
	}
	e := &editor{Repo: git.Repo{Dir: dir, Date: source.Date}}
	text, err := os.ReadFile(e.Path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return e, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &e.state)
	}
	if err != nil || e.state.Format != editFormat {
		return nil, fmt.Errorf("%s is damaged, or from a newer kubecarry\nKeep what you need of %s, and delete that folder.", e.Path(stateFile), dir)
	}
	if e.state.Dir = dir; e.state.New != "" { // the kit may have moved
		e.state.Message = e.messageFile(e.state.New)
	}
	return e, nil
}

// git starts a git command for the user to run in the tree.
func (e *editor) git() string { return "git -C " + child.Quote(e.Dir) }

func (e *editor) setState(state editState) error {
	text, err := json.MarshalIndent(state, "", "  ")
	if err != nil {
		return err
	}
	if err := writeAside(e.Path(stateFile), text); err != nil {
		return err
	}
	e.state = state
	return os.Rename(aside(e.Path(stateFile)), e.Path(stateFile))
}

// reopening is the state of a tree that holds nothing unsaved, and is about to be laid out anew.
func (e *editor) reopening(toward ...string) editState {
	return editState{Format: editFormat, position: e.seen, Reopening: true, Toward: toward}
}

// look stores the working files, new ones included, and notes the tree's position. The user's index stays as it is.
func (e *editor) look(ctx context.Context) error {
	scratch, err := os.MkdirTemp(e.Path(), "snapshot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	repo := e.Repo
	repo.Index = filepath.Join(scratch, "index")
	// git replaces an index, and never writes into one. A link also keeps the time by which it spots a quick edit.
	// There is neither an index nor a HEAD until the first checkout has ended.
	if err := os.Link(e.Path("index"), repo.Index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err = repo.Run(ctx, nil, "add", "--all"); err == nil {
		e.seen.Files, err = repo.Run(ctx, nil, "write-tree")
	}
	if err == nil {
		e.seen.Head, err = e.Run(ctx, nil, "rev-parse", "--revs-only", "HEAD")
	}
	return err
}

// unsaved reports whether the user has changed the tree since kubecarry last did.
func (e *editor) unsaved(ctx context.Context) (bool, error) {
	if e.state.Format == 0 {
		return false, nil
	}
	if err := e.look(ctx); err != nil || e.seen == e.state.position {
		return false, err
	}
	toward := e.state.Toward
	if len(toward) == 0 || e.seen.Head != e.state.Head && !slices.Contains(toward, e.seen.Head) {
		return true, nil
	}
	// A checkout that was killed leaves each file as it was, as it will be, missing or empty.
	others, err := e.Changes(ctx, toward[len(toward)-1], e.seen.Files)
	changed := others
	if err == nil && e.state.Files != "" {
		changed, err = e.Changes(ctx, e.state.Files, e.seen.Files)
	}
	return slices.ContainsFunc(others.Paths(), func(name string) bool { return changed[name] != nil && len(changed[name].Data) > 0 }), err
}

// Unsaved reports whether the source is open for editing, with edits that are not in the kit.
func (k Kit) Unsaved(ctx context.Context, release string, source upstream.Source) bool {
	if k.Dir == "" {
		return false
	}
	e, err := k.editor(release, source)
	if err != nil {
		return true
	}
	unsaved, err := e.unsaved(ctx)
	return unsaved || err != nil
}

// fetch copies stock, so that the editor outlives the cache. It changes nothing that the user sees.
func (e *editor) fetch(ctx context.Context, tree *upstream.Tree, report progress.Func) error {
	if e.state.Format == 0 {
		if err := e.create(ctx); err != nil {
			return err
		}
	}
	if err := e.breakLocks(); err != nil {
		return err
	}
	if stock, err := e.stock(ctx); err != nil || stock == tree.Stock {
		return err
	}
	report.Stage("copying the work tree of %s %s", tree.Source.Name, tree.Source.Version)
	_, err := e.Run(ctx, nil, "fetch", "--quiet", "--no-tags", tree.Dir, "+"+upstream.StockBranch+":refs/kubecarry/stock")
	return err
}

// stock is where that branch is, or "".
func (e *editor) stock(ctx context.Context) (string, error) {
	return e.Run(ctx, nil, "rev-parse", "--revs-only", "refs/heads/"+upstream.StockBranch)
}

func (e *editor) create(ctx context.Context) error {
	if entries, _ := os.ReadDir(e.Dir); len(entries) > 0 && !slices.ContainsFunc(entries, func(f fs.DirEntry) bool { return f.Name() == ".git" }) {
		return fmt.Errorf("%s holds files that kubecarry did not put there\nMove them away.", e.Dir)
	}
	if err := os.MkdirAll(e.Path(), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(e.Dir, "..", ".gitignore"), []byte("*\n"), 0o666); err != nil {
		return err
	}
	if err := e.BreakLocks(); err != nil {
		return err
	}
	return e.Init(ctx, editBranch)
}

// breakLocks removes the locks that an interrupted kubecarry has left. In a tree that is open, the user's own git may
// hold any but those of kubecarry's refs.
func (e *editor) breakLocks() (err error) {
	if e.state.Reopening {
		return e.BreakLocks()
	}
	locks, _ := fs.Glob(os.DirFS(e.Path()), "refs/kubecarry/*.lock") // fails only for a bad pattern
	for _, lock := range locks {
		err = errors.Join(err, os.Remove(e.Path(lock)))
	}
	return err
}

// layOut moves the tree to the commits, of which the first is stock, and the one at index head gets the branch.
// What follows that is only in the files.
func (e *editor) layOut(ctx context.Context, commits []string, head int) error {
	if before := e.seen; e.state.Format != 0 {
		if err := e.look(ctx); err != nil {
			return err
		} else if e.seen != before {
			return fmt.Errorf("%s changed while kubecarry was working, and is left as it is\nRun this again.", e.Dir)
		}
	}
	last := commits[len(commits)-1]
	if err := e.setState(e.reopening(commits[0], commits[head], last)); err != nil {
		return err
	}
	for _, name := range unfinished {
		if err := os.RemoveAll(e.Path(name)); err != nil {
			return err
		}
	}
	if err := e.RunAll(ctx,
		[]string{"update-ref", "refs/heads/" + upstream.StockBranch, commits[0]},
		[]string{"checkout", "--quiet", "--force", "-B", editBranch, last},
		[]string{"clean", "--quiet", "-fd"},
		[]string{"reset", "--quiet", "--soft", commits[head]},
	); err != nil {
		return err
	}
	return e.look(ctx)
}

// unfinished are the folders that git keeps while it has more commits to apply.
var unfinished = []string{"rebase-merge", "rebase-apply", "sequencer"}
