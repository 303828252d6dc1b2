package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

const annotation = "cluster-autoscaler.kubernetes.io/"

// idleWorld has the node "idle", which runs a DaemonSet's pod, and the node "busy", which has a little room.
func idleWorld() (*world, *corev1.Node) {
	w := &world{}
	idle := w.node("idle")
	w.node("busy")
	w.app("shop/load", "busy").pods[0].Spec.Containers[0].Resources.Requests = amounts("cpu=3")
	put(w, &appsv1.DaemonSet{ObjectMeta: named("kube-system/kube-proxy")})
	proxy := w.pod("kube-system/kube-proxy-1", "idle")
	proxy.OwnerReferences = ownedBy("apps/v1", "DaemonSet", "kube-proxy")
	proxy.Spec.Volumes = []corev1.Volume{{Name: "lib", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
	return w, idle
}

func (w *world) dns() app { return w.app("kube-system/kube-dns", "idle", "busy") }

// web returns a pod on the idle node that nothing holds.
func (w *world) web() *corev1.Pod { return w.app("shop/web", "idle", "busy").pods[0] }

func (w *world) autoscaler(tag string, command ...string) *appsv1.Deployment {
	d := w.app("ops/autoscaler", "busy").deployment
	d.Spec.Template.Spec.Containers = []corev1.Container{{Image: "mirror.example:5000/autoscaling/cluster-autoscaler:" + tag, Command: command}}
	return d
}

func emptyDir(name string, medium corev1.StorageMedium) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}}
}

func unready(pods ...*corev1.Pod) {
	for _, pod := range pods {
		pod.Status.Conditions[0].Status = corev1.ConditionFalse
	}
}

type scaleDownCase struct {
	name    string
	build   func(w *world, idle *corev1.Node)
	flags   string // as name=value
	want    want
	state   scaledown.State // of the idle node; by default Blocked with findings, and Free without
	note    string
	budgets []string
}

const notUnderUsed scaledown.State = "not under-used"

func runScaleDown(t *testing.T, cases []scaleDownCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w, idle := idleWorld()
			c.build(w, idle)
			options := Options{ScaleDown: scaledown.Options{Flags: map[string]string{}}}
			for _, flag := range strings.Fields(c.flags) {
				name, value, _ := strings.Cut(flag, "=")
				options.ScaleDown.Flags[name] = value
			}
			r := w.examine(t, options)
			c.want.check(t, r)
			got := verdictOn(r, "idle")
			if c.state == "" {
				c.state = map[bool]scaledown.State{true: scaledown.Blocked, false: scaledown.Free}[len(c.want) > 0]
			}
			if got.State != c.state {
				t.Errorf("the node is %s, want %s", got.State, c.state)
			}
			mustSay(t, strings.Join(got.Notes, " "), c.note)
			var budgets []string
			for _, b := range r.Budgets {
				budgets = append(budgets, b.Name+" "+metav1.FormatLabelSelector(b.Selector))
			}
			if diff := cmp.Diff(c.budgets, budgets); diff != "" {
				t.Errorf("budgets (-want +got):\n%s", diff)
			}
		})
	}
}

const dnsPod, webPod = "pod/kube-system/kube-dns-1", "pod/shop/web-1"

var dnsBudget = []string{"kube-dns k8s-app=kube-dns"}

