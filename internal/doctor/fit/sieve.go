package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// sieve is the nodes of its parent that pass a test whose answer no trial can change. Pods with the same needs share
// one, and it tests only as many nodes as they ask for. That keeps the work linear in the size of the cluster.
type sieve struct {
	parent *sieve
	test   func(*node) reason
	passed []*node
	// tested is how many of the parent's nodes it has seen.
	tested   int
	rejected tally
}

type sieveKey struct {
	parent *sieve
	test   any
}

func (c *Cluster) sieve(parent *sieve, key any, newTest func() func(*node) reason) *sieve {
	s := c.sieves[sieveKey{parent, key}]
	if s == nil {
		s = &sieve{parent: parent, test: newTest()}
		c.sieves[sieveKey{parent, key}] = s
	}
	return s
}

// at returns a node that passes, or nil after the last.
func (s *sieve) at(i int) *node {
	for i >= len(s.passed) {
		if s.parent == nil {
			return nil
		}
		n := s.parent.at(s.tested)
		if n == nil {
			return nil
		}
		s.tested++
		r := s.test(n)
		if s.rejected[r]++; r == accepted {
			s.passed = append(s.passed, n)
		}
	}
	return s.passed[i]
}

// find returns the first other node that takes the pod now. If there is none, it says what ruled them out.
func (s *sieve) find(p *pod) (*node, tally) {
	var t tally
	for i := 0; s.at(i) != nil; i++ {
		if n := s.at(i); n != p.node {
			r := p.refusal(n)
			if r == accepted {
				return n, t
			}
			t[r]++
		}
	}
	own := accepted
	for ; s.parent != nil; s = s.parent {
		for r, n := range s.rejected {
			t[r] += n
		}
		if r := s.test(p.node); r != accepted {
			own = r
		}
	}
	if p.node.open() {
		t[own]--
	}
	return nil, t
}

// candidates returns the nodes that could take the pod before any was moved, and what it could not check.
func (c *Cluster) candidates(p *pod) (s *sieve, doubt string) {
	s = c.sieve(c.open, p.NodeRules, func() func(*node) reason { return byNodeRules(p.NodeRules) })
	for _, name := range p.VolumeClaims {
		selector, unknown := c.volumeNodes(p.Namespace, name)
		if unknown != "" {
			doubt = unknown
		} else if selector != nil {
			s = c.sieve(s, selector.String(), func() func(*node) reason { return byVolume(selector) })
		}
	}
	s = c.sieve(s, fmt.Sprint([]int64(p.size)), func() func(*node) reason {
		return func(n *node) reason {
			if !n.free.holds(p.size, nil) {
				return noRoom
			}
			return accepted
		}
	})
	for _, g := range p.avoid {
		s = c.sieve(s, g, func() func(*node) reason { return g.occupied })
	}
	return s, doubt
}

func byNodeRules(rules *cluster.NodeRules) func(*node) reason {
	selects := selecting(rules)
	return func(n *node) reason {
		switch {
		case !tolerates(rules, n):
			return taint
		case !selects(n):
			return nodeAffinity
		}
		return accepted
	}
}

func selecting(rules *cluster.NodeRules) func(*node) bool {
	required := nodeaffinity.NewRequiredNodeAffinity(rules.NodeSelector, &corev1.Affinity{NodeAffinity: rules.NodeAffinity})
	return func(n *node) bool {
		// A term that does not parse matches no node, for the scheduler too.
		matches, _ := required.Match(n.api)
		return matches
	}
}

func tolerates(rules *cluster.NodeRules, n *node) bool {
	return !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		// The API server stores a toleration that compares numbers only where the scheduler honours it.
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !helpers.TolerationsTolerateTaint(klog.Logger{}, rules.Tolerations, &t, true)
	})
}

func byVolume(selector *corev1.NodeSelector) func(*node) reason {
	parsed := nodeaffinity.NewLazyErrorNodeSelector(selector)
	return func(n *node) reason {
		if matches, _ := parsed.Match(n.api); !matches {
			return volume
		}
		return accepted
	}
}

// volumeNodes returns the nodes that can reach a claim's volume, or nil if all can.
func (c *Cluster) volumeNodes(namespace, name string) (_ *corev1.NodeSelector, unknown string) {
	if err := c.snapshot.Missing(cluster.Claims, cluster.Volumes); err != nil {
		return nil, fmt.Sprintf("it has a volume, and %v", err)
	}
	var v *cluster.Volume
	if claim := cluster.Get[corev1.PersistentVolumeClaim](c.snapshot, cluster.Claims, namespace, name); claim != nil {
		v = cluster.Get[cluster.Volume](c.snapshot, cluster.Volumes, "", claim.Spec.VolumeName)
	}
	switch {
	case v == nil:
		return nil, "doctor did not find the volume of its claim " + name
	case v.Spec.NodeAffinity != nil && v.Spec.NodeAffinity.Required != nil:
		return v.Spec.NodeAffinity.Required, ""
	}
	// Old volumes give their place only in labels, with "__" between several zones.
	var term corev1.NodeSelectorTerm
	for _, keys := range [][2]string{
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}, {corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion},
	} {
		for _, key := range keys {
			if values := v.Labels[key]; values != "" {
				term.MatchExpressions = append(term.MatchExpressions,
					corev1.NodeSelectorRequirement{Key: keys[0], Operator: corev1.NodeSelectorOpIn, Values: strings.Split(values, "__")})
			}
		}
	}
	if len(term.MatchExpressions) == 0 {
		return nil, ""
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}, ""
}
