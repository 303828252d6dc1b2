// Package clustertest gives slow tests a real cluster. The environment names its parts,
// and scripts/slow-go-test.sh sets it:
//
//	KUBECARRY_BUILT  a built release, with its stock build beside it (out/1.37 and out/1.37-stock)
//	KUBECARRY_NODE   cluster.Programs in JSON, as e2e/internal/nodeprograms prints them
//
// A test is skipped without them, or without root.
package clustertest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/verify/cluster"
)

// Start runs the stock images on one node, with no Services, until the test ends. A failed test keeps the logs.
func Start(tb testing.TB) *cluster.Cluster {
	tb.Helper()
	return start(tb, "-stock", 1)
}

// StartPatched is Start on the patched images.
func StartPatched(tb testing.TB) *cluster.Cluster {
	tb.Helper()
	return start(tb, "", 1)
}

// StartThree is Start with three control-plane nodes, behind haproxy.
func StartThree(tb testing.TB) *cluster.Cluster {
	tb.Helper()
	return start(tb, "-stock", 3)
}

func start(tb testing.TB, suffix string, controlPlanes int) *cluster.Cluster {
	tb.Helper()
	built, programs := os.Getenv("KUBECARRY_BUILT"), os.Getenv("KUBECARRY_NODE")
	if built == "" || programs == "" {
		tb.Skip("needs real images and a kubelet: run it with scripts/slow-go-test.sh")
	}
	if err := cluster.Check(); err != nil {
		tb.Skip(err)
	}
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	release, err := images.ReadRelease(filepath.Clean(built) + suffix)
	must(err)
	options := cluster.Options{Version: release.Sources[0].Version, ControlPlanes: controlPlanes}
	options.Images, err = cluster.ImagesOf(release)
	must(err)
	must(json.Unmarshal([]byte(programs), &options.Programs))
	options.Programs.Proxy, options.Programs.CoreDNS = "", ""
	options.Dir, err = os.MkdirTemp("", "cluster-")
	must(err)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("Logs are in %s", filepath.Join(options.Dir, "node-1", "log"))
		} else {
			must(os.RemoveAll(options.Dir))
		}
	})
	c, err := cluster.Start(tb.Context(), options)
	must(err)
	tb.Cleanup(c.Stop)
	return c
}
