package scaledown

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// nodePool has the numbers that a pool's disruption budgets go by.
type nodePool struct {
	nodes int
	// disrupted nodes are not ready, or on their way out.
	disrupted int
}

func countPools(s *cluster.Snapshot) map[string]*nodePool {
	pools := map[string]*nodePool{}
	for _, n := range s.Nodes {
		name := n.Labels[cluster.NodePoolLabel]
		if pools[name] == nil {
			pools[name] = &nodePool{}
		}
		if n.Labels[initialized] == "true" {
			if pools[name].nodes++; !n.Ready() || n.Leaving() {
				pools[name].disrupted++
			}
		}
	}
	return pools
}

// judgePool returns how a NodePool holds one of its nodes, or why doctor cannot tell.
func (k *karpenter) judgePool(name string, empty bool) (b *block, doubt string) {
	if !k.seen(cluster.NodePools, "whether Karpenter's NodePools allow their nodes to be removed") {
		return nil, "Its Karpenter NodePool was not read."
	}
	pool := cluster.Get[cluster.NodePool](k.snapshot, cluster.NodePools, "", name)
	const title = "A NodePool does not let Karpenter remove the node"
	switch {
	case pool == nil:
		return &block{
			title: "A node's NodePool does not exist", cause: "Karpenter does not consolidate a node whose NodePool it cannot find.",
			remedy: "Create the NodePool again, or drain and delete the node.",
		}, ""
	case pool.Spec.Replicas != nil:
		return &block{title, "It has a fixed number of nodes, so Karpenter does not consolidate them.", "Lower its spec.replicas.", true}, ""
	case pool.Spec.Disruption.ConsolidateAfter == "Never":
		return &block{title, "It has consolidateAfter: Never.", "Set spec.disruption.consolidateAfter to a duration, such as 5m.", true}, ""
	case pool.Spec.Disruption.ConsolidationPolicy == "WhenEmpty" && !empty:
		return &block{
			title, "It has consolidationPolicy: WhenEmpty, and the node is not empty.",
			"Set spec.disruption.consolidationPolicy to WhenEmptyOrUnderutilized.", true,
		}, ""
	case !empty && !slices.Contains([]string{"", "WhenEmptyOrUnderutilized", "WhenUnderutilized"}, pool.Spec.Disruption.ConsolidationPolicy):
		doubt = fmt.Sprintf("Its NodePool has consolidationPolicy: %s, under which Karpenter weighs savings that doctor cannot see.",
			pool.Spec.Disruption.ConsolidationPolicy)
	}
	reason, counts := "Underutilized", k.pools[name]
	if empty {
		reason = "Empty"
	}
	budgets := pool.Spec.Disruption.Budgets
	if budgets == nil {
		budgets = []cluster.NodeBudget{{Nodes: intstr.FromString("10%")}}
	}
	for _, budget := range budgets {
		allowed := allowedNodes(budget, counts.nodes)
		switch {
		case budget.Reasons != nil && !slices.Contains(budget.Reasons, reason), allowed > counts.disrupted, counts.nodes == 0:
		case budget.Schedule != "":
			doubt = fmt.Sprintf("A budget of its NodePool keeps Karpenter from removing it for %s from each %q, in UTC. "+
				"Doctor does not work out whether that is now.", budget.Duration, budget.Schedule)
		case allowed == 0:
			return &block{title, "Its disruption budget allows 0 nodes to go for the reason " + reason + ".", "Raise the budget in spec.disruption.budgets.", true}, ""
		default:
			return &block{
				title:  "A NodePool's disruption budget is used up",
				cause:  fmt.Sprintf("Its budget lets %d of its nodes be disrupted at once, and %d are already not ready or being removed.", allowed, counts.disrupted),
				remedy: "Wait for those nodes, or repair or delete them if they are stuck.",
			}, ""
		}
	}
	return nil, doubt
}

// allowedNodes rounds a percentage up. A value that does not parse allows none.
func allowedNodes(budget cluster.NodeBudget, nodes int) int {
	if n, err := strconv.Atoi(budget.Nodes.String()); err == nil {
		return n
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(&budget.Nodes, nodes, true)
	return n
}
