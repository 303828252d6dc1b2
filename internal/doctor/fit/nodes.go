package fit

import (
	"cmp"
	"hash/crc32"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// size is an amount of each resource, in the order of columns.
type size []int64

// columns numbers the resources that any node has. The last column stands for all that none has.
type columns map[corev1.ResourceName]int

const cpuColumn, memoryColumn, podsColumn = 0, 1, 2

// plenty is a number of pods that no node reaches, and that all nodes together cannot overflow.
const plenty = 1 << 40

func newColumns(nodes []*cluster.Node) columns {
	c := columns{corev1.ResourceCPU: cpuColumn, corev1.ResourceMemory: memoryColumn, corev1.ResourcePods: podsColumn}
	for _, n := range nodes {
		for _, name := range slices.Sorted(maps.Keys(n.Status.Allocatable)) {
			if _, known := c[name]; !known {
				c[name] = len(c)
			}
		}
	}
	return c
}

// size counts CPU in thousandths and the rest in whole units, as the scheduler does.
func (c columns) size(list corev1.ResourceList) size {
	s := make(size, len(c)+1)
	for name, amount := range list {
		switch column, known := c[name]; {
		case !known:
			s[len(c)] += amount.Value()
		case column == cpuColumn:
			s[column] = amount.MilliValue()
		default:
			s[column] = amount.Value()
		}
	}
	return s
}

func (c columns) request(p *cluster.Pod) size {
	s := c.size(p.Requests)
	s[podsColumn] = 1
	return s
}

func (s size) add(other size, times int64) {
	for i := range other {
		s[i] += times * other[i]
	}
}

// holds reports whether there is room for the need after what is taken, which may be nil.
func (s size) holds(need, taken size) bool {
	for i, amount := range need {
		if amount > 0 && (amount > s[i] || taken != nil && amount > s[i]-taken[i]) {
			return false
		}
	}
	return true
}

func (s size) positive() size {
	positive := slices.Clone(s)
	for i := range positive {
		positive[i] = max(s[i], 0)
	}
	return positive
}

type node struct {
	*cluster.Node
	// api is the node as upstream's helpers take it.
	api *corev1.Node
	// free is the room before a trial, and taken is what the trial has put here.
	free, taken size
	// sharing counts the cluster's nodes that have each label, as key and value.
	sharing map[[2]string]int
}

func newNode(n *cluster.Node, c columns, sharing map[[2]string]int) *node {
	for key, value := range n.Labels {
		sharing[[2]string{key, value}]++
	}
	free := c.size(n.Status.Allocatable)
	if _, limited := n.Status.Allocatable[corev1.ResourcePods]; !limited {
		free[podsColumn] = plenty
	}
	api := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
	return &node{Node: n, api: api, free: free, taken: make(size, len(free)), sharing: sharing}
}

func (n *node) open() bool {
	return n.Ready() && !n.Spec.Unschedulable && !n.Leaving()
}

// domain returns the node's value for a topology key. With no key, each node is a domain of its own.
func (n *node) domain(key string) (string, bool) {
	if key == "" {
		return n.Name, true
	}
	value, has := n.Labels[key]
	return value, has
}

// alone reports whether no other node is in its domain.
func (n *node) alone(key string) bool {
	return key == "" || n.sharing[[2]string{key, n.Labels[key]}] == 1
}

// openNodes puts the roomiest nodes first, so that a search is short. Equal ones are shuffled, as nodes with like
// names tend to share a zone or a pool.
func (c *Cluster) openNodes() {
	c.open, c.spare = &sieve{}, make(size, len(c.columns)+1)
	for _, n := range c.snapshot.Nodes {
		if n := c.nodes[n.Name]; n.open() {
			c.open.passed = append(c.open.passed, n)
			c.spare.add(n.free.positive(), 1)
		}
	}
	room := func(n *node) float64 {
		return math.Min(float64(n.free[cpuColumn])/float64(c.spare[cpuColumn]+1), float64(n.free[memoryColumn])/float64(c.spare[memoryColumn]+1))
	}
	slices.SortStableFunc(c.open.passed, func(a, b *node) int {
		return cmp.Or(cmp.Compare(room(b), room(a)), cmp.Compare(crc32.ChecksumIEEE([]byte(a.Name)), crc32.ChecksumIEEE([]byte(b.Name))))
	})
}
