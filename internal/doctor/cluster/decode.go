package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// decodeNamed decodes one object of a resource, and names it in an error.
func (s *Snapshot) decodeNamed(r Resource, data []byte) (Key, any, error) {
	key, object, err := decode(r, data, &s.rules)
	if err != nil {
		key, _ = decodeKey(data)
		return key, nil, fmt.Errorf("%s %q: %w", r, strings.TrimPrefix(key.Namespace+"/"+key.Name, "/"), err)
	}
	if key.Name == "" {
		return key, nil, fmt.Errorf("one of the %s has no metadata.name", r)
	}
	return key, object, nil
}

func decode(r Resource, data []byte, rules *sharedRules) (Key, any, error) {
	switch r {
	case Pods:
		pod, err := decodePod(data, rules)
		if err != nil {
			return Key{}, nil, err
		}
		return Key{pod.Namespace, pod.Name}, pod, nil
	case Nodes:
		return decodeLean[Node](data)
	case Volumes:
		return decodeLean[Volume](data)
	case NodePools:
		return decodeLean[NodePool](data)
	case DeviceClaims:
		return decodeLean[DeviceClaim](data)
	case DeviceClasses:
		return decodeLean[DeviceClass](data)
	case DeviceSlices:
		return decodeLean[DeviceSlice](data)
	case Namespaces:
		var namespace struct{ Metadata Meta }
		err := json.Unmarshal(data, &namespace)
		return Key{Name: namespace.Metadata.Name}, &namespace.Metadata, err
	case Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs, CronJobs, ReplicationControllers:
		w, err := decodeWorkload(r, data, rules)
		return Key{w.Namespace, w.Name}, w, err
	case Budgets:
		return decodeWhole(data, &policyv1.PodDisruptionBudget{})
	case Quotas:
		return decodeWhole(data, &corev1.ResourceQuota{})
	case Services:
		return decodeWhole(data, &corev1.Service{})
	case Claims:
		return decodeWhole(data, &corev1.PersistentVolumeClaim{})
	case Events:
		var event struct {
			Metadata Key
			Event
		}
		err := json.Unmarshal(data, &event)
		return event.Metadata, &event.Event, err
	}
	key, err := decodeKey(data)
	return key, nil, err
}

func decodeKey(data []byte) (Key, error) {
	var object struct{ Metadata Key }
	err := json.Unmarshal(data, &object)
	return object.Metadata, err
}

func decodeWhole(data []byte, object metav1.Object) (Key, any, error) {
	err := json.Unmarshal(data, object)
	object.SetManagedFields(nil)
	return Key{object.GetNamespace(), object.GetName()}, object, err
}

func decodeLean[T any, P interface {
	*T
	meta() *Meta
}](data []byte) (Key, any, error) {
	object := P(new(T))
	err := json.Unmarshal(data, object)
	m := object.meta()
	m.dropUnusedAnnotations()
	return Key{m.Namespace, m.Name}, object, err
}

func (m *Meta) meta() *Meta { return m }

// WorkloadKinds are the built-in controllers of pods.
var WorkloadKinds = map[Resource]string{
	Deployments: "Deployment", ReplicaSets: "ReplicaSet", StatefulSets: "StatefulSet", DaemonSets: "DaemonSet",
	Jobs: "Job", CronJobs: "CronJob", ReplicationControllers: "ReplicationController",
}

type wireTemplate struct {
	Spec struct {
		wireRules
		Containers []Container
	}
}

func decodeWorkload(r Resource, data []byte, rules *sharedRules) (*Workload, error) {
	var wire struct {
		Metadata Meta
		Spec     struct {
			Replicas    *int
			Selector    json.RawMessage
			Template    wireTemplate
			JobTemplate struct {
				Spec struct{ Template wireTemplate }
			}
		}
		Status struct{ Conditions []Condition }
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return &Workload{}, err
	}
	wire.Metadata.dropUnusedAnnotations()
	w := &Workload{Meta: wire.Metadata, Kind: WorkloadKinds[r], Replicas: 1}
	if wire.Spec.Replicas != nil {
		w.Replicas = *wire.Spec.Replicas
	}
	template := wire.Spec.Template.Spec
	if r == CronJobs {
		template = wire.Spec.JobTemplate.Spec.Template.Spec
	}
	podRules, err := rules.forPods(&template.wireRules)
	if err != nil {
		return w, err
	}
	w.AntiAffinity, w.Programs = podRules.AntiAffinity, programs(template.Containers)
	w.Finished = r == Jobs && slices.ContainsFunc(wire.Status.Conditions, func(c Condition) bool {
		return (c.Type == "Complete" || c.Type == "Failed") && c.Status == corev1.ConditionTrue
	})
	switch {
	case len(wire.Spec.Selector) == 0 || r == DaemonSets || r == Jobs:
		return w, nil
	case r == ReplicationControllers:
		w.Selector = &metav1.LabelSelector{}
		return w, json.Unmarshal(wire.Spec.Selector, &w.Selector.MatchLabels)
	}
	return w, json.Unmarshal(wire.Spec.Selector, &w.Selector)
}
