package kit

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// journalFile is at the top of a kit while an edit's files are moved into place. Once it is there, the edit has
// happened: if that command is killed, the next one to open the kit finishes it.
const (
	journalFile   = ".kubecarry-edit.json"
	journalFormat = 1
)

type journal struct {
	Format int      `json:"format"`
	Files  []change `json:"files"`
}

type change struct {
	Name   string `json:"name"`   // within the kit
	Before string `json:"before"` // the hash of what it replaces
	Text   []byte `json:"text"`   // nil for a file that goes
}

// hashOf is "" for a file that is not there.
func hashOf(text []byte) string {
	if text == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func hashFile(file string) (string, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return hashOf(text), err
}

// lockKit waits until no other kubecarry is editing the kit, and finishes an edit that was cut short.
func lockKit(ctx context.Context, dir string) (*flock.Flock, error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	if err := replay(dir); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("an edit of the kit %s was interrupted, and cannot be finished: %w\n"+
			"Fix that, and run this again. Or delete %s, and restore the kit from git.", dir, err, filepath.Join(dir, journalFile))
	}
	return lock, nil
}

// finishEdit makes the kit whole before it is read. It reports whether it was not.
func finishEdit(dir string) (bool, error) {
	if _, err := os.Lstat(filepath.Join(dir, journalFile)); err != nil {
		return false, nil //nolint:nilerr // a folder that cannot be read is reported as no kit
	}
	lock, err := lockKit(context.Background(), dir)
	if err != nil {
		return false, err
	}
	return true, lock.Close()
}

func replay(dir string) error {
	file := filepath.Join(dir, journalFile)
	_ = os.Remove(aside(file)) // of an edit that never happened
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var read, left journal
	if err := json.Unmarshal(text, &read); err != nil || read.Format != journalFormat {
		return fmt.Errorf("%s is damaged, or from a newer kubecarry", journalFile)
	}
	for _, c := range read.Files {
		if !fs.ValidPath(c.Name) || strings.Contains(strings.ToLower("/"+c.Name), "/.git/") && !isEditState(c.Name) {
			return fmt.Errorf("%s names %q, which is no file of a kit", journalFile, c.Name)
		}
		switch now, err := hashFile(filepath.Join(dir, c.Name)); {
		case err != nil:
			return err
		case now == c.Before, now == hashOf(c.Text):
			left.Files = append(left.Files, c)
		case !isEditState(c.Name): // the user may have deleted the work tree
			return fmt.Errorf("%s has changed since", c.Name)
		}
	}
	if err := left.stage(dir); err != nil {
		return err
	}
	return left.move(dir)
}

// apply changes all of the files or none.
func (j journal) apply(dir string) error {
	if len(j.Files) == 0 {
		return nil
	}
	file := filepath.Join(dir, journalFile)
	text, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err = writeAside(file, text); err == nil {
		err = os.Rename(aside(file), file)
	}
	if err == nil {
		err = j.stage(dir)
	}
	if err != nil { // as on a full disk. No file has moved yet
		_ = os.Remove(aside(file))
		return errors.Join(err, j.end(dir))
	}
	if err := j.move(dir); err != nil {
		return fmt.Errorf("%w\nThe edit is kept in %s. Fix that, and the next command will finish it.", err, file)
	}
	return nil
}

// stage writes each file beside its place. For one that goes, that shows that its folder may be changed.
func (j journal) stage(dir string) error {
	for _, c := range j.Files {
		if err := writeAside(filepath.Join(dir, c.Name), c.Text); err != nil {
			return err
		}
	}
	return nil
}

func (j journal) move(dir string) error {
	for _, c := range j.Files {
		file := filepath.Join(dir, c.Name)
		if c.Text != nil {
			if err := os.Rename(aside(file), file); err != nil {
				return err
			}
		} else if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return j.end(dir)
}

// end removes what is left aside, the folders that are empty, and last the journal.
func (j journal) end(dir string) error {
	for _, c := range j.Files {
		_ = os.Remove(aside(filepath.Join(dir, c.Name))) // most have moved
		for folder := path.Dir(c.Name); strings.Contains(folder, "/"); folder = path.Dir(folder) {
			_ = syscall.Rmdir(filepath.Join(dir, folder)) // unlike os.Remove, it spares a link to a folder
		}
	}
	if err := os.Remove(filepath.Join(dir, journalFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// aside is always the same name, so that what a killed command left is found again.
func aside(file string) string {
	return filepath.Join(filepath.Dir(file), "."+strings.TrimPrefix(filepath.Base(file), ".")+".new")
}

func writeAside(file string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	f, err := os.Create(aside(file))
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Sync(), f.Close())
}
