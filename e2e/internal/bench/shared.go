//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/child"
)

// The benchmark has a network namespace to itself, so the port is free.
const cacheServer = "127.0.0.1:31364"

// shareCache runs two builders that start with nothing, and have only a cache server in common.
func shareCache(ctx context.Context, dir string) (rows []row, err error) {
	serving, stop := context.WithCancel(ctx)
	defer stop()
	server := child.Command(serving, "go-cacher-server", "--listen", cacheServer, "--cache-dir", filepath.Join(dir, "builders", "server"))
	if err := server.Start(); err != nil {
		return nil, err
	}
	defer func() { stop(); _ = server.Wait() }()
	if err := awaitListener(ctx, cacheServer); err != nil {
		return nil, err
	}

	var built [][]images.Reference
	for _, name := range []string{"first", "second"} {
		b := kubecarry(dir, name)
		b.name = "kubecarry"
		b.env = append(b.env, fmt.Sprintf("GOCACHEPROG=go-cacher --cache-server http://%s --cache-dir '%s'", cacheServer, filepath.Join(b.home, "local")))
		r, err := b.time(ctx, name+" builder on a shared cache", filepath.Join(dir, "newer"))
		if err != nil {
			return rows, err
		}
		rows, built = append(rows, r), append(built, b.images)
	}
	if len(built[0]) == 0 || !slices.Equal(built[0], built[1]) {
		return rows, fmt.Errorf("the two builders got other digests:\n%v\n%v", built[0], built[1])
	}
	return rows, nil
}

func awaitListener(ctx context.Context, address string) (err error) {
	for range 100 {
		var conn net.Conn
		if conn, err = new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close()
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}
