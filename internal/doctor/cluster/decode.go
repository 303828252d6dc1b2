package cluster

import (
	"errors"
	"fmt"
	"strings"

	jsoniter "github.com/json-iterator/go"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// codec is not encoding/json because that scans a streamed item four times, and a large dump is gigabytes.
var codec = jsoniter.ConfigDefault

func unmarshal(data []byte, into any) error {
	return withoutExcerpt(codec.Unmarshal(data, into))
}

// withoutExcerpt drops the stretch of input that the codec quotes, which may be part of a Secret.
func withoutExcerpt(err error) error {
	if err == nil {
		return nil
	}
	cause, _, _ := strings.Cut(err.Error(), ", error found in")
	return errors.New(cause)
}

// add decodes one object of a resource into the snapshot.
func (s *Snapshot) add(r Resource, data []byte) error {
	key, object, err := decode(r, data)
	if err != nil {
		key, _ = decodeKey(data)
		return fmt.Errorf("%s %q: %w", r, strings.TrimPrefix(key.Namespace+"/"+key.Name, "/"), err)
	}
	if key.Name == "" {
		return fmt.Errorf("one of the %s has no metadata.name", r)
	}
	s.markRead(r)
	s.objects[r][key] = object
	return nil
}

func decode(r Resource, data []byte) (Key, any, error) {
	switch r {
	case Pods:
		pod, err := decodePod(data)
		if err != nil {
			return Key{}, nil, err
		}
		return Key{pod.Namespace, pod.Name}, pod, nil
	case Nodes:
		var node Node
		err := unmarshal(data, &node)
		node.dropUnusedAnnotations()
		return Key{Name: node.Name}, &node, err
	case Namespaces:
		var namespace struct{ Metadata Meta }
		err := unmarshal(data, &namespace)
		return Key{Name: namespace.Metadata.Name}, &namespace.Metadata, err
	case Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs, ReplicationControllers:
		w, err := decodeWorkload(r, data)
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
		err := unmarshal(data, &event)
		return event.Metadata, &event.Event, err
	}
	key, err := decodeKey(data)
	return key, nil, err
}

func decodeKey(data []byte) (Key, error) {
	var object struct{ Metadata Key }
	err := unmarshal(data, &object)
	return object.Metadata, err
}

func decodeWhole(data []byte, object metav1.Object) (Key, any, error) {
	err := unmarshal(data, object)
	object.SetManagedFields(nil)
	return Key{object.GetNamespace(), object.GetName()}, object, err
}

func decodeWorkload(r Resource, data []byte) (*Workload, error) {
	var wire struct {
		Metadata Meta
		Spec     struct {
			Replicas *int
			Selector jsoniter.RawMessage
			Template struct {
				Spec struct{ Containers []Container }
			}
		}
	}
	if err := unmarshal(data, &wire); err != nil {
		return &Workload{}, err
	}
	wire.Metadata.dropUnusedAnnotations()
	w := &Workload{Meta: wire.Metadata, Replicas: 1}
	if wire.Spec.Replicas != nil {
		w.Replicas = *wire.Spec.Replicas
	}
	if r == Deployments {
		w.Containers = wire.Spec.Template.Spec.Containers
	}
	switch {
	case len(wire.Spec.Selector) == 0 || r == DaemonSets || r == Jobs:
		return w, nil
	case r == ReplicationControllers:
		w.Selector = &metav1.LabelSelector{}
		return w, unmarshal(wire.Spec.Selector, &w.Selector.MatchLabels)
	}
	return w, unmarshal(wire.Spec.Selector, &w.Selector)
}
