package doctor

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

func (w *world) service(path string, kind corev1.ServiceType) *corev1.Service {
	return put(w, &corev1.Service{ObjectMeta: named(path), Spec: corev1.ServiceSpec{Type: kind}})
}

func (w *world) openStackService(kind corev1.ServiceType) *corev1.Service {
	s := w.service("shop/web", kind)
	s.Annotations["loadbalancer.openstack.org/load-balancer-id"] = "lb-1"
	s.Annotations["loadbalancer.openstack.org/load-balancer-address"] = "192.0.2.1"
	return s
}

func served(s *corev1.Service, finalizers ...string) {
	s.Status.LoadBalancer.Ingress, s.Finalizers = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}, finalizers
}

func TestLoadBalancers(t *testing.T) {
	const web, cleanup, balancer = "service/shop/web", "service.kubernetes.io/load-balancer-cleanup", corev1.ServiceTypeLoadBalancer
	deleted := func(w *world, since time.Duration, finalizer string) {
		s := w.service("shop/web", balancer)
		s.DeletionTimestamp, s.Finalizers = ago(since), []string{finalizer}
	}
	failed := func(w *world, message string, count int32) *corev1.Event {
		return w.event("Service", "shop/web", "SyncLoadBalancerFailed", "Error syncing load balancer: "+message, count)
	}
	const denied = "failed to delete load balancer: AccessDenied"
	runFaults(t, []faultCase{
		{
			name:  "deleting for an hour",
			build: func(w *world) { deleted(w, time.Hour, cleanup) },
			want:  want{{web, "stuck deleting since 2026-03-01T11:00:00Z"}},
		},
		{
			name:  "deleting for a minute, with one hiccup",
			build: func(w *world) { deleted(w, time.Minute, cleanup); failed(w, denied, 1) },
		},
		{
			name:  "cleanup keeps failing",
			build: func(w *world) { deleted(w, time.Minute, cleanup); failed(w, denied, 3) },
			want:  want{{web, "AccessDenied", finding.CleanupBackoffPatch}},
		},
		{
			name:  "an earlier Service's errors",
			build: func(w *world) { deleted(w, time.Minute, cleanup); failed(w, denied, 3).InvolvedObject.UID = "old" },
		},
		{name: "another finalizer, briefly", build: func(w *world) { deleted(w, time.Minute, "example.com/hold") }},
		{
			name: "another finalizer, and the controller starts again",
			build: func(w *world) {
				deleted(w, time.Minute, "example.com/hold")
				failed(w, "failed to add load balancer cleanup finalizer: no new finalizers can be added if the object is being deleted", 1)
			},
			want: want{{web, "example.com/hold", finding.DeletedServicePatch}},
		},
		{name: "stale ID", build: func(w *world) { w.openStackService(balancer) }, want: want{{web, "lb-1", finding.StaleIDPatch}}},
		{
			name:  "stale ID in waiting",
			build: func(w *world) { w.openStackService(corev1.ServiceTypeClusterIP) },
			want:  want{{web, "If it becomes one again"}},
		},
		{
			name: "the balancer's name is taken",
			build: func(w *world) {
				w.service("shop/web", balancer).Annotations = map[string]string{"kubecarry.io/former-load-balancer-id": "lb-1"}
				failed(w, "failed to ensure load balancer: load balancer lb-2 has this Service's name, web, but may be another cluster's", 1)
			},
			want: want{{web, "lb-2", "--cluster-name"}},
		},
		{name: "ID in use", build: func(w *world) { served(w.openStackService(balancer), cleanup) }},
		{name: "no cloud, so no finalizer", build: func(w *world) { served(w.service("shop/web", balancer)) }},
		{
			name: "the finalizer is lost",
			build: func(w *world) {
				served(w.service("shop/web", balancer))
				served(w.service("shop/api", balancer), cleanup)
				served(w.service("shop/nlb", balancer), "service.k8s.aws/resources")
			},
			want: want{{web, "would leak", finding.DroppedFinalizerPatch}},
		},
		{
			name: "another class's status is erased",
			build: func(w *world) {
				w.service("shop/web", balancer).Spec.LoadBalancerClass = new("example.com/own")
				w.service("shop/new", balancer).Spec.LoadBalancerClass = new("example.com/own")
				w.event("Service", "shop/web", "DeletedLoadBalancer", "Deleted load balancer", 1)
			},
			want: want{{web, "example.com/own", finding.ForeignServicePatch}},
		},
		{
			name:  "cleanup under way",
			build: func(w *world) { w.openStackService(corev1.ServiceTypeClusterIP).Finalizers = []string{cleanup} },
		},
		{
			name: "the user's own ID is wrong",
			build: func(w *world) {
				delete(w.openStackService(balancer).Annotations, "loadbalancer.openstack.org/load-balancer-address")
				failed(w, "failed to ensure load balancer: failed to get load balancer lb-1: got 404", 2)
			},
			want: want{{web, "got 404", "Correct the annotation"}},
		},
	})
}

