package quota

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// isExtended reports whether the entry limits an extended resource, as requests.nvidia.com/gpu does.
func isExtended(name corev1.ResourceName) bool {
	of, prefixed := strings.CutPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
	return prefixed && strings.Contains(of, "/") && !strings.Contains(of, "kubernetes.io/") && !isVolumeEntry(name)
}

// isDeviceEntry reports whether claims for devices may be charged to the entry.
func isDeviceEntry(name corev1.ResourceName) bool {
	return isExtended(name) || strings.HasPrefix(string(name), corev1.ResourceImplicitExtendedClaimsPerClass) ||
		strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass)
}

// sumDevices returns what the namespace's claims add to an entry.
func (c *counter) sumDevices(q *corev1.ResourceQuota, name corev1.ResourceName) (total int64, err error) {
	claims := c.deviceClaims[q.Namespace]
	if class, byClass := strings.CutSuffix(string(name), corev1.ResourceClaimsPerClass); byClass {
		for _, claim := range claims {
			total += devicesOf(claim, class)
		}
		return total, c.snapshot.MissingIn(cluster.DeviceClaims, q.Namespace)
	}
	if !c.rules.claimsAsExtended {
		return 0, nil
	}
	if len(claims) == 0 {
		return 0, c.claimsUnseen(q.Namespace)
	}
	if err := c.snapshot.Missing(cluster.DeviceClasses); err != nil {
		return 0, fmt.Errorf("devices that are allocated through claims count too if their class stands for this resource, but %w", err)
	}
	if !c.watchesClaims(q) {
		return 0, nil
	}
	for _, class := range c.classesOf(name) {
		for _, claim := range claims {
			total += max(devicesOf(claim, class)-c.chargedToPod(claim, name), 0)
		}
	}
	return total, nil
}

// claimsUnseen says why a namespace may have claims that were not read. Most clusters have none to save, so a complete
// dump with none is believed unless one of its pods has a claim.
func (c *counter) claimsUnseen(namespace string) error {
	err := c.snapshot.MissingIn(cluster.DeviceClaims, namespace)
	claimed := slices.ContainsFunc(c.pods[namespace], func(p *cluster.Pod) bool { return p.ClaimsDevices })
	if err == nil || !claimed && c.snapshot.Complete && errors.Is(err, cluster.ErrNotInDump) {
		return nil
	}
	return fmt.Errorf("devices that are allocated through claims count too, but %w", err)
}

// classesOf returns the classes whose devices are charged to an entry for an extended resource.
func (c *counter) classesOf(name corev1.ResourceName) (classes []string) {
	if class, named := strings.CutPrefix(string(name), corev1.ResourceImplicitExtendedClaimsPerClass); named {
		return []string{class}
	}
	for _, class := range c.snapshot.DeviceClasses {
		if corev1.DefaultResourceRequestsPrefix+class.Spec.ExtendedResourceName == string(name) {
			classes = append(classes, class.Name)
		}
	}
	return classes
}

// watchesClaims reports whether the controller looks at claims for this quota at all. One entry that is about them is
// enough, and a class that stands for no extended resource makes no such entry.
func (c *counter) watchesClaims(q *corev1.ResourceQuota) bool {
	for name := range q.Spec.Hard {
		if name == "count/"+corev1.ResourceName(cluster.DeviceClaims) || strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass) {
			return true
		}
		for _, class := range c.classesOf(name) {
			if found := cluster.Get[cluster.DeviceClass](c.snapshot, cluster.DeviceClasses, "", class); found != nil && found.Spec.ExtendedResourceName != "" {
				return true
			}
		}
	}
	return false
}

// chargedToPod returns what the pod pays already, for a claim that the scheduler made from that pod's requests.
func (c *counter) chargedToPod(claim *cluster.DeviceClaim, name corev1.ResourceName) int64 {
	owner, charge := claim.Controller(), c.podCharge(name)
	if claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] != "true" || owner == nil || owner.Kind != "Pod" || charge == nil {
		return 0
	}
	pod := cluster.Get[cluster.Pod](c.snapshot, cluster.Pods, claim.Namespace, owner.Name)
	if pod == nil || !c.charged(pod) {
		return 0
	}
	amount := charge(pod)
	return amount.Value()
}

// devicesOf returns the most devices of a class that the claim could get.
func devicesOf(claim *cluster.DeviceClaim, class string) (total int64) {
	for _, request := range claim.Spec.Devices.Requests {
		choices := request.FirstAvailable
		if request.Exactly != nil {
			choices = []cluster.DeviceRequest{*request.Exactly}
		} else if len(choices) == 0 {
			choices = []cluster.DeviceRequest{request.DeviceRequest}
		}
		var most int64
		for _, choice := range choices {
			switch mode := resourcev1.DeviceAllocationMode(choice.AllocationMode); {
			case choice.DeviceClassName != class:
			case mode == resourcev1.DeviceAllocationModeAll:
				most = max(most, resourcev1.AllocationResultsMaxSize)
			case mode == resourcev1.DeviceAllocationModeExactCount, mode == "":
				most = max(most, choice.Count, 1)
			}
		}
		total += most
	}
	return total
}
