package cluster

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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
		if key == corev1.MirrorPodAnnotationKey || strings.HasPrefix(key, "cluster-autoscaler.kubernetes.io/") {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	m.Annotations = kept
}

// Node is a node.
type Node struct {
	Meta `json:"metadata"`
	Spec struct {
		Unschedulable bool
		Taints        []corev1.Taint
	}
	Status struct {
		Allocatable corev1.ResourceList
		Conditions  []Condition
	}
}

// Ready reports whether the node is not known to be down.
func (n *Node) Ready() bool {
	c := findCondition(n.Status.Conditions, string(corev1.NodeReady))
	return c.Status == "" || c.Status == corev1.ConditionTrue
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
	// Containers is set for Deployments, where the autoscaler's flags are found.
	Containers []Container
}

// Container says what a container runs.
type Container struct {
	Image   string
	Command []string
	Args    []string
	Env     []struct{ Name, Value string }
}

// SplitImage returns the last part of an image's repository, its tag and its digest.
func SplitImage(image string) (name, tag, digest string) {
	image, digest, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return name, tag, digest
}

// Event is a core/v1 event.
type Event struct {
	InvolvedObject corev1.ObjectReference
	Reason         string
	Message        string
	Count          int
	LastTimestamp  time.Time
}
