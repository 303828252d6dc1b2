package cri

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"google.golang.org/grpc"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"
)

type fakeRuntime struct {
	api.UnimplementedRuntimeServiceServer
	api.UnimplementedImageServiceServer
	silent atomic.Bool
	auth   atomic.Pointer[api.AuthConfig]
}

func (*fakeRuntime) Version(context.Context, *api.VersionRequest) (*api.VersionResponse, error) {
	return &api.VersionResponse{RuntimeName: "containerd"}, nil
}

func (f *fakeRuntime) PullImage(_ context.Context, request *api.PullImageRequest) (*api.PullImageResponse, error) {
	f.auth.Store(request.Auth)
	return &api.PullImageResponse{}, nil
}

// start runs a fake runtime in a new current folder, with a shell script as its ctr.
func start(t *testing.T, ctr string) (*fakeRuntime, *Runtime) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	if err := os.WriteFile("ctr", []byte("#!/bin/sh\n"+ctr), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", "s")
	if err != nil {
		t.Fatal(err)
	}
	fake := &fakeRuntime{}
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if fake.silent.Load() {
			<-t.Context().Done()
		}
		return handle(ctx, request)
	}))
	api.RegisterRuntimeServiceServer(server, fake)
	api.RegisterImageServiceServer(server, fake)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r, err := Connect(t.Context(), "s")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return fake, r
}

func TestAnIdentityTokenIsSentAlone(t *testing.T) {
	fake, r := start(t, "")
	err := r.Pull(t.Context(), "image", authn.AuthConfig{Username: "<token>", Auth: "PHRva2VuPjo=", IdentityToken: "refresh"})
	if got := fake.auth.Load(); err != nil || got.GetUsername() != "" || got.GetAuth() != "" || got.GetIdentityToken() != "refresh" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnImportLeavesUnpackingToTheRuntime(t *testing.T) {
	_, r := start(t, `echo "$@" >said; cat >>said`)
	err := r.Import(t.Context(), strings.NewReader("archive"))
	if said, _ := os.ReadFile("said"); err != nil || !strings.HasSuffix(string(said), "import --no-unpack -\narchive") {
		t.Errorf("got %v, and ctr got %q", err, said)
	}
}

func TestEveryCallGivesUpOnSilence(t *testing.T) {
	fake, r := start(t, "exec sleep 600")
	defer func(usual time.Duration) { callTimeout = usual }(callTimeout)
	callTimeout = 50 * time.Millisecond
	fake.silent.Store(true)
	ctx := t.Context()
	errorOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"Image":      errorOf(r.Image(ctx, "image")),
		"Containers": errorOf(r.Containers(ctx, "n", "p", "c")),
		"Log":        errorOf(r.Log(ctx, "id")),
		"Kill":       r.Kill(ctx, "id"),
		"Pull":       r.Pull(ctx, "image", authn.AuthConfig{}),
		"Import":     r.Import(ctx, strings.NewReader("archive")),
	} {
		if err == nil || !strings.Contains(err.Error(), "no answer for") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// lateTimer is a context whose deadline has passed, and whose timer has yet to fire.
type lateTimer struct{ context.Context }

func (lateTimer) Deadline() (time.Time, bool) { return time.Now().Add(-time.Millisecond), true }

func TestACallThatTheRuntimeEndsAtTheDeadlineCountsAsSilence(t *testing.T) {
	want := silence(time.Minute)
	ctx, fire := context.WithCancelCause(t.Context())
	reset := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
		time.AfterFunc(50*time.Millisecond, func() { fire(want) })
		return errors.New("stream terminated by RST_STREAM")
	}
	if err := bounded(lateTimer{ctx}, api.ImageService_PullImage_FullMethodName, nil, nil, nil, reset); !errors.Is(err, want) {
		t.Errorf("got %v", err)
	}
}
