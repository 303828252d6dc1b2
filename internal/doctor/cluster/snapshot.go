// Package cluster reads what doctor needs to know of a cluster, from its API server or from saved files.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Resource is a plural name with its group, as kubectl and quotas spell it: "pods", "replicasets.apps".
type Resource string

// The resources whose content doctor reads. Objects of any other are only counted.
const (
	Pods                   Resource = "pods"
	Nodes                  Resource = "nodes"
	Namespaces             Resource = "namespaces"
	Budgets                Resource = "poddisruptionbudgets.policy"
	Deployments            Resource = "deployments.apps"
	ReplicaSets            Resource = "replicasets.apps"
	StatefulSets           Resource = "statefulsets.apps"
	DaemonSets             Resource = "daemonsets.apps"
	Jobs                   Resource = "jobs.batch"
	ReplicationControllers Resource = "replicationcontrollers"
	Quotas                 Resource = "resourcequotas"
	Services               Resource = "services"
	Claims                 Resource = "persistentvolumeclaims"
	Events                 Resource = "events"

	CronJobs      Resource = "cronjobs.batch"
	Volumes       Resource = "persistentvolumes"
	DeviceClaims  Resource = "resourceclaims.resource.k8s.io"
	DeviceClasses Resource = "deviceclasses.resource.k8s.io"
	DeviceSlices  Resource = "resourceslices.resource.k8s.io"
	NodePools     Resource = "nodepools.karpenter.sh"
)

// ConfigMaps are read only by name: quotas count them, and cluster-autoscaler keeps its status in one.
const ConfigMaps Resource = "configmaps"

const autoscalerStatus = "cluster-autoscaler-status"

// Resources lists those that every dump should have. Pods come first, so that the owner of a new pod is never read before it exists.
var Resources = []Resource{
	Pods, Nodes, Namespaces, Budgets, Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs,
	ReplicationControllers, Quotas, Services, Claims, Events,
}

// Optional lists those that many clusters do not serve, or that older dumps and roles leave out. Without one, only the
// verdicts that need it are left open, and the run does not fail.
var Optional = []Resource{CronJobs, Volumes, DeviceClaims, DeviceClasses, DeviceSlices, NodePools}

func (r Resource) decoded() bool {
	return slices.Contains(Resources, r) || slices.Contains(Optional, r)
}

// ErrNotInDump marks a resource of which a dump has no object. The cluster may have none, or they were not saved.
var ErrNotInDump = errors.New("the dump has no")

// Key names an object within its resource.
type Key struct{ Namespace, Name string }

// Compare orders keys by namespace, then name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Snapshot is one look at a cluster.
type Snapshot struct {
	// Time is when the look was taken.
	Time time.Time
	// Live is false for a dump.
	Live bool
	// Version is the API server's, if it is known.
	Version string
	// PodsElsewhere says why the pods of only one namespace could be read.
	PodsElsewhere error
	// Partial is set for a dump that leaves some namespaces out.
	Partial error
	// Complete is set if the user vouches for the dump: see Dump.Complete.
	Complete bool
	// Skipped names the files of a dump that hold no objects.
	Skipped []string
	// DatedByContent is set if Time is the newest in the dump's objects, because its files' time is far from that.
	DatedByContent bool
	// AutoscalerStatus is set if the ConfigMap in which cluster-autoscaler reports exists.
	AutoscalerStatus bool
	// PatchModes has the mode of each patch that the API server reports in its metrics.
	PatchModes map[string]string
	// QuotaWrites is nil for a dump, and when MetricsError is set.
	QuotaWrites  *QuotaWrites
	MetricsError error

	// These are sorted by namespace and name.
	Pods          []*Pod
	Nodes         []*Node
	Namespaces    []*Meta
	Budgets       []*policyv1.PodDisruptionBudget
	Quotas        []*corev1.ResourceQuota
	Services      []*corev1.Service
	Claims        []*corev1.PersistentVolumeClaim
	Events        []*Event
	DeviceClaims  []*DeviceClaim
	DeviceClasses []*DeviceClass
	DeviceSlices  []*DeviceSlice
	// Workloads are sorted by resource first.
	Workloads []*Workload

	// objects has an entry for each resource that was read, even if it is empty. Files that overlap
	// hold an object twice, and the key keeps it from being counted twice.
	objects map[Resource]map[Key]any
	unread  map[Resource]error
	counts  map[Resource]map[string]int64
	rules   sharedRules
}

