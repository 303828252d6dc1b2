package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/rogpeppe/go-internal/testscript"
)

// testRegistry has TLS and a password, keeps a log, and fails when told to.
type testRegistry struct {
	server *httptest.Server
	store  http.Handler

	mu      sync.Mutex
	served  []string
	refused *regexp.Regexp
	flaky   map[string]int // how often each method has been seen, once it is flaky
}

var registries sync.Map // by script

// registry start | refuse REGEXP | flaky | log | base
func registryCommand(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "start" {
		registries.Store(ts, startRegistry(ts))
		return
	}
	found, _ := registries.Load(ts)
	r := found.(*testRegistry)
	if args[0] == "base" {
		r.pushBase(ts)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch args[0] {
	case "refuse":
		r.refused = regexp.MustCompile(args[1])
	case "flaky":
		r.flaky = map[string]int{}
	case "log": // since the last one
		fmt.Fprintln(ts.Stdout(), strings.Join(r.served, "\n"))
		r.served = nil
	default:
		ts.Fatalf("unknown: registry %s", args[0])
	}
}

func startRegistry(ts *testscript.TestScript) *testRegistry {
	quiet := log.New(io.Discard, "", 0)
	r := &testRegistry{store: registry.New(registry.Logger(quiet)), refused: regexp.MustCompile("^$")}
	r.server = httptest.NewUnstartedServer(r)
	r.server.Config.ErrorLog = quiet
	r.server.StartTLS()
	ts.Defer(r.server.Close)
	ts.Setenv("REGISTRY", r.server.Listener.Addr().String())
	ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}), 0o666))
	return r
}

func (r *testRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if user, password, _ := request.BasicAuth(); user != "pusher" || password != "secret" {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	} else if status := r.failure(request); status != 0 {
		_, _ = io.Copy(io.Discard, request.Body) // so that a retry must send it again
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
	} else {
		r.store.ServeHTTP(w, request)
	}
}

// failure is the status to fail the request with, or 0 to serve it.
func (r *testRegistry) failure(request *http.Request) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	line := request.Method + " " + request.URL.Path
	if r.refused.MatchString(line) {
		return http.StatusBadRequest
	}
	if r.flaky != nil {
		r.flaky[request.Method]++
		if failures := []int{429, 503, 500, 502}; r.flaky[request.Method] <= len(failures) {
			return failures[r.flaky[request.Method]-1]
		}
	}
	r.served = append(r.served, line)
	return 0
}

// pushBase stores an image with Docker's media types, and names it in $BASE.
func (r *testRegistry) pushBase(ts *testscript.TestScript) {
	image := ok(crane.Image(map[string][]byte{"from-the-base": nil}))
	config := ok(image.ConfigFile())
	config.OS, config.Architecture = "linux", ts.Getenv("GOARCH")
	image = ok(mutate.ConfigFile(image, config))
	ref := ts.Getenv("REGISTRY") + "/base@" + ok(image.Digest()).String()
	ts.Check(crane.Push(image, ref,
		crane.WithTransport(r.server.Client().Transport), crane.WithAuth(&authn.Basic{Username: "pusher", Password: "secret"})))
	ts.Setenv("BASE", ref)
}