func TestWellKnownCases(t *testing.T) {
	runScaleDown(t, []scaleDownCase{{
		name:    "one of two kube-dns pods with no budget",
		build:   func(w *world, _ *corev1.Node) { w.dns() },
		want:    want{{dnsPod, "no PodDisruptionBudget", "From autoscaler 1.33", "maxUnavailable: 1 on k8s-app=kube-dns"}},
		budgets: dnsBudget,
	}, {
		name:  "the same with autoscaler 1.33 and a pod two hours old",
		build: func(w *world, _ *corev1.Node) { w.dns(); w.autoscaler("v1.33.0") },
	}, {
		name: "two budgets that both allow a disruption",
		build: func(w *world, _ *corev1.Node) {
			w.dns()
			w.budget("kube-system/a", "kube-dns", 2, 2, 1)
			w.budget("kube-system/b", "kube-dns", 2, 2, 1)
		},
		want: want{{dnsPod, "cannot be evicted, though the autoscaler thinks so", "(a, b)", "Remove all but one"}},
	}, {
		name: "one replica under minAvailable 1",
		build: func(w *world, _ *corev1.Node) {
			w.app("shop/web", "idle")
			w.budget("shop/web", "web", 1, 1, 1).Spec.MinAvailable = new(intstr.FromInt(1))
		},
		want: want{{webPod, "allows no disruption", "Add a replica, or relax the budget"}},
	}, {
		name: "one replica under a percentage",
		build: func(w *world, _ *corev1.Node) {
			w.app("shop/web", "idle")
			w.budget("shop/web", "web", 1, 1, 1).Spec.MinAvailable = new(intstr.FromString("10%"))
		},
		want: want{{webPod, "allows no disruption", "Add a replica, or relax the budget"}},
	}, {
		name: "a bare pod under maxUnavailable",
		build: func(w *world, _ *corev1.Node) {
			w.web().OwnerReferences = nil
			w.budget("shop/web", "web", 0, 2, 0).Spec.MaxUnavailable = new(intstr.FromInt(1))
		},
		want: want{{webPod, "has no controller", "allows no disruption", "count only pods that have a controller"}},
	}, {
		name: "crash-looping pods under AlwaysAllow",
		build: func(w *world, _ *corev1.Node) {
			unready(w.app("shop/web", "idle", "busy").pods...)
			w.budget("shop/web", "web", 2, 0, 1).Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		},
		want: want{{webPod, "only 0 of its 2 pods are healthy", "AlwaysAllow", "Repair the workload"}},
	}, {
		name: "safe to evict with a spent budget",
		build: func(w *world, _ *corev1.Node) {
			w.web().Annotations[annotation+"safe-to-evict"] = "true"
			w.budget("shop/web", "web", 2, 2, 2)
		},
		want: want{{webPod, "the eviction will be refused"}},
	}, {
		name:  "a pod of a custom resource",
		build: func(w *world, _ *corev1.Node) { w.web().OwnerReferences = ownedBy("db.example/v1", "Postgres", "main") },
		want:  want{{webPod, "Postgres main", `safe-to-evict: "true"`, "--skip-nodes-with-custom-controller-pods=false"}},
	}, {
		name: "two replicas on one node",
		build: func(w *world, _ *corev1.Node) {
			w.app("shop/web", "idle", "idle")
			w.budget("shop/web", "web", 2, 2, 1)
		},
		note: "the next eviction waits",
	}, {
		name: "metrics-server with an emptyDir",
		build: func(w *world, _ *corev1.Node) {
			w.app("kube-system/metrics-server", "idle").pods[0].Spec.Volumes = []corev1.Volume{emptyDir("tmp-dir", "")}
		},
		want: want{{"pod/kube-system/metrics-server-1", "No budget is printed", "local storage", "tmp-dir"}},
	}})
}

