package loadbalancer

import (
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
)

const (
	awsFinalizer = "service.k8s.aws/resources"
	awsType      = "service.beta.kubernetes.io/aws-load-balancer-type"

	awsController = "the AWS Load Balancer Controller"
	gkeController = "GKE's load balancer controller"
)

// controllerOf names the controller behind a finalizer, a class or an annotation, or returns "".
func controllerOf(name string) string {
	switch domain, _, _ := strings.Cut(name, "/"); {
	case domain == "service.k8s.aws":
		return awsController
	case strings.HasSuffix(name, "-v1") && domain == "gke.networking.io":
		// These are the cloud controller's.
	case domain == "gke.networking.io":
		return gkeController
	case domain == "metallb.io", domain == "metallb.universe.tf":
		return "MetalLB"
	case domain == "kube-vip.io":
		return "kube-vip"
	case domain == "io.cilium", domain == "lbipam.cilium.io":
		return "Cilium"
	}
	return ""
}

// otherOwner names the controller that makes the Service's balancer, if that is not the cloud controller.
func (s service) otherOwner() string {
	if class := s.Spec.LoadBalancerClass; class != nil {
		if name := controllerOf(*class); name != "" {
			return name
		}
		return "the controller of the class " + *class
	}
	// AWS's cloud controller puts its finalizer on such a Service too, but makes no balancer for it.
	if kind := s.Annotations[awsType]; (kind == "nlb-ip" || kind == "external") && s.cloud.may("aws") {
		return awsController
	}
	if s.awaitsCleanup() && !slices.ContainsFunc(s.Finalizers, func(f string) bool { return controllerOf(f) == gkeController }) || s.hasEvent("EnsuredLoadBalancer") {
		return ""
	}
	marks := slices.Clone(s.Finalizers)
	for key := range s.Annotations {
		marks = append(marks, key)
	}
	for _, c := range s.Status.Conditions {
		if strings.HasPrefix(c.Type, "cilium.io/") {
			marks = append(marks, "io.cilium/")
		}
	}
	slices.Sort(marks)
	for _, mark := range marks {
		if name := controllerOf(mark); name != "" {
			return name
		}
	}
	return ""
}

// cloud is what is known of the cluster's cloud controller.
type cloud struct {
	plane *controlplane.Plane
	// providers has the schemes of the nodes' provider IDs, such as "aws".
	providers map[string]bool
	// seen is set if a pod or a Service shows that a cloud controller serves this cluster.
	seen bool
}

func findCloud(s *cluster.Snapshot, plane *controlplane.Plane) *cloud {
	c := &cloud{plane: plane, providers: map[string]bool{}, seen: plane.Runs(cluster.AWSController, cluster.OpenStackController)}
	for _, n := range s.Nodes {
		if provider, _, has := strings.Cut(n.Spec.ProviderID, "://"); has {
			c.providers[provider] = true
		}
	}
	for _, object := range s.Services {
		c.seen = c.seen || object.Spec.LoadBalancerClass == nil && slices.Contains(object.Finalizers, cleanupFinalizer)
	}
	return c
}

// may reports whether the cluster may be on the provider's cloud.
func (c *cloud) may(provider string) bool { return len(c.providers) == 0 || c.providers[provider] }

// offer names a patch only where it can be used: kubecarry builds the cloud controllers of AWS and OpenStack.
func (c *cloud) offer(patch string, wanted controlplane.State, does string) string {
	if !c.may("aws") && !c.may("openstack") {
		return ""
	}
	if len(c.providers) == 0 && !c.plane.Runs(cluster.AWSController, cluster.OpenStackController) {
		does += " on AWS and OpenStack"
	}
	return " " + c.plane.Offer(patch, wanted, does)
}
