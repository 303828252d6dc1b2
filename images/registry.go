package images

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/plain"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// Registry says how to reach registries. Credentials come from Docker's files and helpers.
type Registry struct {
	CAFile   string // certificates to trust besides the system's
	Progress progress.Func
}

// session is a Registry, ready for requests.
type session struct {
	options []remote.Option
}

func (r Registry) open(ctx context.Context) (session, error) {
	network := remote.DefaultTransport.(*http.Transport).Clone()
	network.ResponseHeaderTimeout = 5 * time.Minute // a registry hashes a whole layer before it answers
	if r.CAFile != "" {
		text, err := plain.ReadFile(r.CAFile, 16)
		if err != nil {
			return session{}, fmt.Errorf("cannot read the CA file %s: %w", r.CAFile, err)
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			return session{}, err
		}
		if !roots.AppendCertsFromPEM(text) {
			return session{}, fmt.Errorf("%s holds no certificate\nGive the CA in PEM form: -----BEGIN CERTIFICATE-----", r.CAFile)
		}
		network.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return session{[]remote.Option{
		remote.WithContext(ctx),
		remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithUserAgent("kubecarry"),
		remote.WithTransport(patient{network, r.Progress}),
		remote.WithRetryStatusCodes(), // patient has done that
	}}, nil
}

// explain adds the way out of the failures that users meet most.
func explain(err error, registry name.Registry) error {
	var refusal *transport.Error
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal) && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%s refused access: %w\nLog in, with an account that may use this repository: docker login %s",
			registry, err, registry)
	case strings.Contains(err.Error(), "x509:"):
		return fmt.Errorf("the certificate of %s is not trusted: %w\nGive its CA with --ca-file.", registry, err)
	}
	return err
}

func isNotFound(err error) bool {
	var refusal *transport.Error
	return errors.As(err, &refusal) && refusal.StatusCode == http.StatusNotFound
}

// attached fetches what is stored under an attachment's tag, or nil.
func (s session) attached(repository name.Repository, tag string) (v1.Image, error) {
	image, err := remote.Image(repository.Tag(tag), s.options...)
	if isNotFound(err) {
		return nil, nil
	}
	return image, err
}

// With runs work on the images that target names: a bundle, or whatever Open takes.
func (r Registry) With(ctx context.Context, target string, work func([]Signed) error) error {
	run := func(all []Signed, err error) error {
		if err != nil {
			return err
		}
		return work(all)
	}
	if !IsBundle(target) {
		return run(r.Open(ctx, target))
	}
	r.Progress.Stage("unpacking %s", target)
	return WithBundle(ctx, target, func(release Release) error { return run(release.Open()) })
}

// Open opens the images that target names: a built release's folder, one image's folder, or an image in a registry.
func (r Registry) Open(ctx context.Context, target string) ([]Signed, error) {
	if _, err := os.Stat(filepath.Join(target, "index.json")); err == nil {
		s, err := readWithEvidence(target)
		return []Signed{s}, err
	}
	if _, err := os.Stat(target); err == nil {
		release, err := ReadRelease(target)
		if err != nil {
			return nil, err
		}
		return release.Open()
	}
	// Being strict keeps a mistyped folder from being looked up on Docker Hub.
	ref, err := name.ParseReference(target, name.StrictValidation)
	if err != nil {
		return nil, fmt.Errorf("%s is neither a folder nor a whole image reference\n"+
			"Give a folder such as out/1.37, a bundle, or REGISTRY/PREFIX/COMPONENT:TAG.", target)
	}
	connection, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	s, err := connection.pull(ref)
	return []Signed{s}, explain(err, ref.Context().Registry)
}

func (s session) pull(ref name.Reference) (Signed, error) {
	found, err := remote.Get(ref, s.options...)
	if isNotFound(err) {
		return Signed{}, fmt.Errorf("the registry has no %s\nCheck the name and the tag, or push the image first.", ref)
	}
	if err != nil {
		return Signed{}, err
	}
	if !found.MediaType.IsIndex() {
		return Signed{}, fmt.Errorf("%s is the image of one platform\nGive the reference of its index, as `kubecarry build` prints it.", ref)
	}
	signed := Signed{Name: ref.String(), Digest: found.Digest, attached: map[string]v1.Image{}}
	if tag, isTag := ref.(name.Tag); isTag {
		signed.Tag = tag.TagStr()
	}
	if signed.Index, err = found.ImageIndex(); err != nil {
		return Signed{}, err
	}
	digests, err := Digests(signed.Index)
	if err != nil {
		return Signed{}, err
	}
	for _, digest := range digests {
		for _, tag := range []string{attachmentTag(digest, signatures), attachmentTag(digest, attestations)} {
			if signed.attached[tag], err = s.attached(ref.Context(), tag); err != nil {
				return Signed{}, err
			}
		}
	}
	return signed, nil
}

// CheckBase fails unless base names an image by its digest.
func CheckBase(base string) error {
	if _, err := name.NewDigest(base, name.StrictValidation); err != nil {
		return fmt.Errorf("the base image %q must be REGISTRY/NAME@sha256:DIGEST, since a tag can move", base)
	}
	return nil
}

// Base fetches the platform's image of a base that passed CheckBase.
func (r Registry) Base(ctx context.Context, base string, platform build.Platform) (v1.Image, error) {
	ref, err := name.NewDigest(base, name.StrictValidation)
	if err != nil {
		return nil, err
	}
	connection, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(ref, append(connection.options, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: platform.Arch()}))...)
	if err != nil {
		return nil, fmt.Errorf("the base image: %w", explain(err, ref.Registry))
	}
	config, err := image.ConfigFile()
	if err == nil && config.Architecture != platform.Arch() {
		err = fmt.Errorf("the base image is for %s, not %s\nGive the digest of an index that has both.", config.Architecture, platform.Arch())
	}
	return image, err
}
