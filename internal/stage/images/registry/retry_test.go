package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
)

// quickLimits leave room for three silences, as the real ones do.
var quickLimits = limits{firstPause: time.Millisecond, silence: time.Second, patience: 3 * time.Second}

// serve starts a server, with HTTP/2 or without, whose handler is told which attempt this is.
func serve(t *testing.T, http2 bool, handle func(w http.ResponseWriter, r *http.Request, attempt int32)) (*http.Client, string) {
	var count atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, count.Add(1)) }))
	server.EnableHTTP2 = http2
	server.StartTLS()
	t.Cleanup(server.Close)
	return &http.Client{Transport: retrier{network: server.Client().Transport, limits: quickLimits}}, server.URL
}

func TestAnAnswerThatBreaksOffIsFetchedWholeOrIsANetworkError(t *testing.T) {
	var content []byte
	for i := range 5000 {
		content = strconv.AppendInt(content, int64(i), 10)
	}
	for _, c := range []struct {
		path                          string
		stall, lasting, ranges, http2 bool
	}{
		{path: "blobs/sha256:1"},
		{path: "blobs/sha256:1", ranges: true},
		{path: "blobs/sha256:1", lasting: true},
		{path: "blobs/sha256:1", stall: true, ranges: true, http2: true},
		{path: "blobs/sha256:1", stall: true, lasting: true},
		{path: "blobs/sha256:1", stall: true, lasting: true, http2: true},
		{path: "manifests/v1"},
		{path: "manifests/v1", stall: true, lasting: true},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			client, url := serve(t, c.http2, func(w http.ResponseWriter, r *http.Request, attempt int32) {
				if attempt > 1 && !c.lasting {
					if !c.ranges {
						r.Header.Del("Range")
					} else if r.Header.Get("Range") == "" {
						t.Error("the blob was fetched again from its start")
					}
					http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
					return
				}
				w.Header().Set("Content-Length", strconv.Itoa(len(content)))
				_, _ = w.Write(content[:len(content)/2])
				w.(http.Flusher).Flush()
				if c.stall {
					<-r.Context().Done()
				}
			})
			var got []byte
			response, err := client.Get(url + "/v2/a/" + c.path)
			if err == nil {
				defer response.Body.Close()
				got, err = io.ReadAll(response.Body)
			}
			switch {
			case !c.lasting && (err != nil || !bytes.Equal(got, content)):
				t.Errorf("got %d of %d bytes (%v)", len(got), len(content), err)
			case c.lasting && !errors.As(err, new(*NetworkError)), c.lasting && c.stall && !strings.Contains(err.Error(), "silent for 1s"):
				t.Errorf("got %v, want a network error", err)
			}
		})
	}
}

func TestRetryAfterIsReadAsSecondsOrAsADate(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0": 0, "Tue, 02 Jan 2001 10:00:30 GMT": 30 * time.Second,
		"Tue, 02 Jan 2001 09:00:00 GMT": time.Second, "-5": time.Second, "soon": time.Second, "99999999999999999999": time.Second,
	} {
		header := http.Header{"Retry-After": {value}, "Date": {"Tue, 02 Jan 2001 10:00:00 GMT"}}
		if got := retryAfter(header, time.Second); got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
	}
}

func TestAListOfTagsIsWholeOrAnError(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		switch r.URL.Path {
		case "/v2/paged/tags/list":
			if page < 29 {
				w.Header().Set("Link", fmt.Sprintf(`<?page=%d>; rel="next"`, page+1))
			}
		case "/v2/looping/tags/list":
			w.Header().Set("Link", fmt.Sprintf(`<?page=%d>; rel="next"`, (page+1)%3))
		case "/v2/broken/tags/list":
			w.Header().Set("Link", `</v2/absent/tags/list>; rel="next"`)
		case "/v2/absent/tags/list":
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(w, `{"tags": ["v%d"]}`, page)
	}))
	defer server.Close()
	for repository, want := range map[string]string{"paged": "30 <nil>", "absent": "0 <nil>", "looping": "does not end", "broken": "404"} {
		client, err1 := Access{}.NewClient(t.Context())
		named, err2 := name.NewRepository(server.Listener.Addr().String() + "/" + repository)
		if err := errors.Join(err1, err2); err != nil {
			t.Fatal(err)
		}
		tags, err := client.Tags(t.Context(), named)
		if got := fmt.Sprint(len(tags), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", repository, got, want)
		}
	}
}

func TestACredentialHelperThatDoesNotAnswerIsGivenUp(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"credsStore": "slow"}`), 0o666),
		os.WriteFile(filepath.Join(dir, "docker-credential-slow"), []byte("#!/bin/sh\nexec sleep 1\n"), 0o777)); err != nil {
		t.Fatal(err)
	}
	registry, err := name.NewRegistry("registry.invalid")
	if err == nil {
		_, err = keychain{50 * time.Millisecond}.ResolveContext(context.Background(), registry)
	}
	if err == nil || !strings.Contains(err.Error(), "gave no answer") {
		t.Errorf("got %v", err)
	}
}
