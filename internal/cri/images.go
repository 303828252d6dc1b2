package cri

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Image is an image that the runtime holds. The zero Image is one that it does not.
type Image struct {
	ID     string
	Names  []string // by tag and by digest
	Pinned bool     // the kubelet's garbage collection leaves it alone
}

// Image looks a reference up just as the kubelet does before it decides to pull.
func (r *Runtime) Image(ctx context.Context, reference string) (Image, error) {
	reply, err := r.images.ImageStatus(ctx, &api.ImageStatusRequest{Image: &api.ImageSpec{Image: reference}})
	if err != nil {
		return Image{}, fmt.Errorf("asking %s for %s: %w", r.Name, reference, err)
	}
	found := reply.GetImage()
	return Image{ID: found.GetId(), Names: slices.Concat(found.GetRepoDigests(), found.GetRepoTags()), Pinned: found.GetPinned()}, nil
}

// Pull fetches an image. The runtime has none of the kubelet's credentials, so they are given here.
func (r *Runtime) Pull(ctx context.Context, reference string, login authn.AuthConfig) error {
	request := &api.PullImageRequest{Image: &api.ImageSpec{Image: reference}}
	if login != (authn.AuthConfig{}) {
		request.Auth = &api.AuthConfig{
			Username: login.Username, Password: login.Password, Auth: login.Auth,
			IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
		}
	}
	if _, err := r.images.PullImage(ctx, request); err != nil {
		return fmt.Errorf("%s cannot pull %s: %w", r.Name, reference, err)
	}
	return nil
}
