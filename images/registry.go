package images

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
)

// Registry says how to reach registries. Credentials come from Docker's files and helpers.
type Registry struct {
	CAFile   string // certificates to trust besides the system's
	Progress progress.Func
	// OnePlatform lets Open take an image that has no index. It gets an index of its own, which nothing has signed.
	OnePlatform bool
	// SkipLayers keeps Verify from downloading layers. It is for images that a container runtime will pull by their
	// digest, hashing each layer itself. Images in a folder or a bundle are always checked whole.
	SkipLayers bool
	// AllowRevoked lets Push go on with an image that the registry holds a revocation of.
	AllowRevoked bool

	// HostsDir is containerd's config_path, such as /etc/containerd/certs.d. With it, images and tags are read from the
	// first host that containerd would get them from. Nothing is written to a mirror.
	HostsDir string
	// MoreLogins, if not nil, is asked when Docker's files have no login for a repository. It may give an empty one.
	MoreLogins func(context.Context, name.Repository) (authn.AuthConfig, error)
}

// session is a Registry, ready for requests.
type session struct {
	registry.Client
	settings Registry
	noted    map[string]bool
}

func (r Registry) open(ctx context.Context) (session, error) { return r.openHost(ctx, registry.Host{}) }

func (r Registry) openHost(ctx context.Context, host registry.Host) (session, error) {
	client, err := registry.Access{CAFile: r.CAFile, Host: host, MoreLogins: r.MoreLogins, Progress: r.Progress}.NewClient(ctx)
	return session{client, r, map[string]bool{}}, err
}

// onHosts gives read each host of the repository in turn, until it succeeds on one.
func (r Registry) onHosts(ctx context.Context, repository name.Repository, read func(session, name.Repository) error) error {
	hosts, err := registry.Hosts(r.HostsDir, repository)
	if err != nil {
		return err
	}
	var failures []error
	for _, host := range hosts {
		connection, err := r.openHost(ctx, host)
		if err != nil {
			return err
		}
		if err = read(connection, host.Repository); err == nil || ctx.Err() != nil {
			return err
		}
		failures = append(failures, registry.Explain(err, host.Repository.Registry))
	}
	if len(failures) == 1 && r.HostsDir == "" && r.MoreLogins != nil && errors.As(failures[0], new(*registry.NetworkError)) {
		return fmt.Errorf("%w\nIf this node pulls through a mirror, add --hosts-dir /etc/containerd/certs.d.", failures[0])
	}
	return errors.Join(failures...)
}

// noteOnce leaves out a note that differs from an earlier one only in its arguments.
func (s session) noteOnce(format string, args ...any) {
	if !s.noted[format] {
		s.noted[format] = true
		s.settings.Progress.Note(format, args...)
	}
}

// pull takes the image and all that is attached to it from one host, so that none can fill in for what another lacks.
func (r Registry) pull(ctx context.Context, ref name.Reference) (signed Signed, err error) {
	err = r.onHosts(ctx, ref.Context(), func(s session, repository name.Repository) (err error) {
		there := ref
		if digest, is := ref.(name.Digest); repository != ref.Context() && is {
			there = repository.Digest(digest.DigestStr())
		} else if repository != ref.Context() {
			there = repository.Tag(ref.Identifier())
		}
		if signed, err = s.pull(there); err == nil && repository.RegistryStr() != ref.Context().RegistryStr() {
			r.Progress.Note("reading %s from a mirror; a revocation counts only once it has reached that mirror", there)
		}
		return err
	})
	return signed, err
}

func (s session) pull(ref name.Reference) (Signed, error) {
	found, err := remote.Get(ref, s.Options...)
	if registry.IsNotFound(err) {
		return Signed{}, fmt.Errorf("the registry has no %s\nCheck the name and the tag, or push the image first.", ref)
	}
	if err != nil {
		return Signed{}, err
	}
	if !found.MediaType.IsIndex() && !s.settings.OnePlatform {
		return Signed{}, fmt.Errorf("%s is the image for one platform, and not an index\nGive the reference of its index, as `kubecarry build` prints it.", ref)
	}
	signed := Signed{Name: ref.String(), Digest: found.Digest, repository: new(ref.Context()), skipLayers: s.settings.SkipLayers}
	if signed.Index, err = indexOf(found); err != nil {
		return Signed{}, err
	}
	digests, err := Digests(signed.Index)
	signed.attached = s.attachments(ref.Context(), digests...)
	return signed, err
}

func indexOf(found *remote.Descriptor) (v1.ImageIndex, error) {
	if found.MediaType.IsIndex() {
		return found.ImageIndex()
	}
	image, err := found.Image()
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	return mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}}), nil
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
	image, err := connection.Image(ref, platform.Arch())
	if err != nil {
		return nil, fmt.Errorf("the base image: %w", err)
	}
	config, err := image.ConfigFile()
	if err == nil && config.Architecture != platform.Arch() {
		err = fmt.Errorf("the base image is for %s, not %s\nGive the digest of an index that has both.", config.Architecture, platform.Arch())
	}
	return image, err
}

// Tags lists the tags of a component's repository. One that does not exist has none.
func (r Registry) Tags(ctx context.Context, prefix Prefix, component string) ([]string, error) {
	repository, err := prefix.repository(component)
	if err != nil {
		return nil, err
	}
	var tags []string
	none, hosts, empty := errors.New("a host has no tag of "+component), 0, 0
	err = r.onHosts(ctx, repository, func(s session, repository name.Repository) (err error) {
		hosts++
		if tags, err = s.Tags(ctx, repository); err == nil && len(tags) == 0 {
			empty++
			return none
		}
		return err
	})
	if hosts > 0 && empty == hosts {
		return nil, nil
	}
	return tags, err
}

// Fetch opens a component's image in a registry. Unlike Open, it never takes the name for a folder's.
func (r Registry) Fetch(ctx context.Context, prefix Prefix, component, tag string) (Signed, error) {
	repository, err := prefix.repository(component)
	if err != nil {
		return Signed{}, err
	}
	s, err := r.pull(ctx, repository.Tag(tag))
	s.Component, s.Tag = component, tag
	return s, err
}

// Unverified opens someone else's image, for this machine's platform. It checks no signature.
func (r Registry) Unverified(ctx context.Context, reference string) (v1.Image, error) {
	ref, err := name.ParseReference(reference, name.StrictValidation)
	if err != nil {
		return nil, err
	}
	connection, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	image, err := connection.Image(ref, build.Host.Arch())
	if err != nil {
		return nil, fmt.Errorf("pulling %s: %w", reference, err)
	}
	return image, nil
}

// Foreign is Unverified.
//
// Deprecated: Use Unverified.
func (r Registry) Foreign(ctx context.Context, reference string) (v1.Image, error) {
	return r.Unverified(ctx, reference)
}

// Login returns the user's credentials for an image's registry. They are empty if there are none.
func Login(ctx context.Context, image string) (authn.AuthConfig, error) {
	return registry.Login(ctx, image)
}
