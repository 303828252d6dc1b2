// Package gotool runs one exact Go toolchain in an environment that cannot change what it builds.
package gotool

import (
	"context"
	"encoding/json"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/child"
)

// oldest is the first go command that can fetch another toolchain.
const oldest = "go1.21"

// settings are the user's Go settings that say where modules and cached results come from, never what is built.
var settings = []string{
	"GOAUTH", "GOCACHE", "GOCACHEPROG", "GOINSECURE", "GOMODCACHE", "GONOPROXY", "GONOSUMDB",
	"GOPATH", "GOPRIVATE", "GOPROXY", "GOSUMDB", "GOTMPDIR", "GOVCS",
}

// inherited is the rest of the environment that the go command sees.
var inherited = []string{
	"HOME", "PATH", "TMPDIR", "XDG_CONFIG_HOME", "NETRC", "SSH_AUTH_SOCK", "SSL_CERT_DIR", "SSL_CERT_FILE",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// Go is a toolchain and the environment that it runs in.
type Go struct {
	Version string // go1.26.8
	path    string
	env     []string
	modules string // the module cache
}

// Find returns the named toolchain. When the installed go command is another, it fetches that one as a module.
func Find(ctx context.Context, toolchain string) (Go, error) {
	path, err := exec.LookPath("go")
	if err != nil {
		return Go{}, fmt.Errorf("the go command is not on PATH\nInstall %s or newer from https://go.dev/dl/", oldest)
	}
	// This one call sees the whole environment, and so also what `go env -w` has stored.
	user := Go{path: path, env: os.Environ()}.With("GOTOOLCHAIN=local", "GOFLAGS= ", "GOWORK=off", "GOEXPERIMENT=none")
	values, err := user.read(ctx, append([]string{"GOVERSION"}, settings...)...)
	if err != nil {
		return Go{}, fmt.Errorf("%w\nRepair the Go installation at %s", err, path)
	}
	installed, _, _ := strings.Cut(strings.TrimPrefix(values["GOVERSION"], "devel "), " ")
	if version.Compare(installed, oldest) < 0 {
		return Go{}, fmt.Errorf("%s is too old (%s)\nInstall %s or newer from https://go.dev/dl/", path, installed, oldest)
	}

	g := Go{Version: toolchain, path: path, env: []string{"GOENV=off", "GOWORK=off", "CGO_ENABLED=0", "LC_ALL=C"}}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			g.env = append(g.env, name+"="+value)
		}
	}
	for _, name := range settings {
		g.env = append(g.env, name+"="+values[name])
	}
	g.modules = values["GOMODCACHE"]
	root, err := g.With("GOTOOLCHAIN="+toolchain).Fetch(ctx, "/", "env", "GOROOT")
	if err != nil {
		return Go{}, fmt.Errorf("the toolchain %s is not available: %w\n"+
			"Install it, or build with the Go that you have, which gives different digests: --toolchain %s", toolchain, err, installed)
	}
	g.path = filepath.Join(strings.TrimSpace(string(root)), "bin", "go")
	return g.With("GOTOOLCHAIN=local"), nil
}

// With returns g with more NAME=value settings, which win over earlier ones.
func (g Go) With(env ...string) Go {
	g.env = slices.Concat(g.env, env)
	return g
}

// Command prepares the go command to run in dir.
func (g Go) Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := child.Command(ctx, g.path, args...)
	cmd.Dir = dir
	cmd.Env = g.env
	return cmd
}

// Run runs the go command in dir and returns its standard output.
func (g Go) Run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return child.Output(g.Command(ctx, dir, args...))
}

func (g Go) read(ctx context.Context, names ...string) (map[string]string, error) {
	out, err := g.Run(ctx, "/", append([]string{"env", "-json"}, names...)...)
	if err != nil {
		return nil, err
	}
	var values map[string]string
	err = json.Unmarshal(out, &values)
	return values, err
}
