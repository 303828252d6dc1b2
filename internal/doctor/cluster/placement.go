package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// NodeRules says which nodes a pod may run on. Pods with the same rules share one value.
type NodeRules struct {
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity
	Tolerations  []corev1.Toleration
}

// PodRules says which pods a pod must run with or apart from. Pods with the same rules share one value.
type PodRules struct {
	Affinity, AntiAffinity []Term
	Spread                 []corev1.TopologySpreadConstraint
}

// Term is a pod affinity or anti-affinity term.
type Term struct {
	corev1.PodAffinityTerm
	Required bool
	// Pods and InNamespaces are its two selectors, which match nothing where it has none.
	Pods, InNamespaces labels.Selector
	// Err is set if one of the selectors is not valid.
	Err error
	// PodsKey and NamespacesKey are equal for terms that match the same. NamespacesKey is empty if it names no namespaces.
	PodsKey, NamespacesKey string
}

// wireRules are the fields of a pod's spec that the rules come from.
type wireRules struct {
	NodeSelector, Tolerations, TopologySpreadConstraints json.RawMessage
	Affinity                                             struct{ NodeAffinity, PodAffinity, PodAntiAffinity json.RawMessage }
}

// sharedRules decodes each distinct set of rules once. A cluster has few, and many pods with each.
type sharedRules struct{ nodes, pods sync.Map }

func (s *sharedRules) forNodes(w *wireRules) (*NodeRules, error) {
	key := [3]string{string(w.NodeSelector), string(w.Affinity.NodeAffinity), string(w.Tolerations)}
	shared, ok := s.nodes.Load(key)
	if !ok {
		var r NodeRules
		if err := decodeEach(key, &r.NodeSelector, &r.NodeAffinity, &r.Tolerations); err != nil {
			return nil, err
		}
		shared, _ = s.nodes.LoadOrStore(key, &r)
	}
	return shared.(*NodeRules), nil
}

func (s *sharedRules) forPods(w *wireRules) (*PodRules, error) {
	key := [3]string{string(w.Affinity.PodAffinity), string(w.Affinity.PodAntiAffinity), string(w.TopologySpreadConstraints)}
	shared, ok := s.pods.Load(key)
	if !ok {
		var r PodRules
		var affinity, antiAffinity corev1.PodAffinity
		if err := decodeEach(key, &affinity, &antiAffinity, &r.Spread); err != nil {
			return nil, err
		}
		r.Affinity, r.AntiAffinity = terms(affinity), terms(antiAffinity)
		shared, _ = s.pods.LoadOrStore(key, &r)
	}
	return shared.(*PodRules), nil
}

func decodeEach(values [3]string, into ...any) error {
	for i, value := range values {
		if value != "" {
			if err := json.Unmarshal([]byte(value), into[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func terms(a corev1.PodAffinity) []Term {
	var all []Term
	for _, t := range a.RequiredDuringSchedulingIgnoredDuringExecution {
		all = append(all, NewTerm(t, true))
	}
	for _, t := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		all = append(all, NewTerm(t.PodAffinityTerm, false))
	}
	return all
}

// NewTerm parses a term's selectors.
func NewTerm(raw corev1.PodAffinityTerm, required bool) Term {
	pods, podsErr := metav1.LabelSelectorAsSelector(raw.LabelSelector)
	namespaces, namespacesErr := metav1.LabelSelectorAsSelector(raw.NamespaceSelector)
	t := Term{PodAffinityTerm: raw, Required: required, Pods: pods, InNamespaces: namespaces, Err: cmp.Or(podsErr, namespacesErr)}
	if t.Err != nil {
		t.Pods, t.InNamespaces = labels.Nothing(), labels.Nothing()
	}
	t.PodsKey = fmt.Sprint(t.Pods.Empty(), t.Pods)
	if len(raw.Namespaces) > 0 || raw.NamespaceSelector != nil {
		t.NamespacesKey = fmt.Sprint(raw.Namespaces, t.InNamespaces.Empty(), t.InNamespaces)
	}
	return t
}