func TestRulesAndTheirOrder(t *testing.T) {
	bare := func(w *world) *corev1.Pod { return w.pod("shop/web-1", "idle") }
	orphan := func(w *world, kind string) *corev1.Pod {
		pod := bare(w)
		pod.OwnerReferences = ownedBy("apps/v1", kind, "gone")
		return pod
	}
	runScaleDown(t, []scaleDownCase{
		{name: "mirror pod", build: func(w *world, _ *corev1.Node) { bare(w).Annotations[corev1.MirrorPodAnnotationKey] = "" }},
		{name: "terminating pod", build: func(w *world, _ *corev1.Node) { bare(w).DeletionTimestamp = ago(time.Hour) }},
		{name: "expendable pod", build: func(w *world, _ *corev1.Node) { bare(w).Spec.Priority = new(int32(-11)) }},
		{
			name:  "pod at the cutoff",
			build: func(w *world, _ *corev1.Node) { bare(w).Spec.Priority = new(int32(-10)) },
			want:  want{{webPod}},
		},
		{name: "failed pod", build: func(w *world, _ *corev1.Node) { bare(w).Status.Phase = corev1.PodFailed }},
		{name: "succeeded pod", build: func(w *world, _ *corev1.Node) { orphan(w, "Job").Status.Phase = corev1.PodSucceeded }},
		{name: "declared daemon", build: func(w *world, _ *corev1.Node) { bare(w).Annotations[annotation+"daemonset-pod"] = "true" }},
		{name: "safe bare pod", build: func(w *world, _ *corev1.Node) { bare(w).Annotations[annotation+"safe-to-evict"] = "true" }},
		{
			name: "a lost owner outranks safe-to-evict",
			build: func(w *world, _ *corev1.Node) {
				orphan(w, "ReplicaSet").Annotations[annotation+"safe-to-evict"] = "true"
			},
			want: want{{webPod, "cannot find its owner, ReplicaSet gone"}},
		},
		{
			name:  "lost DaemonSet",
			build: func(w *world, _ *corev1.Node) { orphan(w, "DaemonSet") },
			want:  want{{webPod, "DaemonSet gone"}},
		},
		{name: "another group's DaemonSet", build: func(w *world, _ *corev1.Node) {
			orphan(w, "DaemonSet").OwnerReferences[0].APIVersion = "apps.example/v1"
		}},
		{
			name:  "lost owner without the flag",
			build: func(w *world, _ *corev1.Node) { orphan(w, "StatefulSet") },
			flags: "skip-nodes-with-custom-controller-pods=false",
		},
		{
			name:  "custom owner without the flag",
			build: func(w *world, _ *corev1.Node) { orphan(w, "Postgres") },
			flags: "skip-nodes-with-custom-controller-pods=false",
		},
		{
			name:  "too few replicas",
			build: func(w *world, _ *corev1.Node) { w.web() },
			flags: "min-replica-count=3",
			want:  want{{webPod, "--min-replica-count=3"}},
		},
		{
			name: "a StatefulSet has no minimum",
			build: func(w *world, _ *corev1.Node) {
				orphan(w, "StatefulSet")
				put(w, &appsv1.StatefulSet{ObjectMeta: named("shop/gone")})
			},
			flags: "min-replica-count=3",
		},
		{
			name:  "on completion",
			build: func(w *world, _ *corev1.Node) { bare(w).Annotations[annotation+"safe-to-evict"] = "on-completion" },
			want:  want{{webPod, "waits for it to finish"}},
		},
		{
			name:  "system pod without the flag",
			build: func(w *world, _ *corev1.Node) { w.dns() },
			flags: "skip-nodes-with-system-pods=false",
		},
		{
			name:  "system pod with a budget",
			build: func(w *world, _ *corev1.Node) { w.dns(); w.budget("kube-system/dns", "kube-dns", 2, 2, 1) },
		},
		{
			name:  "a budget elsewhere does not count",
			build: func(w *world, _ *corev1.Node) { w.dns(); w.budget("shop/dns", "kube-dns", 2, 2, 1) },
			flags: "autoscaler-version=1.32", want: want{{dnsPod, "no PodDisruptionBudget. Add"}}, budgets: dnsBudget,
		},
		{
			name:  "young system pod",
			build: func(w *world, _ *corev1.Node) { w.dns().pods[0].CreationTimestamp = *ago(10 * time.Minute) },
			flags: "autoscaler-version=v1.34.1", want: want{{dnsPod, "at 2026-03-01T12:50:00Z"}}, budgets: dnsBudget,
		},
		{
			name:  "an old system pod outranks later rules",
			build: func(w *world, _ *corev1.Node) { w.dns().pods[0].Annotations[annotation+"safe-to-evict"] = "false" },
			flags: "autoscaler-version=1.33",
		},
		{
			name:  "not safe to evict",
			build: func(w *world, _ *corev1.Node) { w.web().Annotations[annotation+"safe-to-evict"] = "false" },
			want:  want{{webPod, `safe-to-evict: "false"`}},
		},
		{
			name: "local storage",
			build: func(w *world, _ *corev1.Node) {
				pod := w.web()
				pod.Spec.Volumes = []corev1.Volume{emptyDir("a", ""), emptyDir("b", ""), emptyDir("shm", corev1.StorageMediumMemory)}
				pod.Annotations[annotation+"safe-to-evict-local-volumes"] = "a, b"
			},
			want: want{{webPod, "emptyDir): b.", `"a,b"`}},
		},
		{
			name:  "local storage without the flag",
			build: func(w *world, _ *corev1.Node) { w.web().Spec.Volumes = []corev1.Volume{emptyDir("a", "")} },
			flags: "skip-nodes-with-local-storage=false",
		},
		{
			name: "an empty selector matches all, and none matches nothing",
			build: func(w *world, _ *corev1.Node) {
				w.web()
				w.budget("shop/a-none", "", 2, 2, 2).Spec.Selector = nil
				w.budget("shop/b-all", "", 2, 2, 2).Spec.Selector = &metav1.LabelSelector{}
			},
			want: want{{webPod, "budget b-all allows no"}},
		},
		{
			name: "the API server evicts an unready pod under AlwaysAllow",
			build: func(w *world, _ *corev1.Node) {
				pod := w.web()
				unready(pod)
				pod.Annotations[annotation+"safe-to-evict"] = "true"
				w.budget("shop/web", "web", 2, 1, 2).Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			},
		},
	})
}

