package doctor

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func (w *world) version(minor int, args ...string) {
	w.static("kube-controller-manager", "m", fmt.Sprintf("x:v1.%d.0", minor)).Args = args
}

func (w *world) claim(name, meta, requests string) {
	w.raw(fmt.Sprintf("{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %s, namespace: shop, %s}, spec: {devices: {requests: [%s]}}}",
		name, meta, requests))
}

// Each case gives the one right count, so that any other must be a finding.
func TestWhatEachVersionCounts(t *testing.T) {
	const gpus, twoGPUs = "requests.nvidia.com/gpu", "{exactly: {deviceClassName: gpu, allocationMode: ExactCount, count: 2}}"
	class := func(w *world) {
		w.raw("{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: nvidia.com/gpu}}")
	}
	claimed := func(w *world) { class(w); w.claim("c", "", twoGPUs) }
	requested := func(resource string) func(*world) {
		return func(w *world) {
			class(w)
			w.pod("shop/train", "n").Spec.Containers[0].Resources.Requests = amounts(resource + "=2")
			w.claim("c", `annotations: {resource.kubernetes.io/extended-resource-claim: "true"}, ownerReferences: [{kind: Pod, name: train, controller: true}]`, twoGPUs)
		}
	}
	// One container grows from 1 to 3 CPUs as the other shrinks from 4 to 1.
	resized := func(w *world) {
		pod := w.pod("shop/a", "n")
		pod.Spec.Containers = nil
		for name, cpu := range map[string][2]string{"x": {"cpu=1", "cpu=3"}, "y": {"cpu=4", "cpu=1"}} {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: amounts(cpu[1])}})
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: name, Resources: &corev1.ResourceRequirements{Requests: amounts(cpu[0])}})
		}
	}
	expanded := func(w *world) {
		claim := put(w, &corev1.PersistentVolumeClaim{ObjectMeta: named("shop/data")})
		claim.Spec.Resources.Requests, claim.Status.AllocatedResources = amounts("storage=5"), amounts("storage=8")
	}
	for name, c := range map[string]struct {
		build func(*world)
		minor int
		gates string
		entry string
		count int
	}{
		"a claim in 1.37":           {claimed, 37, "", gpus, 2},
		"a claim in 1.35":           {claimed, 35, "", gpus, 0},
		"with the gate":             {claimed, 35, "A=false,DRAExtendedResource=true", gpus, 2},
		"without the gate in 1.36":  {claimed, 36, "DRAExtendedResource=false", gpus, 0},
		"a pod is not charged more": {requested("nvidia.com/gpu"), 37, "", gpus, 2},
		"nor by its class's name":   {requested("deviceclass.resource.kubernetes.io/gpu"), 37, "", "requests.deviceclass.resource.kubernetes.io/gpu", 2},
		"devices of a class": {func(w *world) {
			w.claim("all", "", "{exactly: {deviceClassName: gpu, allocationMode: All}}, {exactly: {deviceClassName: nic, count: 9}}")
			w.claim("either", "", "{firstAvailable: [{deviceClassName: gpu, count: 1}, {deviceClassName: gpu, count: 4}]}")
			w.claim("beta", "", "{deviceClassName: gpu, allocationMode: ExactCount, count: 3}")
		}, 34, "", "gpu.deviceclass.resource.k8s.io/devices", 32 + 4 + 3},
		"a resize in 1.32":     {resized, 32, "", "cpu", 4},
		"a resize in 1.36":     {resized, 36, "", "cpu", 7},
		"a resize in 1.37":     {resized, 37, "", "cpu", 5},
		"an expansion in 1.31": {expanded, 31, "", "requests.storage", 5},
		"an expansion in 1.32": {expanded, 32, "", "requests.storage", 8},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{}
			w.version(c.minor, "--feature-gates="+c.gates)
			c.build(w)
			w.quota("shop/right", c.entry+"=99", fmt.Sprint(c.entry, "=", c.count))
			w.quota("shop/wrong", c.entry+"=99", c.entry+"=98")
			want{{"resourcequota/shop/wrong", fmt.Sprintf("a recount gives %d.", c.count)}}.check(t, w.examine(t, Options{}))
		})
	}
	runFaults(t, []faultCase{
		{name: "an unknown version", build: func(w *world) { resized(w); w.quota("shop/q", "cpu=9", "cpu=7") }, says: []string{"any likely version"}},
		{name: "a kubelet rules old ones out", build: func(w *world) {
			resized(w)
			w.node("m").Status.NodeInfo.KubeletVersion = "v1.33.1-eks-1"
			w.quota("shop/q", "cpu=9", "cpu=4")
		}, want: want{{"resourcequota/shop/q"}}},
		{
			name:  "classes were not saved",
			build: func(w *world) { w.claim("c", "", twoGPUs); w.quota("shop/q", gpus+"=8", gpus+"=2") },
			says:  []string{"not checked: a recount of " + gpus, "no deviceclasses"},
		},
		{name: "claims were not saved", build: func(w *world) {
			w.pod("shop/train", "n").Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "g"}}
			w.quota("shop/q", gpus+"=8", gpus+"=2")
		}, says: []string{"no resourceclaims"}},
		{name: "no claims at all", build: func(w *world) { w.quota("shop/q", gpus+"=8", gpus+"=2") }, want: want{{"resourcequota/shop/q", "gives 0"}}},
		{name: "a scope on volumes", build: func(w *world) {
			expanded(w)
			put(w, &corev1.PersistentVolumeClaim{ObjectMeta: named("shop/fast")}).Spec.VolumeAttributesClassName = new("gold")
			w.quota("shop/q", "persistentvolumeclaims=9", "persistentvolumeclaims=2").Spec.Scopes = []corev1.ResourceQuotaScope{"VolumeAttributesClass"}
		}, want: want{{"resourcequota/shop/q", "gives 1."}}},
	})
}
