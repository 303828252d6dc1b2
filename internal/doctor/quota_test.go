package doctor

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

func TestQuotaFaults(t *testing.T) {
	const q = "resourcequota/shop/q"
	runFaults(t, []faultCase{{
		name:  "failed creates are still charged",
		build: func(w *world) { w.quota("shop/q", "pods=6", "pods=6"); w.pod("shop/a", "n"); w.pod("other/b", "n") },
		want:  want{{q, "says 6 of 6, but a recount gives 1", finding.QuotaChargesPatch}},
	}, {
		name: "a pod is stuck terminating",
		build: func(w *world) {
			w.quota("shop/q", "requests.cpu=1", "requests.cpu=100m")
			pod := w.pod("shop/a", "n")
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = ago(time.Minute), new(int64(30))
		},
		want: want{{q, "past their grace: a.", finding.QuotaTerminatingPatch}},
	}, {
		name:  "over the limit, while the status says it is not",
		build: func(w *world) { w.quota("shop/q", "pods=2", "pods=2"); w.app("shop/web", "n", "n", "n") },
		want:  want{{q, "3 in use, above the hard limit of 2; status.used says 2", finding.QuotaRefusalPatch}},
	}, {
		name:  "a charge was wiped",
		build: func(w *world) { w.quota("shop/q", "pods=9", "pods=1"); w.app("shop/web", "n", "n") },
		want:  want{{q, "More than the limit can be admitted"}},
	}, {
		name:  "never counted",
		build: func(w *world) { w.quota("shop/q", "pods=1", "").Status = corev1.ResourceQuotaStatus{} },
		want:  want{{q, "never counted", finding.QuotaStartPatch}},
	}, {
		name:  "a new limit was not taken up",
		build: func(w *world) { w.quota("shop/q", "pods=1", "pods=0").Spec.Hard = amounts("pods=2") },
		want:  want{{q, "not taken up the limits for pods"}},
	}, {
		name:  "a name that nothing counts",
		build: func(w *world) { w.quota("shop/q", "pods=1 limits.nvidia.com/gpu=1", "pods=0") },
		want:  want{{q, "limits.nvidia.com/gpu was never counted", "limits nothing", "requests.NAME"}},
	}, {
		name:  "a kind that was not counted",
		build: func(w *world) { w.quota("shop/q", "pods=1 count/widgets.example.com=1", "pods=0") },
		want:  want{{q, "refuses to create them"}},
	}, {
		name: "a dump that was saved amid a change",
		build: func(w *world) {
			w.quota("shop/q", "pods=6", "pods=2")
			w.pod("shop/a", "n").CreationTimestamp = *ago(time.Second)
		},
		says: []string{"not checked: resourcequota/shop/q was changing"},
	}, {
		name:  "what a dump lacks is not taken for zero",
		build: func(w *world) { w.quota("shop/q", "secrets=5", "secrets=3") },
		says:  []string{"not checked: a recount of secrets: the dump has no secrets"},
	}, {
		name: "a controller lost creates to conflicts",
		build: func(w *world) {
			w.event("Job", "shop/batch", "FailedCreate",
				`Error creating: Operation cannot be fulfilled on resourcequotas "q": the object has been modified`, 7)
			w.event("Job", "shop/full", "FailedCreate", `Error creating: pods "x" is forbidden: exceeded quota: q`, 9)
		},
		want: want{{q, "events record 7", finding.QuotaRetryPatch}},
	}})
}

