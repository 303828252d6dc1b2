package images

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
	"github.com/kubecarry/kubecarry/patches"
)

// Download copies images from their registry into the empty folder dir, as a built release. It takes all that any key
// has attached to them, and every revocation in their repositories, so that a site learns of those of older revisions.
// The release's own key is the first of keys that has signed all that a build signs.
func (r Registry) Download(ctx context.Context, all []Signed, keys sign.PublicKey, dir string) (Release, error) {
	connection, err := r.open(ctx)
	if err != nil {
		return Release{}, err
	}
	release := Release{Dir: dir}
	for _, image := range all {
		r.Progress.Stage("downloading %s", image.Name)
		image.skipLayers = true // the library hashes them as they are written
		origin, err := image.Verify(ctx, keys)
		if err != nil {
			return Release{}, err
		}
		if image.Tag = Tag(origin.Version); image.repository == nil {
			return Release{}, fmt.Errorf("%s is not in a registry", image.Name)
		}
		if err := release.list(origin); err != nil {
			return Release{}, err
		}
		if err := errors.Join(image.Write(release.ImageDir(origin.Component)), connection.keepRevocations(ctx, image, release)); err != nil {
			return Release{}, registry.Explain(err, image.repository.Registry)
		}
	}
	if err := release.Write(); err != nil {
		return Release{}, err
	}
	for _, key := range append(keys.Each(), keys) {
		if err = release.SetPublicKey(ctx, key); err == nil {
			return ReadRelease(dir)
		}
	}
	return Release{}, err
}

// list adds an image to the release, with what its provenance says.
func (r *Release) list(origin Origin) error {
	// This also keeps a label from naming a path.
	if _, known := origin.Inputs.Component(origin.Component); !known {
		return fmt.Errorf("the provenance of %s does not describe the component %q", origin.Digest, origin.Component)
	}
	if len(r.Images) == 0 {
		r.Version, r.Recipe, r.Tool, r.Kit, r.Patches = origin.Version, origin.Recipe, origin.Tool, origin.Kit, []patches.Patch{}
	}
	if slices.ContainsFunc(r.Images, func(image Reference) bool { return image.Component == origin.Component }) {
		return fmt.Errorf("a release has one image of %s, and there are two", origin.Component)
	}
	r.Images = append(r.Images, Reference{origin.Component, Tag(origin.Version), origin.Digest})
	r.Sources = appendNew(r.Sources, origin.Sources, func(s attest.Source) string { return s.Name })
	r.Patches = appendNew(r.Patches, origin.Patches, func(p patches.Patch) string { return p.File + " " + p.Name })
	r.Components = appendNew(r.Components, origin.Components, func(c attest.Component) string { return c.Name })
	return nil
}

func appendNew[T any](list, more []T, name func(T) string) []T {
	for _, item := range more {
		if !slices.ContainsFunc(list, func(other T) bool { return name(other) == name(item) }) {
			list = append(list, item)
		}
	}
	return list
}

var firstRevocationTag = regexp.MustCompile(`^sha256-([0-9a-f]{64})` + regexp.QuoteMeta(numbered(revocations, 1)) + `$`)

func (s session) keepRevocations(ctx context.Context, image Signed, release Release) error {
	tags, err := s.Tags(ctx, *image.repository)
	if err != nil {
		return err
	}
	for _, tag := range tags {
		if found := firstRevocationTag.FindStringSubmatch(tag); found != nil {
			there, err := s.stored(*image.repository, v1.Hash{Algorithm: "sha256", Hex: found[1]}, revocations)
			if err == nil {
				err = release.keep(filter(there.all(), isRevocation))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
