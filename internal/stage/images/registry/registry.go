// Package registry reaches registries, with retries and a limit on every wait. It knows nothing of signatures.
package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

// Client makes requests until its context ends. Credentials come from Docker's files and helpers.
type Client struct {
	Options []remote.Option
	Pushing bool // a repository may have no tag yet

	ctx       context.Context //nolint:containedctx // as in Options
	puller    *remote.Puller
	transport http.RoundTripper
	keychain  authn.Keychain
	logins    *sync.Map // an HTTP client for each scope
}

const userAgent = "kubecarry"

// Access says how to reach a registry.
type Access struct {
	CAFile     string // certificates to trust besides the system's
	Host       Host   // may be zero
	MoreLogins Logins // for a registry that Docker's files have no login for; may be nil
	Progress   progress.Func
}

// Logins gives the login for a repository, which is empty if there is none.
type Logins func(context.Context, name.Repository) (authn.AuthConfig, error)

// NewClient contacts nothing yet.
func (a Access) NewClient(ctx context.Context) (Client, error) {
	network := remote.DefaultTransport.(*http.Transport).Clone()
	network.TLSHandshakeTimeout = 0 // retrier has the limit, and must know of each silence
	network.TLSClientConfig = &tls.Config{}
	authorities := a.Host.authorities()
	if a.CAFile != "" {
		authorities = append(authorities, a.CAFile)
	}
	for _, file := range authorities {
		if err := trust(ctx, network.TLSClientConfig, file); err != nil {
			return Client{}, err
		}
	}
	if err := a.Host.configure(network.TLSClientConfig); err != nil {
		return Client{}, err
	}
	s := Client{ctx: ctx, transport: retrier{hostTransport{a.Host, network}, defaultLimits, a.Progress}, keychain: a, logins: &sync.Map{}}
	options := []remote.Option{
		remote.WithContext(ctx),
		remote.WithAuthFromKeychain(s.keychain),
		remote.WithUserAgent(userAgent),
		remote.WithTransport(s.transport),
		// retrier repeats requests. All that is left to the library is to begin an upload again.
		remote.WithRetryStatusCodes(),
		remote.WithRetryPredicate(needsNewUpload),
		remote.WithRetryBackoff(remote.Backoff{Duration: time.Second, Factor: 2, Steps: 4}),
	}
	puller, err := remote.NewPuller(options...) // logs in once for each repository
	s.Options, s.puller = append(options, remote.Reuse(puller)), puller
	return s, err
}

func trust(ctx context.Context, config *tls.Config, caFile string) error {
	text, err := textfile.ReadPath(ctx, caFile, 16)
	if err != nil {
		return fmt.Errorf("cannot read the CA file %s: %w", caFile, err)
	}
	if config.RootCAs == nil {
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return err
		}
	}
	if !config.RootCAs.AppendCertsFromPEM(text) {
		return fmt.Errorf("%s holds no certificate\nGive the CA in PEM form: -----BEGIN CERTIFICATE-----", caFile)
	}
	return nil
}

// Resolve is ResolveContext with no end but the limits of the helpers.
func (a Access) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return a.ResolveContext(context.Background(), target)
}

// ResolveContext takes Docker's login, or else one of MoreLogins.
func (a Access) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	login, err := keychain{defaultLimits.patience}.ResolveContext(ctx, target)
	repository, is := target.(name.Repository)
	if err != nil || login != authn.Anonymous || a.MoreLogins == nil || !is {
		return login, err
	}
	more, err := a.MoreLogins(ctx, repository)
	if err != nil || more == (authn.AuthConfig{}) {
		return login, err
	}
	return authn.FromConfig(more), nil
}

// Explain adds the way out of the failures that users meet most.
func Explain(err error, registry name.Registry) error {
	switch {
	case err == nil:
		return nil
	case IsDenied(err):
		return fmt.Errorf("%s refused access: %w\nSome registries also answer so for a repository that does not exist. "+
			"Check its name, and log in with an account that may use it: docker login %s",
			registry, err, registry)
	case strings.Contains(err.Error(), "x509:"):
		return fmt.Errorf("the certificate of %s is not trusted: %w\nGive its CA with --ca-file.", registry, err)
	case errors.As(err, new(*NetworkError)):
		return fmt.Errorf("%w\nCheck the name of the registry and the connection to it, and run this again.", err)
	}
	return err
}

// IsReadError reports whether err is about getting at the bytes, and not about what they are or that they are missing.
func IsReadError(err error) bool {
	return errors.As(err, new(*NetworkError)) || errors.Is(err, context.Canceled) ||
		errors.As(err, new(*transport.Error)) && !IsNotFound(err) ||
		errors.As(err, new(*fs.PathError)) && !errors.Is(err, fs.ErrNotExist)
}

// Bounds on a list of tags, whose pages are as many as the registry likes.
const (
	maxTags       = 100_000
	maxStalePages = 10
)

// Tags lists those of a repository. One that does not exist has none.
func (s Client) Tags(ctx context.Context, repository name.Repository) ([]string, error) {
	pages, err := s.puller.Lister(ctx, repository)
	if IsNotFound(err) { // of a later page that would be an error
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	tags := map[string]bool{}
	for stale := 0; pages.HasNext(); {
		page, err := pages.Next(ctx)
		if err != nil {
			return nil, err
		}
		before := len(tags)
		for _, tag := range page.Tags {
			tags[tag] = true
		}
		if stale++; len(tags) > before {
			stale = 0
		}
		const way = "Name the revision, so that no list is needed: --version v1.37.3+carry.1, for example."
		switch {
		case stale == maxStalePages:
			return nil, fmt.Errorf("the list of tags of %s does not end: %d pages in a row had no new tag\n%s", repository, stale, way)
		case len(tags) > maxTags:
			return nil, fmt.Errorf("%s has more tags than the limit of %d\n%s", repository, maxTags, way)
		}
	}
	return slices.Sorted(maps.Keys(tags)), nil
}

// Login returns the user's credentials for an image's registry. They are empty if there are none.
func Login(ctx context.Context, image string) (authn.AuthConfig, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	authenticator, err := authn.Resolve(ctx, keychain{defaultLimits.patience}, ref.Context())
	if err != nil {
		return authn.AuthConfig{}, err
	}
	login, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	return *login, nil
}

// Image fetches the image for linux on one architecture.
func (s Client) Image(ref name.Reference, arch string) (v1.Image, error) {
	image, err := remote.Image(ref, append(s.Options, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))...)
	return image, Explain(err, ref.Context().Registry)
}
