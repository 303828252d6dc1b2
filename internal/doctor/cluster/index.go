package cluster

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Index finds pods by label without trying each selector on each pod.
type Index struct {
	pods    []*Pod
	byLabel map[label][]*Pod
	byKey   map[string][]*Pod
}

type label struct{ key, value string }

// NewIndex indexes the pods.
func NewIndex(pods []*Pod) *Index {
	x := &Index{pods: pods, byLabel: map[label][]*Pod{}, byKey: map[string][]*Pod{}}
	for _, pod := range pods {
		for key, value := range pod.Labels {
			x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], pod)
			x.byKey[key] = append(x.byKey[key], pod)
		}
	}
	return x
}

// Select yields the pods that match.
func (x *Index) Select(selector labels.Selector) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, pods := range x.candidates(selector) {
			for _, pod := range pods {
				if selector.Matches(pod.Labels) && !yield(pod) {
					return
				}
			}
		}
	}
}

// candidates returns the pods that meet the selector's rarest requirement.
func (x *Index) candidates(selector labels.Selector) [][]*Pod {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	best, fewest := [][]*Pod{x.pods}, len(x.pods)
	for _, r := range requirements {
		var lists [][]*Pod
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			for _, value := range r.Values().List() {
				lists = append(lists, x.byLabel[label{r.Key(), value}])
			}
		case selection.Exists:
			lists = append(lists, x.byKey[r.Key()])
		default:
			continue
		}
		n := 0
		for _, pods := range lists {
			n += len(pods)
		}
		if n < fewest {
			best, fewest = lists, n
		}
	}
	return best
}

// ByNamespace groups objects, keeping their order.
func ByNamespace[T interface{ GetNamespace() string }](objects []T) map[string][]T {
	groups := map[string][]T{}
	for _, object := range objects {
		groups[object.GetNamespace()] = append(groups[object.GetNamespace()], object)
	}
	return groups
}

// GetNamespace lets our objects be grouped like the API's.
func (m *Meta) GetNamespace() string { return m.Namespace }
