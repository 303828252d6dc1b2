package pack

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
)

// keptLayer is newLayer, but takes the compressed bytes from the file if they are whole and of the same content.
// If not, it leaves the new ones there.
func keptLayer(entries files, file string) (v1.Layer, error) {
	if file == "" {
		return newLayer(entries)
	}
	if kept, err := os.ReadFile(file); err == nil {
		hash := sha256.New()
		if err := writeTar(hash, entries); err != nil {
			return nil, err
		}
		heading, compressed, _ := bytes.Cut(kept, []byte("\n"))
		l := &layer{compressed, DigestOf(compressed), v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(hash.Sum(nil))}}
		if string(heading) == l.heading() {
			return partial.CompressedToLayer(l)
		}
	}
	l, err := compress(entries)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(file, slices.Concat([]byte(l.heading()+"\n"), l.compressed), 0o666); err != nil {
		return nil, err
	}
	return partial.CompressedToLayer(l)
}

// heading names the content, the compressed bytes, and what made the one into the other.
func (l *layer) heading() string {
	compressor := ""
	if info, found := debug.ReadBuildInfo(); found {
		for _, m := range info.Deps {
			if m.Path == "github.com/klauspost/compress" {
				compressor = m.Version
			}
		}
	}
	return fmt.Sprintf("%s %s gzip %s %d %d", l.diffID, l.digest, compressor, level, blockSize)
}
