package doctor

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

func avoid(pod *corev1.Pod, term corev1.PodAffinityTerm) *corev1.Pod {
	term.LabelSelector, term.TopologyKey = matching("web"), corev1.LabelHostname
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term},
	}}
	return pod
}

var everywhere = corev1.PodAffinityTerm{NamespaceSelector: &metav1.LabelSelector{}}

func (w *world) namespace(name string, labels map[string]string) {
	put(w, &corev1.Namespace{ObjectMeta: named(name)}).Labels = labels
}

func leftPending(pod *corev1.Pod, why string) {
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/1 nodes are available: 1 " + why + "."},
	}}
}

const keptOff = "node(s) didn't satisfy existing pods anti-affinity rules"

func TestAntiAffinity(t *testing.T) {
	const holder, victim = "pod/a/holder", "pod/b/web-1"
	tier := func(value string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": value}}}
	}
	tenants := func(w *world, term corev1.PodAffinityTerm) (holder, other *corev1.Pod) {
		w.namespace("a", map[string]string{"tier": "gold"})
		w.namespace("b", map[string]string{"tier": "free"})
		return avoid(w.pod("a/holder", "n"), term), w.app("b/web", "n").pods[0]
	}
	keepsPending := func(term corev1.PodAffinityTerm, why string) func(*world) {
		return func(w *world) {
			_, other := tenants(w, term)
			leftPending(other, why)
		}
	}
	both := want{{holder, finding.AntiAffinityPatch, "CrossNamespacePodAffinity"}, {victim, "pending", holder}}
	runFaults(t, []faultCase{
		{name: "every namespace", build: keepsPending(everywhere, keptOff), want: both},
		{name: "a named namespace", build: keepsPending(corev1.PodAffinityTerm{Namespaces: []string{"b"}}, keptOff), want: both},
		{name: "a selector that matches", build: keepsPending(tier("free"), keptOff), want: both},
		{name: "pending for another reason", build: keepsPending(everywhere, "Insufficient cpu"), want: want{{holder}}},
		{name: "a third namespace", build: keepsPending(corev1.PodAffinityTerm{Namespaces: []string{"c"}}, keptOff), want: want{{holder}}},
		{name: "no namespaces", build: keepsPending(corev1.PodAffinityTerm{}, keptOff)},
		{name: "its own namespace by name", build: keepsPending(corev1.PodAffinityTerm{Namespaces: []string{"a"}}, keptOff)},
		{name: "its own namespace by selector", build: keepsPending(tier("gold"), keptOff)},
		{
			name: "on the incoming pod",
			build: func(w *world) {
				pod, _ := tenants(w, everywhere)
				leftPending(pod, "node(s) didn't match pod anti-affinity rules")
			},
			want: want{{holder}, {holder, "kept away from " + victim, "Narrow the term", "=strict"}},
		},
		{
			name: "preemption",
			build: func(w *world) {
				pod, other := tenants(w, everywhere)
				pod.Spec.NodeName, pod.Status.NominatedNodeName = "", "n"
				other.Status.Conditions = []corev1.PodCondition{
					{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler},
				}
			},
			want: want{{holder}, {victim, "evicting it for " + holder}},
		},
		{
			name: "replicas share a finding",
			build: func(w *world) {
				for _, pod := range w.app("a/db", "n", "m", "o").pods {
					avoid(pod, everywhere)
				}
			},
			want: want{{"pod/a/db-1", "3 pods of ReplicaSet db-rs"}},
		},
		{
			name: "exempt namespaces",
			build: func(w *world) {
				w.namespace("ops", map[string]string{"kubecarry.io/cross-namespace-anti-affinity": "allow"})
				avoid(w.pod("ops/a", "n"), everywhere)
				avoid(w.pod("kube-system/b", "n"), everywhere)
			},
		},
		{
			name: "the scheduler is patched already",
			build: func(w *world) {
				tenants(w, everywhere)
				w.component("kube-scheduler:v1.37.3_carry.1")
			},
			says: []string{"The patched scheduler confines a term of " + holder},
		},
		{
			name: "the patch is turned off",
			build: func(w *world) {
				tenants(w, everywhere)
				w.component("kube-scheduler:v1.37.3_carry.1").Env = []corev1.EnvVar{{Name: "KUBECARRY_ANTI_AFFINITY_NAMESPACE", Value: "OFF"}}
			},
			want: want{{holder}},
			says: []string{"patched (carry.1, off: KUBECARRY_ANTI_AFFINITY_NAMESPACE)"},
		},
		{
			name: "the patch is turned off with false",
			build: func(w *world) {
				tenants(w, everywhere)
				w.component("kube-scheduler:v1.37.3_carry.2").Env = []corev1.EnvVar{{Name: "KUBECARRY_ANTI_AFFINITY_NAMESPACE", Value: " False"}}
			},
			want: want{{holder}},
		},
		{
			name: "carry.1 does not know false",
			build: func(w *world) {
				tenants(w, everywhere)
				w.component("kube-scheduler:v1.37.3_carry.1").Env = []corev1.EnvVar{{Name: "KUBECARRY_ANTI_AFFINITY_NAMESPACE", Value: "false"}}
			},
			says: []string{"The patched scheduler confines a term of " + holder},
		},
	})
}

