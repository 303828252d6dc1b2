package quota

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

const perStorageClass = ".storageclass.storage.k8s.io/"

var errNoRecount = errors.New("doctor cannot recount it")

// counter recounts the use of quotas, as the quota controller would.
type counter struct {
	snapshot     *cluster.Snapshot
	pods         map[string][]*cluster.Pod
	services     map[string][]*corev1.Service
	claims       map[string][]*corev1.PersistentVolumeClaim
	deviceClaims map[string][]*cluster.DeviceClaim
	rules        rules
}

func newCounter(s *cluster.Snapshot) *counter {
	return &counter{
		snapshot: s, pods: cluster.ByNamespace(s.Pods), services: cluster.ByNamespace(s.Services), claims: cluster.ByNamespace(s.Claims),
		deviceClaims: cluster.ByNamespace(s.DeviceClaims),
	}
}

// countable reports whether Kubernetes counts anything under the name.
func (c *counter) countable(name corev1.ResourceName) bool {
	r, isCount := cluster.Counted(name)
	if isCount {
		return r != cluster.Events && r != "events.events.k8s.io"
	}
	return c.podCharge(name) != nil || isDeviceEntry(name) || isVolumeEntry(name) ||
		name == corev1.ResourceServicesLoadBalancers || name == corev1.ResourceServicesNodePorts
}

func isVolumeEntry(name corev1.ResourceName) bool {
	return name == corev1.ResourceRequestsStorage || name == corev1.ResourcePersistentVolumeClaims || name == "count/persistentvolumeclaims" ||
		strings.Contains(string(name), perStorageClass)
}

// recount returns what status.used should say for one entry of a quota.
func (c *counter) recount(q *corev1.ResourceQuota, name corev1.ResourceName) (total resource.Quantity, err error) {
	charge := c.podCharge(name)
	if charge != nil {
		// count/pods is about storage, so it includes pods that have ended.
		total, err = c.sumPods(q, charge, func(p *cluster.Pod) bool { return name == "count/pods" || c.charged(p) })
	}
	r, isCount := cluster.Counted(name)
	switch scoped := len(scopesOf(q)) > 0; {
	case isDeviceEntry(name) && !scoped:
		devices, devicesErr := c.sumDevices(q, name)
		total.Add(count(devices))
		return total, cmp.Or(err, devicesErr)
	case charge != nil:
		return total, err
	case isVolumeEntry(name):
		return c.sumClaims(q, name), c.snapshot.MissingIn(cluster.Claims, q.Namespace)
	case scoped:
		return total, fmt.Errorf("%w under a scope", errNoRecount)
	case isCount && r != cluster.Events:
		return count(c.snapshot.Count(r, q.Namespace)), c.snapshot.MissingIn(r, q.Namespace)
	case name == corev1.ResourceServicesLoadBalancers || name == corev1.ResourceServicesNodePorts:
		return c.sumServices(q.Namespace, name), c.snapshot.MissingIn(cluster.Services, q.Namespace)
	}
	return total, errNoRecount
}

func (c *counter) charged(p *cluster.Pod) bool { return !p.Finished() && !c.expired(p) }

func count(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

// charge says how much of a quota's entry a pod takes.
type charge func(*cluster.Pod) resource.Quantity

// podCharge returns nil for an entry of which pods take none.
func (c *counter) podCharge(name corev1.ResourceName) charge {
	if name == corev1.ResourcePods || name == "count/pods" {
		return func(*cluster.Pod) resource.Quantity { return count(1) }
	}
	compute := []string{"cpu", "memory", "ephemeral-storage"}
	if of, ok := strings.CutPrefix(string(name), "limits."); ok && slices.Contains(compute, of) {
		return func(p *cluster.Pod) resource.Quantity { return c.rules.amounts(p).Limits[corev1.ResourceName(of)] }
	}
	of := strings.TrimPrefix(string(name), "requests.")
	if isExtended(name) || c.rules.podsByClass && strings.HasPrefix(string(name), corev1.ResourceImplicitExtendedClaimsPerClass) || slices.Contains(compute, of) || strings.HasPrefix(of, corev1.ResourceHugePagesPrefix) {
		return func(p *cluster.Pod) resource.Quantity { return c.rules.amounts(p).Requests[corev1.ResourceName(of)] }
	}
	return nil
}

func (c *counter) sumPods(q *corev1.ResourceQuota, charge charge, counts func(*cluster.Pod) bool) (resource.Quantity, error) {
	var total resource.Quantity
	scopes := scopesOf(q)
	for _, pod := range c.pods[q.Namespace] {
		if counts(pod) && inScopes(pod, scopes) {
			total.Add(charge(pod))
		}
	}
	return total, c.snapshot.MissingIn(cluster.Pods, q.Namespace)
}

// expired reports whether a terminating pod has stopped counting.
func (c *counter) expired(p *cluster.Pod) bool {
	return p.DeletionTimestamp != nil && p.DeletionGracePeriodSeconds != nil && c.snapshot.Time.After(expiry(p))
}

func expiry(p *cluster.Pod) time.Time {
	return p.DeletionTimestamp.Add(time.Duration(*p.DeletionGracePeriodSeconds) * time.Second)
}

func scopesOf(q *corev1.ResourceQuota) (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, name := range q.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		scopes = append(scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return scopes
}

func inScopes(p *cluster.Pod, scopes []corev1.ScopedResourceSelectorRequirement) bool {
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !inScope(p, scope) })
}

