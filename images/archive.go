package images

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubecarry/kubecarry/build"
)

// containerdName is the annotation from which `ctr images import` takes an image's whole name.
const containerdName = "io.containerd.image.name"

// WriteArchive writes the image as an OCI archive for `ctr images import`, with its index unchanged and without its
// signatures. The image gets each of the names, such as REPOSITORY:TAG and REPOSITORY@DIGEST.
// Unless platform is "", the layers of the other platforms are left out.
func (s Signed) WriteArchive(w io.Writer, names []string, platform build.Platform) error {
	images, err := platformImages(s.Index)
	if err != nil {
		return err
	}
	wanted := func(image platformImage) bool { return platform == "" || image.platform == string(platform) }
	if !slices.ContainsFunc(images, wanted) {
		return fmt.Errorf("%s has no image for %s", s.Name, platform)
	}
	index, err := s.Index.RawManifest()
	if err != nil {
		return err
	}
	entries := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, name := range names {
		entries.Manifests = append(entries.Manifests, v1.Descriptor{
			MediaType: types.OCIImageIndex, Digest: s.Digest, Size: int64(len(index)), Annotations: map[string]string{containerdName: name},
		})
	}
	blobs := blobWriter{tar.NewWriter(w), map[v1.Hash]bool{}}
	if err := addJSON(blobs.archive, "oci-layout", map[string]string{"imageLayoutVersion": "1.0.0"}); err != nil {
		return err
	}
	if err := addJSON(blobs.archive, "index.json", entries); err != nil {
		return err
	}
	if err := blobs.add(s.Digest, int64(len(index)), opener(s.Index.RawManifest)); err != nil {
		return err
	}
	for _, image := range images {
		if err := blobs.addImage(image, wanted(image)); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return blobs.archive.Close()
}

// blobWriter writes each blob once: platforms share layers.
type blobWriter struct {
	archive *tar.Writer
	written map[v1.Hash]bool
}

func (b blobWriter) add(digest v1.Hash, size int64, open func() (io.ReadCloser, error)) error {
	if b.written[digest] {
		return nil
	}
	b.written[digest] = true
	return addEntry(b.archive, path.Join("blobs", digest.Algorithm, digest.Hex), size, open)
}

func (b blobWriter) addImage(image platformImage, withLayers bool) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	if err := b.add(image.descriptor.Digest, image.descriptor.Size, opener(image.RawManifest)); err != nil {
		return err
	}
	if err := b.add(manifest.Config.Digest, manifest.Config.Size, opener(image.RawConfigFile)); err != nil || !withLayers {
		return err
	}
	for _, descriptor := range manifest.Layers {
		layer, err := image.LayerByDigest(descriptor.Digest)
		if err != nil {
			return err
		}
		if err := b.add(descriptor.Digest, descriptor.Size, layer.Compressed); err != nil {
			return err
		}
	}
	return nil
}

func opener(read func() ([]byte, error)) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		content, err := read()
		return io.NopCloser(bytes.NewReader(content)), err
	}
}

func addJSON(archive *tar.Writer, name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return addEntry(archive, name, int64(len(text)), opener(func() ([]byte, error) { return text, nil }))
}

func addEntry(archive *tar.Writer, name string, size int64, open func() (io.ReadCloser, error)) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644}); err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return err
}
