// Package fit works out whether the pods of a node could be scheduled on the other nodes.
package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// Outcome is the answer for one node.
type Outcome int

const (
	// Fits means that a place was found for every pod.
	Fits Outcome = iota
	// NoPlace means that there is none.
	NoPlace
	// Unknown means that doctor found none, but a scheduler might.
	Unknown
)

// Cluster has the pods where they are now. Each trial leaves it as it was.
type Cluster struct {
	snapshot *cluster.Snapshot
	nodes    map[string]*node
	pods     map[*cluster.Pod]*pod
	// open has the nodes that take pods.
	open *sieve
	// spare is the room on all of them together.
	spare   size
	columns columns
	sieves  map[sieveKey]*sieve
	groups  map[groupKey]*group
	finder  *cluster.Finder
	reaches *cluster.Reaches
}

type pod struct {
	*cluster.Pod
	node *node
	size size
	relations
}

// New takes the pods that hold room on a node.
func New(s *cluster.Snapshot, pods []*cluster.Pod) *Cluster {
	c := &Cluster{
		snapshot: s, nodes: map[string]*node{}, pods: make(map[*cluster.Pod]*pod, len(pods)), columns: newColumns(s.Nodes),
		sieves: map[sieveKey]*sieve{}, groups: map[groupKey]*group{}, reaches: cluster.NewReaches(s),
	}
	sharing := map[[2]string]int{}
	for _, n := range s.Nodes {
		c.nodes[n.Name] = newNode(n, c.columns, sharing)
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool { return c.nodes[p.NodeName] == nil })
	for _, p := range pods {
		placed := &pod{Pod: p, node: c.nodes[p.NodeName], size: c.columns.request(p)}
		placed.node.free.add(placed.size, -1)
		c.pods[p] = placed
	}
	c.finder = cluster.NewFinder(pods)
	for _, p := range pods {
		c.relate(c.pods[p])
	}
	c.openNodes()
	return c
}

// Try moves the pods, which are all on one node, to the others. Unless they fit, it also says why not.
func (c *Cluster) Try(leaving []*cluster.Pod) (Outcome, string) {
	pods := make([]*pod, len(leaving))
	for i, p := range leaving {
		pods[i] = c.pods[p]
		pods[i].count(pods[i].node, -1)
	}
	// Those that must join others go last, and otherwise the largest first.
	slices.SortStableFunc(pods, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(len(a.join), len(b.join)), slices.Compare(b.size, a.size))
	})
	moved := map[*pod]*node{}
	defer func() {
		c.takeBack(moved)
		for _, p := range pods {
			p.count(p.node, 1)
		}
	}()
	open := ""
	for _, p := range pods {
		candidates, doubt := c.candidates(p)
		to, _ := candidates.find(p)
		if to == nil {
			c.takeBack(moved)
			return c.explain(p, pods)
		}
		if doubt = cmp.Or(doubt, p.doubt, unchecked(p.Pod)); doubt != "" && open == "" {
			open = fmt.Sprintf("Doctor cannot tell whether %s fits on another node: %s.", p.object(), doubt)
		}
		moved[p] = to
		to.taken.add(p.size, 1)
		p.count(to, 1)
	}
	if open != "" {
		return Unknown, open
	}
	return Fits, ""
}

func (c *Cluster) takeBack(moved map[*pod]*node) {
	for p, to := range moved {
		to.taken.add(p.size, -1)
		p.count(to, -1)
	}
	clear(moved)
}

// explain is called when the first pod has found no place. Only a pod that has none even by itself, or a plain lack of
// room, settles the matter: the others might fit in another order.
func (c *Cluster) explain(first *pod, pods []*pod) (Outcome, string) {
	for _, p := range append([]*pod{first}, pods...) {
		candidates, _ := c.candidates(p)
		to, reasons := candidates.find(p)
		switch {
		case to != nil, len(p.join) > 0 && len(pods) > 1 && reasons[podAffinity] > 0:
		case p.doubt != "", p.ClaimsDevices, p.Scheduler != "", p.overcautious && reasons[antiAffinity]+reasons[hostPort] > 0, reasons[spread] > 0:
			return Unknown, fmt.Sprintf("Doctor found no other node for %s, but may have missed one. %s", p.object(), reasons)
		default:
			return NoPlace, fmt.Sprintf("No other node can take %s. %s", p.object(), reasons)
		}
	}
	need, room := make(size, len(c.spare)), slices.Clone(c.spare)
	for _, p := range pods {
		need.add(p.size, 1)
	}
	if first.node.open() {
		room.add(first.node.free.positive(), -1)
	}
	if !room.holds(need, nil) {
		return NoPlace, "The other nodes together do not have room for the requests of its pods."
	}
	return Unknown, fmt.Sprintf("Doctor found no place for %s once it had moved the node's other pods. They might fit in another order.", first.object())
}

// unchecked names what decides a pod's place and doctor does not follow.
func unchecked(p *cluster.Pod) string {
	switch {
	case p.ClaimsDevices:
		return "it claims devices"
	case p.Scheduler != "":
		return "it uses the scheduler " + p.Scheduler
	case p.HasDisk:
		return "it names a cloud disk, whose zone is not visible"
	}
	return ""
}

func (p *pod) object() string { return finding.Object("pod", p.Namespace, p.Name) }

// reason is why a node does not take a pod.
type reason int

const (
	accepted reason = iota
	taint
	nodeAffinity
	volume
	noRoom
	hostPort
	antiAffinity
	podAffinity
	spread
	reasonCount
)

var reasonTexts = [reasonCount]string{
	taint: "a taint that it does not tolerate", nodeAffinity: "its node selector or node affinity", volume: "the location of its volumes",
	noRoom: "lack of room for its requests", hostPort: "a host port that is in use", antiAffinity: "pod anti-affinity",
	podAffinity: "its pod affinity", spread: "its topology spread constraints",
}

// tally counts the nodes that were ruled out for each reason.
type tally [reasonCount]int

func (t tally) String() string {
	var parts []string
	for r, n := range t {
		if n > 0 && reason(r) != accepted {
			parts = append(parts, fmt.Sprintf("%d by %s", n, reasonTexts[r]))
		}
	}
	if len(parts) == 0 {
		return "No other node is ready and takes pods."
	}
	return "Nodes ruled out: " + strings.Join(parts, ", ") + "."
}
