package kit

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/gofrs/flock"

	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// draft is a kit as it will be. Nothing reaches the disk before commit, so a command that fails changes nothing.
type draft struct {
	dir      string
	releases []upstream.Release
	files    map[string][]byte // by path in the kit; nil for a file that goes
	dropped  []string          // the patches that have lost a release
	lock     *flock.Flock
}

// patchFolders lists those of a kit's patches folder that hold a series, in the order in which a release gets them.
// Those that no release gets come last.
func patchFolders(folders fs.FS, releases []upstream.Release) (all []string) {
	add := func(folder string) {
		if !slices.Contains(all, folder) {
			all = append(all, folder)
		}
	}
	for _, release := range slices.Backward(releases) {
		for _, source := range release.Sources {
			for _, folder := range source.PatchFolders() {
				add(folder)
			}
		}
	}
	listings, _ := fs.Glob(folders, "*/series") // fails only for a bad pattern
	for _, listing := range listings {
		add(path.Dir(listing))
	}
	return all
}

// folders is patchFolders for the kit. A lock that cannot be read is reported where it is needed.
func (k Kit) folders() []string {
	releases, _ := upstream.List(k.Upstream)
	return patchFolders(k.Patches, releases)
}

// begin waits until no other kubecarry is editing the kit.
func (w *Session) begin(ctx context.Context) (*draft, error) {
	lock, err := lockKit(ctx, w.Dir)
	if err != nil {
		return nil, err
	}
	d := &draft{dir: w.Dir, files: map[string][]byte{}, lock: lock}
	if d.releases, err = upstream.List(w.Upstream); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) close() { _ = d.lock.Close() }

// Open makes the draft an fs.FS. A folder lists only what is on disk.
func (d *draft) Open(name string) (fs.File, error) {
	_, drafted := d.files[name]
	f, err := os.DirFS(d.dir).Open(name)
	if !drafted && !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err == nil {
		f.Close()
	}
	memory := fstest.MapFS{}
	for name, text := range d.files {
		if text != nil {
			memory[name] = &fstest.MapFile{Data: text}
		}
	}
	return memory.Open(name)
}

func (d *draft) patches() fs.FS {
	folder, _ := fs.Sub(d, "patches") // fails only for a bad name
	return folder
}

// editSeries changes the series file of a folder.
func (d *draft) editSeries(folder string, edit func(patches.Listing) patches.Listing) error {
	listing, err := patches.ReadListing(d.patches(), folder)
	if err != nil {
		return err
	}
	before := listing.Text()
	if after := edit(listing).Text(); !bytes.Equal(before, after) {
		d.files["patches/"+folder+"/series"] = after
	}
	return nil
}

// carriers names the releases that get the patches of a folder.
func (d *draft) carriers(folder string) (names []string) {
	for _, release := range d.releases {
		if release.Sharers(folder) > 0 {
			names = append(names, release.Name)
		}
	}
	return names
}

// variant is the path of a release's own copy of a patch file, or for "" that of the shared one.
func variant(folder, release, file string) string {
	return path.Join("patches", folder, release, path.Base(file))
}

// store gives a patch new text on one release. If other releases share its file, that stays.
func (d *draft) store(p patches.Patch, release string, text []byte) error {
	listing, err := patches.ReadListing(d.patches(), p.Folder())
	if err != nil {
		return err
	}
	file := p.File
	for _, other := range d.carriers(p.Folder()) {
		_, err := fs.Stat(d, variant(p.Folder(), other, p.File))
		if other != release && err != nil && !slices.Contains(listing[listing.Index(p.Name)].Except, other) {
			file = variant(p.Folder(), release, p.File)
		}
	}
	d.files[file] = text
	return nil
}

// Changed lists what a command did to a kit's files.
type Changed struct {
	Written []string `json:"written"`
	Deleted []string `json:"deleted"`
}

// commit writes the draft to the kit: all of it or, if it fails, none.
func (d *draft) commit(ctx context.Context) (Changed, error) {
	c, j := Changed{Written: []string{}, Deleted: []string{}}, journal{Format: journalFormat}
	names := slices.Sorted(maps.Keys(d.files))
	// Those that name others go last, for the sake of a build that is reading the kit.
	rank := func(name string) int { return slices.Index([]string{"series", "lock.yaml"}, path.Base(name)) }
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	var deletions []change
	for _, name := range names {
		text := d.files[name]
		switch before, err := hashFile(filepath.Join(d.dir, name)); {
		case err != nil:
			return c, err
		case before == hashOf(text):
		case text == nil:
			deletions, c.Deleted = append(deletions, change{name, before, nil}), append(c.Deleted, name)
		default:
			j.Files, c.Written = append(j.Files, change{name, before, text}), append(c.Written, name)
		}
	}
	isWork := func(name string) bool { return strings.HasPrefix(name, workFolder+"/") }
	j.Files, c.Written, c.Deleted = append(j.Files, deletions...), slices.DeleteFunc(c.Written, isWork), slices.DeleteFunc(c.Deleted, isWork)
	if err := ctx.Err(); err != nil {
		return c, err
	}
	return c, j.apply(d.dir)
}
