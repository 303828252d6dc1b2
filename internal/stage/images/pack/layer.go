package pack

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
)

// file is an entry of a layer. It takes nothing from this machine but its content.
type file struct {
	mode       int64
	isDir      bool
	text       []byte
	from       string // the path of its content, in place of text
	capability string // the value of its security.capability attribute
}

// files are the entries of a layer by their path, which has no leading slash. Parent folders are implied.
type files map[string]file

// layer is a gzipped tar, held in memory.
type layer struct {
	compressed     []byte
	digest, diffID v1.Hash
}

func (l *layer) Digest() (v1.Hash, error)            { return l.digest, nil }
func (l *layer) DiffID() (v1.Hash, error)            { return l.diffID, nil }
func (l *layer) Size() (int64, error)                { return int64(len(l.compressed)), nil }
func (l *layer) MediaType() (types.MediaType, error) { return types.OCILayer, nil }
func (l *layer) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(l.compressed)), nil
}

func newLayer(entries files) (v1.Layer, error) {
	l, err := compress(entries)
	if err != nil {
		return nil, err
	}
	return partial.CompressedToLayer(l)
}

// compress uses a pinned compressor: the standard library's output changes with the Go that compiled kubecarry.
func compress(entries files) (*layer, error) {
	var compressed bytes.Buffer
	zip, err := gzip.NewWriterLevel(&compressed, level)
	if err != nil {
		return nil, err
	}
	blocks := bufio.NewWriterSize(blockWriter{zip}, blockSize)
	diffID := sha256.New()
	if err := errors.Join(writeTar(io.MultiWriter(blocks, diffID), entries), blocks.Flush(), zip.Close()); err != nil {
		return nil, err
	}
	return &layer{
		compressed: compressed.Bytes(),
		digest:     DigestOf(compressed.Bytes()),
		diffID:     v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(diffID.Sum(nil))},
	}, nil
}

// DigestOf is the SHA-256 of the content.
func DigestOf(content []byte) v1.Hash {
	sum := sha256.Sum256(content)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}

const (
	level     = 5
	blockSize = 65535 // the compressor's own
)

// blockWriter ends a deflate block after each write. Left alone, the compressor decides whether a block reuses the
// last one's tables with floating-point sums, which round differently on arm64 and amd64.
type blockWriter struct{ zip *gzip.Writer }

func (w blockWriter) Write(p []byte) (int, error) {
	for block := range slices.Chunk(p, blockSize) {
		if _, err := w.zip.Write(block); err != nil {
			return 0, err
		}
		if err := w.zip.Flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func writeTar(w io.Writer, entries files) error {
	all := files{}
	for name := range entries {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			all[dir] = file{isDir: true, mode: 0o755}
		}
	}
	maps.Copy(all, entries)
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := writeEntry(archive, name, all[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeEntry(archive *tar.Writer, name string, f file) (err error) {
	if f.from != "" {
		if f.text, err = os.ReadFile(f.from); err != nil {
			return err
		}
	}
	header := &tar.Header{
		Format:   tar.FormatPAX,
		Typeflag: tar.TypeReg,
		Name:     name,
		Mode:     f.mode,
		Size:     int64(len(f.text)),
		ModTime:  time.Unix(0, 0), // not the release's date, so that an unchanged layer is shared between releases
	}
	if f.isDir {
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	}
	if f.capability != "" {
		header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": f.capability}
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(f.text)
	return err
}
