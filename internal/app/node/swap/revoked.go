package swap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
)

// UseRevision calls use with the version that was asked for or, if that names no revision, with the newest in the
// registry. While use finds that revoked, it goes on to the one before, and it returns those that it passed over.
// With no version asked for or running, it takes the newest in the registry.
func UseRevision(ctx context.Context, registry images.Registry, prefix images.Prefix, components []string, asked Version, running *Version,
	use func(Version) error) (revoked []Version, err error) {
	if asked.patched() {
		return nil, use(asked)
	}
	// With the tags of all components, a push that broke off is an error rather than a step back to an older revision.
	var tags []string
	for _, component := range components {
		more, err := registry.Tags(ctx, prefix, component)
		if err != nil {
			return nil, fmt.Errorf("cannot list the versions in %s: %w", prefix, err)
		}
		tags = append(tags, more...)
	}
	if running == nil {
		running = &Version{upstream: newestUpstream(tags)}
	}
	var last error
	for {
		version, err := choose(string(prefix), tags, asked, *running)
		if err != nil && last != nil {
			return revoked, fmt.Errorf("%w\n%s has no other revision of %s to take its place.", last, prefix, revoked[0].upstream)
		}
		if err != nil {
			return nil, err
		}
		last = use(version)
		// A revoked image under another revision's tag is no reason to pass over that revision.
		refusal, is := errors.AsType[*images.RevokedError](last)
		if !is || refusal.Version != version.String() {
			return revoked, last
		}
		registry.Progress.Note("skipping %s, which was %s", version, refusal.Revocation)
		revoked = append(revoked, version)
		tags = slices.DeleteFunc(tags, func(tag string) bool {
			v, _ := readVersion(tag)
			return v == version
		})
	}
}

// newestUpstream is never "", so that choose goes on to say that there is no patched image.
func newestUpstream(tags []string) string {
	newest := Version{upstream: "v0.0.0"}
	for _, tag := range tags {
		if v, whole := readVersion(tag); whole && v.patched() && newest.olderThan(v) {
			newest = v
		}
	}
	return newest.upstream
}

// Standing says whether a kit's image has been revoked.
type Standing string

// The standings. Only NotRevoked says that the image is not.
const (
	Unchecked       Standing = "unchecked" // no key was given
	NotRevoked      Standing = "none"
	Revoked         Standing = "revoked"
	UnknownStanding Standing = "unknown" // the check failed
)

// Revocations says where to look for revocations, and whose count.
type Revocations struct {
	From     string // REGISTRY/PREFIX, a bundle or a folder; if empty, the repository that each manifest names
	Registry images.Registry
	Keys     []sign.PublicKey
}

// Check finds how an image stands, as a manifest names it. Stock has no standing. The error is the problem to report.
func (r Revocations) Check(ctx context.Context, component, image string) (Standing, error) {
	version := versionOf(image)
	switch {
	case !version.patched():
		return "", nil
	case len(r.Keys) == 0:
		return Unchecked, nil
	}
	found, err := r.find(ctx, component, image)
	switch {
	case err != nil:
		return UnknownStanding, fmt.Errorf("cannot tell whether %s %s is revoked: %w", component, version, err)
	case len(found) > 0:
		return Revoked, fmt.Errorf("%s runs %s, which was %s\nSwap to another revision, or roll back.", component, version, found[0])
	}
	return NotRevoked, nil
}

func (r Revocations) find(ctx context.Context, component, image string) (found []images.Revocation, err error) {
	named, text, _ := strings.Cut(image, "@")
	digest, err := v1.NewHash(text)
	if err != nil {
		return nil, err
	}
	key := sign.AnyOf(r.Keys...)
	fromRelease := func(release images.Release) (err error) {
		found, err = release.Revocations(ctx, digest, key)
		return err
	}
	repository := named[:strings.LastIndex(named, ":")] // versionOf has found a tag
	prefix, isPrefix := images.AsPrefix(r.From)
	_, missing := os.Stat(r.From)
	switch {
	case images.IsBundle(r.From):
		err := images.WithBundle(ctx, r.From, fromRelease)
		return found, err
	case missing == nil:
		release, err := images.ReadRelease(r.From)
		if err == nil {
			err = fromRelease(release)
		}
		return found, err
	case isPrefix:
		repository = string(prefix) + "/" + component
	case r.From != "":
		return nil, notASource(r.From)
	case strings.HasPrefix(repository, string(LoadedPrefix)+"/"):
		return nil, errors.New("it was loaded from a file\nGive your newest bundle, or a registry, with --from.")
	}
	return r.Registry.Revocations(ctx, repository, digest, key)
}

// CheckRevocations adds each component's standing to the status.
func (s *Status) CheckRevocations(ctx context.Context, r Revocations) {
	for i, c := range s.Components {
		var problem error
		if s.Components[i].Revocation, problem = r.Check(ctx, c.Component, c.Image); problem != nil {
			s.Problems = append(s.Problems, problem.Error())
		}
	}
}
