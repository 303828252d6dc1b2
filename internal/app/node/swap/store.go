package swap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
)

// The runtime's store of images: getting them in, and keeping them there.

const (
	// lookupTime is how long containerd's CRI may lag behind its ctr.
	lookupTime = 10 * time.Second
	// loginTimeout bounds a credential helper.
	loginTimeout = time.Minute
)

// pullError is an image that the kubelet would have to pull, and that cannot be pulled.
type pullError struct{ error }

// fetch gets the offer's images into the runtime, under the very references that the manifests will hold.
func (s *session) fetch(ctx context.Context, o offer) error {
	for _, t := range o.targets {
		image, err := s.runtime.Image(ctx, t.image())
		switch {
		case err != nil:
			return err
		case image.ID != "":
			continue
		case o.local:
			err = s.load(ctx, t)
		default:
			if err = s.pull(ctx, t.image()); err != nil {
				err = fmt.Errorf("%w\nThe runtime pulls with its own CA and proxy settings, which --ca-file does not change.", err)
			}
		}
		if err != nil {
			return err
		}
		if !s.eventually(ctx, t.image(), func(id string, _ bool) bool { return id != "" }, lookupTime) {
			return fmt.Errorf("%s loaded the image, but does not find it as %s, so the kubelet would not either\n"+
				"Check that --runtime-endpoint is the kubelet's.", s.runtime.Name, t.image())
		}
	}
	return nil
}

func (s *session) eventually(ctx context.Context, reference string, holds func(id string, pinned bool) bool, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); ; {
		if image, err := s.runtime.Image(ctx, reference); err == nil && holds(image.ID, image.Pinned) {
			return true
		}
		if time.Now().After(deadline) || pause(ctx) != nil {
			return false
		}
	}
}

func (s *session) pull(ctx context.Context, image string) error {
	s.Progress.Stage("pulling %s", image)
	credentials, err := login(ctx, image)
	if ref, bad := name.ParseReference(image); err == nil && bad == nil && credentials == (authn.AuthConfig{}) {
		credentials, err = s.Kubelet.Login(ctx, ref.Context())
	}
	if err != nil {
		return fmt.Errorf("the credentials for %s: %w", image, err)
	}
	return s.runtime.Pull(ctx, image, credentials)
}

// login does not wait for a credential helper that hangs, which the library would.
func login(ctx context.Context, image string) (authn.AuthConfig, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("Docker's credential helper gave no answer for %s", loginTimeout))
	defer cancel()
	var credentials authn.AuthConfig
	done := make(chan error, 1)
	go func() {
		var err error
		credentials, err = images.Login(ctx, image)
		done <- err
	}()
	select {
	case err := <-done:
		return credentials, err
	case <-ctx.Done():
		return authn.AuthConfig{}, context.Cause(ctx)
	}
}

func (s *session) load(ctx context.Context, t target) error {
	if err := s.runtime.CheckContainerd(); err != nil {
		return fmt.Errorf("cannot load images from a file: %w\nPush them to a registry with `kubecarry images push`, and give that as --from.", err)
	}
	s.Progress.Stage("loading %s", t.image())
	// The runtime looks NAME:TAG@DIGEST up as NAME@DIGEST, a name that an import does not give by itself.
	names := []string{t.repository + ":" + t.tag, t.repository + "@" + t.signed.Digest.String()}
	archive, w := io.Pipe()
	defer archive.Close()
	go func() { w.CloseWithError(t.signed.WriteArchive(w, names, build.Host)) }()
	if err := s.runtime.Import(ctx, archive); err != nil {
		return fmt.Errorf("loading %s: %w", t.image(), err)
	}
	return nil
}

// checkStartable makes sure that the kubelet could start the manifest's container from the image.
func (s *session) checkStartable(ctx context.Context, m staticpod.Manifest, reference string) error {
	if s.runtime == nil {
		return errors.New("the container runtime does not answer")
	}
	image, err := s.runtime.Image(ctx, reference)
	switch {
	case err != nil:
		return err
	case image.ID == "":
		if err := s.pull(ctx, reference); err != nil {
			return pullError{fmt.Errorf("the image %s is no longer on this node, and %w", reference, err)}
		}
	case m.Container().ImagePullPolicy == corev1.PullAlways:
		if err := s.pull(ctx, reference); err != nil {
			return pullError{fmt.Errorf("%s has imagePullPolicy: Always, and %w", m.Path, err)}
		}
	}
	return nil
}

// pin shields from garbage collection the images that the journal needs, and releases those that it no longer does.
// It returns the ones that stay exposed. The caller saves the journal.
func (s *session) pin(ctx context.Context) (exposed []string) {
	needed, pins := s.journal.needed(), s.journal.Pins
	if s.runtime == nil || s.runtime.CheckContainerd() != nil {
		return needed
	}
	for _, reference := range slices.Sorted(maps.Keys(pins)) {
		if name := pins[reference]; !slices.Contains(needed, reference) {
			delete(pins, reference)
			if !slices.Contains(slices.Collect(maps.Values(pins)), name) {
				_ = s.runtime.Label(ctx, name, false) // it may be gone, and a pin too many harms nothing
			}
		}
	}
	for _, reference := range needed {
		image, err := s.runtime.Image(ctx, reference)
		if err == nil && (image.Pinned || image.ID == "") {
			continue
		}
		if len(image.Names) > 0 && s.runtime.Label(ctx, image.Names[0], true) == nil {
			pins[reference] = image.Names[0]
		}
		exposed = append(exposed, reference)
	}
	deadline := time.Now().Add(2 * pollInterval)
	return slices.DeleteFunc(exposed, func(reference string) bool {
		return s.eventually(ctx, reference, func(_ string, pinned bool) bool { return pinned }, time.Until(deadline))
	})
}

// keep is pin, for the moment at which images have been added.
func (s *session) keep(ctx context.Context) error {
	switch exposed := s.pin(ctx); {
	case len(exposed) == 0:
	case len(exposed) == len(s.journal.needed()):
		s.Progress.Note("%s %s does not pin images here, so the kubelet may remove those that are not in use when the disk fills",
			s.runtime.Name, s.runtime.Version)
	default:
		s.Progress.Note("these images could not be pinned, so the kubelet may remove them when the disk fills: %s", strings.Join(exposed, ", "))
	}
	return s.save()
}
