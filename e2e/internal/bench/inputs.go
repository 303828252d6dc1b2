//go:build linux

package main

import (
	"context"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/upstream"
)

// serveBase serves an image with no layers on loopback, since ko must pull a base.
func serveBase() (ref string, stop func(), err error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: build.Host.Arch(), RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return "", nil, err
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	ref = server.Listener.Addr().String() + "/bench/base"
	return ref, server.Close, crane.Push(base, ref)
}

// pinned is the version of Kubernetes in a kit that has one release.
func pinned(kit string) (string, error) {
	releases, err := upstream.List(os.DirFS(filepath.Join(kit, "upstream")))
	if err != nil {
		return "", err
	}
	return releases[0].Version(), nil
}

// peerEnv gives the other builders the Go that the kit pins.
func peerEnv(ctx context.Context, kit string) ([]string, error) {
	releases, err := upstream.List(os.DirFS(filepath.Join(kit, "upstream")))
	if err != nil {
		return nil, err
	}
	tool, err := gotool.Find(ctx, releases[0].Toolchain)
	if err != nil {
		return nil, err
	}
	root, err := tool.Run(ctx, "/", "env", "GOROOT")
	bin := filepath.Join(strings.TrimSpace(string(root)), "bin")
	return []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "GOROOT=", "GOTOOLCHAIN=local"}, err
}
