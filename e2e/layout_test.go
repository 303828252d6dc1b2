package e2e

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/match"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/rogpeppe/go-internal/testscript"
)

// These commands read a layout without kubecarry's own reader.

const refName = "org.opencontainers.image.ref.name"

// ok returns a function's value, and panics at its error.
func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type stored struct {
	path    layout.Path
	entries v1.ImageIndex
	root    v1.Descriptor
	index   v1.ImageIndex
}

func open(ts *testscript.TestScript, dir string) stored { return openLayout(ts.MkAbs(dir)) }

func openLayout(dir string) stored {
	s := stored{path: ok(layout.FromPath(dir))}
	s.entries = ok(s.path.ImageIndex())
	s.root = ok(s.entries.IndexManifest()).Manifests[0]
	s.index = ok(s.entries.ImageIndex(s.root.Digest))
	return s
}

// attachment is the entry that holds the index's signatures (.sig) or attestations (.att).
func (s stored) attachment(kind string) v1.Descriptor {
	for _, entry := range ok(s.entries.IndexManifest()).Manifests {
		if entry.Annotations[refName] == "sha256-"+s.root.Digest.Hex+kind {
			return entry
		}
	}
	panic("no " + kind)
}

// inspect DIR prints each image's entrypoint and files, then the attested statements.
func inspect(ts *testscript.TestScript, _ bool, args []string) {
	s := open(ts, args[0])
	for _, child := range ok(s.index.IndexManifest()).Manifests {
		image := ok(s.index.Image(child.Digest))
		ts.Check(validate.Image(image))
		config := ok(image.ConfigFile()).Config
		fmt.Fprintln(ts.Stdout(), "platform", child.Platform, "entrypoint", config.Entrypoint, "command", config.Cmd)
		for _, layer := range ok(image.Layers()) {
			listFiles(ts, tar.NewReader(ok(layer.Uncompressed())))
		}
	}
	ok(ts.Stdout().Write(statements(s)))
}

// statements gives what is attested of an image, a statement a line.
func statements(s stored) (lines []byte) {
	for _, layer := range ok(ok(s.entries.Image(s.attachment(".att").Digest)).Layers()) {
		var envelope struct{ Payload []byte }
		if err := json.NewDecoder(ok(layer.Compressed())).Decode(&envelope); err != nil {
			panic(err)
		}
		lines = fmt.Appendf(lines, "%s\n", envelope.Payload)
	}
	return lines
}

func listFiles(ts *testscript.TestScript, archive *tar.Reader) {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		ts.Check(err)
		line := fmt.Sprintf("%s /%s", header.FileInfo().Mode(), header.Name)
		if program, err := elf.NewFile(bytes.NewReader(ok(io.ReadAll(archive)))); err == nil {
			line += " " + program.Machine.String()
		}
		if capability, found := header.PAXRecords["SCHILY.xattr.security.capability"]; found {
			line += fmt.Sprintf(" capability %x", capability)
		}
		fmt.Fprintln(ts.Stdout(), line)
	}
}

// tamper index|manifest|config|layer DIR changes one byte of that blob. The JSON ones stay valid.
func tamper(ts *testscript.TestScript, _ bool, args []string) {
	s := open(ts, args[1])
	child := ok(s.index.IndexManifest()).Manifests[0].Digest
	manifest := ok(ok(s.index.Image(child)).Manifest())
	digest := map[string]v1.Hash{
		"index": s.root.Digest, "manifest": child, "config": manifest.Config.Digest, "layer": manifest.Layers[len(manifest.Layers)-1].Digest,
	}[args[0]]
	name := filepath.Join(string(s.path), "blobs", "sha256", digest.Hex)
	content := ok(os.ReadFile(name))
	if args[0] == "layer" {
		content[len(content)/2] ^= 1
	} else {
		content[2] ^= 'a' - 'A' // the case of the first key
	}
	ts.Check(os.WriteFile(name, content, 0o666))
}

// move .sig|.att FROM TO passes one index's signatures or attestations off as another's.
func move(ts *testscript.TestScript, _ bool, args []string) {
	from, to := open(ts, args[1]), open(ts, args[2])
	place := to.attachment(args[0])
	ts.Check(to.path.ReplaceImage(ok(from.entries.Image(from.attachment(args[0]).Digest)),
		match.Digests(place.Digest), layout.WithAnnotations(place.Annotations)))
}