func TestWhichNodesAreCandidates(t *testing.T) {
	requesting := func(w *world, requests string) *corev1.Pod {
		pod := w.pod("shop/web-1", "idle")
		pod.Spec.Containers[0].Resources.Requests = amounts(requests)
		return pod
	}
	daemon := func(w *world, _ *corev1.Node) {
		requesting(w, "cpu=3").Annotations[annotation+"daemonset-pod"] = "true"
	}
	runScaleDown(t, []scaleDownCase{
		{name: "over by memory", build: func(w *world, _ *corev1.Node) { requesting(w, "memory=9Gi") }, state: notUnderUsed},
		{
			name:  "at the threshold",
			build: func(w *world, _ *corev1.Node) { requesting(w, "cpu=1900m") },
			want:  want{{webPod}},
			note:  "exactly at",
		},
		{
			name:  "lower threshold",
			build: func(w *world, _ *corev1.Node) { requesting(w, "cpu=1") },
			flags: "scale-down-utilization-threshold=0.2",
			state: notUnderUsed,
		},
		{
			name:  "long terminating",
			build: func(w *world, _ *corev1.Node) { requesting(w, "cpu=3").DeletionTimestamp = ago(61 * time.Second) },
		},
		{name: "filled by daemons", build: daemon, state: scaledown.Needed, note: "--ignore-daemonsets-utilization"},
		{name: "daemons ignored", build: daemon, flags: "ignore-daemonsets-utilization=true"},
		{
			name: "only GPUs count",
			build: func(w *world, n *corev1.Node) {
				n.Status.Allocatable = amounts("cpu=4 memory=16Gi nvidia.com/gpu=4")
				requesting(w, "cpu=3900m nvidia.com/gpu=1")
			},
			want: want{{webPod}},
		},
		{
			name:  "no room elsewhere",
			build: func(w *world, _ *corev1.Node) { w.web().Spec.Containers[0].Resources.Requests = amounts("cpu=1500m") },
			state: scaledown.Needed, note: "No other node can take " + webPod,
		},
		{
			name: "disabled, with a pod that blocks too",
			build: func(w *world, n *corev1.Node) {
				n.Annotations[annotation+"scale-down-disabled"] = "true"
				requesting(w, "")
			},
			want: want{{"node/idle", "scale-down-disabled"}, {webPod}},
		},
		{
			name: "control plane",
			build: func(w *world, n *corev1.Node) {
				w.dns()
				n.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
			},
			state: notUnderUsed,
		},
	})
}

func TestAutoscalerFlags(t *testing.T) {
	runScaleDown(t, []scaleDownCase{
		{name: "from its command", build: func(w *world, _ *corev1.Node) {
			w.dns()
			w.autoscaler("v1.30.2", "./ca", "--v", "4", "--skip-nodes-with-system-pods=false")
		}},
		{name: "from a shell line", build: func(w *world, _ *corev1.Node) {
			w.dns()
			w.autoscaler("latest", "sh", "-c", "./ca -skip-nodes-with-system-pods='false'")
		}},
		{
			name: "value in the next word, from the environment",
			build: func(w *world, _ *corev1.Node) {
				w.dns()
				d := w.autoscaler("v1.33.1@sha256:00", "./ca", "--blocking-system-pod-distruption-timeout", "$(WAIT)")
				d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "WAIT", Value: "3h"}}
			},
			want: want{{dnsPod, "3h old"}}, budgets: dnsBudget,
		},
		{
			name: "an unreadable value keeps the default",
			build: func(w *world, _ *corev1.Node) {
				w.dns()
				w.autoscaler("v1.30.2", "./ca", "--skip-nodes-with-system-pods=$(SKIP)")
			},
			want: want{{dnsPod}}, budgets: dnsBudget,
		},
		{
			name:  "an option overrides it",
			build: func(w *world, _ *corev1.Node) { w.dns(); w.autoscaler("v1.30.2") },
			flags: "autoscaler-version=1.33",
		},
		{
			name:  "scale-down is off",
			build: func(w *world, _ *corev1.Node) { w.autoscaler("v1.33.0", "./ca", "--scale-down-enabled=false") },
			want:  want{{"deployment/ops/autoscaler", "--scale-down-enabled=false"}},
		},
	})
}

