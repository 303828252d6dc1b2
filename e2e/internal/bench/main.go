//go:build linux

// Bench times kubecarry, upstream's own build and ko on the same source. scripts/bench.sh prepares its folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// step is a case of the benchmark. Each starts from the caches that the one before left.
type step struct{ name, kit string }

var steps = []step{{"cold", "older"}, {"next patch release", "newer"}, {"nothing changed", "newer"}, {"one line of a controller", "edited"}}

func main() {
	only := flag.String("only", "kubecarry,upstream,ko", "the builders to run; shared is kubecarry twice, on one cache server")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	rows, err := run(ctx, flag.Arg(0), strings.Split(*only, ","))
	stop()
	if err := errors.Join(err, printTable(os.Stdout, rows)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string, only []string) (rows []row, err error) {
	base, stopRegistry, err := serveBase()
	if err != nil {
		return nil, err
	}
	defer stopRegistry()
	peers, err := peerEnv(ctx, filepath.Join(dir, steps[0].kit))
	if err != nil {
		return nil, err
	}
	builders := slices.DeleteFunc([]*builder{kubecarry(dir, "kubecarry"), upstreamBuild(dir, peers), ko(dir, base, peers)},
		func(b *builder) bool { return !slices.Contains(only, b.name) })
	// The builders take turns at each case, so that a machine whose speed drifts treats them alike.
	for _, s := range steps {
		for _, b := range builders {
			r, err := b.time(ctx, s.name, filepath.Join(dir, s.kit))
			if err != nil {
				return rows, err
			}
			rows = append(rows, r)
		}
	}
	if slices.Contains(only, "shared") {
		shared, err := shareCache(ctx, dir)
		return append(rows, shared...), err
	}
	return rows, nil
}
