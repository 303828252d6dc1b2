package patches

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/internal/stage/patch/hunks"
	"github.com/kubecarry/kubecarry/upstream"
)

// Verdict is what a patch does on one version.
type Verdict string

// The verdicts.
const (
	Applies  Verdict = "applies"
	Upstream Verdict = "upstream" // all of it is there already
	Conflict Verdict = "conflict"
)

// Place is where a patch does not fit: File, Line and Reason.
type Place hunks.Place

func (p Place) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Reason) }

// RejectSuffix ends the name of a file that holds a diff for which no markers could be placed.
const RejectSuffix = ".rej"

// Step is a patch tried on stock and the patches before it.
type Step struct {
	Patch   Patch
	Verdict Verdict
	Notes   []string

	// Changes are what it does. For a conflict they hold markers and rejects.
	Changes   git.Files
	Before    git.Files // the same files without it
	Conflicts []Place
	After     []string // the earlier conflicts but for which it would fit

	// AsWritten says that a build, which never merges, comes to the same verdict and files.
	AsWritten bool
	Unmerged  []Place // where a build finds a conflict that the merge did not
	Base      string  // the version that it was merged from, if any
	ExactBase bool    // it was written for Base, and does not merely fit it
	// Deprecated: Use ExactBase.
	SureBase bool

	Bump *Bump // if it vendors again

	sides  map[*gitdiff.File]hunks.Sides // of the diffs that fit
	wanted git.Files                     // Changes, with every conflict settled for the patch
}

// Stack is a source's files as patches pile up on them. It works in memory, on the files that they name, so that a
// verdict takes neither a process nor an index of 25,000 entries.
type Stack struct {
	tree    *upstream.Tree
	options Options
	listing map[string]git.Entry
	folders map[string]bool
	stock   git.Files // as far as read
	changed git.Files
	history map[string][]*gitdiff.File // the diffs that have changed each file
	byHand  git.Files                  // the files in vendor/ that hunks have changed, as they were vendored
}

// Options say how far a Stack may go to make a patch fit. A build gives none.
type Options struct {
	Bases Bases // if not nil, what conflicts is merged: from these, or from stock
	Lock  bool  // the caller will lock the hashes of dependency bumps
}

// NewStack starts at stock, and reads at once the files that the series names.
func NewStack(ctx context.Context, tree *upstream.Tree, series Series, options Options) (*Stack, error) {
	s := &Stack{tree: tree, options: options, folders: map[string]bool{}, stock: git.Files{}, changed: git.Files{}, byHand: git.Files{}}
	s.history = map[string][]*gitdiff.File{}
	var err error
	if s.listing, err = tree.List(ctx, tree.Stock); err != nil {
		return nil, err
	}
	for name := range s.listing {
		for dir := path.Dir(name); !s.folders[dir]; dir = path.Dir(dir) {
			s.folders[dir] = true
		}
	}
	var paths []string
	for _, p := range series {
		paths = append(paths, p.Files...)
	}
	return s, s.load(ctx, paths)
}

func (s *Stack) load(ctx context.Context, paths []string) error {
	missing := map[string]git.Entry{}
	for _, name := range paths {
		if _, read := s.stock[name]; !read {
			missing[name] = s.listing[name]
		}
	}
	files, err := s.tree.Read(ctx, missing)
	maps.Copy(s.stock, files)
	return err
}

// file looks in each of over, then in the stack.
func (s *Stack) file(name string, over ...git.Files) *git.File {
	for _, files := range append(over, s.changed) {
		if f, found := files[name]; found {
			return f
		}
	}
	return s.stock[name]
}

// Holds reports whether a file or a folder is at the path, in stock or by a patch.
func (s *Stack) Holds(name string) bool {
	return s.listing[name].ID != "" || s.folders[name] || s.changed[name] != nil
}

// Push puts a step that applies on the stack.
func (s *Stack) Push(step Step) {
	if step.Verdict != Applies {
		return
	}
	maps.Copy(s.changed, step.Changes)
	for _, d := range step.Patch.diffs {
		s.history[d.NewName] = append(s.history[d.NewName], d)
	}
	for name := range step.wanted {
		if _, seen := s.byHand[name]; !seen && strings.HasPrefix(name, "vendor/") && name != upstream.ModulesFile {
			s.byHand[name] = step.Before[name]
		}
	}
}

// Try judges a patch on the stack as it stands.
func (s *Stack) Try(ctx context.Context, p Patch) (Step, error) {
	if err := s.load(ctx, p.Files); err != nil {
		return Step{}, err
	}
	diffs, dependencies, err := s.separate(ctx, p)
	if err != nil {
		return Step{}, err
	}
	step, err := s.fit(ctx, p, diffs, nil, nil)
	if err != nil {
		return Step{}, err
	}
	if bases := s.basesOf(step); len(bases) > 0 {
		written := step
		if step, err = s.fit(ctx, p, diffs, nil, bases); err != nil {
			return Step{}, err
		}
		step.AsWritten = written.Verdict == step.Verdict && (step.Verdict != Applies || written.Changes.Equal(step.Changes))
		if step.Verdict != Conflict {
			step.Unmerged = written.Conflicts
		}
	}
	if dependencies != nil {
		if err := s.vendor(ctx, &step, dependencies); err != nil {
			return Step{}, err
		}
	}
	step.SureBase = step.ExactBase
	step.Notes, step.Before = slices.Concat(p.notes, step.Notes), git.Files{}
	if err := s.load(ctx, step.Changes.Paths()); err != nil {
		return Step{}, err
	}
	for name := range step.Changes {
		step.Before[name] = s.file(name)
	}
	return step, nil
}

