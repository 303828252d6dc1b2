package images

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubecarry/kubecarry/build"
)

// Foreign opens someone else's image, for this machine's platform. It checks no signature.
func (r Registry) Foreign(ctx context.Context, reference string) (v1.Image, error) {
	parsed, err := name.ParseReference(reference, name.StrictValidation)
	if err != nil {
		return nil, err
	}
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(parsed, append(s.options, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: build.Host.Arch()}))...)
	if err != nil {
		return nil, fmt.Errorf("pulling %s: %w", reference, explain(err, parsed.Context().Registry))
	}
	return image, nil
}