func inScope(p *cluster.Pod, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return p.HasDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !p.HasDeadline
	case corev1.ResourceQuotaScopeBestEffort:
		return p.BestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !p.BestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(slices.Concat(p.Affinity, p.AntiAffinity), func(t cluster.Term) bool {
			return len(t.Namespaces) > 0 || t.NamespaceSelector != nil
		})
	case corev1.ResourceQuotaScopePriorityClass:
		return selects(scope, p.PriorityClass)
	}
	return false
}

func (c *counter) sumServices(namespace string, name corev1.ResourceName) resource.Quantity {
	var balancers, nodePorts int64
	for _, service := range c.services[namespace] {
		isBalancer := service.Spec.Type == corev1.ServiceTypeLoadBalancer
		if isBalancer {
			balancers++
		} else if service.Spec.Type != corev1.ServiceTypeNodePort {
			continue
		}
		allocate := service.Spec.AllocateLoadBalancerNodePorts
		for _, port := range service.Spec.Ports {
			if !isBalancer || allocate == nil || *allocate || port.NodePort != 0 {
				nodePorts++
			}
		}
	}
	if name == corev1.ResourceServicesLoadBalancers {
		return count(balancers)
	}
	return count(nodePorts)
}

func (c *counter) sumClaims(q *corev1.ResourceQuota, name corev1.ResourceName) (total resource.Quantity) {
	class, _, perClass := strings.Cut(string(name), perStorageClass)
	for _, claim := range c.claims[q.Namespace] {
		outOfScope := func(scope corev1.ScopedResourceSelectorRequirement) bool { return !claimInScope(claim, scope) }
		switch {
		case perClass && classOf(claim) != class, slices.ContainsFunc(scopesOf(q), outOfScope):
		case strings.HasSuffix(string(name), string(corev1.ResourcePersistentVolumeClaims)):
			total.Add(count(1))
		default:
			size := claim.Spec.Resources.Requests.Storage().DeepCopy()
			if allocated := claim.Status.AllocatedResources.Storage(); c.rules.expansion && allocated.Cmp(size) > 0 {
				size = allocated.DeepCopy()
			}
			size.RoundUp(0)
			total.Add(size)
		}
	}
	return total
}

func classOf(claim *corev1.PersistentVolumeClaim) string {
	if class, ok := claim.Annotations[corev1.BetaStorageClassAnnotation]; ok {
		return class
	}
	return ptr.Deref(claim.Spec.StorageClassName, "")
}

// claimInScope goes by each attributes class that the claim has, asks for or is changing to.
func claimInScope(claim *corev1.PersistentVolumeClaim, scope corev1.ScopedResourceSelectorRequirement) bool {
	classes := []string{ptr.Deref(claim.Spec.VolumeAttributesClassName, ""), ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, "")}
	if change := claim.Status.ModifyVolumeStatus; change != nil {
		classes = append(classes, change.TargetVolumeAttributesClassName)
	}
	if classes = slices.DeleteFunc(classes, func(class string) bool { return class == "" }); len(classes) == 0 {
		classes = []string{""}
	}
	return scope.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass &&
		slices.ContainsFunc(classes, func(class string) bool { return selects(scope, class) })
}

// selects applies a scope's operator to the name of a class, which is empty if the object has none.
func selects(scope corev1.ScopedResourceSelectorRequirement, class string) bool {
	listed := class != "" && slices.Contains(scope.Values, class)
	return map[corev1.ScopeSelectorOperator]bool{
		corev1.ScopeSelectorOpExists: class != "", corev1.ScopeSelectorOpDoesNotExist: class == "",
		corev1.ScopeSelectorOpIn: listed, corev1.ScopeSelectorOpNotIn: !listed,
	}[scope.Operator]
}
