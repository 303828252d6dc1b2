// Package cache shows what kubecarry keeps on disk, and deletes what it can make again.
package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/upstream"
)

// State says whether an entry can go.
type State string

// The states.
const (
	Unused   State = "unused"   // the kit has no need of it
	Reusable State = "reusable" // it saves time, and can be made again
	Locked   State = "locked"   // a running kubecarry may need it
	Kept     State = "kept"     // not known to be safe to delete
	Removed  State = "removed"
)

// Entry is one folder of the cache.
type Entry struct {
	Name  string `json:"name"` // within the cache
	Bytes int64  `json:"bytes"`
	State State  `json:"state"`
}

// Cache is kubecarry's cache folder, as seen from a kit.
type Cache struct {
	Dir      string
	Releases []upstream.Release // that the kit pins
}

// Prune deletes the entries that are in one of the states, and lists all. With no states it only lists.
func (c Cache) Prune(ctx context.Context, states ...State) ([]Entry, error) {
	names, err := c.find(".")
	if err != nil {
		return nil, err
	}
	entries, busy := []Entry{}, false
	// Programs are run after their lock is released, so they stay while any kubecarry is at work. They come last.
	isTool := func(name string) bool { return strings.HasPrefix(name, "tools/") }
	for _, tools := range []bool{false, true} {
		for _, name := range names {
			if isTool(name) != tools {
				continue
			}
			entry, err := c.visit(ctx, name, tools && busy, states)
			if err != nil {
				return nil, err
			}
			if busy = busy || entry.State == Locked; entry.State != "" {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

// find lists the paths that have a lock file. Nothing else is ours: KUBECARRY_CACHE may name a folder with other files.
func (c Cache) find(dir string) (names []string, err error) {
	const depth = 3 // trees/v1/NAME
	children, err := os.ReadDir(filepath.Join(c.Dir, dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, child := range children {
		if folder, isLock := disk.Guarded(child.Name()); isLock {
			names = append(names, path.Join(dir, folder))
		}
	}
	for _, child := range children {
		name := path.Join(dir, child.Name())
		if child.IsDir() && !strings.HasPrefix(child.Name(), ".") && !slices.Contains(names, name) && strings.Count(name, "/") < depth-1 {
			more, err := c.find(name)
			if err != nil {
				return nil, err
			}
			names = append(names, more...)
		}
	}
	return names, nil
}

// visit gives no state for a lock that guards nothing now.
func (c Cache) visit(ctx context.Context, name string, spare bool, prune []State) (Entry, error) {
	entry, dir := Entry{Name: name}, filepath.Join(c.Dir, name)
	var err error
	if entry.Bytes, err = Size(ctx, dir); err != nil {
		return entry, err
	}
	folder, err := disk.TryLock(dir)
	if folder == nil {
		entry.State = Locked
		return entry, err
	}
	defer folder.Unlock()
	switch {
	case !folder.Exists():
		return entry, nil
	case spare:
		entry.State = Locked
	default:
		entry.State = c.judge(name)
	}
	if slices.Contains(prune, entry.State) {
		entry.State, err = Removed, folder.Remove()
	}
	return entry, err
}

func (c Cache) judge(name string) State {
	switch top, _, _ := strings.Cut(name, "/"); top {
	case "verify", "reproduce": // left by a run that was killed
		return Unused
	case "tools", "pins", "stock-results":
		return Reusable
	case "trees":
		if c.pins(path.Base(name)) {
			return Reusable
		}
		return Unused
	}
	return Kept
}

// pins reports whether a work tree is of one of the kit's sources, with whichever toolchain.
func (c Cache) pins(tree string) bool {
	return slices.ContainsFunc(c.Releases, func(release upstream.Release) bool {
		return slices.ContainsFunc(release.Sources, func(source upstream.Source) bool {
			return strings.HasPrefix(source.Digest(), tree[strings.LastIndex(tree, "-")+1:])
		})
	})
}

// Size adds up the files under dir. It passes over those that it cannot read, or that vanish meanwhile.
func Size(ctx context.Context, dir string) (bytes int64, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return ctx.Err()
	})
	return bytes, err
}
