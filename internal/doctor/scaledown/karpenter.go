package scaledown

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/fit"
)

const (
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	initialized  = "karpenter.sh/initialized"
	// halfUsed is doctor's own mark for a node that is worth listing though its pods fit nowhere else. Karpenter has no
	// threshold: it removes any node whose pods fit elsewhere.
	halfUsed = 0.5
)

// karpenter applies Karpenter's rules for consolidation.
type karpenter struct {
	*checker
	// version is nil if it is not known.
	version *version.Version
	pools   map[string]*nodePool
}

func (c *checker) judgeByKarpenter(judged []*cluster.Node, controller *installation) {
	if len(judged) == 0 {
		return
	}
	k := &karpenter{checker: c, pools: countPools(c.snapshot)}
	if controller != nil {
		k.version, _ = version.ParseGeneric(controller.version())
	}
	nodes, others := c.load(judged, func(*cluster.Pod) bool { return true })
	for _, n := range nodes {
		k.judgeNode(n, others)
	}
	if controller != nil && controller.stopped {
		c.blockAll(cluster.Karpenter, controller, stopped)
	}
	c.Note("Karpenter manages %d of the nodes, and they are judged by its rules. It waits for a NodePool's consolidateAfter "+
		"before it removes a free node.", len(judged))
}

func (k *karpenter) judgeNode(n *node, others *fit.Cluster) {
	k.unsure = false
	resource, used := k.busiest(n, requestedShare)
	if resource == "" {
		return
	}
	movable := slices.DeleteFunc(slices.Clone(n.pods), func(p *cluster.Pod) bool { return !reschedulable(p) })
	outcome, why := others.Try(movable)
	if outcome != fit.Fits && used > halfUsed {
		return
	}
	if outcome == fit.NoPlace {
		outcome, why = fit.Unknown, why+" Karpenter may still replace the node with a cheaper one, which doctor cannot judge."
	}
	verdict := Node{Name: n.Name, Resource: resource, Utilization: used, Autoscaler: cluster.Karpenter}
	before := len(k.Findings)
	if n.Annotations[doNotDisrupt] == "true" {
		k.report("node", "", n.Name, n.Name, &block{
			title: "A node is marked not to be removed", meant: true,
			cause: `It is annotated ` + doNotDisrupt + `: "true".`, remedy: "Remove the annotation, and from the NodePool's template too if it is there.",
		})
	}
	b, doubt := k.judgePool(n.Labels[cluster.NodePoolLabel], len(movable) == 0)
	if b != nil {
		k.report("nodepool", "", n.Labels[cluster.NodePoolLabel], n.Name, b)
	}
	if n.Labels[initialized] != "true" {
		doubt = "Karpenter has not marked the node as initialized, and does not consolidate it until then."
	}
	if doubt != "" {
		k.unsure, verdict.Notes = true, []string{doubt}
	}
	for _, pod := range n.pods {
		if b := k.judgePod(pod); b != nil {
			k.report("pod", pod.Namespace, pod.Name, n.Name, b)
		}
	}
	verdict.Notes = append(verdict.Notes, k.budgets.queues(movable)...)
	k.conclude(verdict, len(k.Findings) > before, outcome, why)
}

func requestedShare(n *node, resource corev1.ResourceName) float64 {
	var requested int64
	for _, pod := range n.pods {
		requested += milli(pod.Requests, resource)
	}
	return float64(requested) / float64(milli(n.Status.Allocatable, resource))
}

// reschedulable includes a StatefulSet's terminating pod, whose replacement is not made until it has gone.
func reschedulable(p *cluster.Pod) bool {
	return !p.Static() && !ownedBy(p, "DaemonSet") && (p.DeletionTimestamp == nil || ownedBy(p, "StatefulSet"))
}

func ownedBy(p *cluster.Pod, kind string) bool {
	return slices.ContainsFunc(p.OwnerReferences, func(o cluster.Owner) bool { return o.APIVersion == "apps/v1" && o.Kind == kind })
}

// judgePod knows only two things that hold a node: the annotation, on any pod, and the budgets of pods that Karpenter
// would evict. Those include a DaemonSet's.
func (k *karpenter) judgePod(p *cluster.Pod) *block {
	if p.DeletionTimestamp != nil {
		return nil
	}
	if b := k.doNotDisrupt(p); b != nil {
		return b
	}
	if p.Static() || helpers.TolerationsTolerateTaint(klog.Logger{}, p.Tolerations, &cluster.DisruptedTaint, false) {
		return nil
	}
	switch matching := k.budgets.of[p]; {
	case len(matching) > 1:
		return severalBudgets("Karpenter does not try to evict it", matching)
	case len(matching) == 1 && !p.Ready && alwaysAllows(matching[0]):
		return nil
	}
	return k.spentBudget(p)
}

func (k *karpenter) doNotDisrupt(p *cluster.Pod) *block {
	value := p.Annotations[doNotDisrupt]
	b := &block{title: "A pod is marked not to be disrupted", meant: true, cause: fmt.Sprintf("It is annotated %s: %q.", doNotDisrupt, value)}
	if value == "true" {
		b.remedy = "Remove the annotation from the pod and from its template, or keep such pods in a NodePool of their own."
		return b
	}
	period, err := time.ParseDuration(value)
	end := p.StartTime.Add(period)
	switch {
	case err != nil, period <= 0, !p.StartTime.IsZero() && !k.snapshot.Time.Before(end):
	case k.version == nil:
		k.Skip("pods that have a duration in %s: only Karpenter 1.12 and later honour that, and its version is not visible", doNotDisrupt)
		k.unsure = true
	case k.version.AtLeast(version.MajorMinor(1, 12)):
		if b.remedy = "Wait, or remove the annotation."; !p.StartTime.IsZero() {
			b.cause += " That holds the node until " + finding.Time(end) + "."
		}
		return b
	}
	return nil
}
