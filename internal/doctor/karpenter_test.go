package doctor

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

// raw adds an object of a kind or a version that client-go does not have.
func (w *world) raw(text string) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		panic(err)
	}
	w.objects = append(w.objects, object)
}

func (w *world) nodePool(spec string) {
	w.raw("{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {" + spec + "}}")
}

func byKarpenter(n *corev1.Node) *corev1.Node {
	n.Labels = map[string]string{"karpenter.sh/nodepool": "general", "karpenter.sh/initialized": "true"}
	return n
}

func TestKarpentersRules(t *testing.T) {
	const hold, pool = "karpenter.sh/do-not-disrupt", "nodepool/general"
	// with makes the idle node Karpenter's. A case may save the pool again, and the last one counts.
	with := func(version string, build func(w *world, idle *corev1.Node)) func(*world, *corev1.Node) {
		return func(w *world, idle *corev1.Node) {
			w.app("karpenter/karpenter", "busy").deployment.Spec.Template.Spec.Containers = []corev1.Container{{Image: "example.com/karpenter/controller:" + version}}
			w.nodePool("")
			build(w, byKarpenter(idle))
		}
	}
	is := func(build func(w *world)) func(*world, *corev1.Node) {
		return with("1.12.0", func(w *world, _ *corev1.Node) { build(w) })
	}
	pooled := func(spec string) func(*world, *corev1.Node) { return is(func(w *world) { w.web(); w.nodePool(spec) }) }
	timed := func(version string, age time.Duration) func(*world, *corev1.Node) {
		return with(version, func(w *world, _ *corev1.Node) {
			pod := w.web()
			pod.Annotations[hold], pod.Status.StartTime = "1h", ago(age)
		})
	}
	daemon := func(w *world) *corev1.Pod {
		pod := w.web()
		pod.OwnerReferences = ownedBy("apps/v1", "DaemonSet", "web")
		w.budget("shop/web", "web", 2, 2, 2)
		return pod
	}
	runScaleDown(t, []scaleDownCase{
		{name: "do-not-disrupt", build: is(func(w *world) { w.web().Annotations[hold] = "true" }), want: want{{webPod, hold}}},
		{name: "on the node", build: with("1.12.0", func(_ *world, n *corev1.Node) { n.Annotations[hold] = "true" }), want: want{{"node/idle", hold}}},
		{name: "for a while yet", build: timed("1.12.0", time.Minute), want: want{{webPod, "until 2026-03-01T12:59:00Z"}}},
		{name: "no longer", build: timed("1.12.0", 2*time.Hour)},
		{name: "a duration before 1.12", build: timed("1.8.0", time.Minute)},
		{name: "a duration and no version", build: timed("latest", time.Minute), state: scaledown.Unknown},
		{name: "cluster-autoscaler's rules do not apply", build: with("1.8.0", func(w *world, n *corev1.Node) {
			n.Annotations[annotation+"scale-down-disabled"] = "true"
			w.web().Annotations[annotation+"safe-to-evict"] = "false"
			w.pod("shop/bare", "idle").Spec.Volumes = []corev1.Volume{emptyDir("tmp", "")}
			w.dns()
			w.autoscaler("v1.30.0", "cluster-autoscaler", "--scale-down-enabled=false")
		})},
		{name: "it has no threshold", build: is(func(w *world) { w.web().Spec.Containers[0].Resources.Requests = amounts("memory=12Gi") })},
		{
			name:  "it may replace a node",
			build: is(func(w *world) { w.web().Spec.Containers[0].Resources.Requests = amounts("cpu=1500m") }),
			state: scaledown.Unknown, note: "cheaper",
		},
		{name: "a spent budget", build: is(func(w *world) { w.web(); w.budget("shop/web", "web", 2, 2, 2) }), want: want{{webPod, "allows no disruption"}}},
		{name: "AlwaysAllow", build: is(func(w *world) {
			unready(w.web())
			w.budget("shop/web", "web", 2, 1, 2).Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		})},
		{
			name:  "two budgets",
			build: is(func(w *world) { w.web(); w.budget("shop/a", "web", 2, 2, 1); w.budget("shop/b", "web", 2, 2, 1) }),
			want:  want{{webPod, "Karpenter does not try"}},
		},
		{name: "a DaemonSet's budget", build: is(func(w *world) { daemon(w) }), want: want{{webPod, "allows no disruption"}}},
		{name: "a pod that it would not evict", build: is(func(w *world) {
			daemon(w).Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		})},
		{name: "never", build: pooled("disruption: {consolidateAfter: Never}"), want: want{{pool, "Never"}}},
		{name: "when empty", build: pooled("disruption: {consolidationPolicy: WhenEmpty}"), want: want{{pool, "not empty"}}},
		{name: "and it is", build: is(func(w *world) { w.nodePool("disruption: {consolidationPolicy: WhenEmpty}") })},
		{name: "balanced", build: pooled("disruption: {consolidationPolicy: Balanced}"), state: scaledown.Unknown, note: "Balanced"},
		{name: "a fixed size", build: pooled("replicas: 2"), want: want{{pool, "spec.replicas"}}},
		{name: "a budget of 0", build: pooled(`disruption: {budgets: [{nodes: "0"}]}`), want: want{{pool, "allows 0 nodes"}}},
		{name: "for another reason", build: pooled(`disruption: {budgets: [{nodes: "0", reasons: [Drifted]}]}`)},
		{name: "at times", build: pooled(`disruption: {budgets: [{nodes: "0", schedule: "@daily", duration: 8h}]}`), state: scaledown.Unknown, note: "@daily"},
		{name: "a node that is down uses the budget up", build: is(func(w *world) {
			down := byKarpenter(w.node("down"))
			down.DeletionTimestamp = ago(time.Hour)
		}), want: want{{pool, "lets 1 of its nodes"}}},
		{name: "no such pool", build: with("1.8.0", func(_ *world, n *corev1.Node) { n.Labels["karpenter.sh/nodepool"] = "gone" }), want: want{{"nodepool/gone"}}},
		{name: "pools were not saved", build: func(_ *world, n *corev1.Node) { byKarpenter(n) }, state: scaledown.Unknown, note: "Karpenter NodePool"},
		{name: "not initialized", build: with("1.8.0", func(_ *world, n *corev1.Node) { delete(n.Labels, "karpenter.sh/initialized") }), state: scaledown.Unknown},
	})
}

