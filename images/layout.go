package images

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/renameio/v2"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/stage/images/archive"
)

// An entry of a layout has a tag, by which we and skopeo find it, and may have a kind, by which
// `cosign verify --local-image` does.
const (
	tagAnnotation  = "org.opencontainers.image.ref.name"
	kindAnnotation = "kind"
)

// Write stores the index and all that is attached to it in dir, as one OCI layout.
func (s Signed) Write(dir string) error {
	if err := layout.Path(dir).WriteIndex(s.Index); err != nil {
		return err
	}
	return s.writeEntries(dir)
}

// writeEntries stores what is attached, and then replaces the layout's list of entries in one step.
func (s Signed) writeEntries(dir string) error {
	entry := func(add mutate.Appendable, tag string) mutate.IndexAddendum {
		annotations := map[string]string{tagAnnotation: tag}
		if kind, found := map[string]string{
			s.Tag:                                 "dev.cosignproject.cosign/imageIndex",
			attachmentTag(s.Digest, signatures):   "dev.cosignproject.cosign/sigs",
			attachmentTag(s.Digest, attestations): "dev.cosignproject.cosign/atts",
		}[tag]; found {
			annotations[kindAnnotation] = kind
		}
		return mutate.IndexAddendum{Add: add, Descriptor: v1.Descriptor{Annotations: annotations}}
	}
	entries := []mutate.IndexAddendum{entry(s.Index, s.Tag)}
	for _, tag := range slices.Sorted(maps.Keys(s.attached)) {
		list, err := s.attached.list(tag)
		if err != nil {
			return s.readFailure(err)
		}
		for n, part := range slices.Collect(slices.Chunk(list, maxAttached)) {
			image, err := attachment(part)
			if err == nil {
				err = layout.Path(dir).WriteImage(image)
			}
			if err != nil {
				return err
			}
			if n == 0 {
				entries = append(entries, entry(image, tag))
			} else {
				entries = append(entries, entry(image, numbered(tag, n)))
			}
		}
	}
	text, err := mutate.AppendManifests(empty.Index, entries...).RawManifest()
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, "index.json"), text, 0o666, renameio.WithTempDir(dir))
}

var layoutTag = regexp.MustCompile(`^(.*\.(?:sig|att))(?:\.\d+)?$`)

// ReadLayout opens what Write stored. It checks nothing.
func ReadLayout(dir string) (Signed, error) {
	s, err := readLayout(dir)
	if err != nil {
		return Signed{}, fmt.Errorf("%s is not an image that kubecarry wrote: %w", dir, err)
	}
	return s, nil
}

func readLayout(dir string) (Signed, error) {
	entries, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return Signed{}, err
	}
	manifest, err := entries.IndexManifest()
	if err != nil {
		return Signed{}, err
	}
	s, indexes := Signed{Name: dir, attached: attachments{}}, 0
	for _, entry := range manifest.Manifests {
		switch tag := entry.Annotations[tagAnnotation]; {
		case entry.MediaType.IsIndex():
			indexes++
			s.Tag, s.Digest = tag, entry.Digest
			s.Index, err = entries.ImageIndex(entry.Digest)
		case layoutTag.MatchString(tag):
			s.attached.addFrom(layoutTag.FindStringSubmatch(tag)[1], func() ([]oci.Signature, error) {
				image, err := entries.Image(entry.Digest)
				if err == nil {
					err = checkBytes("list of signatures or attestations", entry.Digest, image.RawManifest)
				}
				if err != nil {
					return nil, err
				}
				return listAttached(image)
			})
		}
		if err != nil {
			return Signed{}, err
		}
	}
	if indexes != 1 {
		return Signed{}, fmt.Errorf("it holds %d image indexes, not one", indexes)
	}
	return s, nil
}

// WriteArchive writes the image as an OCI archive for `ctr images import`, with its index unchanged and without its
// signatures. The image gets each of the names, such as REPOSITORY:TAG and REPOSITORY@DIGEST.
// Unless platform is "", the layers of the other platforms are left out.
func (s Signed) WriteArchive(w io.Writer, names []string, platform build.Platform) error {
	if err := archive.Write(w, s.Index, names, string(platform)); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}
