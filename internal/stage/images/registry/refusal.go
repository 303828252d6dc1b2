package registry

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// statusOf is the HTTP status with which a registry refused, or 0.
func statusOf(err error) int {
	if refusal, is := errors.AsType[*transport.Error](err); is {
		return refusal.StatusCode
	}
	return 0
}

// IsNotFound reports whether the registry has answered that it lacks what was asked for.
func IsNotFound(err error) bool { return statusOf(err) == http.StatusNotFound }

// IsDenied reports whether the registry has refused access. Quay does so for a repository that does not exist.
func IsDenied(err error) bool {
	return statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden
}

// IsRejected reports whether the registry has answered that it will not do this. Registries do not agree on the status
// for an immutable tag, or for a kind of manifest that they do not know.
func IsRejected(err error) bool {
	status := statusOf(err)
	return status >= 400 && status < 500 && status != http.StatusUnauthorized
}

// IsNoRepository reports whether the registry has said that the repository does not exist.
func IsNoRepository(err error) bool {
	refusal, is := errors.AsType[*transport.Error](err)
	return is && slices.ContainsFunc(refusal.Errors, func(d transport.Diagnostic) bool { return d.Code == transport.NameUnknownErrorCode })
}

// Find fetches the manifest under a tag, or nil if there is no such tag.
//
// Artifactory answers 403 for a missing tag. So might a registry that hides one, so the list of tags decides.
func (s Client) Find(tag name.Tag) (*remote.Descriptor, error) {
	found, err := remote.Get(tag, s.Options...)
	if IsNotFound(err) {
		return nil, nil
	}
	if statusOf(err) != http.StatusForbidden {
		return found, err
	}
	tags, listErr := s.Tags(s.ctx, tag.Context())
	if listErr != nil {
		return nil, fmt.Errorf("%w; nor can the tags be listed, to see whether that one is only missing: %w", err, listErr)
	}
	// Only a push can meet a repository that has an image and no tag.
	if slices.Contains(tags, tag.TagStr()) || len(tags) == 0 && !s.Pushing {
		return nil, err
	}
	return nil, nil
}