// Each world's status.used is worked out by hand, so any finding is a wrong recount.
func TestRecount(t *testing.T) {
	exact := func(w *world, used string) *corev1.ResourceQuota {
		return w.quota("shop/q"+string(rune('a'+len(w.objects))), used, used)
	}
	container := func(name, requests, limits string) corev1.Container {
		return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: amounts(requests), Limits: amounts(limits)}}
	}
	for name, build := range map[string]func(w *world){
		"sidecars, init containers and overhead": func(w *world) {
			sidecar := container("sidecar", "cpu=100m memory=1Gi", "cpu=1")
			sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			spec := &w.pod("shop/a", "n").Spec
			spec.InitContainers = []corev1.Container{sidecar, container("init", "cpu=2 memory=1Mi", "")}
			spec.Containers = []corev1.Container{container("main", "cpu=500m memory=1Gi hugepages-2Mi=4Mi nvidia.com/gpu=1", "cpu=1")}
			spec.Overhead = amounts("cpu=10m memory=1Gi")
			exact(w, "cpu=2110m requests.memory=3Gi limits.cpu=2010m limits.memory=0 hugepages-2Mi=4Mi requests.nvidia.com/gpu=1")
		},
		"pod-level resources": func(w *world) {
			w.pod("shop/a", "n").Spec.Resources = &corev1.ResourceRequirements{Requests: amounts("cpu=2")}
			exact(w, "requests.cpu=2 requests.memory=64Mi")
		},
		"a resize under way, and one that cannot fit": func(w *world) {
			has := func(requests string) []corev1.ContainerStatus {
				return []corev1.ContainerStatus{{Name: "main", Resources: &corev1.ResourceRequirements{Requests: amounts(requests)}}}
			}
			w.pod("shop/shrinking", "n").Status.ContainerStatuses = has("cpu=1")
			stuck := w.pod("shop/stuck", "n")
			stuck.Status.ContainerStatuses = has("cpu=10m")
			stuck.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
			exact(w, "cpu=1010m")
		},
		"finished and terminating pods": func(w *world) {
			w.pod("shop/done", "n").Status.Phase = corev1.PodSucceeded
			leaving := w.pod("shop/leaving", "n")
			leaving.DeletionTimestamp, leaving.DeletionGracePeriodSeconds = ago(20*time.Second), new(int64(30))
			exact(w, "pods=1 count/pods=2")
		},
		"scopes": func(w *world) {
			w.pod("shop/deadline", "n").Spec.ActiveDeadlineSeconds = new(int64(60))
			w.pod("shop/effort", "n").Spec.Containers[0].Resources.Requests = nil
			w.pod("shop/high", "n").Spec.PriorityClassName = "high"
			avoid(w.pod("shop/wide", "n"), corev1.PodAffinityTerm{Namespaces: []string{"shop"}})
			for scope, used := range map[corev1.ResourceQuotaScope]string{
				"Terminating": "pods=1", "NotTerminating": "pods=3", "BestEffort": "pods=1", "NotBestEffort": "pods=3",
				"PriorityClass": "pods=1", "CrossNamespacePodAffinity": "pods=1",
			} {
				exact(w, used).Spec.Scopes = []corev1.ResourceQuotaScope{scope}
			}
			exact(w, "pods=3").Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
				{ScopeName: "PriorityClass", Operator: corev1.ScopeSelectorOpNotIn, Values: []string{"high"}},
			}}
		},
		"services, claims and plain counts": func(w *world) {
			ports := []corev1.ServicePort{{NodePort: 30001}, {}}
			w.service("shop/a", corev1.ServiceTypeClusterIP).Spec.Ports = ports
			w.service("shop/b", corev1.ServiceTypeNodePort).Spec.Ports = ports
			balancer := w.service("shop/c", corev1.ServiceTypeLoadBalancer)
			balancer.Spec.Ports, balancer.Spec.AllocateLoadBalancerNodePorts = ports, new(false)
			for name, class := range map[string]*string{"fast": new("ssd"), "plain": nil} {
				claim := put(w, &corev1.PersistentVolumeClaim{ObjectMeta: named("shop/" + name)})
				claim.Spec.StorageClassName, claim.Spec.Resources.Requests = class, amounts("storage=5Gi")
			}
			put(w, &corev1.ConfigMap{ObjectMeta: named("shop/settings")})
			w.app("shop/web")
			exact(w, "services=3 services.nodeports=3 services.loadbalancers=1 configmaps=1 count/deployments.apps=1 "+
				"persistentvolumeclaims=2 requests.storage=10Gi ssd.storageclass.storage.k8s.io/requests.storage=5Gi "+
				"ssd.storageclass.storage.k8s.io/persistentvolumeclaims=1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{}
			w.node("n").Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
			build(w)
			r := w.examine(t, Options{})
			want{}.check(t, r)
			if len(r.NotChecked) != 1 {
				t.Errorf("only the metrics should be unchecked: %v", r.NotChecked)
			}
		})
	}
}
