package cluster

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Reach is a set of namespaces that a term applies to.
type Reach struct {
	// Names is sorted, and has no meaning if All is set.
	Names []string
	All   bool
	// Assumed is set if All stands in for a selector, because the namespaces' labels are unknown.
	Assumed bool
}

// Has reports whether the namespace is in the set.
func (r *Reach) Has(namespace string) bool {
	_, found := slices.BinarySearch(r.Names, namespace)
	return r.All || found
}

// Reaches works out, once for each, which namespaces terms apply to.
type Reaches struct {
	// namespaces is nil if they could not be read.
	namespaces *Index[*Meta]
	known      map[[2]string]*Reach
}

// NewReaches goes by the snapshot's namespaces.
func NewReaches(s *Snapshot) *Reaches {
	r := &Reaches{known: map[[2]string]*Reach{}}
	if s.Missing(Namespaces) == nil && s.Partial == nil {
		r.namespaces = NewIndex(s.Namespaces)
	}
	return r
}

// Of returns the namespaces that a term applies to when a pod in the given one has it. Like terms get the same pointer.
func (r *Reaches) Of(t *Term, own string) *Reach {
	key := [2]string{t.NamespacesKey}
	if t.NamespacesKey == "" {
		key[1] = own
	}
	if r.known[key] != nil {
		return r.known[key]
	}
	reach := &Reach{Names: slices.Clone(t.Namespaces)}
	switch {
	case t.NamespacesKey == "":
		reach.Names = []string{own}
	case t.NamespaceSelector == nil:
	case t.InNamespaces.Empty():
		reach.All = true
	case r.namespaces == nil:
		reach.All, reach.Assumed = true, true
	default:
		for namespace := range r.namespaces.Select(t.InNamespaces) {
			reach.Names = append(reach.Names, namespace.Name)
		}
	}
	slices.Sort(reach.Names)
	reach.Names = slices.Compact(reach.Names)
	r.known[key] = reach
	return reach
}

// Finder finds pods by label and namespace, starting from whichever narrows the search more.
type Finder struct {
	pods        []*Pod
	byNamespace map[string][]*Pod
	// The indexes are built on first use.
	all     *Index[*Pod]
	indexes map[string]*Index[*Pod]
}

// NewFinder searches the given pods.
func NewFinder(pods []*Pod) *Finder {
	return &Finder{pods: pods, byNamespace: ByNamespace(pods), indexes: map[string]*Index[*Pod]{}}
}

// few is the number of things that are quicker to try one by one than to index.
const few = 32

// Select yields the pods in the namespaces that match.
func (f *Finder) Select(selector labels.Selector, in *Reach) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		if f.labelsNarrowMore(selector, in) {
			for pod := range f.all.Select(selector) {
				if in.Has(pod.Namespace) && !yield(pod) {
					return
				}
			}
			return
		}
		for _, namespace := range in.Names {
			for pod := range f.In(namespace, selector) {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

func (f *Finder) labelsNarrowMore(selector labels.Selector, in *Reach) bool {
	if !in.All && len(in.Names) <= few {
		return false
	}
	if f.all == nil {
		f.all = NewIndex(f.pods)
	}
	_, n := f.all.candidates(selector)
	return in.All || n < len(in.Names)
}

// In yields the pods of one namespace that match.
func (f *Finder) In(namespace string, selector labels.Selector) iter.Seq[*Pod] {
	pods := f.byNamespace[namespace]
	if len(pods) <= few {
		return matching(selector, [][]*Pod{pods})
	}
	if f.indexes[namespace] == nil {
		f.indexes[namespace] = NewIndex(pods)
	}
	return f.indexes[namespace].Select(selector)
}
