package cluster

import (
	"errors"
	"time"
)

var errPartial = errors.New("the dump has the pods of only some namespaces")

// coverage tells whether a dump has the pods of every namespace. kubectl cluster-info dump, must-gather and support
// bundles save a PodList for each namespace that they were asked for, and the first two leave most out by default.
type coverage struct {
	// byNamespace is set once a PodList has been read, and whole once a list has shown that it is not of one namespace.
	byNamespace, whole bool
	// empty counts the PodLists with no items, which do not say whose they are.
	empty int
}

// addList takes the items of one list.
func (c *coverage) addList(of Resource, items []*item) {
	namespaces := map[string]bool{}
	for _, it := range items {
		if it.resource == Pods {
			namespaces[it.key.Namespace] = true
		}
	}
	if c.whole = c.whole || len(namespaces) > 1; of == Pods {
		if c.byNamespace = true; len(namespaces) == 0 {
			c.empty++
		}
	}
}

func (c *coverage) partial(s *Snapshot) error {
	if !c.byNamespace || c.whole {
		return nil
	}
	// Every cluster has these.
	without := map[string]bool{"default": true, "kube-system": true, "kube-public": true, "kube-node-lease": true}
	for _, namespace := range s.Namespaces {
		without[namespace.Name] = true
	}
	for namespace := range s.counts[Pods] {
		delete(without, namespace)
	}
	if len(without) > c.empty {
		return errPartial
	}
	return nil
}

// silence is twice the longest that a kubelet goes without reporting its node's status.
const silence = 10 * time.Minute

// dateByContent corrects the time of a dump whose files were copied or unpacked after they were saved.
func (s *Snapshot) dateByContent() {
	var newest time.Time
	see := func(t time.Time) {
		if t.After(newest) {
			newest = t
		}
	}
	for _, n := range s.Nodes {
		if n.Ready() {
			see(n.heartbeat())
		}
	}
	if newest.IsZero() {
		return
	}
	for _, e := range s.Events {
		see(e.LastTimestamp)
	}
	for _, p := range s.Pods {
		see(p.CreationTimestamp)
	}
	if s.Time.Sub(newest).Abs() > silence {
		s.Time, s.DatedByContent = newest, true
	}
}
