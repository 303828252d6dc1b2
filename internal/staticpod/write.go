package staticpod

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// asideSuffix ends the name of a file that is about to replace a manifest.
const asideSuffix = ".kubecarry"

// Replace puts text in the file's place, with the same mode and owner. Whenever the process or the machine stops, the
// kubelet sees the whole old file or the whole new one. A symbolic link stays one.
func (f File) Replace(text []byte) error {
	if err := f.replace(text); err != nil {
		return fmt.Errorf("cannot change %s: %w", f.Path, err)
	}
	return nil
}

func (f File) replace(text []byte) error {
	target, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	aside := asideOf(target)
	_ = os.Remove(aside) // a killed process's
	defer os.Remove(aside)
	if err := writeLike(aside, text, info); err != nil {
		return err
	}
	if now, err := readText(target); err != nil || !bytes.Equal(now, f.Text) {
		return errors.Join(err, errors.New("another program has just changed it"))
	}
	if err := os.Rename(aside, target); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(target))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// The dot hides it from the kubelet.
func asideOf(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+asideSuffix)
}

func writeLike(path string, text []byte, like fs.FileInfo) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	owner := like.Sys().(*syscall.Stat_t)
	_, err = file.Write(text)
	return errors.Join(err, file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(like.Mode().Perm()), file.Sync(), file.Close())
}

// Sweep removes what a Replace that was killed left beside the manifests. No Replace may be running.
func (f Folder) Sweep() {
	for _, file := range f.files {
		if target, err := filepath.EvalSymlinks(file.Path); err == nil {
			_ = os.Remove(asideOf(target))
		}
	}
}
