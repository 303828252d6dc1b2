package evidence

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry/registrytest"
)

// hosted is a registry with the habits that a test gives it.
type hosted struct {
	prefix string
	store  http.Handler

	mu    sync.Mutex
	habit registrytest.Habit
}

func startHosted(t *testing.T, referrersAPI bool, habit registrytest.Habit) *hosted {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	h := &hosted{store: registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithReferrersSupport(referrersAPI)), habit: habit}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.habit == nil || !h.habit(h.store, w, r) {
			h.store.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	h.prefix = server.Listener.Addr().String() + "/k8s"
	return h
}

func (h *hosted) set(habit registrytest.Habit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.habit = habit
}

// paging lists one referrer a page, and hides every tag of a signature or an attestation.
func paging(store http.Handler, w http.ResponseWriter, r *http.Request) bool {
	if !strings.Contains(r.URL.Path, "/referrers/") {
		return registrytest.Answering(http.StatusNotFound, `/manifests/sha256-`)(store, w, r)
	}
	index, page := ok(v1.ParseIndexManifest(registrytest.Peek(store, r).Body)), r.URL.Query().Get("after")
	var next []v1.Descriptor
	for _, d := range index.Manifests {
		if d.Digest.Hex > page && (next == nil || d.Digest.Hex < next[0].Digest.Hex) {
			next = []v1.Descriptor{d}
			w.Header().Set("Link", fmt.Sprintf(`<%s?after=%s>; rel="next"`, r.URL.Path, d.Digest.Hex))
		}
	}
	index.Manifests = next
	must(json.NewEncoder(w).Encode(index))
	return true
}

func TestEverythingIsPublishedOnEachKindOfRegistry(t *testing.T) {
	for name, h := range map[string]*hosted{
		"quay":                        startHosted(t, true, registrytest.Quay()),
		"artifactory":                 startHosted(t, false, registrytest.Artifactory),
		"immutable":                   startHosted(t, true, registrytest.Immutable),
		"immutable with no referrers": startHosted(t, false, registrytest.Immutable),
		"one that rejects artifacts":  startHosted(t, false, registrytest.Answering(http.StatusBadRequest, `/referrers/|PUT .*/sha256-\w+$`)),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureOfOne(t)
			complete := Gate{Require: RequireAll, Platform: amd64}
			image := f.push(h.prefix)
			f.expect(complete, image, "no signed results")
			f.passEverything()
			f.push(h.prefix)
			f.expect(complete, image, "")

			f.add(image, rotation(f.Key, otherKey()))
			complete.Keys = []sign.PublicKey{otherKey().PublicKey}
			f.expect(complete, image, "")

			f.verify(row("quota", false))
			f.push(h.prefix)
			f.expect(Gate{}, image, "the proof fails on patched")
			f.add(image, revocation(otherKey()))
			f.add(image, revocation(f.Key))
			f.expect(complete, image, "was revoked")
			f.expect(Gate{AllowFailed: true}, image, "was revoked")

			h.set(registrytest.Answering(http.StatusTeapot, `^(PUT|POST|PATCH)`))
			f.push(h.prefix) // has nothing left to do
		})
	}
}

func TestARegistryThatCreatesNoRepositoryIsExplained(t *testing.T) {
	f := newFixture(t)
	h := startHosted(t, true, func(_ http.Handler, w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, build.Scheduler) {
			return registrytest.Refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
		}
		return r.URL.Path != "/v2/" && registrytest.Refuse(w, http.StatusNotFound, "NAME_UNKNOWN")
	})
	_, err := images.Registry{}.Push(t.Context(), f.Release, images.Prefix(h.prefix))
	expect(t, err, "lacks these:\n  k8s/kube-apiserver\n  k8s/aws-cloud-controller-manager\nCreate them")
}

func TestATagThatMayNotBeReadIsNotMoved(t *testing.T) {
	f, h := newFixtureOfOne(t), startHosted(t, true, nil)
	image := f.push(h.prefix)
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		h.set(registrytest.Answering(status, `GET .*/manifests/v1`))
		_, err := images.Registry{}.Push(t.Context(), newFixtureOfOne(t).Release, images.Prefix(h.prefix))
		expect(t, err, "refused access")
	}
	h.set(nil)
	if tag, digest, _ := strings.Cut(image, "@"); ok(crane.Digest(tag)) != digest {
		t.Error("the tag was moved")
	}
}

