package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/resource"
)

// Amounts are the totals that a pod is charged.
type Amounts struct{ Requests, Limits corev1.ResourceList }

// Resize has the totals of a pod that is being resized, as older versions of Kubernetes work them out.
type Resize struct {
	// Spec takes no notice of the status.
	Spec Amounts
	// ByContainer adds up the larger of each container's spec and status. Newer versions take the larger of the sums.
	ByContainer Amounts
}

// setResources works out what the scheduler and quotas charge the pod, with their own code.
func (p *Pod) setResources(w *wirePod, data []byte) error {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Containers: containers(w.Spec.Containers), InitContainers: containers(w.Spec.InitContainers),
		Resources: &w.Spec.Resources, Overhead: w.Spec.Overhead,
	}}
	p.Amounts = amounts(pod, resource.PodResourcesOptions{})
	bare := p.Amounts
	if len(w.Spec.Overhead) > 0 {
		bare = amounts(pod, resource.PodResourcesOptions{ExcludeOverhead: true})
	}
	p.BestEffort = bare.Requests.Cpu().IsZero() && bare.Requests.Memory().IsZero() && bare.Limits.Cpu().IsZero() && bare.Limits.Memory().IsZero()
	// Most pods still have their first spec, and their statuses would only repeat it.
	if w.Metadata.Generation == 1 {
		return nil
	}
	if err := readResize(w, data, &pod.Status); err != nil || len(pod.Status.ContainerStatuses) == 0 {
		return err
	}
	spec := p.Amounts
	p.Amounts = amounts(pod, resource.PodResourcesOptions{UseStatusResources: true})
	raiseToStatus(pod)
	if byContainer := amounts(pod, resource.PodResourcesOptions{}); !p.equal(spec) || !p.equal(byContainer) {
		p.Resize = &Resize{Spec: spec, ByContainer: byContainer}
	}
	return nil
}

func amounts(pod *corev1.Pod, options resource.PodResourcesOptions) Amounts {
	return Amounts{resource.PodRequests(pod, options), resource.PodLimits(pod, options)}
}

func (a Amounts) equal(b Amounts) bool {
	return maps.EqualFunc(a.Requests, b.Requests, apiresource.Quantity.Equal) && maps.EqualFunc(a.Limits, b.Limits, apiresource.Quantity.Equal)
}

// raiseToStatus gives each running container the most that it has or asks for. A resize that cannot fit asks for nothing.
func raiseToStatus(pod *corev1.Pod) {
	for isInit, list := range map[bool][]corev1.Container{false: pod.Spec.Containers, true: pod.Spec.InitContainers} {
		for i := range list {
			c := &list[i]
			at := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name })
			ended := isInit && *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
			if at < 0 || ended || pod.Status.ContainerStatuses[at].Resources == nil {
				continue
			}
			status, asked := pod.Status.ContainerStatuses[at], c.Resources
			if resource.IsPodResizeInfeasible(pod) {
				asked = corev1.ResourceRequirements{}
			}
			c.Resources.Requests = largest(asked.Requests, status.Resources.Requests, status.AllocatedResources)
			c.Resources.Limits = largest(asked.Limits, status.Resources.Limits)
		}
	}
}

func largest(lists ...corev1.ResourceList) corev1.ResourceList {
	most := corev1.ResourceList{}
	for _, list := range lists {
		for name, amount := range list {
			if amount.Cmp(most[name]) >= 0 {
				most[name] = amount
			}
		}
	}
	return most
}

func containers(wire []wireContainer) []corev1.Container {
	all := make([]corev1.Container, len(wire))
	for i, c := range wire {
		all[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: &wire[i].RestartPolicy}
	}
	return all
}

// readResize fills in what a status says of a resize that is under way.
func readResize(w *wirePod, data []byte, status *corev1.PodStatus) error {
	var pod struct {
		Status struct {
			ContainerStatuses, InitContainerStatuses []struct {
				Name               string
				Resources          *corev1.ResourceRequirements
				AllocatedResources corev1.ResourceList
			}
		}
	}
	if err := podCodec.Unmarshal(data, &pod); err != nil {
		return err
	}
	for _, s := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) { // they are found by name
		if s.Resources != nil || s.AllocatedResources != nil {
			status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
		}
	}
	pending := findCondition(w.Status.Conditions, string(corev1.PodResizePending))
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: pending.Status, Reason: pending.Reason}}
	return nil
}
