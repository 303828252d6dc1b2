// Nodeprograms builds what a test cluster of release 1.37 runs on its nodes, and prints their paths as JSON.
// `kubecarry conformance --build-only` does that too, but also compiles upstream's test suite.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify/cluster"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "nodeprograms:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	release, err := upstream.Find(upstream.Curated, "1.37")
	if err != nil {
		return err
	}
	tool, err := gotool.Find(ctx, release.ToolchainFor(true))
	if err != nil {
		return err
	}
	cache, err := pipeline.CacheDir()
	if err != nil {
		return err
	}
	tree, err := upstream.Checkout(ctx, release.Sources[0], tool, cache, nil)
	if err != nil {
		return err
	}
	defer tree.Close()
	stock, err := patches.Apply(ctx, tree, nil)
	if err != nil {
		return err
	}
	programs, err := cluster.BuildPrograms(ctx, stock, cache, nil)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(programs)
}
