// Package scaledown says why cluster-autoscaler or Karpenter does not remove a node that is under-used.
package scaledown

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/fit"
)

// State is what will become of a node.
type State string

const (
	// Free nodes are held by nothing that doctor can see, and their pods fit elsewhere.
	Free State = "free"
	// Blocked nodes have findings.
	Blocked State = "blocked"
	// Needed nodes are held by no fault: their pods would not fit elsewhere, or DaemonSets fill them.
	Needed State = "needed"
	// Unknown nodes have no findings, but something that could hold them was not read or cannot be judged.
	Unknown State = "unknown"
)

// Node is the verdict on one node that is under-used.
type Node struct {
	Name string `json:"name"`
	// Utilization is the share of Resource, the one that is used most, that pods request.
	Resource    corev1.ResourceName `json:"resource"`
	Utilization float64             `json:"utilization"`
	State       State               `json:"state"`
	Notes       []string            `json:"notes,omitempty"`
	// Autoscaler is the one whose rules were applied.
	Autoscaler string `json:"autoscaler"`
}

// Result adds the nodes' verdicts and the budgets that would help.
type Result struct {
	finding.Result
	Nodes     []Node
	Proposals []Proposal
}

type checker struct {
	Result
	snapshot *cluster.Snapshot
	options  Options
	settings settings
	budgets  *budgets
	devices  *devices
	// proposals has one entry for each workload that a budget was considered for.
	proposals map[*cluster.Workload]*Proposal
	// budgetNames has the names that are taken in kube-system.
	budgetNames map[string]bool
	// unsure is set when a verdict on the present node rests on something that was not read.
	unsure bool
}

// node is a node with the pods that its autoscaler sees on it.
type node struct {
	*cluster.Node
	pods []*cluster.Pod
}

// Check judges each node by the rules of the autoscaler that manages it.
func Check(s *cluster.Snapshot, plane *controlplane.Plane, options Options) Result {
	c := &checker{snapshot: s, options: options, proposals: map[*cluster.Workload]*Proposal{}}
	c.Check = finding.ScaleDown
	if err := needs(s); err != nil {
		c.Abandon(err)
		return c.Result
	}
	c.budgets = newBudgets(s)
	c.checkCoverage()
	var karpenters, others []*cluster.Node
	for _, n := range s.Nodes {
		switch {
		case n.Leaving(), n.Labels.Has("node-role.kubernetes.io/control-plane"), n.Labels.Has("node-role.kubernetes.io/master"):
		case n.Labels.Has(cluster.NodePoolLabel):
			karpenters = append(karpenters, n)
		case n.Labels.Has("karpenter.sh/provisioner-name"):
			c.Skip("the nodes of a Karpenter that is older than 0.32, whose rules doctor does not know")
		default:
			others = append(others, n)
		}
	}
	karpenter := c.find(cluster.Karpenter)
	hasKarpenter := karpenter != nil || slices.ContainsFunc(s.Nodes, func(n *cluster.Node) bool { return n.Labels.Has(cluster.NodePoolLabel) })
	c.judgeByAutoscaler(others, plane.SelfHosted(), hasKarpenter)
	c.judgeByKarpenter(karpenters, karpenter)
	slices.SortFunc(c.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return c.Result
}

func needs(s *cluster.Snapshot) error {
	if err := s.Missing(cluster.Nodes, cluster.Pods); err != nil {
		return err
	}
	if s.PodsElsewhere != nil {
		return s.PodsElsewhere
	}
	// A dump with no budget is often right: the cluster has none, and that is why its nodes stay.
	if err := s.Missing(cluster.Budgets); !errors.Is(err, cluster.ErrNotInDump) {
		return err
	}
	return nil
}

// checkCoverage says what a dump leaves out. In a live cluster, a pod with no node is on one that has just been removed.
func (c *checker) checkCoverage() {
	if c.snapshot.Partial != nil {
		c.Skip("how full the nodes really are, and what else holds them: %v", c.snapshot.Partial)
	}
	unsaved := map[string]bool{}
	for _, pod := range c.snapshot.Pods {
		if pod.NodeName != "" && !pod.Finished() && cluster.Get[cluster.Node](c.snapshot, cluster.Nodes, "", pod.NodeName) == nil {
			unsaved[pod.NodeName] = true
		}
	}
	if len(unsaved) > 0 && !c.snapshot.Live {
		c.Skip("nodes that have pods but are not in the dump: %s", finding.Some(slices.Sorted(maps.Keys(unsaved))))
	}
}

// load gives the nodes the pods that count, and returns the cluster in which to try moving them.
func (c *checker) load(judged []*cluster.Node, counts func(*cluster.Pod) bool) ([]*node, *fit.Cluster) {
	var all []*cluster.Pod
	byNode := map[string][]*cluster.Pod{}
	for _, pod := range c.snapshot.Pods {
		if !pod.Finished() && counts(pod) {
			all, byNode[pod.NodeName] = append(all, pod), append(byNode[pod.NodeName], pod)
		}
	}
	nodes := make([]*node, len(judged))
	for i, n := range judged {
		nodes[i] = &node{n, byNode[n.Name]}
	}
	return nodes, fit.New(c.snapshot, all)
}

// block says how a pod, or something else, holds a node.
type block struct {
	title, cause, remedy string
	// meant is set if someone asked for this, or it passes by itself.
	meant bool
}

func (c *checker) report(kind, namespace, name, node string, b *block) {
	f := finding.Finding{
		Object: finding.Object(kind, namespace, name), Node: node, Title: b.title, Cause: b.cause, Remedy: b.remedy, Severity: finding.Warning,
	}
	if b.meant {
		f.Severity = finding.Info
	}
	if namespace != "" {
		f.Namespaces = []string{namespace}
	}
	c.Add(f)
}

// conclude gives a node its state, and lists it.
func (c *checker) conclude(verdict Node, blocked bool, outcome fit.Outcome, why string) {
	if why != "" {
		verdict.Notes = append(verdict.Notes, why)
	}
	switch {
	case blocked:
		verdict.State = Blocked
	case outcome == fit.NoPlace && c.snapshot.Partial == nil:
		verdict.State = Needed
	case outcome == fit.Unknown, c.unsure, c.snapshot.Partial != nil:
		verdict.State = Unknown
	default:
		verdict.State = Free
	}
	c.Nodes = append(c.Nodes, verdict)
}

// blockAll reports what keeps an autoscaler from removing any of its nodes, if it has some to remove.
func (c *checker) blockAll(autoscaler string, by *installation, b *block) {
	if !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Autoscaler == autoscaler }) {
		return
	}
	c.report(by.kind, by.namespace, by.name, "", b)
	for i := range c.Nodes {
		if c.Nodes[i].Autoscaler == autoscaler {
			c.Nodes[i].State = Blocked
		}
	}
}

// seen reports whether a resource was read. If not, it records what that leaves open.
func (c *checker) seen(r cluster.Resource, open string) bool {
	err := c.snapshot.Missing(r)
	if err != nil {
		c.Skip("%s: %v", open, err)
		c.unsure = true
	}
	return err == nil
}
