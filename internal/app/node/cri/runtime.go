// Package cri asks a node's container runtime for images and containers, as the kubelet does.
package cri

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// callTimeout bounds every call but a pull, so that a runtime that hangs cannot hold up a rollback.
var callTimeout = 15 * time.Second

var errNotFound = errors.New("the container is gone")

func silence(limit time.Duration) error { return fmt.Errorf("no answer for %s", limit) }

// Runtime is a connection to a container runtime.
type Runtime struct {
	Name, Version string

	socket     string
	connection *grpc.ClientConn
	images     api.ImageServiceClient
	containers api.RuntimeServiceClient
}

// Connect opens the runtime at unix:///PATH, or at PATH.
func Connect(ctx context.Context, endpoint string) (*Runtime, error) {
	r := &Runtime{}
	if err := r.connect(ctx, endpoint); err != nil {
		return nil, fmt.Errorf("cannot reach the container runtime at %s: %w\n"+
			"Run this as root on the node, and give the kubelet's containerRuntimeEndpoint with --runtime-endpoint.", endpoint, err)
	}
	return r, nil
}

func (r *Runtime) connect(ctx context.Context, endpoint string) (err error) {
	socket := strings.TrimPrefix(endpoint, "unix://")
	if strings.Contains(socket, "://") {
		return errors.New("it is not a Unix socket")
	}
	if r.socket, err = filepath.Abs(socket); err != nil {
		return err
	}
	retry := backoff.DefaultConfig
	retry.MaxDelay = time.Second // the runtime may be restarted while we wait for a container
	r.connection, err = grpc.NewClient("unix://"+r.socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: callTimeout}),
		grpc.WithUnaryInterceptor(bounded))
	if err != nil {
		return err
	}
	r.images, r.containers = api.NewImageServiceClient(r.connection), api.NewRuntimeServiceClient(r.connection)
	version, err := r.containers.Version(ctx, &api.VersionRequest{})
	if err != nil {
		r.Close()
		return err
	}
	r.Name, r.Version = version.RuntimeName, version.RuntimeVersion
	return nil
}

// bounded applies callTimeout, and keeps of an error only what the runtime said.
func bounded(ctx context.Context, method string, request, reply any, c *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method != api.ImageService_PullImage_FullMethodName {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, callTimeout, silence(callTimeout))
		defer cancel()
	}
	err := call(ctx, method, request, reply, c, options...)
	if err == nil {
		return nil
	}
	if deadline, limited := ctx.Deadline(); limited && time.Now().After(deadline) {
		<-ctx.Done() // the runtime is told the deadline, and can end the call just before our own timer fires
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case status.Code(err) == codes.NotFound && method == api.RuntimeService_ContainerStatus_FullMethodName:
		return errNotFound
	default:
		return errors.New(status.Convert(err).Message())
	}
}

// Close ends the connection.
func (r *Runtime) Close() { _ = r.connection.Close() }
