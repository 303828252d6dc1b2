package scaledown

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/fit"
)

// judgeByAutoscaler applies cluster-autoscaler's rules, unless it is plain that the cluster has none.
func (c *checker) judgeByAutoscaler(judged []*cluster.Node, selfHosted, hasKarpenter bool) {
	const elsewhere = " If one runs outside the cluster, give its version with --autoscaler-version."
	autoscaler := c.find(cluster.ClusterAutoscaler)
	if err := c.snapshot.Missing(cluster.Deployments); err != nil && c.snapshot.Live && autoscaler == nil {
		c.Skip("the autoscaler's own flags: %v", err)
	}
	switch {
	case autoscaler != nil || len(c.options.Flags) > 0 || c.hasTraces():
	case hasKarpenter:
		if len(judged) > 0 {
			c.Note("Karpenter does not manage %d of the nodes. Doctor found no autoscaler for them, so it did not judge them."+elsewhere, len(judged))
		}
		return
	case selfHosted && c.snapshot.Partial == nil:
		c.Inapplicable = true
		c.Note("This cluster has no autoscaler, so nothing removes its idle nodes and doctor did not judge them." + elsewhere)
		return
	default:
		hidden := "A managed control plane can hide one"
		if c.snapshot.Partial != nil {
			hidden = "One may run in a namespace that the dump leaves out"
		}
		c.Note("Doctor found no autoscaler. %s, so the nodes are judged as cluster-autoscaler would judge them. "+
			"If the cluster has no autoscaler, nothing removes them, whatever is said here.", hidden)
	}
	c.configure(autoscaler)
	c.devices = newDevices(c.snapshot)
	nodes, others := c.load(judged, func(p *cluster.Pod) bool { return p.Priority == nil || int(*p.Priority) >= c.settings.priorityCutoff })
	for _, n := range nodes {
		c.judgeNode(n, others)
	}
	if len(c.Nodes) > 0 {
		c.Note("Doctor cannot see which nodes are in a node group, a group's minimum size, or how many volumes a node can attach.")
	}
	switch {
	case !c.settings.enabled:
		if autoscaler == nil {
			autoscaler = &installation{kind: "flag", name: "scale-down-enabled"}
		}
		c.blockAll(cluster.ClusterAutoscaler, autoscaler, &block{
			title: "Scale-down is switched off",
			cause: "The autoscaler runs with --scale-down-enabled=false, so it removes no node.", remedy: "Remove the flag.",
		})
	case autoscaler != nil && autoscaler.stopped:
		c.blockAll(cluster.ClusterAutoscaler, autoscaler, stopped)
	}
}

var stopped = &block{title: "The autoscaler is not running", cause: "The autoscaler is scaled to 0 replicas.", remedy: "Scale it to 1."}

// hasTraces reports whether a cluster-autoscaler that is not visible has left its marks.
func (c *checker) hasTraces() bool {
	return c.snapshot.AutoscalerStatus || slices.ContainsFunc(c.snapshot.Nodes, func(n *cluster.Node) bool {
		return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "DeletionCandidateOfClusterAutoscaler"
		})
	})
}

func (c *checker) judgeNode(n *node, others *fit.Cluster) {
	c.unsure = false
	resource, used, threshold := c.utilization(n)
	if resource == "" {
		return
	}
	verdict := Node{Name: n.Name, Resource: resource, Utilization: used, Autoscaler: cluster.ClusterAutoscaler}
	movable := n.movable()
	if used > threshold {
		if len(movable) == 0 {
			c.conclude(verdict, false, fit.NoPlace, "Only DaemonSet and mirror pods run here, but they keep it over the threshold. "+
				"See the autoscaler's flags --ignore-daemonsets-utilization and --ignore-mirror-pods-utilization.")
		}
		return
	}
	before := len(c.Findings)
	if n.Annotations[scaleDownDisabled] == "true" {
		c.report("node", "", n.Name, n.Name, &block{
			title: "A node is marked not to be removed", meant: true,
			cause: `It is annotated ` + scaleDownDisabled + `: "true".`, remedy: "Remove the annotation.",
		})
	}
	if !c.settings.unreadyEnabled && !n.Ready() {
		c.report("node", "", n.Name, n.Name, &block{
			title:  "A node that is not ready is kept",
			cause:  "It is not ready, and the autoscaler runs with --scale-down-unready-enabled=false.",
			remedy: "Repair or delete the node, or remove the flag.",
		})
	}
	for _, pod := range n.pods {
		if b := c.judgePod(pod); b != nil {
			c.report("pod", pod.Namespace, pod.Name, n.Name, b)
		}
	}
	verdict.Notes = c.budgets.queues(movable)
	if used == threshold {
		verdict.Notes = append(verdict.Notes, "It is exactly at the threshold, where autoscalers released before 2026 keep it.")
	}
	outcome, why := others.Try(movable)
	c.conclude(verdict, len(c.Findings) > before, outcome, why)
}

// movable returns the pods that need a place elsewhere.
func (n *node) movable() []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(n.pods), func(p *cluster.Pod) bool {
		return p.Static() || isDaemon(p) || p.DeletionTimestamp != nil
	})
}
