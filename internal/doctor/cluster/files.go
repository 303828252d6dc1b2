package cluster

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/internal/textfile"
)

// The limits on what compressed files and archives may hold. A dump of the largest cluster that Kubernetes supports is
// about 3 GiB.
const (
	MaxUnpacked = 16 << 30
	maxLayers   = 6
)

var (
	errUnpackedTooLarge = fmt.Errorf("unpacked, the dump is over the limit of %d GiB: unpack it yourself and pass the folder", MaxUnpacked>>30)
	errTooManyLayers    = fmt.Errorf("it is packed more than %d layers deep: unpack it yourself and pass the folder", maxLayers)
)

// file is one file of a dump.
type file struct {
	name string
	// in is nil for a file that is not worth opening, such as a log.
	in       io.Reader
	modified time.Time
	// found is set for a file in a folder or an archive, which the user did not choose by name.
	found  bool
	layers int
}

// walker opens folders, archives and compressed files, and hands each file in them to use.
type walker struct {
	ctx context.Context
	use func(file) error
	// left is how much more may be unpacked.
	left int64
}

func (w *walker) path(name string) error {
	opened, err := textfile.Open(w.ctx, name)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	f := file{name: name, in: opened, modified: info.ModTime()}
	if info.IsDir() {
		return w.folder(f, os.DirFS(name))
	}
	if !info.Mode().IsRegular() {
		f.in = textfile.Interruptible(w.ctx, opened)
	}
	return w.file(f)
}

func (w *walker) folder(parent file, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", parent.name, err)
		}
		if entry.IsDir() {
			return w.ctx.Err()
		}
		f := parent.member(name)
		info, err := fs.Stat(files, name)
		if err != nil || !info.Mode().IsRegular() || isLog(name) {
			return w.use(f)
		}
		opened, err := files.Open(name)
		if err != nil {
			return fmt.Errorf("%s: %w", parent.name, err)
		}
		defer opened.Close()
		if f.in, f.modified = opened, info.ModTime(); f.layers > 0 {
			f.in = &unpacked{opened, w}
		}
		return w.file(f)
	})
}

func (f file) member(name string) file {
	return file{name: f.name + string(filepath.Separator) + filepath.Clean(name), found: true, layers: f.layers}
}

func isLog(name string) bool {
	name = path.Base(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	return name == "logs.txt" || path.Ext(name) == ".log"
}

// file goes by the first bytes and not by the name, which a pipe does not have.
func (w *walker) file(f file) error {
	if f.layers > maxLayers {
		return fmt.Errorf("%s: %w", f.name, errTooManyLayers)
	}
	onDisk, _ := f.in.(*os.File)
	in := bufio.NewReader(f.in)
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return unreadable(f, err)
	}
	switch f.in = in; {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return w.gzip(f)
	case len(head) == 512 && bytes.HasPrefix(head[257:], []byte("ustar")) && bytes.IndexByte(head, 0) >= 0:
		return w.tar(f)
	case onDisk != nil && bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return w.zip(f, onDisk)
	}
	return w.use(f)
}

func (w *walker) gzip(f file) error {
	z, err := gzip.NewReader(f.in)
	if err != nil {
		return unreadable(f, err)
	}
	if !z.ModTime.IsZero() {
		f.modified = z.ModTime
	}
	f.in, f.layers = &unpacked{z, w}, f.layers+1
	return w.file(f)
}

func (w *walker) tar(f file) error {
	f.layers++
	for archive := tar.NewReader(f.in); w.ctx.Err() == nil; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// gzip's checksum comes after the archive's end.
			_, err = io.Copy(io.Discard, f.in)
			return unreadable(f, err)
		}
		if err == nil && header.Size > w.left {
			err = errUnpackedTooLarge
		}
		if err != nil {
			return unreadable(f, err)
		}
		switch member := f.member(header.Name); {
		case header.Typeflag != tar.TypeReg:
		case isLog(header.Name):
			err = w.use(member)
		default:
			member.in, member.modified = archive, header.ModTime
			err = w.file(member)
		}
		if err != nil {
			return err
		}
	}
	return w.ctx.Err()
}

func (w *walker) zip(f file, onDisk *os.File) error {
	info, err := onDisk.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(onDisk, info.Size())
	if err != nil {
		return unreadable(f, err)
	}
	f.layers++
	return w.folder(f, archive)
}

func unreadable(f file, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s is cut short: copy or save it again", f.name)
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// unpacked counts what is read against the limit.
type unpacked struct {
	in     io.Reader
	walker *walker
}

func (u *unpacked) Read(p []byte) (int, error) {
	n, err := u.in.Read(p)
	if u.walker.left -= int64(n); u.walker.left < 0 {
		return 0, errUnpackedTooLarge
	}
	return n, cmp.Or(u.walker.ctx.Err(), err)
}
