//go:build slow

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/verifytest"
)

// realRelease is the build that $KUBECARRY_BUILT names, such as out/1.37.
func realRelease(t testing.TB) images.Release {
	if os.Getenv("KUBECARRY_BUILT") == "" {
		t.Skip("needs a real build: set KUBECARRY_BUILT to its folder")
	}
	return ok(images.ReadRelease(ok(filepath.Abs(os.Getenv("KUBECARRY_BUILT")))))
}

func TestRealScripts(t *testing.T) {
	release := realRelease(t)
	// cosign and syft may try public hosts, and the scripts use a fixed port.
	if online() {
		t.Fatal("run this with no network: scripts/isolated.sh")
	}
	runScripts(t, "testdata/slow", []string{
		"OUT=" + filepath.Dir(release.Dir),
		"RELEASE=" + release.Release,
		"UPSTREAM=" + release.Sources[0].Version,
		"VERSION=" + release.Version,
		"TAG=" + release.Images[0].Tag,
	})
}

func TestTheAPIServerInTheImageReportsItsVersion(t *testing.T) {
	release := realRelease(t)
	binaries := verifytest.Patched(t)
	binaries[build.APIServer] = ok(ok(images.ReadLayout(release.ImageDir(build.APIServer))).Unpack(build.APIServer, build.Host, t.TempDir()))
	got := ok(verifytest.Start(t, binaries, controlplane.Config{}).Client().Discovery().ServerVersion())
	stamp := attest.Stamp{Component: build.APIServer, Platform: build.Host, Commit: got.GitCommit}
	if got.GitVersion != release.Version || !slices.Contains(release.Stamps, stamp) || got.Major+"."+got.Minor != release.Release {
		t.Errorf("/version says %#v, want %s at one of %v", got, release.Version, release.Stamps)
	}
	t.Logf("/version says %s", got)
}
