package images

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnArchiveKeepsTheIndexAndOnePlatformsLayers(t *testing.T) {
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: ok(random.Image(100, 2)), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	s, out, dir := Signed{Index: index, Digest: ok(index.Digest())}, new(bytes.Buffer), t.TempDir()
	names := []string{"registry.example.com/a:tag", "registry.example.com/a@" + s.Digest.String()}
	if err := s.WriteArchive(io.Discard, names, "linux/s390x"); err == nil {
		t.Error("wrote a platform that it does not have")
	}
	if err := s.WriteArchive(out, names, "linux/arm64"); err != nil {
		t.Fatal(err)
	}
	root, archive := ok(os.OpenRoot(dir)), tar.NewReader(out)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if err := extractFile(root, header.Name, archive); err != nil {
			t.Fatal(err)
		}
	}

	entries := ok(layout.ImageIndexFromPath(dir))
	for i, name := range names {
		if got := ok(entries.IndexManifest()).Manifests[i]; got.Annotations[containerdName] != name || got.Digest != s.Digest {
			t.Errorf("entry %d is %v", i, got)
		}
	}
	stored := ok(entries.ImageIndex(s.Digest))
	if err := checkBytes("index", s.Digest, stored.RawManifest); err != nil {
		t.Error(err)
	}
	for _, image := range ok(platformImages(stored)) {
		if err := validate.Image(image); (err == nil) != (image.platform == "linux/arm64") {
			t.Errorf("%s: %v", image.platform, err)
		}
	}
}
