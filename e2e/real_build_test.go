//go:build slow

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/verify"
)

func binary(component string) string {
	return "out/1.37/bin/linux-" + build.Host.Arch() + "/" + component
}

// v1.37.3 taught the scheduler about a pod that is deleted and made again under the same name.
func TestRealKitProvesAndBuildsABackport(t *testing.T) {
	o := newOperator(t, "--empty", "--release", "1.37")
	o.kubecarry("upstream", "pin", "v1.37.2")
	o.kubecarry("patches", "add", o.backport(o.served("v1.37.2"), o.served("v1.37.3"), "pkg/scheduler"))
	rows := answer[[]verify.Row](o, 0, "verify", "--release", "1.37", "unit-tests")
	at := slices.IndexFunc(rows, func(r verify.Row) bool { return r.Kind == verify.Tests })
	if at < 0 {
		t.Fatalf("no row holds the patch's own tests: %+v", rows)
	}
	proof := rows[at]
	t.Logf("%s without it: %s; with it: %s", proof.Scenario, proof.Stock, proof.Patched)
	if !strings.Contains(proof.Stock.Measured, "TestUpdatePod") || proof.Stock.Passed || !proof.Patched.Passed {
		t.Errorf("got %+v", proof)
	}

	o.kubecarry("images", "verify", "out/1.37", "--key", "out/1.37/cosign.pub")
	if got := o.run(o.path(binary(build.Scheduler)), "--version"); got != "Kubernetes v1.37.2+acme.1\n" {
		t.Errorf("the scheduler says %q", got)
	}
	const logged = "Pod was recreated with a different UID"
	if !strings.Contains(o.read("pkg-scheduler.patch"), "+\t\tlogger.V(3).Info(\""+logged) || !strings.Contains(o.read(binary(build.Scheduler)), logged) {
		t.Error("the scheduler lacks the line that the backport adds")
	}
}

// Few packages import this module, so little is compiled again. As in a pull request, no hunk fits the work tree.
const cacheControlBump = `--- a/go.mod
+++ b/go.mod
@@ -1 +1 @@
-	github.com/pquerna/cachecontrol v0.1.0 // indirect
+	github.com/pquerna/cachecontrol v0.2.0 // indirect
--- a/vendor/modules.txt
+++ b/vendor/modules.txt
@@ -1 +1 @@
-# github.com/pquerna/cachecontrol v0.1.0
+# github.com/pquerna/cachecontrol v0.2.0
`

func TestRealKitBumpIsInTheBinaryAndTheSBOM(t *testing.T) {
	const bumped = "github.com/pquerna/cachecontrol"
	o := newOperator(t, "--release", "1.37")
	o.write("bump.diff", cacheControlBump)
	t.Log(o.kubecarry("patches", "add", "bump.diff"))
	o.kubecarry("build", "--release", "1.37", "--component", build.APIServer)
	if info := o.run("go", "version", "-m", binary(build.APIServer)); !strings.Contains(info, "\tdep\t"+bumped+"\tv0.2.0") {
		t.Errorf("go version -m says:\n%s", info)
	}
	attested := string(statements(openLayout(o.path("out/1.37/images/" + build.APIServer))))
	if !strings.Contains(attested, "pkg:golang/"+bumped+"@v0.2.0") || strings.Contains(attested, bumped+"@v0.1.0") {
		t.Errorf("the SBOM does not have %s at v0.2.0 alone", bumped)
	}
}

func TestRealKitBuildsPlainBinaries(t *testing.T) {
	asks := map[string][]string{
		build.Kubelet: {"--version"}, build.Proxy: {"--version"},
		build.Kubeadm: {"version", "-o", "short"}, build.Kubectl: {"version", "--client"},
	}
	o := newOperator(t, "--release", "1.37")
	built := answer[images.Release](o, 0, "build", "--release", "1.37", "--component", "kubelet,kube-proxy,kubeadm,kubectl")
	// kube-proxy has no image without a base. The other three are signed as archives.
	if len(built.Binaries) != len(asks) || len(built.Images) != len(asks)-1 || !strings.HasSuffix(built.Version, "+acme.1") {
		t.Fatalf("got %+v", built)
	}
	for component, args := range asks {
		if got := o.run(o.path(binary(component)), args...); !strings.Contains(got, built.Version+"\n") {
			t.Errorf("%s says %q, want %s", component, got, built.Version)
		}
	}
}
