package kit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/internal/textfile"
	"github.com/kubecarry/kubecarry/patches"
)

// Rename gives a patch another name: in its files, in its series, and in the Needs: of other patches.
func (w *Session) Rename(ctx context.Context, from, to string) (Changed, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Changed{}, err
	}
	defer d.close()
	folder, from, err := w.find(from)
	if err != nil {
		return Changed{}, err
	}
	if d.unused(folder, to) != to {
		return Changed{}, fmt.Errorf("the kit has a patch called %s already, and letter case does not count\nChoose another name.", to)
	}
	all, err := targets(w.Patches, d.releases, folder)
	if err != nil {
		return Changed{}, err
	}
	open, err := w.cleanEditors(ctx, all)
	if err != nil {
		return Changed{}, err
	}
	h, err := w.holding(d.releases)
	if err != nil {
		return Changed{}, err
	}
	var curated held // none for a patch of the user's own
	if i := slices.IndexFunc(h.held, func(p held) bool { return p.name == from }); i >= 0 {
		curated = h.held[i]
	}
	if err := errors.Join(d.remember(from, origin.Edition{}), d.remember(to, curated.base, curated.releases()...)); err != nil {
		return Changed{}, err
	}
	if err := errors.Join(d.renameNeeds(from, to), d.renameFiles(folder, from, to)); err != nil {
		return Changed{}, err
	}
	changed, err := d.commit(ctx)
	if err != nil {
		return changed, err
	}
	return changed, w.reopen(ctx, open)
}

// cleanEditors gives those of the targets that are open for editing. It refuses if one has unsaved edits, since they
// could not be saved once its patches have changed.
func (w *Session) cleanEditors(ctx context.Context, all []*target) (open []*target, err error) {
	for _, t := range all {
		e, err := w.editor(t.release.Name, t.source)
		if err != nil {
			return nil, err
		}
		if unsaved, err := e.unsaved(ctx); err != nil {
			return nil, err
		} else if unsaved {
			return nil, fmt.Errorf("%s has unsaved edits\nSave them first: %s\nOr throw them away: %s --discard", e.Dir,
				w.CommandFor(t.release.Name, t.source.Name, "patches", "save"), w.CommandFor(t.release.Name, t.source.Name, "patches", "edit"))
		}
		if e.state.Format != 0 {
			open = append(open, t)
		}
	}
	return open, nil
}

// reopen lays the trees that cleanEditors found out again, from the kit as it is now.
func (w *Session) reopen(ctx context.Context, open []*target) error {
	for _, t := range open {
		t, err := w.targetOf(t.release, t.source.Name)
		if err != nil {
			return err
		}
		e, err := w.editor(t.release.Name, t.source)
		if err != nil {
			return err
		}
		if unsaved, err := e.unsaved(ctx); err != nil {
			return err
		} else if unsaved { // in the meantime
			continue
		}
		was := e.state.Opened
		if _, err := w.open(ctx, e, t, was.Stopped); err != nil {
			return err
		}
		if state := e.state; was.New != "" && state.Stopped == "" {
			state.New, state.Message = was.New, was.Message
			if err := e.setState(state); err != nil {
				return err
			}
		}
	}
	return nil
}

// filesOf lists the shared file and the variants that a line of a folder's series has.
func (d *draft) filesOf(folder string, line patches.Line) []string {
	files := []string{variant(folder, "", line.File)}
	for _, release := range d.releases {
		files = append(files, variant(folder, release.Name, line.File))
	}
	return slices.DeleteFunc(files, func(file string) bool {
		_, err := fs.Stat(d, file)
		return errors.Is(err, fs.ErrNotExist)
	})
}

func (d *draft) renameFiles(folder, from, to string) (err error) {
	var files []string
	if err := d.editSeries(folder, func(listing patches.Listing) patches.Listing {
		line := &listing[listing.Index(from)]
		files, line.File = d.filesOf(folder, *line), to+".patch"
		return listing
	}); err != nil {
		return err
	}
	for _, file := range files {
		if d.files[path.Join(path.Dir(file), to+".patch")], err = fs.ReadFile(d, file); err != nil {
			return err
		}
		d.files[file] = nil
	}
	return nil
}

// renameNeeds also keeps the records of merges, which go by a patch's name and its hash, in force.
func (d *draft) renameNeeds(from, to string) error {
	recorded, err := patches.ReadMerges(d.patches())
	if err != nil {
		return err
	}
	listed, err := patches.List(d.patches(), d.releases)
	if err != nil {
		return err
	}
	rehashed := map[string]string{}
	for _, p := range listed {
		if !slices.Contains(p.Needs, from) {
			continue
		}
		// A shared file that no release uses now may serve one that is pinned later.
		for _, file := range d.filesOf(p.Source, patches.Line{File: p.File}) {
			old, err := readPatch(d, file)
			if err != nil {
				return err
			}
			renamed, err := withNeed(old, from, to)
			if err != nil {
				return err
			}
			if renamed.SHA256 != old.SHA256 {
				d.files[file], rehashed[old.SHA256] = renamed.Text(), renamed.SHA256
			}
		}
	}
	for i, m := range recorded {
		if m.Patch == from {
			recorded[i].Patch = to
		}
		if hash, found := rehashed[m.SHA256]; found {
			recorded[i].SHA256 = hash
		}
	}
	return d.record(recorded)
}

// readPatch reads a file by its path in a kit.
func readPatch(kit fs.FS, file string) (p patches.Patch, err error) {
	text, err := textfile.Read(kit, file, patches.LimitMiB)
	if err == nil {
		_, within, _ := strings.Cut(file, "/")
		p, err = patches.Parse(within, text)
	}
	if err != nil {
		return p, fmt.Errorf("%s: %w", file, err)
	}
	return p, nil
}

var (
	firstDiff    = regexp.MustCompile(`(?m)^(diff |--- |Index: )`)
	needsTrailer = regexp.MustCompile(`(?mi)^[ \t]*needs[ \t]*:.*(\n[ \t]+\S.*)*`)
	listedName   = regexp.MustCompile(`[^\s,:]+`)
)

// withNeed gives the patch with another name in its Needs: trailers. No other byte of it changes.
func withNeed(p patches.Patch, from, to string) (patches.Patch, error) {
	if !slices.Contains(p.Needs, from) {
		return p, nil
	}
	end := len(p.Text())
	if at := firstDiff.FindIndex(p.Text()); at != nil {
		end = at[0]
	}
	header := needsTrailer.ReplaceAllFunc(p.Text()[:end], func(trailer []byte) []byte {
		key, names, _ := bytes.Cut(trailer, []byte(":"))
		return slices.Concat(key, []byte(":"), listedName.ReplaceAllFunc(names, func(name []byte) []byte {
			if strings.TrimSuffix(string(name), ".patch") == from {
				return []byte(to)
			}
			return name
		}))
	})
	renamed, err := patches.Parse(strings.TrimPrefix(p.File, "patches/"), slices.Concat(header, p.Text()[end:]))
	if err != nil || slices.Contains(renamed.Needs, from) {
		return p, fmt.Errorf("%s needs %s, and that line cannot be changed for you\nWrite it as `Needs: %[2]s`, and run this again.", p.File, from)
	}
	return renamed, nil
}
