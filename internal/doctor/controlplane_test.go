package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// static adds the mirror of a static pod, with pairs of names and values as its environment.
func (w *world) static(program, node, image string, env ...string) *corev1.Container {
	pod := w.pod("kube-system/"+program+"-"+node, node)
	pod.Annotations[corev1.MirrorPodAnnotationKey] = "x"
	c := &pod.Spec.Containers[0]
	c.Image, c.Command = "registry.example/"+image, []string{program}
	for i := 0; i < len(env); i += 2 {
		c.Env = append(c.Env, corev1.EnvVar{Name: env[i], Value: env[i+1]})
	}
	return c
}

func TestMixedControlPlanes(t *testing.T) {
	const retry, server, current = "KUBECARRY_QUOTA_RETRY", "component/kube-apiserver", "x:v1.37.3_carry.2@sha256:00"
	servers := func(second string, env ...string) func(*world) {
		return func(w *world) {
			w.static("kube-apiserver", "a", current)
			w.static("kube-apiserver", "b", second, env...)
		}
	}
	runFaults(t, []faultCase{
		{name: "alike", build: servers(current)},
		{name: "two revisions", build: servers("x:v1.37.3_carry.1@sha256:01"), want: want{{server, "v1.37.3_carry.1 (b) and v1.37.3_carry.2 (a)"}}},
		{name: "half swapped", build: servers("x:v1.37.3"), want: want{{server, "v1.37.3 (b)"}}},
		{name: "a switch", build: servers(current, retry, "0"), want: want{{server, retry + " is off (b) and on (a)", "node set"}}},
		{name: "the default, spelled out", build: servers(current, retry, "True")},
		{name: "a switch from a ConfigMap", build: servers(current, retry, ""), says: []string{"its value is not in the pod"}},
		{name: "stock in mid-upgrade", build: func(w *world) {
			w.static("kube-apiserver", "a", "x:v1.37.3")
			w.static("kube-apiserver", "b", "x:v1.37.2")
		}},
		{name: "only one component is patched", build: func(w *world) { servers(current)(w); w.static("kube-scheduler", "a", "x:v1.37.3") }},
		{
			name:  "components of two revisions",
			build: func(w *world) { servers(current)(w); w.static("kube-scheduler", "a", "x:v1.37.3_carry.1@sha256:01") },
			want:  want{{"component/control-plane", "carry.1 (kube-scheduler)"}},
		},
		{name: "a hosted cluster's, and a second scheduler", build: func(w *world) {
			servers(current)(w)
			w.static("kube-scheduler", "a", current)
			w.component("kube-scheduler:v1.36.0")
			w.pod("tenant/kube-apiserver", "a").Spec.Containers[0].Image = "kube-apiserver:v1.36.0"
		}},
	})
}

func TestOurPatchesInAUsersKit(t *testing.T) {
	const tag, confined = "v1.37.3_acme.4", "The patched scheduler confines"
	for name, c := range map[string]struct {
		kit   controlplane.Kit
		env   []string
		event bool
		says  string
	}{
		"nothing shows":     {says: "pass --kit"},
		"the kit has it":    {kit: controlplane.Kit{tag: {finding.AntiAffinityPatch}}, says: confined},
		"under a new name":  {kit: controlplane.Kit{tag: {"tenants", "KUBECARRY_ANTI_AFFINITY_NAMESPACE=off"}}, says: confined},
		"the kit lacks it":  {kit: controlplane.Kit{tag: {"quota-retry"}}, says: "other namespaces. With the patch"},
		"its switch is set": {env: []string{"KUBECARRY_ANTI_AFFINITY_NAMESPACE", "strict"}, says: confined},
		"it is off":         {env: []string{"KUBECARRY_ANTI_AFFINITY_NAMESPACE", "off"}, says: "need only KUBECARRY_ANTI_AFFINITY_NAMESPACE=on"},
		"it has acted":      {event: true, says: confined},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{}
			avoid(w.pod("a/holder", "n"), everywhere)
			w.static("kube-scheduler", "m", "x:"+tag+"@sha256:00", c.env...)
			if c.event {
				w.event("Pod", "a/holder", "AntiAffinityNotEnforced", "", 1)
			}
			r := w.examine(t, Options{Kit: c.kit})
			if mustSay(t, text(r), c.says); r.Fine() != (c.says == confined) {
				t.Errorf("fine is %v:\n%s", r.Fine(), text(r))
			}
		})
	}
}

func TestARemedyDoesNotOfferAPatchThatIsOn(t *testing.T) {
	w := &world{}
	w.quota("shop/q", "pods=6", "pods=6")
	w.static("kube-controller-manager", "m", "x:v1.37.3_carry.2@sha256:00")
	want{{"resourcequota/shop/q", "The patch quota-charges is already on"}}.check(t, w.examine(t, Options{}))
}
