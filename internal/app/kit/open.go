package kit

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// BuiltIn is the value of --kit that names the kit embedded in kubecarry.
const BuiltIn = "built-in"

// Kit is a pair of folders: the pinned releases and the patches.
type Kit struct {
	Upstream, Patches fs.FS
	Dir               string // as the user gave it; "" for the one embedded in kubecarry
	Named             bool   // the user chose it, and did not merely stand in it
	Finished          bool   // opening it finished an edit that had been interrupted
}

// Open opens the kit in dir. For "" it takes the kit that the current folder is in, or else the built-in one.
func Open(dir string) (k Kit, err error) {
	if k.Named = dir != ""; !k.Named {
		if dir, err = enclosing(); err != nil {
			return Kit{}, err
		}
	}
	if dir == "" || dir == BuiltIn && !isKit(dir) {
		k.Upstream, k.Patches = upstream.Curated, patches.Curated
		return k, nil
	}
	if k.Finished, err = finishEdit(dir); err != nil {
		return Kit{}, err
	}
	for _, name := range []string{"upstream", "patches"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || !info.IsDir() {
			return Kit{}, fmt.Errorf("%s is not a kit: it has no folder %s/\nGive another --kit, or --kit %s for kubecarry's own.", dir, name, BuiltIn)
		}
	}
	k.Upstream, k.Patches, k.Dir = os.DirFS(filepath.Join(dir, "upstream")), os.DirFS(filepath.Join(dir, "patches")), dir
	return k, nil
}

func isKit(dir string) bool {
	locks, _ := fs.Glob(os.DirFS(dir), "upstream/*/lock.yaml") // fails only for a bad pattern
	return len(locks) > 0
}

// enclosing finds the kit that the current folder is in, or gives "".
func enclosing() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot tell which kit the current folder is in: %w\nName one with --kit.", err)
	}
	for !isKit(dir) {
		if dir == filepath.Dir(dir) {
			return "", nil
		}
		dir = filepath.Dir(dir)
	}
	info, err := os.Lstat(filepath.Join(dir, "upstream"))
	if err != nil {
		return "", err
	}
	// Anyone can leave a kit in /tmp, and its patches would be signed with the key of whoever builds below it.
	owner := strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid))
	if !slices.Contains([]string{"0", strconv.Itoa(os.Geteuid()), os.Getenv("SUDO_UID")}, owner) {
		return "", fmt.Errorf("the current folder is in the kit %s, which belongs to another user\n"+
			"If you trust it, add --kit %s. For kubecarry's own, add --kit %s.", dir, child.Quote(dir), BuiltIn)
	}
	return dir, nil
}

// Unlisted warns of each patch file that its series does not mention, even in a comment. A series that has lost its
// lines would otherwise give a build with no patches, and no word of it.
func (k Kit) Unlisted() (warnings []string) {
	for _, folder := range k.folders() {
		listing, err := patches.ReadListing(k.Patches, folder)
		files, _ := fs.Glob(k.Patches, folder+"/*.patch") // fails only for a bad pattern
		for _, file := range files {
			if name := path.Base(file); err == nil && name[0] != '.' && !bytes.Contains(listing.Text(), []byte(name)) {
				warnings = append(warnings, fmt.Sprintf("warning: patches/%s is left out of every build, because patches/%s/series does not list it", file, folder))
			}
		}
	}
	return warnings
}

// Title names the kit in a sentence.
func (k Kit) Title() string {
	if k.Dir == "" {
		return "the built-in kit"
	}
	return "the kit " + k.Dir
}
