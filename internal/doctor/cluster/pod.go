package cluster

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	jsoniter "github.com/json-iterator/go"
	corev1 "k8s.io/api/core/v1"
)

// Pod is what the checks need of a pod.
type Pod struct {
	Meta
	NodeName      string
	NominatedNode string
	Phase         corev1.PodPhase
	Ready         bool
	Priority      *int32
	PriorityClass string
	// GraceSeconds is spec.terminationGracePeriodSeconds.
	GraceSeconds int64
	HasDeadline  bool
	BestEffort   bool
	StartTime    time.Time
	// Amounts are the totals that the scheduler and quotas charge.
	Amounts
	// Resize is set if older versions of Kubernetes charge other amounts.
	Resize *Resize
	*NodeRules
	*PodRules
	// LocalVolumes names the hostPath and on-disk emptyDir volumes.
	LocalVolumes []string
	// VolumeClaims names the PersistentVolumeClaims that it uses.
	VolumeClaims []string
	// HasDisk is set if it names a cloud's disk directly.
	HasDisk   bool
	HostPorts []Port
	// ClaimsDevices is set if it gets devices through ResourceClaims.
	ClaimsDevices bool
	// Scheduler is empty for the default one.
	Scheduler string
	// Unschedulable is the scheduler's reason for leaving the pod pending.
	Unschedulable string
	// Preempted is set while a pod that the scheduler evicted is terminating.
	Preempted bool
	// Programs has the containers that run a program which doctor looks for.
	Programs []Container
}

// Port is a container's port on its node.
type Port struct {
	HostPort         int32
	HostIP, Protocol string
}

// Static reports whether the pod mirrors a manifest on its node.
func (p *Pod) Static() bool {
	_, ok := p.Annotations[corev1.MirrorPodAnnotationKey]
	return ok
}

// Finished reports whether the pod has succeeded or failed.
func (p *Pod) Finished() bool {
	return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed
}

// wirePod is a pod as the API writes it.
type wirePod struct {
	Metadata Meta
	Spec     struct {
		wireRules
		NodeName                      string
		Priority                      *int32
		PriorityClassName             string
		ActiveDeadlineSeconds         *int64
		TerminationGracePeriodSeconds *int64
		Containers, InitContainers    []wireContainer
		Resources                     corev1.ResourceRequirements
		Overhead                      corev1.ResourceList
		SchedulerName                 string
		ResourceClaims                []struct{}
		Volumes                       []struct {
			Name                                                       string
			HostPath, Ephemeral                                        *struct{}
			PersistentVolumeClaim                                      *struct{ ClaimName string }
			AWSElasticBlockStore, GCEPersistentDisk, AzureDisk, Cinder *struct{}
			EmptyDir                                                   *struct{ Medium corev1.StorageMedium }
		}
	}
	Status struct {
		Phase                       corev1.PodPhase
		NominatedNodeName           string
		Conditions                  []Condition
		StartTime                   time.Time
		ExtendedResourceClaimStatus *struct{}
	}
}

type wireContainer struct {
	Name          string
	Image         string
	Command, Args []string
	Ports         []Port
	RestartPolicy corev1.ContainerRestartPolicy
	Resources     corev1.ResourceRequirements
}

// podCodec is faster than encoding/json, and pods are nearly all of a large cluster.
var podCodec = jsoniter.Config{ObjectFieldMustBeSimpleString: true}.Froze()

func decodePod(data []byte, rules *sharedRules) (*Pod, error) {
	var w wirePod
	if err := podCodec.Unmarshal(data, &w); err != nil {
		// encoding/json words the error better, and quotes no input.
		return nil, cmp.Or(json.Unmarshal(data, &wirePod{}), err)
	}
	w.Metadata.dropUnusedAnnotations()
	p := &Pod{
		Meta:          w.Metadata,
		NodeName:      w.Spec.NodeName,
		NominatedNode: w.Status.NominatedNodeName,
		Phase:         w.Status.Phase,
		Priority:      w.Spec.Priority,
		PriorityClass: w.Spec.PriorityClassName,
		GraceSeconds:  corev1.DefaultTerminationGracePeriodSeconds,
		HasDeadline:   w.Spec.ActiveDeadlineSeconds != nil,
		StartTime:     w.Status.StartTime,
		ClaimsDevices: len(w.Spec.ResourceClaims) > 0 || w.Status.ExtendedResourceClaimStatus != nil,
	}
	if grace := w.Spec.TerminationGracePeriodSeconds; grace != nil {
		p.GraceSeconds = *grace
	}
	if w.Spec.SchedulerName != corev1.DefaultSchedulerName {
		p.Scheduler = w.Spec.SchedulerName
	}
	for _, c := range slices.Concat(w.Spec.Containers, w.Spec.InitContainers) {
		p.HostPorts = append(p.HostPorts, slices.DeleteFunc(c.Ports, func(port Port) bool { return port.HostPort == 0 })...)
	}
	p.setVolumes(&w)
	p.setConditions(w.Status.Conditions)
	var nodesErr, podsErr error
	p.NodeRules, nodesErr = rules.forNodes(&w.Spec.wireRules)
	p.PodRules, podsErr = rules.forPods(&w.Spec.wireRules)
	if err := cmp.Or(nodesErr, podsErr, p.setResources(&w, data)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(w.Spec.Containers, func(c wireContainer) bool {
		return Container{Name: c.Name, Image: c.Image, Command: c.Command, Args: c.Args}.program() != ""
	}) {
		return p, p.setPrograms(data)
	}
	return p, nil
}

func (p *Pod) setConditions(conditions []Condition) {
	ready := findCondition(conditions, string(corev1.PodReady)).Status
	p.Ready = ready == corev1.ConditionTrue || ready == "" && p.Phase == corev1.PodRunning
	if c := findCondition(conditions, string(corev1.PodScheduled)); c.Status == corev1.ConditionFalse {
		p.Unschedulable = c.Message
	}
	c := findCondition(conditions, string(corev1.DisruptionTarget))
	p.Preempted = c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
}

func (p *Pod) setVolumes(w *wirePod) {
	for _, v := range w.Spec.Volumes {
		switch {
		case v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory:
			p.LocalVolumes = append(p.LocalVolumes, v.Name)
		case v.PersistentVolumeClaim != nil:
			p.VolumeClaims = append(p.VolumeClaims, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			p.VolumeClaims = append(p.VolumeClaims, p.Name+"-"+v.Name)
		case cmp.Or(v.AWSElasticBlockStore, v.GCEPersistentDisk, v.AzureDisk, v.Cinder) != nil:
			p.HasDisk = true
		}
	}
}

// setPrograms reads the pod again, to spare all others the cost of decoding their environment.
func (p *Pod) setPrograms(data []byte) error {
	var w struct {
		Spec struct{ Containers []Container }
	}
	err := json.Unmarshal(data, &w)
	p.Programs = programs(w.Spec.Containers)
	return err
}
