package fit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// group counts a set of pods in each domain of a topology, such as each zone. Pods with like rules share their groups.
type group struct {
	topology string
	// reason is given for a node that the group keeps a pod off.
	reason reason
	// counts says whether a node's pods count. It is nil if all do.
	counts func(*node) bool
	// before has the counts outside a trial, and now those within one. now is nil until a trial changes them.
	before, now map[string]int
	// domains is the number of domains that count, for a spread constraint.
	domains int
	// holders is, for the pods that an anti-affinity term matches, the pods that have that term.
	holders *group
}

type groupKey struct {
	reason         reason
	topology, pods string
	reach          *cluster.Reach
	nodes          *cluster.NodeRules
}

// relations tie a pod to the groups that decide where it may go.
type relations struct {
	memberOf []*group
	// avoid must have no pod in the domain, and join must have one.
	avoid, join []*group
	spreads     []spreading
	// doubt is set if the pod may go to fewer nodes than these rules say, and overcautious if it may go to more.
	doubt        string
	overcautious bool
}

type spreading struct {
	*group
	maxSkew, minDomains int
}

func (g *group) add(p *pod) {
	p.memberOf = append(p.memberOf, g)
	if domain, counted := g.domainOf(p.node); counted {
		if g.before == nil {
			g.before = map[string]int{}
		}
		g.before[domain]++
	}
}

func (g *group) domainOf(n *node) (string, bool) {
	domain, has := n.domain(g.topology)
	return domain, has && (g.counts == nil || g.counts(n))
}

func (g *group) current() map[string]int {
	if g.now != nil {
		return g.now
	}
	return g.before
}

// count adds the pod to its groups on a node, or takes it away.
func (p *pod) count(n *node, change int) {
	for _, g := range p.memberOf {
		domain, counted := g.domainOf(n)
		if !counted {
			continue
		}
		if g.now == nil {
			g.now = make(map[string]int, len(g.before))
			maps.Copy(g.now, g.before)
		}
		if g.now[domain] += change; g.now[domain] == 0 {
			delete(g.now, domain)
		}
	}
}

// occupied rules out a node that is a domain by itself and has a pod of the group. Emptying another node cannot
// change that.
func (g *group) occupied(n *node) reason {
	if domain, has := n.domain(g.topology); has && n.alone(g.topology) && g.before[domain] > 0 {
		return g.reason
	}
	return accepted
}

// refusal applies the rules whose answer depends on what a trial has moved.
func (p *pod) refusal(n *node) reason {
	if !n.free.holds(p.size, n.taken) {
		return noRoom
	}
	for _, g := range p.avoid {
		if domain, has := n.domain(g.topology); has && g.current()[domain] > 0 {
			return g.reason
		}
	}
	for _, g := range p.join {
		// The first pod of a set that attracts itself may go anywhere.
		first := len(g.current()) == 0 && slices.Contains(p.memberOf, g)
		if domain, has := n.domain(g.topology); !has || g.current()[domain] == 0 && !first {
			return podAffinity
		}
	}
	for _, s := range p.spreads {
		domain, has := n.domain(s.topology)
		skew := s.current()[domain] - s.fewest()
		if slices.Contains(p.memberOf, s.group) {
			skew++
		}
		if !has || skew > s.maxSkew {
			return spread
		}
	}
	return accepted
}

// fewest returns the count of the emptiest domain. The node that is being emptied still counts as one, as it does while
// its pods are evicted.
func (s spreading) fewest() int {
	if len(s.current()) < max(s.domains, s.minDomains) {
		return 0
	}
	fewest := math.MaxInt
	for _, n := range s.current() {
		fewest = min(fewest, n)
	}
	return fewest
}

// group returns the group with the key, and has fill find its pods if it is new.
func (c *Cluster) group(key groupKey, fill func(*group)) *group {
	g := c.groups[key]
	if g == nil {
		g = &group{topology: key.topology, reason: key.reason}
		c.groups[key] = g
		fill(g)
	}
	return g
}

func (c *Cluster) relate(p *pod) {
	for _, port := range p.HostPorts {
		g := c.group(groupKey{reason: hostPort, pods: fmt.Sprint(cmp.Or(port.Protocol, "TCP"), port.HostPort)}, func(*group) {})
		g.add(p)
		p.avoid = append(p.avoid, g)
		// Two pods can have one port on different addresses.
		p.overcautious = p.overcautious || port.HostIP != "" && port.HostIP != "0.0.0.0"
	}
	for i := range p.AntiAffinity {
		if t := &p.AntiAffinity[i]; t.Required {
			c.repel(p, t)
		}
	}
	c.attract(p)
	for _, constraint := range p.Spread {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			c.spread(p, constraint)
		}
	}
}