func newSnapshot() *Snapshot {
	return &Snapshot{objects: map[Resource]map[Key]any{}, unread: map[Resource]error{}}
}

// Missing says why one of the resources is unknown, or returns nil if all of them were read.
func (s *Snapshot) Missing(resources ...Resource) error {
	for _, r := range resources {
		if err := s.unread[r]; err != nil {
			return err
		}
		if s.objects[r] == nil {
			return fmt.Errorf("%w %s", ErrNotInDump, r)
		}
	}
	return nil
}

// MissingIn is Missing for one namespace, which a partial dump may have left out.
func (s *Snapshot) MissingIn(r Resource, namespace string) error {
	if err := s.Missing(r); err != nil || s.Partial == nil || s.Count(r, namespace) > 0 {
		return err
	}
	return fmt.Errorf("%w %s in some namespaces", ErrNotInDump, r)
}

// Withheld returns the errors of those of Resources that a live cluster did not list, or that are in a damaged file.
func (s *Snapshot) Withheld() []error {
	errs := []error{s.PodsElsewhere}
	for _, r := range Resources {
		errs = append(errs, s.unread[r])
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// Interrupted reports whether a list failed for a reason that may pass, unlike a missing permission or resource.
func (s *Snapshot) Interrupted() bool {
	for _, err := range s.unread {
		if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return true
		}
	}
	return false
}

// Count returns the number of objects of any resource in a namespace.
func (s *Snapshot) Count(r Resource, namespace string) int64 {
	return s.counts[r][namespace]
}

// Get returns the named object of a resource, or nil.
func Get[T any](s *Snapshot, r Resource, namespace, name string) *T {
	object, _ := s.objects[r][Key{namespace, name}].(*T)
	return object
}

func (s *Snapshot) markRead(r Resource) {
	if s.objects[r] == nil {
		s.objects[r] = map[Key]any{}
	}
}

// buildIndexes fills the exported lists once everything is read.
func (s *Snapshot) buildIndexes() {
	s.Pods = sorted[Pod](s.objects[Pods])
	s.Nodes = sorted[Node](s.objects[Nodes])
	s.Namespaces = sorted[Meta](s.objects[Namespaces])
	s.Budgets = sorted[policyv1.PodDisruptionBudget](s.objects[Budgets])
	for _, r := range slices.Sorted(maps.Keys(WorkloadKinds)) {
		s.Workloads = append(s.Workloads, sorted[Workload](s.objects[r])...)
	}
	s.DeviceClaims = sorted[DeviceClaim](s.objects[DeviceClaims])
	s.DeviceClasses = sorted[DeviceClass](s.objects[DeviceClasses])
	s.DeviceSlices = sorted[DeviceSlice](s.objects[DeviceSlices])
	for key := range s.objects[ConfigMaps] {
		s.AutoscalerStatus = s.AutoscalerStatus || key.Name == autoscalerStatus
	}
	s.Quotas = sorted[corev1.ResourceQuota](s.objects[Quotas])
	s.Services = sorted[corev1.Service](s.objects[Services])
	s.Claims = sorted[corev1.PersistentVolumeClaim](s.objects[Claims])
	s.Events = sorted[Event](s.objects[Events])
	s.counts = map[Resource]map[string]int64{}
	for r, objects := range s.objects {
		s.counts[r] = map[string]int64{}
		for key := range objects {
			s.counts[r][key.Namespace]++
		}
	}
}

func sorted[T any](objects map[Key]any) []*T {
	keys := slices.SortedFunc(maps.Keys(objects), Key.Compare)
	list := make([]*T, len(keys))
	for i, key := range keys {
		list[i] = objects[key].(*T)
	}
	return list
}
