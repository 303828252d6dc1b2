package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/build"
)

// lonerPod keeps pods of every namespace off its node.
func lonerPod(image string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "loner"}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "idle", Image: image}},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "noisy"}}, NamespaceSelector: &metav1.LabelSelector{}, TopologyKey: corev1.LabelHostname,
		}}}},
	}}
}

func TestARolloutLiftsNoAntiAffinityUnlessThatIsAccepted(t *testing.T) {
	w := newWorkstation(t, 1)
	c, version := w.clusters[0], stockVersion+"+carry.3"
	w.push(version, build.Scheduler, "anti-affinity-namespace")
	c.put("/api/v1/pods/loner", lonerPod("idle"))
	c.put("/api/v1/namespaces/default", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
	args := w.swap(version, "--component="+build.Scheduler, "--soak=0")
	w.run(1, "pod/default/loner keeps away .*app=noisy.*label it kubecarry.io/cross-namespace-anti-affinity=allow", args...)
	w.check(c, stockVersion, 0)
	w.run(0, "as accepted: .*pod/default/loner", append(args, "--accept=anti-affinity-namespace")...)
}
