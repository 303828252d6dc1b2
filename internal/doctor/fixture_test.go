package doctor

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }

// world is a cluster under construction. Its methods return what they add, for the test to change.
type world struct{ objects []runtime.Object }

func put[T runtime.Object](w *world, object T) T {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		panic(err)
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	w.objects = append(w.objects, object)
	return object
}

// named takes "namespace/name".
func named(path string) metav1.ObjectMeta {
	namespace, name, found := strings.Cut(path, "/")
	if !found {
		namespace, name = "", path
	}
	return metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: *ago(2 * time.Hour), Annotations: map[string]string{}}
}

// amounts takes "cpu=1 memory=2Gi".
func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, field := range strings.Fields(text) {
		name, value, _ := strings.Cut(field, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return list
}

func ownedBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
}

func matching(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": app}}
}

func (w *world) node(name string) *corev1.Node {
	return put(w, &corev1.Node{ObjectMeta: named(name), Status: corev1.NodeStatus{Allocatable: amounts("cpu=4 memory=16Gi")}})
}

func (w *world) pod(path, node string) *corev1.Pod {
	return put(w, &corev1.Pod{
		ObjectMeta: named(path),
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Name: "main", Resources: corev1.ResourceRequirements{Requests: amounts("cpu=100m memory=64Mi")},
		}}},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	})
}

type app struct {
	deployment *appsv1.Deployment
	replicaSet *appsv1.ReplicaSet
	pods       []*corev1.Pod
}

// app adds a Deployment with a pod on each of the nodes, named NAME-1 and so on.
func (w *world) app(path string, nodes ...string) app {
	meta, replicas := named(path), int32(len(nodes))
	a := app{
		deployment: put(w, &appsv1.Deployment{ObjectMeta: meta}),
		replicaSet: put(w, &appsv1.ReplicaSet{ObjectMeta: named(path + "-rs")}),
	}
	a.deployment.Spec = appsv1.DeploymentSpec{Replicas: &replicas, Selector: matching(meta.Name)}
	a.replicaSet.Spec = appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: matching(meta.Name)}
	a.replicaSet.OwnerReferences = ownedBy("apps/v1", "Deployment", meta.Name)
	a.replicaSet.Spec.Selector.MatchLabels["pod-template-hash"] = "rs"
	for i, node := range nodes {
		pod := w.pod(fmt.Sprintf("%s-%d", path, i+1), node)
		pod.Labels = map[string]string{"k8s-app": meta.Name, "pod-template-hash": "rs"}
		pod.OwnerReferences = ownedBy("apps/v1", "ReplicaSet", a.replicaSet.Name)
		a.pods = append(a.pods, pod)
	}
	return a
}

// budget adds a budget on an app, with the status that the disruption controller gives for these counts.
func (w *world) budget(path, app string, expected, healthy, desired int32) *policyv1.PodDisruptionBudget {
	status := policyv1.PodDisruptionBudgetStatus{ExpectedPods: expected, CurrentHealthy: healthy, DesiredHealthy: desired}
	if expected > 0 {
		status.DisruptionsAllowed = max(healthy-desired, 0)
	}
	spec := policyv1.PodDisruptionBudgetSpec{Selector: matching(app)}
	return put(w, &policyv1.PodDisruptionBudget{ObjectMeta: named(path), Spec: spec, Status: status})
}

func (w *world) quota(path, hard, used string) *corev1.ResourceQuota {
	return put(w, &corev1.ResourceQuota{
		ObjectMeta: named(path),
		Spec:       corev1.ResourceQuotaSpec{Hard: amounts(hard)},
		Status:     corev1.ResourceQuotaStatus{Hard: amounts(hard), Used: amounts(used)},
	})
}

func (w *world) dump(t *testing.T) cluster.Dump {
	t.Helper()
	data, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": w.objects})
	if err != nil {
		t.Fatal(err)
	}
	return cluster.Dump{Paths: []string{"-"}, Stdin: bytes.NewReader(data), Time: now}
}

// examine takes the world for all that there is.
func (w *world) examine(t *testing.T, options Options) *Report {
	t.Helper()
	dump := w.dump(t)
	dump.Complete = true
	return mustExamine(t, dump, options)
}

func mustExamine(t *testing.T, dump cluster.Dump, options Options) *Report {
	t.Helper()
	report, err := Saved(t.Context(), dump, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// want has, for each finding in order, its object and then phrases of its cause or remedy.
type want [][]string

func (w want) check(t *testing.T, r *Report) {
	t.Helper()
	if len(r.Findings) != len(w) {
		t.Fatalf("want %d findings, got:\n%s", len(w), text(r))
	}
	for i, f := range r.Findings {
		if f.Object != w[i][0] {
			t.Errorf("finding %d is on %s, want %s", i, f.Object, w[i][0])
		}
		if f.Title == "" || !slices.Contains(finding.Severities, f.Severity) {
			t.Errorf("finding %d has the title %q and the severity %q", i, f.Title, f.Severity)
		}
		mustSay(t, f.Cause+" "+f.Remedy, w[i][1:]...)
	}
}

func mustSay(t *testing.T, got string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			t.Errorf("want %q in:\n%s", phrase, got)
		}
	}
}

func text(r *Report) string {
	var b strings.Builder
	r.WriteText(&b)
	return b.String()
}

type faultCase struct {
	name  string
	build func(w *world)
	want  want
	// says are phrases of the whole report.
	says []string
}

func runFaults(t *testing.T, cases []faultCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := &world{}
			c.build(w)
			r := w.examine(t, Options{})
			c.want.check(t, r)
			mustSay(t, text(r), c.says...)
		})
	}
}

func (w *world) event(kind, path, reason, message string, count int32) *corev1.Event {
	about := named(path)
	return put(w, &corev1.Event{
		ObjectMeta:     named(path + "." + reason),
		InvolvedObject: corev1.ObjectReference{Kind: kind, Namespace: about.Namespace, Name: about.Name},
		Reason:         reason, Message: message, Count: count, LastTimestamp: *ago(time.Second),
	})
}
