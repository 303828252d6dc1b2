package kit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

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

// allFolders are those that a kit's patches folder may have.
var allFolders = append([]string{patches.SharedByProviders}, upstream.SourceNames...)

// begin waits until no other kubecarry is editing the kit.
func (w *Workshop) begin(ctx context.Context) (*draft, error) {
	d := &draft{dir: w.Dir, files: map[string][]byte{}, lock: flock.New(w.Dir, flock.SetFlag(os.O_RDONLY))}
	_, err := d.lock.TryLockContext(ctx, 100*time.Millisecond)
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", w.Dir, err)
	}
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
		if slices.ContainsFunc(release.Sources, func(s upstream.Source) bool { return slices.Contains(patches.Folders(s.Name), folder) }) {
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

// commit writes every file aside, and only then moves them into place: those that name others last.
func (d *draft) commit(ctx context.Context) (c Changed, err error) {
	c = Changed{Written: []string{}, Deleted: []string{}}
	names := slices.Sorted(maps.Keys(d.files))
	rank := func(name string) int { return slices.Index([]string{"series", "lock.yaml"}, path.Base(name)) }
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	defer func() {
		for _, name := range names { // a folder that is left empty goes
			if strings.Count(name, "/") > 1 {
				_ = os.Remove(filepath.Join(d.dir, path.Dir(name)))
			}
		}
	}()
	var pending []*renameio.PendingFile
	for _, name := range names {
		file := filepath.Join(d.dir, name)
		switch old, err := os.ReadFile(file); {
		case d.files[name] == nil && err == nil:
			c.Deleted = append(c.Deleted, name)
			continue
		case d.files[name] == nil, err == nil && bytes.Equal(old, d.files[name]):
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return c, err
		}
		aside, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithPermissions(0o666))
		if err != nil {
			return c, err
		}
		defer aside.Cleanup() //nolint:errcheck // a file that is in place needs none
		if _, err := aside.Write(d.files[name]); err != nil {
			return c, err
		}
		pending, c.Written = append(pending, aside), append(c.Written, name)
	}
	if err := ctx.Err(); err != nil {
		return c, err
	}
	for _, aside := range pending {
		err = errors.Join(err, aside.CloseAtomicallyReplace())
	}
	for _, name := range c.Deleted {
		err = errors.Join(err, os.Remove(filepath.Join(d.dir, name)))
	}
	return c, err
}
