package images

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubecarry/kubecarry/build"
)

// What a node asks before it runs an image.

// Tags lists the tags of a component's repository. One that does not exist has none.
func (r Registry) Tags(ctx context.Context, prefix Prefix, component string) ([]string, error) {
	repository, err := prefix.repository(component)
	if err != nil {
		return nil, err
	}
	connection, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	tags, err := remote.List(repository, connection.options...)
	if isNotFound(err) {
		return nil, nil
	}
	return tags, explain(err, repository.Registry)
}

// Fetch opens a component's image in a registry. Unlike Open, it never takes the name for a folder's.
func (r Registry) Fetch(ctx context.Context, prefix Prefix, component, tag string) (Signed, error) {
	repository, err := prefix.repository(component)
	if err != nil {
		return Signed{}, err
	}
	connection, err := r.open(ctx)
	if err != nil {
		return Signed{}, err
	}
	s, err := connection.pull(repository.Tag(tag))
	return s, explain(err, repository.Registry)
}

// Login returns the user's credentials for an image's registry. They are empty if there are none.
func Login(ctx context.Context, image string) (authn.AuthConfig, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, ref.Context())
	if err != nil {
		return authn.AuthConfig{}, err
	}
	login, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	return *login, nil
}

// CheckPlatform fails unless the index has an image for the platform.
func (s Signed) CheckPlatform(platform build.Platform) error {
	images, err := platformImages(s.Index)
	if err != nil {
		return err
	}
	var others []string
	for _, image := range images {
		if image.platform == string(platform) {
			return nil
		}
		others = append(others, image.platform)
	}
	return fmt.Errorf("%s is built for %v, and this machine is %s\nBuild it with --platform %[3]s, under a higher --revision.",
		s.Name, others, platform)
}