// fit tries diffs on the stack, as seen through over.
func (s *Stack) fit(ctx context.Context, p Patch, diffs []*gitdiff.File, over git.Files, bases map[int]base) (Step, error) {
	step := Step{Patch: p, Verdict: Applies, AsWritten: true, Changes: git.Files{}, wanted: git.Files{}, sides: map[*gitdiff.File]hunks.Sides{}}
	var there []string
	for _, d := range diffs {
		source, target := s.file(d.OldName, step.wanted, over), s.file(d.NewName, step.wanted, over)
		if d.IsCopy || d.IsRename { // these name the file as it was before the whole patch
			source = s.file(d.OldName, over)
		}
		if source == nil && !d.IsNew && unpublished(d.OldName) && len(diffs) > 1 {
			step.Notes = append(step.Notes, d.OldName+" is left out: upstream does not publish that sample")
			continue
		}
		labels := [3]string{s.tree.Source.Version, "before " + p.Name, p.Name}
		f := hunks.FitExactly(d, source, target, labels)
		if len(bases) > 0 {
			if b, known := bases[slices.Index(p.diffs, d)]; known && (b.exact || f.Verdict == hunks.Conflict) {
				var err error
				if f, err = hunks.FitByMerge(ctx, s.tree.Repo, d, b.Sides, source, target, labels); err != nil {
					return Step{}, err
				}
				if step.Base == "" || f.Verdict == hunks.Conflict {
					step.Base, step.ExactBase = b.version, b.exact
				}
			}
		}
		if f.Verdict == hunks.Applies && target == nil && !d.IsDelete && s.blocked(d.NewName, step.wanted) {
			f = hunks.Refuse(d, d.NewName, "a file or a folder is in the way")
		}
		if f.Verdict == hunks.Upstream {
			there = append(there, hunks.PathOf(d))
		}
		step.take(d, f)
	}

	unchanged := func(name string, f *git.File) bool { return f.Equal(s.file(name, over)) }
	maps.DeleteFunc(step.Changes, unchanged)
	maps.DeleteFunc(step.wanted, unchanged)
	switch {
	case len(step.Conflicts) > 0:
		step.Verdict = Conflict
	case len(step.Changes) == 0:
		step.Verdict = Upstream
	case len(there) > 0:
		step.Notes = append(step.Notes, "its changes to these files are already there: "+strings.Join(there, ", "))
	}
	return step, nil
}

func (step *Step) take(d *gitdiff.File, f hunks.Fit) {
	if f.Note != "" {
		step.Notes = append(step.Notes, f.Note)
	}
	step.addConflicts(f.Conflicts)
	if f.Verdict != hunks.Conflict {
		step.sides[d] = f.Sides
	}
	if f.Verdict == hunks.Conflict && f.Marked == nil {
		step.reject(d)
		return
	}
	if f.Verdict == hunks.Upstream {
		return
	}
	if _, written := step.wanted[d.OldName]; d.IsDelete || d.IsRename && !written {
		step.Changes[d.OldName], step.wanted[d.OldName] = nil, nil
	}
	if !d.IsDelete {
		step.Changes[d.NewName], step.wanted[d.NewName] = f.After, f.After
	}
	if f.Marked != nil {
		step.Changes[d.NewName] = f.Marked
	}
}

func (step *Step) addConflicts(places []hunks.Place) {
	for _, place := range places {
		step.Conflicts = append(step.Conflicts, Place(place))
	}
}

// reject keeps a diff at the top of the tree, where nothing is in its way and nobody overlooks it.
func (step *Step) reject(d *gitdiff.File) {
	name := strings.ReplaceAll(hunks.PathOf(d), "/", "_")
	step.Changes[name[max(0, len(name)-200):]+RejectSuffix] = &git.File{Mode: git.Regular, Data: []byte(d.String())}
}

// blocked reports whether a new file would need a folder where a file is, or the reverse.
func (s *Stack) blocked(name string, over git.Files) bool {
	exists := func(name string) bool {
		_, read := s.stock[name]
		return s.file(name, over) != nil || !read && s.listing[name].ID != ""
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if exists(dir) {
			return true
		}
	}
	inside := func(other string) bool { return strings.HasPrefix(other, name+"/") && exists(other) }
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.changed)), inside) ||
		s.folders[name] && slices.ContainsFunc(slices.Collect(maps.Keys(s.listing)), inside)
}

// Rewrite gives a patch file that does, as written, what the step did by merging.
func (step Step) Rewrite(ctx context.Context, repo git.Repo) ([]byte, error) {
	before := git.Files{}
	for name := range step.wanted {
		before[name] = step.Before[name]
	}
	commits, err := repo.Commit(ctx, "", git.Commit{Files: before}, git.Commit{Files: step.wanted})
	if err != nil {
		return nil, err
	}
	text, err := step.Patch.mail.Format(ctx, repo, commits[0], commits[1])
	if step.Bump != nil {
		for _, d := range step.Bump.request.Diffs {
			text = fmt.Append(text, d)
		}
	}
	return text, err
}

// unpublished reports whether the path is in a part of upstream's repository that no work tree has, and no binary needs.
func unpublished(name string) bool {
	return strings.HasPrefix(name, "staging/src/k8s.io/sample-controller/") || strings.HasPrefix(name, "staging/src/k8s.io/sample-cli-plugin/")
}
