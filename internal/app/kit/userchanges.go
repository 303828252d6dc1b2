package kit

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/internal/git"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// keepChanges carries what the user has changed in a curated patch over to its new version, which is in the draft.
func (in *intaker) keepChanges(ctx context.Context, old holding, p held, update *Update, before []*target, bases patches.Bases, overwrite bool) error {
	own := in.holding.held[slices.IndexFunc(in.holding.held, func(own held) bool { return own.name == p.name })]
	for _, release := range update.Releases {
		mine := p.on[release]
		base, _ := old.text(p.base, release)
		// A pin, or the removal of another patch, may have given it other context lines.
		if mine.Repeats(base) && slices.Equal(strings.Fields(mine.Mail().Message()), strings.Fields(base.Mail().Message())) {
			continue
		}
		t := before[slices.IndexFunc(before, func(t *target) bool { return t.release.Name == release && t.series.Index(p.name) >= 0 })]
		series, err := patches.LoadFor(in.d.patches(), release, t.source)
		if err != nil {
			return err
		}
		var merged patches.Patch
		var clashes []string
		if err := in.withTree(ctx, t, func(tree *upstream.Tree) (err error) {
			m := merger{tree, patches.Options{Bases: bases, Lock: true}}
			if err := m.learnBase(ctx, base, old.offered, p.base.Name, release); err != nil {
				return err
			}
			merged, clashes, err = m.merge(ctx, base, t.series[:t.series.Index(p.name)+1], series[:series.Index(p.name)+1])
			return err
		}); err != nil {
			return err
		}
		switch {
		case len(clashes) == 0:
			if own.on[release] = merged; update.Action == Replaced {
				update.Action = Merged
			}
		case overwrite:
			update.Action = Overwritten
			if note := "your version is kept in " + in.d.keep(mine); !slices.Contains(update.Notes, note) {
				update.Notes = append(update.Notes, note)
			}
		default:
			update.Action = Clashes
			for _, clash := range clashes {
				update.Notes = append(update.Notes, fmt.Sprintf("on %s, %s", release, clash))
			}
		}
	}
	return in.d.write(own)
}

// keep drafts a copy of the patch beside its file, and names that. It replaces no earlier copy.
func (d *draft) keep(p patches.Patch) string {
	file := p.File + ".orig"
	for n := 2; ; n++ {
		if there, err := fs.ReadFile(d, file); err != nil || hashOf(there) == p.SHA256 {
			d.files[file] = p.Text()
			return file
		}
		file = fmt.Sprintf("%s.orig%d", p.File, n)
	}
}

type merger struct {
	tree    *upstream.Tree
	options patches.Options
}

// learnBase finds files that the version which the user started from fits. It may lie on lines of curated patches that
// the kit does not have, so it is tried on top of those: as they are today, and as the first release had them.
func (m merger) learnBase(ctx context.Context, base patches.Patch, offered []origin.Edition, name, release string) error {
	first, err := origin.First()
	if err != nil {
		return err
	}
	for _, editions := range [][]origin.Edition{offered, first} {
		var earlier patches.Series
		for _, e := range offered[:origin.Index(offered, name)] {
			if i := origin.Index(editions, e.Name); i >= 0 && slices.Contains(m.tree.Source.PatchFolders(), e.Folder) {
				if p, carried := editions[i].For(release); carried {
					earlier = append(earlier, p)
				}
			}
		}
		steps, err := merger{m.tree, patches.Options{Lock: true}}.top(ctx, earlier, base)
		if err != nil {
			return err
		}
		m.options.Bases.Learn(steps, m.tree.Source.Version, false)
	}
	return nil
}

// merge gives the last patch of is, with the changes that lead from base to the last patch of was. It takes those
// changes as a patch of their own, puts that on top of the new version, and joins the two.
func (m merger) merge(ctx context.Context, base patches.Patch, was, is patches.Series) (merged patches.Patch, clashes []string, err error) {
	earlier, mine, theirs := was[:len(was)-1], was[len(was)-1], is[len(is)-1]
	message, clean, err := m.tree.Merge(ctx, []byte(mine.Mail().Message()), []byte(base.Mail().Message()), []byte(theirs.Mail().Message()), [3]string{"yours", "base", "new"})
	if err != nil {
		return merged, nil, err
	} else if !clean {
		clashes = append(clashes, "you and the new version change the same lines of its message")
	}
	mail := theirs.Mail()
	mail.Subject, mail.Body, _ = strings.Cut(strings.TrimSpace(string(message)), "\n\n")

	asBase, err := m.top(ctx, earlier, base)
	if err != nil {
		return merged, nil, err
	}
	asMine, err := m.top(ctx, earlier, mine)
	if err != nil {
		return merged, nil, err
	}
	if slices.ContainsFunc(slices.Concat(asBase, asMine), func(s patches.Step) bool { return s.Verdict != patches.Applies || s.Bump != nil }) {
		return merged, append(clashes, "kubecarry cannot work out what you changed: the patch bumps a dependency, or your version or the one that you started from does not apply here"), nil
	}
	top := []patches.Patch{theirs}
	if from, to := overlay(asMine[0].Before, asBase[0].Changes), overlay(asBase[0].Before, asMine[0].Changes); !from.Equal(to) {
		changes, err := m.between(ctx, patches.Mail{Subject: "Your changes"}, theirs, from, to)
		if err != nil {
			return merged, nil, err
		}
		fitted, err := m.top(ctx, earlier, base, changes)
		if err != nil {
			return merged, nil, err
		}
		m.options.Bases.Learn(fitted[1:], m.tree.Source.Version, true)
		top = append(top, changes)
	}

	steps, err := m.top(ctx, is[:len(is)-1], top...)
	if err != nil {
		return merged, nil, err
	}
	before, after := git.Files{}, git.Files{}
	for _, step := range steps {
		if clashes = append(clashes, places(step.Conflicts)...); step.Bump != nil {
			clashes = append(clashes, "the new version bumps a dependency")
		}
		before, after = overlay(step.Before, before), overlay(after, step.Changes)
	}
	if len(clashes) == 0 && before.Equal(after) {
		clashes = append(clashes, "with your changes, nothing is left of the new version")
	}
	if len(clashes) > 0 {
		return merged, clashes, nil
	}
	merged, err = m.between(ctx, mail, theirs, before, after)
	return merged, nil, err
}

// top gives the steps of patches on top of a series.
func (m merger) top(ctx context.Context, series patches.Series, top ...patches.Patch) ([]patches.Step, error) {
	steps, err := patches.Judge(ctx, m.tree, slices.Concat(series, top), m.options)
	if err != nil {
		return nil, err
	}
	return steps[len(series):], nil
}

// between writes the difference of two sets of files as a patch, in the place of another.
func (m merger) between(ctx context.Context, mail patches.Mail, place patches.Patch, from, to git.Files) (patches.Patch, error) {
	commits, err := m.tree.Commit(ctx, "", git.Commit{Files: from}, git.Commit{Files: to})
	if err != nil {
		return patches.Patch{}, err
	}
	text, err := mail.Format(ctx, m.tree.Repo, commits[0], commits[1])
	if err != nil {
		return patches.Patch{}, err
	}
	return patches.Parse(strings.TrimPrefix(place.File, "patches/"), text)
}

func overlay(under, over git.Files) git.Files {
	all := git.Files{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