// repel keeps a pod from those that its term matches, and them from it. Autoscalers simulate the stock scheduler, so
// that holds across namespaces even where the scheduler is patched.
func (c *Cluster) repel(p *pod, t *cluster.Term) {
	reach := c.reaches.Of(t, p.Namespace)
	matched := c.group(groupKey{reason: antiAffinity, topology: t.TopologyKey, pods: t.PodsKey, reach: reach}, func(g *group) {
		g.holders = &group{topology: t.TopologyKey, reason: antiAffinity}
		for found := range c.finder.Select(t.Pods, reach) {
			other := c.pods[found]
			g.add(other)
			other.avoid, other.overcautious = append(other.avoid, g.holders), other.overcautious || reach.Assumed
		}
	})
	matched.holders.add(p)
	p.avoid, p.overcautious = append(p.avoid, matched), p.overcautious || reach.Assumed
	if t.Err != nil {
		p.doubt = "its anti-affinity is not valid"
	}
}

// attract counts, as the scheduler does, only the pods that match all of a pod's required affinity terms.
func (c *Cluster) attract(p *pod) {
	var terms []*cluster.Term
	var reaches []*cluster.Reach
	all := ""
	for i := range p.Affinity {
		if t := &p.Affinity[i]; t.Required {
			reach := c.reaches.Of(t, p.Namespace)
			terms, reaches, all = append(terms, t), append(reaches, reach), fmt.Sprintf("%s%s %p;", all, t.PodsKey, reach)
			if reach.Assumed {
				p.doubt = "its affinity selects namespaces, whose labels were not read"
			}
		}
	}
	for _, t := range terms {
		p.join = append(p.join, c.group(groupKey{reason: podAffinity, topology: t.TopologyKey, pods: all}, func(g *group) {
		candidates:
			for other := range c.finder.Select(terms[0].Pods, reaches[0]) {
				for i, t := range terms {
					if !reaches[i].Has(other.Namespace) || !t.Pods.Matches(other.Labels) {
						continue candidates
					}
				}
				g.add(c.pods[other])
			}
		}))
	}
}

func (c *Cluster) spread(p *pod, constraint corev1.TopologySpreadConstraint) {
	selector := constraint.LabelSelector.DeepCopy()
	for _, key := range constraint.MatchLabelKeys {
		if value, has := p.Labels[key]; has && selector != nil {
			metav1.AddLabelToSelector(selector, key, value)
		}
	}
	t := cluster.NewTerm(corev1.PodAffinityTerm{LabelSelector: selector}, true)
	eligible := c.eligible(p, constraint)
	key := groupKey{reason: spread, topology: constraint.TopologyKey, pods: fmt.Sprintf("%s %p", t.PodsKey, eligible), reach: c.reaches.Of(&t, p.Namespace)}
	s := spreading{maxSkew: int(constraint.MaxSkew), minDomains: 1, group: c.group(key, func(g *group) {
		g.counts, g.domains = eligible.counts, eligible.domains
		for other := range c.finder.Select(t.Pods, key.reach) {
			if other.DeletionTimestamp == nil {
				g.add(c.pods[other])
			}
		}
	})}
	if constraint.MinDomains != nil {
		s.minDomains = max(int(*constraint.MinDomains), 1)
	}
	p.spreads = append(p.spreads, s)
}

// eligible returns a group with no pods, which says what nodes and how many domains a spread constraint counts.
func (c *Cluster) eligible(p *pod, constraint corev1.TopologySpreadConstraint) *group {
	bySelector := constraint.NodeAffinityPolicy == nil || *constraint.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor
	byTaints := constraint.NodeTaintsPolicy != nil && *constraint.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	var keys []string
	for _, other := range p.Spread {
		if other.WhenUnsatisfiable == corev1.DoNotSchedule {
			keys = append(keys, other.TopologyKey)
		}
	}
	return c.group(groupKey{topology: constraint.TopologyKey, pods: fmt.Sprint(bySelector, byTaints, keys), nodes: p.NodeRules}, func(g *group) {
		selects, nodes, domains := selecting(p.NodeRules), map[*node]bool{}, map[string]bool{}
		for _, n := range c.nodes {
			labelled := !slices.ContainsFunc(keys, func(key string) bool { return !n.Labels.Has(key) })
			if labelled && (!bySelector || selects(n)) && (!byTaints || tolerates(p.NodeRules, n)) {
				nodes[n], domains[n.Labels[g.topology]] = true, true
			}
		}
		g.counts, g.domains = func(n *node) bool { return nodes[n] }, len(domains)
	})
}