func TestARemedySuitsTheServicesController(t *testing.T) {
	const cleanup, aws, balancer = "service.kubernetes.io/load-balancer-cleanup", "service.k8s.aws/resources", corev1.ServiceTypeLoadBalancer
	stuck := func(finalizers ...string) func(*world, *corev1.Service) {
		return func(_ *world, s *corev1.Service) { s.DeletionTimestamp, s.Finalizers = ago(12*time.Hour), finalizers }
	}
	annotated := func(key, value string, then func(*world, *corev1.Service)) func(*world, *corev1.Service) {
		return func(w *world, s *corev1.Service) { s.Annotations[key] = value; then(w, s) }
	}
	bare := func(_ *world, s *corev1.Service) { served(s) }
	const awsType = "service.beta.kubernetes.io/aws-load-balancer-type"
	for name, c := range map[string]struct {
		kind     corev1.ServiceType
		provider string
		build    func(*world, *corev1.Service)
		// says is empty if there is no finding.
		says, never string
	}{
		"a NodePort":            {corev1.ServiceTypeNodePort, "aws", stuck(aws), "belongs to the AWS Load Balancer Controller", "cloud controller"},
		"a LoadBalancer":        {balancer, "aws", annotated(awsType, "nlb-ip", stuck(aws)), "AWS Load Balancer Controller", "patch"},
		"a ClusterIP":           {corev1.ServiceTypeClusterIP, "", stuck("example.com/hold"), "example.com/hold", "balancer"},
		"the garbage collector": {corev1.ServiceTypeClusterIP, "", stuck("foregroundDeletion"), "garbage collector", "patch"},
		"nothing to leak":       {balancer, "aws", annotated(awsType, "external", stuck(cleanup)), "no balancer to delete", "stays in the cloud"},
		"GKE's":                 {balancer, "gce", stuck(cleanup, "gke.networking.io/l4-ilb-v2"), "GKE's load balancer controller", "patch"},
		"its own finalizer":     {balancer, "aws", annotated(awsType, "external", bare), "adds " + aws, cleanup},
		"MetalLB uses none":     {balancer, "openstack", annotated("metallb.io/ip-allocated-from-pool", "a", bare), "", ""},
		"a cloud with no patch": {balancer, "azure", bare, "adds " + cleanup, "patch"},
		"a cloud with one":      {balancer, "aws", bare, finding.DroppedFinalizerPatch, aws},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{}
			w.node("n").Spec.ProviderID = c.provider + map[bool]string{true: ":///i-1"}[c.provider != ""]
			served(w.service("shop/api", balancer), cleanup)
			c.build(w, w.service("shop/web", c.kind))
			r := w.examine(t, Options{})
			if c.says == "" {
				want{}.check(t, r)
				return
			}
			want{{"service/shop/web", c.says}}.check(t, r)
			if said := r.Findings[0].Cause + r.Findings[0].Remedy; strings.Contains(said, c.never) {
				t.Errorf("it mentions %q: %s", c.never, said)
			}
		})
	}
}