func TestNamespaceKeepsTheVictimsView(t *testing.T) {
	w := &world{}
	avoid(w.pod("a/holder", "n"), everywhere)
	leftPending(w.app("b/web", "").pods[0], keptOff)
	w.quota("c/q", "pods=1", "pods=1")
	want{{"pod/b/web-1", "pod/a/holder"}}.check(t, w.examine(t, Options{Namespace: "b"}))
}

func TestTermsInTemplates(t *testing.T) {
	reaching := avoid(&corev1.Pod{}, everywhere).Spec
	cronJob := func(w *world) {
		put(w, &batchv1.CronJob{ObjectMeta: named("a/nightly")}).Spec.JobTemplate.Spec.Template.Spec = reaching
	}
	job := func(w *world, name string) *batchv1.Job {
		j := put(w, &batchv1.Job{ObjectMeta: named(name)})
		j.Spec.Template.Spec = reaching
		return j
	}
	runFaults(t, []faultCase{
		{name: "a CronJob between runs", build: func(w *world) {
			cronJob(w)
			job(w, "a/nightly-1").OwnerReferences = ownedBy("batch/v1", "CronJob", "nightly")
		}, want: want{{"cronjob/a/nightly", "pod template"}}},
		{name: "during a run", build: func(w *world) {
			cronJob(w)
			avoid(w.pod("a/nightly-1-x", "n"), everywhere).OwnerReferences = ownedBy("batch/v1", "Job", "nightly-1")
		}, want: want{{"pod/a/nightly-1-x"}}},
		{name: "a finished Job", build: func(w *world) {
			job(w, "a/once").Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		}},
		{name: "a Deployment with no replicas", build: func(w *world) {
			a := w.app("a/db")
			a.deployment.Spec.Template.Spec, a.replicaSet.Spec.Template.Spec = reaching, reaching
		}, want: want{{"deployment/a/db"}}},
		{name: "one that runs", build: func(w *world) {
			a := w.app("a/db", "n")
			a.deployment.Spec.Template.Spec = reaching
			avoid(a.pods[0], everywhere)
		}, want: want{{"pod/a/db-1"}}},
		{name: "an old ReplicaSet", build: func(w *world) { w.app("a/db").replicaSet.Spec.Template.Spec = reaching }},
	})
}

func TestATermHasNoEffectOnANodeWithoutItsKey(t *testing.T) {
	w := &world{}
	w.node("n").Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	avoid(w.pod("a/holder", "n"), everywhere)
	leftPending(w.app("b/web", "").pods[0], keptOff)
	want{{"pod/a/holder"}}.check(t, w.examine(t, Options{}))
}
