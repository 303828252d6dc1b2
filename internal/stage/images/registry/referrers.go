package registry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The library reads only the first page of referrers. It also rewrites the fallback tag for each one that it adds,
// which fails where tags are immutable.

// maxReferrers bounds those of one digest, and their pages. A push adds fewer than ten.
const maxReferrers = 2000

// Referrers are the manifests that have one digest as their subject.
type Referrers struct {
	List []v1.Descriptor

	subject name.Digest
	inTag   bool // the registry has no referrers API, so clients keep the list under a tag
}

func (r Referrers) tag() name.Tag {
	return r.subject.Context().Tag(strings.Replace(r.subject.DigestStr(), ":", "-", 1))
}

// Outlives reports whether err is about a referrer that was deleted. A list under a tag goes on naming those.
func (r Referrers) Outlives(err error) bool { return r.inTag && IsNotFound(err) }

// withoutAPI are the answers of registries and proxies that do not serve referrers. To take them so hides nothing that
// kubecarry has stated, since all of that is under tags too.
var withoutAPI = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusNotAcceptable, http.StatusNotImplemented,
}

// Referrers lists them all, or fails.
func (s Client) Referrers(subject name.Digest) (Referrers, error) {
	found := Referrers{subject: subject}
	next := address(subject.Context(), "referrers", subject.DigestStr())
	for page := 0; next != nil; page++ {
		header, text, err := s.request(subject.Context(), http.MethodGet, next, nil)
		if page == 0 && (slices.Contains(withoutAPI, statusOf(err)) || strings.HasPrefix(header.Get("Content-Type"), "text/html")) {
			return s.referrersInTag(found)
		}
		if err == nil {
			err = found.add(text)
		}
		if err == nil {
			next, err = nextPage(next, header)
		}
		if err == nil && page == maxReferrers {
			err = fmt.Errorf("the list of referrers of %s does not end", subject)
		}
		if err != nil {
			return Referrers{}, err
		}
	}
	return found, nil
}

func (s Client) referrersInTag(found Referrers) (Referrers, error) {
	found.inTag = true
	index, err := s.Find(found.tag())
	if err == nil && index != nil {
		err = found.add(index.Manifest)
	}
	return found, err
}

func (r *Referrers) add(index []byte) error {
	page, err := v1.ParseIndexManifest(bytes.NewReader(index))
	if err != nil {
		return fmt.Errorf("the list of referrers of %s is damaged: %w", r.subject, err)
	}
	if r.List = append(r.List, page.Manifests...); len(r.List) > maxReferrers {
		return fmt.Errorf("%s has more referrers than the limit of %d", r.subject, maxReferrers)
	}
	return nil
}

var nextLink = regexp.MustCompile(`<([^>]*)>[^,]*rel="?next`)

func nextPage(this *url.URL, header http.Header) (*url.URL, error) {
	link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if link == nil {
		return nil, nil
	}
	next, err := this.Parse(link[1])
	if err == nil && next.Host != this.Host {
		err = fmt.Errorf("%s says that its list of referrers goes on at another host, %s", this.Host, next.Host)
	}
	return next, err
}

// Artifact is a manifest with a subject, and its blobs.
type Artifact struct {
	Manifest v1.Manifest
	Blobs    []v1.Layer
}

// ChangeReferrers adds artifacts to those that there are, and then removes others.
func (s Client) ChangeReferrers(there Referrers, add []Artifact, remove []v1.Hash) error {
	repository := there.subject.Context()
	list := slices.DeleteFunc(slices.Clone(there.List), func(d v1.Descriptor) bool { return slices.Contains(remove, d.Digest) })
	pusher, err := remote.NewPusher(s.Options...) // uploads a blob that they share only once
	if err != nil {
		return err
	}
	for _, artifact := range add {
		for _, blob := range artifact.Blobs {
			if err := pusher.Upload(s.ctx, repository, blob); err != nil {
				return err
			}
		}
		text, err := json.Marshal(artifact.Manifest)
		if err != nil {
			return err
		}
		digest, size, _ := v1.SHA256(bytes.NewReader(text)) // memory does not fail
		if _, _, err := s.request(repository, http.MethodPut, address(repository, "manifests", digest.String()), text); err != nil {
			return err
		}
		m := artifact.Manifest
		list = append(list, v1.Descriptor{MediaType: m.MediaType, Digest: digest, Size: size, ArtifactType: m.ArtifactType, Annotations: m.Annotations})
	}
	if there.inTag {
		text, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: list})
		if err != nil {
			return err
		}
		_, _, err = s.request(repository, http.MethodPut, address(repository, "manifests", there.tag().TagStr()), text)
		return err
	}
	for _, digest := range remove {
		if _, _, err := s.request(repository, http.MethodDelete, address(repository, "manifests", digest.String()), nil); err != nil && !IsNotFound(err) {
			return err
		}
	}
	return nil
}

func address(repository name.Repository, kind, id string) *url.URL {
	return &url.URL{Scheme: repository.Scheme(), Host: repository.RegistryStr(), Path: "/v2/" + repository.RepositoryStr() + "/" + kind + "/" + id}
}

// request sends a manifest, or none, and fails unless the answer is a success.
func (s Client) request(repository name.Repository, method string, to *url.URL, manifest []byte) (http.Header, []byte, error) {
	client, err := s.loggedIn(repository, method)
	if err != nil {
		return nil, nil, err
	}
	request, err := http.NewRequestWithContext(s.ctx, method, to.String(), bytes.NewReader(manifest))
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Accept", string(types.OCIImageIndex))
	if typed := new(struct{ MediaType string }); json.Unmarshal(manifest, typed) == nil {
		request.Header.Set("Content-Type", typed.MediaType)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if err := transport.CheckError(response, http.StatusOK, http.StatusCreated, http.StatusAccepted); err != nil {
		return nil, nil, err
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.Header, text, err
}

func (s Client) loggedIn(repository name.Repository, method string) (*http.Client, error) {
	scope := repository.Scope(map[string]string{
		http.MethodGet: transport.PullScope, http.MethodPut: transport.PushScope, http.MethodDelete: transport.DeleteScope,
	}[method])
	if client, found := s.logins.Load(repository.RegistryStr() + scope); found {
		return client.(*http.Client), nil
	}
	login, err := authn.Resolve(s.ctx, s.keychain, repository)
	if err != nil {
		return nil, err
	}
	authorized, err := transport.NewWithContext(s.ctx, repository.Registry, login, transport.NewUserAgent(s.transport, userAgent), []string{scope})
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: authorized}
	s.logins.Store(repository.RegistryStr()+scope, client)
	return client, nil
}
