package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// setResources works out what the pod is charged: its containers and sidecars together, or the peak of its start-up
// if that is more; a pod-level figure in place of that; and the runtime's overhead on top.
func (p *Pod) setResources(w *wirePod) {
	p.Requests = w.total(func(r corev1.ResourceRequirements) corev1.ResourceList { return r.Requests })
	p.Limits = w.total(func(r corev1.ResourceRequirements) corev1.ResourceList { return r.Limits })
	p.BestEffort = p.Requests.Cpu().IsZero() && p.Requests.Memory().IsZero() &&
		p.Limits.Cpu().IsZero() && p.Limits.Memory().IsZero()
	add(p.Requests, w.Spec.Overhead)
	for name, overhead := range w.Spec.Overhead {
		// No limit stays no limit.
		if limit := p.Limits[name]; !limit.IsZero() {
			p.Limits[name] = sum(limit, overhead)
		}
	}
}

func (w *wirePod) total(of func(corev1.ResourceRequirements) corev1.ResourceList) corev1.ResourceList {
	running, peak := corev1.ResourceList{}, corev1.ResourceList{}
	for _, c := range w.Spec.InitContainers {
		if c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			add(running, of(c.Resources))
			continue
		}
		for name, q := range of(c.Resources) {
			raise(peak, name, sum(q, running[name]))
		}
	}
	for _, c := range w.Spec.Containers {
		add(running, of(c.Resources))
	}
	for name, q := range peak {
		raise(running, name, q)
	}
	maps.Copy(running, of(w.Spec.Resources))
	return running
}

type wireContainerStatus struct {
	Name               string
	Resources          *corev1.ResourceRequirements
	AllocatedResources corev1.ResourceList
}

// applyResize charges a container that is being resized for the larger of its two sizes, or for the one that it
// has if the other can never fit.
func (w *wirePod) applyResize(data []byte) error {
	// Most pods still have their first spec, and their statuses would only repeat it.
	if w.Metadata.Generation == 1 {
		return nil
	}
	var pod struct {
		Status struct{ ContainerStatuses, InitContainerStatuses []wireContainerStatus }
	}
	if err := podCodec.Unmarshal(data, &pod); err != nil {
		return err
	}
	infeasible := findCondition(w.Status.Conditions, string(corev1.PodResizePending)).Reason == corev1.PodReasonInfeasible
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	for _, containers := range [][]wireContainer{w.Spec.Containers, w.Spec.InitContainers} {
		for i := range containers {
			at := slices.IndexFunc(statuses, func(s wireContainerStatus) bool { return s.Name == containers[i].Name })
			if at < 0 || statuses[at].Resources == nil {
				continue
			}
			status, charged := statuses[at], &containers[i].Resources
			if infeasible {
				*charged = corev1.ResourceRequirements{}
			}
			charged.Requests = largest(charged.Requests, status.Resources.Requests, status.AllocatedResources)
			charged.Limits = largest(charged.Limits, status.Resources.Limits)
		}
	}
	return nil
}

func largest(into corev1.ResourceList, others ...corev1.ResourceList) corev1.ResourceList {
	if into == nil {
		into = corev1.ResourceList{}
	}
	for _, other := range others {
		for name, q := range other {
			raise(into, name, q)
		}
	}
	return into
}

func raise(list corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) {
	if q.Cmp(list[name]) > 0 {
		list[name] = q
	}
}

func add(list, more corev1.ResourceList) {
	for name, q := range more {
		list[name] = sum(list[name], q)
	}
}

func sum(a, b resource.Quantity) resource.Quantity {
	total := a.DeepCopy()
	total.Add(b)
	return total
}
