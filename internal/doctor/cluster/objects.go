package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The types here hold only the fields that a check reads: the API's own would take several times the memory and
// the time on a large cluster.

// Meta is an object's metadata.
type Meta struct {
	Name                       string
	Namespace                  string
	Generation                 int64
	Labels                     labels.Set
	Annotations                map[string]string
	CreationTimestamp          time.Time
	DeletionTimestamp          *time.Time
	DeletionGracePeriodSeconds *int64
	OwnerReferences            []Owner
}

// Owner is an owner reference.
type Owner struct {
	APIVersion string
	Kind       string
	Name       string
	Controller bool
}

// Controller returns the owner that manages the object, or nil.
func (m *Meta) Controller() *Owner {
	for i := range m.OwnerReferences {
		if m.OwnerReferences[i].Controller {
			return &m.OwnerReferences[i]
		}
	}
	return nil
}

// dropUnusedAnnotations frees the bulk of a large cluster's metadata, such as last-applied-configuration.
func (m *Meta) dropUnusedAnnotations() {
	var kept map[string]string
	for key, value := range m.Annotations {
		if key == corev1.MirrorPodAnnotationKey || key == resourcev1.ExtendedResourceClaimAnnotation ||
			strings.HasPrefix(key, "cluster-autoscaler.kubernetes.io/") || strings.HasPrefix(key, "karpenter.sh/do-not-") {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	m.Annotations = kept
}

// NodePoolLabel marks the nodes that Karpenter manages.
const NodePoolLabel = "karpenter.sh/nodepool"

// Node is a node.
type Node struct {
	Meta `json:"metadata"`
	Spec struct {
		ProviderID    string
		Unschedulable bool
		Taints        []corev1.Taint
	}
	Status struct {
		Allocatable corev1.ResourceList
		Conditions  []struct {
			Condition
			LastHeartbeatTime time.Time
		}
		NodeInfo struct{ KubeletVersion string }
	}
}

// Ready reports whether the node is not known to be down.
func (n *Node) Ready() bool {
	for _, c := range n.Status.Conditions {
		if c.Type == string(corev1.NodeReady) {
			return c.Status == corev1.ConditionTrue
		}
	}
	return true
}

// Leaving reports whether an autoscaler has begun to remove the node.
func (n *Node) Leaving() bool {
	return n.DeletionTimestamp != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == DisruptedTaint.Key
	})
}

// DisruptedTaint is what Karpenter puts on a node that it is removing.
var DisruptedTaint = corev1.Taint{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}

// heartbeat returns when the kubelet last reported, if that is known.
func (n *Node) heartbeat() time.Time {
	for _, c := range n.Status.Conditions {
		if c.Type == string(corev1.NodeReady) {
			return c.LastHeartbeatTime
		}
	}
	return time.Time{}
}

// Condition is one of a pod's or a node's conditions.
type Condition struct {
	Type    string
	Status  corev1.ConditionStatus
	Reason  string
	Message string
}

func findCondition(conditions []Condition, kind string) Condition {
	for _, c := range conditions {
		if c.Type == kind {
			return c
		}
	}
	return Condition{}
}

// Workload is a controller of pods.
type Workload struct {
	Meta
	// Replicas is the wanted number, which the API defaults to 1.
	Replicas int
	// Selector is set for the kinds that can be scaled.
	Selector *metav1.LabelSelector
	// Kind is as owner references spell it.
	Kind string
	// Programs and AntiAffinity are those of its pod template.
	Programs     []Container
	AntiAffinity []Term
	// Finished is set for a Job that will make no more pods.
	Finished bool
}

// Volume is a PersistentVolume.
type Volume struct {
	Meta `json:"metadata"`
	Spec struct{ NodeAffinity *corev1.VolumeNodeAffinity }
}

// NodePool is Karpenter's description of a set of nodes.
type NodePool struct {
	Meta `json:"metadata"`
	Spec struct {
		// Replicas is set for a pool of a fixed size.
		Replicas   *int
		Disruption struct {
			ConsolidationPolicy, ConsolidateAfter string
			Budgets                               []NodeBudget
		}
	}
}

// NodeBudget limits how many of a pool's nodes Karpenter disrupts at once.
type NodeBudget struct {
	Nodes              intstr.IntOrString
	Reasons            []string
	Schedule, Duration string
}

// TermNotEnforced is the reason of the events that only a patched scheduler writes.
const TermNotEnforced = "AntiAffinityNotEnforced"

// Event is a core/v1 event.
type Event struct {
	InvolvedObject corev1.ObjectReference
	Reason         string
	Message        string
	Count          int
	LastTimestamp  time.Time
}