func TestARevocationThatCannotBeReadIsNotNone(t *testing.T) {
	f, h := newFixtureOfOne(t), startHosted(t, true, nil)
	image := f.push(h.prefix)
	f.add(image, revocation(f.Key))
	for _, pattern := range []string{`\.revoked\.1$`, `\.att$`, `\.revoked\.2$|/tags/list`} {
		for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
			h.set(registrytest.Answering(status, pattern))
			f.expect(Gate{}, image, "cannot read")
		}
	}
	// Any one of the three places is enough.
	for _, pattern := range []string{`\.att$|/referrers/`, `\.revoked|/referrers/`, `\.revoked|\.att$`} {
		h.set(registrytest.Answering(http.StatusNotFound, pattern))
		f.expect(Gate{}, image, "was revoked")
	}
	h.set(paging)
	f.expect(Gate{}, image, "was revoked")
	f.expect(Gate{AllowRevoked: true}, image, "") // the referrers alone hold all that the gate needs

	// A referrer that is listed, and is not there.
	h.set(func(store http.Handler, w http.ResponseWriter, r *http.Request) bool {
		lost := strings.Contains(r.URL.Path, "/manifests/sha256:") && strings.Contains(registrytest.Peek(store, r).Body.String(), images.RevocationType)
		return lost && registrytest.Refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN") || paging(store, w, r)
	})
	f.expect(Gate{}, image, "its referrer sha256:")
}

func TestAProxyThatDoesNotServeReferrersHidesNothing(t *testing.T) {
	f, h := newFixtureOfOne(t), startHosted(t, true, registrytest.Immutable)
	image := f.push(h.prefix)
	f.verify(row("quota", false))
	f.push(h.prefix)
	webPage := func(_ http.Handler, w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/referrers/") && ok(io.WriteString(w, "<html></html>")) > 0
	}
	for _, habit := range []registrytest.Habit{
		registrytest.Answering(http.StatusForbidden, `/referrers/`), registrytest.Answering(http.StatusNotImplemented, `/referrers/`), webPage,
	} {
		h.set(habit)
		f.expect(Gate{AllowFailed: true}, image, "")
		f.expect(Gate{}, image, "the proof fails on patched")
	}
}

func TestADeletedReferrerDoesNotBlockTheImage(t *testing.T) {
	f, h := newFixtureOfOne(t), startHosted(t, false, nil)
	image := f.push(h.prefix)
	h.set(func(store http.Handler, w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/sha256-"+ok(f.indexes[build.APIServer].Digest()).Hex) {
			return false
		}
		list := ok(v1.ParseIndexManifest(registrytest.Peek(store, r).Body))
		deleted := v1.Descriptor{MediaType: list.Manifests[0].MediaType, Digest: v1.Hash{Algorithm: "sha256", Hex: strings.Repeat("0", 64)}}
		list.Manifests = append(list.Manifests, deleted)
		return json.NewEncoder(w).Encode(list) == nil
	})
	f.expect(Gate{}, image, "")
}

func TestAPushWithANewKeyDoesNotBringBackARevokedImage(t *testing.T) {
	f, prefix := newFixtureOfOne(t), startRegistry(t)
	f.add(f.push(prefix), revocation(f.Key))
	f.add(f.Release.Dir, rotation(f.Key, otherKey()))
	must(f.Release.SetPublicKey(t.Context(), otherKey().PublicKey))
	_, err := images.Registry{}.Push(t.Context(), f.Release, images.Prefix(prefix))
	expect(t, err, "the registry holds a revocation")
}

func TestANodeLeavesTheLayersToItsRuntime(t *testing.T) {
	f, h := newFixtureOfOne(t), startHosted(t, true, nil)
	image := f.push(h.prefix)
	index := f.indexes[build.APIServer]
	layer := ok(ok(index.Image(ok(images.Digests(index))[1])).Manifest()).Layers[0].Digest
	h.set(registrytest.Answering(http.StatusForbidden, layer.Hex))
	f.expect(Gate{}, image, "cannot read")
	_, err := images.Registry{SkipLayers: true}.Verify(t.Context(), image, f.Key.PublicKey)
	expect(t, err, "")
}