func TestBudgetsThatWouldDoHarm(t *testing.T) {
	refused := func(why string) want { return want{{dnsPod, "No budget is printed", why}} }
	runScaleDown(t, []scaleDownCase{
		{
			name: "a sibling has a budget",
			build: func(w *world, _ *corev1.Node) {
				w.dns().pods[1].Labels["canary"] = "yes"
				w.budget("kube-system/canary", "", 2, 2, 1).Spec.Selector.MatchLabels = map[string]string{"canary": "yes"}
			},
			want: refused("already has the budget canary"),
		},
		{
			name:  "empty selector",
			build: func(w *world, _ *corev1.Node) { w.dns().deployment.Spec.Selector = &metav1.LabelSelector{} },
			want:  refused("empty"),
		},
		{
			name: "another workload's pod matches",
			build: func(w *world, _ *corev1.Node) {
				w.dns()
				w.app("kube-system/coredns", "busy").pods[0].Labels["k8s-app"] = "kube-dns"
			},
			want: refused("also matches pod/kube-system/coredns-1"),
		},
		{
			name:  "not safe to evict",
			build: func(w *world, _ *corev1.Node) { w.dns().pods[0].Annotations[annotation+"safe-to-evict"] = "false" },
			want:  refused(`"false"`),
		},
		{
			name: "a Job",
			build: func(w *world, _ *corev1.Node) {
				w.dns().pods[0].OwnerReferences = ownedBy("batch/v1", "Job", "once")
				put(w, &batchv1.Job{ObjectMeta: named("kube-system/once")})
			},
			want: refused("no controller that can be scaled"),
		},
		{
			name:  "one replica",
			build: func(w *world, _ *corev1.Node) { w.app("kube-system/kube-dns", "idle") },
			want:  refused("permits an outage"),
		},
		{name: "a replica is down", build: func(w *world, _ *corev1.Node) { unready(w.dns().pods[1]) }, want: refused("only 1 of 2")},
		{
			name: "the name is taken, and two pods share one budget",
			build: func(w *world, _ *corev1.Node) {
				w.app("kube-system/kube-dns", "idle", "idle")
				w.budget("kube-system/kube-dns", "old", 0, 0, 0)
			},
			want: want{{dnsPod}, {"pod/kube-system/kube-dns-2"}}, budgets: []string{"kube-dns-2 k8s-app=kube-dns"},
		},
	})
}

func TestSingleReplicaOnRequest(t *testing.T) {
	w, _ := idleWorld()
	w.app("kube-system/kube-dns", "idle")
	r := w.examine(t, Options{ScaleDown: scaledown.Options{SingleReplica: true}})
	want{{dnsPod, "--print-pdbs prints it", "permits an outage"}}.check(t, r)
	if len(r.Budgets) != 1 {
		t.Errorf("got %d budgets, want 1", len(r.Budgets))
	}
}

func TestDumpWithoutBudgetsOrOwners(t *testing.T) {
	w, _ := idleWorld()
	w.dns()
	r := mustExamine(t, w.dump(t), Options{})
	want{{dnsPod, "no PodDisruptionBudget in the dump", "--complete-dump"}}.check(t, r)
	if len(r.Budgets) > 0 {
		t.Error("a budget is printed, though one may exist")
	}

	w = &world{}
	w.node("idle")
	w.node("other")
	w.pod("shop/web-1", "idle").OwnerReferences = ownedBy("apps/v1", "ReplicaSet", "web")
	w.pod("shop/stray", "unsaved")
	r = mustExamine(t, w.dump(t), Options{})
	want{}.check(t, r)
	mustSay(t, text(r), "not in the dump: unsaved")
	mustSay(t, text(r), "the dump has no replicasets.apps", "the dump has no poddisruptionbudgets.policy", "quota: not checked")
	if r.Nodes[0].State != scaledown.Unknown {
		t.Errorf("the node is %s, want unknown", r.Nodes[0].State)
	}
}
