package quota

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

const perStorageClass = ".storageclass.storage.k8s.io/"

var errNoRecount = errors.New("doctor cannot recount it")

// counter recounts the use of quotas, as the quota controller would.
type counter struct {
	snapshot *cluster.Snapshot
	pods     map[string][]*cluster.Pod
	services map[string][]*corev1.Service
	claims   map[string][]*corev1.PersistentVolumeClaim
}

func newCounter(s *cluster.Snapshot) *counter {
	return &counter{s, cluster.ByNamespace(s.Pods), cluster.ByNamespace(s.Services), cluster.ByNamespace(s.Claims)}
}

// recount returns what status.used should say for one entry of a quota.
func (c *counter) recount(q *corev1.ResourceQuota, name corev1.ResourceName) (resource.Quantity, error) {
	if charge := podCharge(name); charge != nil {
		// count/pods is about storage, so it includes pods that have ended.
		return c.sumPods(q, charge, func(p *cluster.Pod) bool { return name == "count/pods" || !p.Finished() && !c.expired(p) })
	}
	if len(scopesOf(q)) > 0 {
		return resource.Quantity{}, fmt.Errorf("%w under a scope", errNoRecount)
	}
	if r, ok := cluster.Counted(name); ok && r != cluster.Events {
		return count(c.snapshot.Count(r, q.Namespace)), c.snapshot.Missing(r)
	}
	if name == corev1.ResourceServicesLoadBalancers || name == corev1.ResourceServicesNodePorts {
		return c.sumServices(q.Namespace, name), c.snapshot.Missing(cluster.Services)
	}
	if name == corev1.ResourceRequestsStorage || strings.Contains(string(name), perStorageClass) {
		return c.sumClaims(q.Namespace, name), c.snapshot.Missing(cluster.Claims)
	}
	return resource.Quantity{}, errNoRecount
}

func count(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

// charge says how much of a quota's entry a pod takes.
type charge func(*cluster.Pod) resource.Quantity

// podCharge returns nil for an entry of which pods take none.
func podCharge(name corev1.ResourceName) charge {
	if name == corev1.ResourcePods || name == "count/pods" {
		return func(*cluster.Pod) resource.Quantity { return count(1) }
	}
	compute := []string{"cpu", "memory", "ephemeral-storage"}
	if of, ok := strings.CutPrefix(string(name), "limits."); ok && slices.Contains(compute, of) {
		return func(p *cluster.Pod) resource.Quantity { return p.Limits[corev1.ResourceName(of)] }
	}
	of, prefixed := strings.CutPrefix(string(name), "requests.")
	extended := prefixed && strings.Contains(of, "/") && !strings.Contains(of, "kubernetes.io/")
	if extended || slices.Contains(compute, of) || strings.HasPrefix(of, corev1.ResourceHugePagesPrefix) {
		return func(p *cluster.Pod) resource.Quantity { return p.Requests[corev1.ResourceName(of)] }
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
	return total, c.snapshot.Missing(cluster.Pods)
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
		has := p.PriorityClass != ""
		listed := has && slices.Contains(scope.Values, p.PriorityClass)
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpExists: has, corev1.ScopeSelectorOpDoesNotExist: !has,
			corev1.ScopeSelectorOpIn: listed, corev1.ScopeSelectorOpNotIn: !listed,
		}[scope.Operator]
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

func (c *counter) sumClaims(namespace string, name corev1.ResourceName) (total resource.Quantity) {
	class, of, perClass := strings.Cut(string(name), perStorageClass)
	for _, claim := range c.claims[namespace] {
		switch {
		case perClass && classOf(claim) != class:
		case of == string(corev1.ResourcePersistentVolumeClaims):
			total.Add(count(1))
		default:
			size := claim.Spec.Resources.Requests.Storage().DeepCopy()
			if allocated := claim.Status.AllocatedResources.Storage(); allocated.Cmp(size) > 0 {
				size = allocated.DeepCopy()
			}
			size.RoundUp(0)
			total.Add(size)
		}
	}
	return total
}

func classOf(claim *corev1.PersistentVolumeClaim) string {
	if class, ok := claim.Annotations[corev1.BetaStorageClassAnnotation]; ok || claim.Spec.StorageClassName == nil {
		return class
	}
	return *claim.Spec.StorageClassName
}
