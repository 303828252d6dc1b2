package cluster

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Index finds objects by label without trying each selector on each object.
type Index[T labelled] struct {
	objects []T
	byLabel map[label][]T
	byKey   map[string][]T
}

type labelled interface{ labelSet() labels.Set }

func (m *Meta) labelSet() labels.Set { return m.Labels }

type label struct{ key, value string }

// NewIndex indexes the objects.
func NewIndex[T labelled](objects []T) *Index[T] {
	x := &Index[T]{objects: objects, byLabel: map[label][]T{}, byKey: map[string][]T{}}
	for _, object := range objects {
		for key, value := range object.labelSet() {
			x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], object)
			x.byKey[key] = append(x.byKey[key], object)
		}
	}
	return x
}

// Select yields the objects that match.
func (x *Index[T]) Select(selector labels.Selector) iter.Seq[T] {
	lists, _ := x.candidates(selector)
	return matching(selector, lists)
}

func matching[T labelled](selector labels.Selector, lists [][]T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, list := range lists {
			for _, object := range list {
				if selector.Matches(object.labelSet()) && !yield(object) {
					return
				}
			}
		}
	}
}

// candidates returns the objects that meet the selector's rarest requirement, and their number.
func (x *Index[T]) candidates(selector labels.Selector) (best [][]T, fewest int) {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil, 0
	}
	best, fewest = [][]T{x.objects}, len(x.objects)
	for _, r := range requirements {
		var lists [][]T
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
		for _, list := range lists {
			n += len(list)
		}
		if n < fewest {
			best, fewest = lists, n
		}
	}
	return best, fewest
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
