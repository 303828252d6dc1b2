//go:build slow

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/verify"
)

// BenchmarkFixToNode times the worked example from `patches add` until the fixed controller leads on a real node.
// Run it with -benchtime 1x. The caches are those of an operator who has proved another fix to that controller before.
func BenchmarkFixToNode(b *testing.B) {
	realRelease(b)
	o := newOfflineOperator(b, "--empty", "--release", "1.37")
	// With the Go that stock is built with, the kit shares the packages that are compiled already.
	o.kubecarry("upstream", "pin", "--release", "1.37", "--toolchain", ok(images.ReadRelease(os.Getenv("KUBECARRY_BUILT")+"-stock")).Toolchain)
	must(b, os.MkdirAll(o.path("acme/scenarios"), 0o777))
	o.writeExample("earlier")
	o.kubecarry("patches", "add", "fix.patch", "--name", "earlier")
	o.kubecarry("verify", "--release", "1.37", "--changed")
	o.kubecarry("patches", "remove", "earlier")
	o.kubecarry("build", "--release", "1.37")

	n := startRealNode(b)
	defer n.startRegistry()()
	manager := fmt.Sprint("fix-", time.Now().Unix()) // no cache has the fix, its test or its scenario
	o.writeExample(manager)
	step := func(name string, run func()) {
		began := time.Now()
		run()
		b.ReportMetric(time.Since(began).Seconds(), "s-"+name)
	}
	onNode := func(args ...string) string {
		return n.run(0, "", kubecarry(args, "--ca-file="+realCA)...)
	}
	var rows []verify.Row
	var plan swap.Plan
	b.ResetTimer()
	step("total", func() {
		step("add", func() { o.kubecarry("patches", "add", "fix.patch") })
		step("build", func() { o.kubecarry("build", "--release", "1.37") })
		step("verify", func() { rows = answer[[]verify.Row](o, 0, "verify", "--release", "1.37", "--changed") })
		step("push", func() { onNode("images", "push", realRegistry+"/k8s", "--release=1.37", "--out="+o.path("out")) })
		step("swap", func() {
			must(b, json.Unmarshal([]byte(onNode("node", "swap", "--from="+realRegistry+"/k8s", "--key="+o.path("out/1.37/cosign.pub"),
				"--component="+build.ControllerManager, "-o=json")), &plan))
		})
	})
	b.StopTimer()

	for _, kind := range []string{"proof", string(verify.Tests)} {
		if !slices.ContainsFunc(rows, func(r verify.Row) bool { return string(r.Kind) == kind && !r.Stock.Passed && r.Patched.Passed }) {
			b.Errorf("no %s failed on stock and passed on patched: %+v", kind, rows)
		}
	}
	if len(plan.Steps) != 1 || plan.Steps[0].Role != swap.Leader {
		b.Errorf("the controller manager does not lead: %+v", plan.Steps)
	}
	core := n.cluster.Client.CoreV1()
	ok(core.Namespaces().Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, metav1.CreateOptions{}))
	n.await("a ConfigMap from the fixed controller", func(ctx context.Context) bool {
		made, err := core.ConfigMaps("shop").Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return err == nil && made.Labels["app.kubernetes.io/managed-by"] == manager
	})
}

// writeExample writes the worked example's patch and scenario, with another value for the label that it adds.
func (o operator) writeExample(manager string) {
	example := func(name string) []byte {
		return []byte(strings.ReplaceAll(string(ok(os.ReadFile("../examples/own-patch/"+name))), "kube-controller-manager", manager))
	}
	must(o, os.WriteFile(o.path("fix.patch"), example("root-ca-label.patch"), 0o666))
	must(o, os.WriteFile(o.path("acme/scenarios/root-ca-label"), example("scenarios/root-ca-label"), 0o777))
}
