// Package registrytest gives a registry the habits of hosted ones, for tests.
package registrytest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
)

// Habit answers a request, or leaves it to the store by returning false.
type Habit func(store http.Handler, w http.ResponseWriter, r *http.Request) bool

// Refuse answers with one of the registry API's errors.
func Refuse(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors": [{"code": %q}]}`, code)
	return true
}

// Peek is the store's answer to a GET of the request's path.
func Peek(store http.Handler, r *http.Request) *httptest.ResponseRecorder {
	answer, request := httptest.NewRecorder(), httptest.NewRequestWithContext(r.Context(), http.MethodGet, r.URL.Path, nil)
	request.Header.Set("Accept", "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json")
	store.ServeHTTP(answer, request)
	return answer
}

// Answering gives the status to the requests whose method and path match.
func Answering(status int, pattern string) Habit {
	match := regexp.MustCompile(pattern)
	return func(_ http.Handler, w http.ResponseWriter, r *http.Request) bool {
		return match.MatchString(r.Method+" "+r.URL.Path) && Refuse(w, status, "DENIED")
	}
}

var repositoryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags|referrers)/`)

// Quay wants a token, and denies access to a repository until a token has been asked for to push to it.
func Quay() Habit {
	var made sync.Map
	return func(_ http.Handler, w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/token" {
			for _, scope := range r.URL.Query()["scope"] {
				if parts := strings.Split(scope, ":"); len(parts) == 3 && strings.Contains(parts[2], "push") {
					made.Store(parts[1], true)
				}
			}
			fmt.Fprint(w, `{"token": "any"}`)
			return true
		}
		exists := true
		if found := repositoryPath.FindStringSubmatch(r.URL.Path); found != nil {
			_, exists = made.Load(found[1])
		}
		if exists && r.Header.Get("Authorization") != "" {
			r.Header.Del("Authorization")
			return false
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="quay"`, r.Host))
		return Refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
	}
}

// Artifactory answers 403 for a manifest that is missing.
func Artifactory(store http.Handler, w http.ResponseWriter, r *http.Request) bool {
	return r.Method != http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") && Peek(store, r).Code == http.StatusNotFound &&
		Refuse(w, http.StatusForbidden, "DENIED")
}

// Immutable lets no tag be written twice.
func Immutable(store http.Handler, w http.ResponseWriter, r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") && !strings.Contains(r.URL.Path, ":") &&
		Peek(store, r).Code == http.StatusOK && Refuse(w, http.StatusBadRequest, "TAG_INVALID")
}

// ECR has no repository, and creates none.
func ECR(_ http.Handler, w http.ResponseWriter, r *http.Request) bool {
	return repositoryPath.MatchString(r.URL.Path) && Refuse(w, http.StatusNotFound, "NAME_UNKNOWN")
}