func TestNoVerdictWithoutAnAutoscaler(t *testing.T) {
	own := func(w *world) { w.static("kube-apiserver", "master", "kube-apiserver:v1.37.3") }
	for name, c := range map[string]struct {
		build  func(w *world, idle *corev1.Node)
		flags  map[string]string
		judged bool
		says   string
	}{
		"its own control plane": {build: func(w *world, _ *corev1.Node) { own(w) }, says: "This cluster has no autoscaler"},
		"beside Karpenter":      {build: func(w *world, _ *corev1.Node) { byKarpenter(w.node("k")); w.nodePool("") }, says: "Karpenter does not manage 2 of the nodes"},
		"a managed one":         {build: func(*world, *corev1.Node) {}, judged: true, says: "Doctor found no autoscaler"},
		"the user knows of one": {build: func(w *world, _ *corev1.Node) { own(w) }, flags: map[string]string{"autoscaler-version": "1.32"}, judged: true},
		"one that runs outside": {build: func(w *world, _ *corev1.Node) {
			own(w)
			put(w, &corev1.ConfigMap{ObjectMeta: named("kube-system/cluster-autoscaler-status")})
		}, judged: true},
		"one in a static pod": {build: func(w *world, _ *corev1.Node) {
			own(w)
			w.static("cluster-autoscaler", "master", "all-in-one:7")
		}, judged: true, says: "pod/kube-system/cluster-autoscaler-master"},
	} {
		t.Run(name, func(t *testing.T) {
			w, idle := idleWorld()
			w.pod("shop/bare", "idle")
			c.build(w, idle)
			options := Options{ScaleDown: scaledown.Options{Flags: c.flags}}
			for _, r := range []*Report{w.examine(t, options), (&server{world: w}).examineWith(t, options)} {
				if judged := verdictOn(r, "idle").State == scaledown.Blocked; judged != c.judged || len(r.Findings) > 0 != c.judged {
					t.Errorf("judged is %v:\n%s", judged, text(r))
				}
				mustSay(t, text(r), c.says)
			}
		})
	}
}

func TestANodeIsAsBusyAsItsClaimedDevices(t *testing.T) {
	devices := func(allocated int) func(*world, *corev1.Node) {
		return func(w *world, _ *corev1.Node) {
			w.web().Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
			w.raw(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s},
 spec: {nodeName: idle, driver: gpu.example, pool: {name: p}, devices: [{name: d0}, {name: d1}, {name: d2}]}}`)
			for i := range allocated {
				w.raw(fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c%d, namespace: shop},
 status: {allocation: {devices: {results: [{driver: gpu.example, pool: p, device: d%[1]d}]}}}}`, i))
			}
		}
	}
	runScaleDown(t, []scaleDownCase{
		{name: "two of three", build: devices(2), state: notUnderUsed},
		{name: "one of three", build: devices(1), state: scaledown.Unknown, note: "it claims devices"},
		{name: "claims were not saved", build: devices(0), state: notUnderUsed},
	})
}
