package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/evidencedir"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
)

// Tag is the image tag for a version. A tag cannot hold a plus sign.
func Tag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// Signed is one component's index with its signatures and attestations, wherever they are stored.
type Signed struct {
	Name   string // where it came from, for messages
	Tag    string // "" when it was named by digest alone
	Digest v1.Hash
	Index  v1.ImageIndex

	Component        string   // what its place calls it: a release's component, or the end of a repository's name
	InRelease        bool     // so Component is not merely a repository's name, which its owner chose freely
	UnsignedFailures []string // of runs whose results could not be signed; only a built release's folder has any

	attached   attachments
	repository *name.Repository // if it is in a registry
	skipLayers bool             // whoever fetches them will hash them
}

// Sign signs the index and each of its images, and attaches the statements to all of them,
// so that a policy holds whether it sees the index or the image that a node pulled.
func Sign(ctx context.Context, index v1.ImageIndex, about attest.Image, statements []attest.Statement, key sign.Key) (Signed, error) {
	s := Signed{Name: about.Component, Tag: Tag(about.Version), Digest: about.Digests[0], Index: index, attached: attachments{}}
	for _, statement := range statements {
		envelope, err := attestWith(ctx, key, statement)
		if err != nil {
			return Signed{}, err
		}
		for _, digest := range about.Digests {
			s.attached.add(attachmentTag(digest, attestations), envelope)
		}
	}
	if err := s.signInto(ctx, s.attached, key, about.Component, about.Component); err != nil {
		return Signed{}, err
	}
	return s, nil
}

func attestWith(ctx context.Context, key sign.Key, statement attest.Statement) (oci.Signature, error) {
	text, err := json.Marshal(statement)
	if err != nil {
		return nil, err
	}
	return key.Attest(ctx, statement.PredicateType, text)
}

// Digests lists the digest of the index, then those of its images.
func Digests(index v1.ImageIndex) ([]v1.Hash, error) {
	digest, err := index.Digest()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	digests := []v1.Hash{digest}
	for _, image := range manifest.Manifests {
		digests = append(digests, image.Digest)
	}
	return digests, nil
}

// Origin is what an image says of itself.
type Origin struct {
	Component string `json:"component"`
	Version   string `json:"version"`
	Digest    string `json:"digest"`
	attest.Inputs
}

// Origin reads the labels and the provenance without checking who wrote them. Verify checks.
func (s Signed) Origin() (Origin, error) {
	envelopes, err := s.attached.list(attachmentTag(s.Digest, attestations))
	if err == nil {
		var origin Origin
		if origin, err = s.origin(envelopes); err == nil {
			return origin, nil
		}
	}
	return Origin{}, s.readFailure(err)
}

// readFailure names the image in an error that came from reading it.
func (s Signed) readFailure(err error) error {
	if registry.IsReadError(err) {
		return fmt.Errorf("cannot read %s: %w\nThis does not mean that the image is bad. Check the connection and your access, and run this again.", s.Name, err)
	}
	return fmt.Errorf("%s: %w", s.Name, err)
}

// origin believes the newest provenance among the envelopes.
func (s Signed) origin(envelopes []oci.Signature) (Origin, error) {
	origin := Origin{Digest: s.Digest.String()}
	problem := errors.New("it has no provenance: kubecarry did not build it, or it was copied without its attestations")
	for _, envelope := range envelopes {
		if statement, err := evidencedir.StatementOf(envelope); err == nil && statement.PredicateType == attest.ProvenanceType {
			if inputs, err := statement.Inputs(); err == nil || problem != nil {
				origin.Inputs, problem = inputs, err
			}
		}
	}
	if problem != nil {
		return Origin{}, problem
	}
	images, err := platformImages(s.Index)
	if err != nil {
		return Origin{}, err
	}
	config, err := images[0].ConfigFile()
	if err != nil {
		return Origin{}, err
	}
	origin.Component, origin.Version = config.Config.Labels[LabelComponent], config.Config.Labels[LabelVersion]
	return origin, nil
}

type platformImage struct {
	v1.Image
	descriptor v1.Descriptor
	platform   string
}

// platformImages lists the images of an index. There is at least one.
func platformImages(index v1.ImageIndex) ([]platformImage, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var images []platformImage
	for _, descriptor := range manifest.Manifests {
		image, err := index.Image(descriptor.Digest)
		if err != nil {
			return nil, err
		}
		if descriptor.Platform == nil {
			return nil, fmt.Errorf("the image %s names no platform", descriptor.Digest)
		}
		images = append(images, platformImage{image, descriptor, descriptor.Platform.String()})
	}
	if len(images) == 0 {
		return nil, errors.New("the index has no image")
	}
	return images, nil
}

// Platforms lists those that the index has an image for. There is at least one.
func (s Signed) Platforms() ([]build.Platform, error) {
	manifest, err := s.Index.IndexManifest()
	if err != nil {
		return nil, s.readFailure(err)
	}
	var platforms []build.Platform
	for _, image := range manifest.Manifests {
		if image.Platform != nil {
			platforms = append(platforms, build.Platform(image.Platform.String()))
		}
	}
	if len(platforms) == 0 {
		return nil, fmt.Errorf("%s names no platform", s.Name)
	}
	return platforms, nil
}

// CheckPlatform fails unless the index has an image for the platform.
func (s Signed) CheckPlatform(platform build.Platform) error {
	platforms, err := s.Platforms()
	if err != nil || slices.Contains(platforms, platform) {
		return err
	}
	return fmt.Errorf("%s is built for %v, and this machine is %s\nBuild it with --platform %[3]s, under a higher --revision.",
		s.Name, platforms, platform)
}
