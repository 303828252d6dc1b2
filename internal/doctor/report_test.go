package doctor

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

func (w *world) component(image string) *corev1.Container {
	container := &w.pod(fmt.Sprint("kube-system/component-", len(w.objects)), "master").Spec.Containers[0]
	container.Image = "registry.example:5000/k8s/" + image
	return container
}

func TestControlPlaneImages(t *testing.T) {
	for image, want := range map[string]string{
		"kube-apiserver:v1.37.3":                                       "stock ",
		"kube-apiserver:v1.37.3@sha256:00":                             "stock ",
		"cloud-controller-manager:v1.37.1":                             "stock ",
		"kube-apiserver:v1.37.3_carry.1@sha256:00":                     "patched carry.1",
		"kube-scheduler:v1.37.3_acme.12@sha256:00":                     "patched acme.12",
		"openstack-cloud-controller-manager:v1.36.0_carry.2@sha256:00": "patched carry.2",
		"kube-controller-manager:v1.30.1_vendor.1":                     "other ",
		"kube-apiserver:v1.37.3-eks-1-37-4":                            "other ",
		"kube-apiserver@sha256:00":                                     "other ",
	} {
		w := &world{}
		w.component(image)
		w.component("kube-proxy:v1.37.3")
		got := w.examine(t, Options{}).ControlPlane
		if len(got) != 1 || string(got[0].Build)+" "+got[0].Kit != want {
			t.Errorf("%s: got %+v, want %s", image, got, want)
		}
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const nasty = "\x1b[2J\r\n\t\x7f\u009b\u202e"
	w := &world{}
	w.node("n" + nasty)
	w.app("shop/web"+nasty, "n"+nasty).pods[0].Spec.Volumes = []corev1.Volume{emptyDir(nasty, "")}
	w.openStackService(corev1.ServiceTypeClusterIP).Annotations["loadbalancer.openstack.org/load-balancer-id"] = nasty
	w.component("kube-apiserver:" + nasty)
	r := w.examine(t, Options{})
	if len(r.Findings) != 2 {
		t.Fatalf("want two findings:\n%s", text(r))
	}
	asJSON, _ := json.Marshal(r)
	_, err := Saved(t.Context(), cluster.Dump{Paths: []string{"no\x1b[2Jfile"}}, Options{})
	for _, out := range []string{text(r), string(asJSON), err.Error()} {
		mustSay(t, out, `x1b[2J`)
		if strings.ContainsFunc(out, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }) {
			t.Errorf("a control character is left in %q", out)
		}
	}
}

func TestNothingCheckedIsNotFine(t *testing.T) {
	w := &world{}
	w.node("n")
	if r := mustExamine(t, w.dump(t), Options{}); r.Fine() || strings.Contains(text(r), ": ok") {
		t.Errorf("a dump of nodes alone passes for clean:\n%s", text(r))
	}
}

func TestFindingsAreGroupedAndWrapped(t *testing.T) {
	w, _ := idleWorld()
	for i := range 25 {
		w.pod(fmt.Sprintf("shop/bare-%02d", i), "idle").Spec.Containers[0].Resources.Requests = nil
	}
	w.web().Annotations[annotation+"safe-to-evict"] = "false"
	r := w.examine(t, Options{})
	got := text(r)
	mustSay(t, got, "warning: A pod has no controller (25 findings)", "bare-19 (node idle)", "and 5 more", "26 findings: 25 warning, 1 info.")
	if strings.Count(got, "It has no controller") != 1 || strings.Contains(got, "bare-20") || strings.Index(got, "warning:") > strings.Index(got, "info:") {
		t.Errorf("the report is not grouped:\n%s", got)
	}
	var all, wrapped strings.Builder
	r.Write(&all, Layout{All: true})
	r.Write(&wrapped, Layout{All: true, Width: 72})
	mustSay(t, all.String(), "bare-24")
	if strings.Join(strings.Fields(all.String()), " ") != strings.Join(strings.Fields(wrapped.String()), " ") {
		t.Error("wrapping changes the words")
	}
	for line := range strings.Lines(wrapped.String()) {
		if len(line) > 72+len("\n") {
			t.Errorf("too long: %q", line)
		}
	}
}

func TestOnlyTheChosenChecksRun(t *testing.T) {
	w, _ := idleWorld()
	w.pod("shop/bare", "idle")
	w.quota("bank/q", "pods=6", "pods=6")
	r := w.examine(t, Options{Checks: []finding.Check{finding.Quota}})
	want{{"resourcequota/bank/q"}}.check(t, r)
	if strings.Contains(text(r), "scale-down") {
		t.Errorf("another check is shown:\n%s", text(r))
	}
	if r := mustExamine(t, w.dump(t), Options{Checks: []finding.Check{finding.LoadBalancer}}); r.Fine() {
		t.Error("the run passes, though its one check could not run")
	}
}

func TestAPartialDumpProvesNoNodeFreeAndNoQuotaWrong(t *testing.T) {
	w := &world{}
	w.node("idle")
	w.quota("shop/q", "pods=6", "pods=6")
	dump := w.dump(t)
	dump.Stdin = io.MultiReader(dump.Stdin, strings.NewReader(`{"kind": "PodList", "apiVersion": "v1", "items": []}`))
	r := mustExamine(t, dump, Options{})
	want{}.check(t, r)
	if mustSay(t, text(r), "only some namespaces"); r.Nodes[0].State != scaledown.Unknown {
		t.Errorf("the node is %s", r.Nodes[0].State)
	}
}
