package scaledown

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

const budgetsUnseen = "whether pods have disruption budgets (doctor assumed that they have none)"

// budgets knows which budgets match which pods.
type budgets struct {
	of     map[*cluster.Pod][]*policyv1.PodDisruptionBudget
	finder *cluster.Finder
}

func newBudgets(s *cluster.Snapshot) *budgets {
	b := &budgets{of: map[*cluster.Pod][]*policyv1.PodDisruptionBudget{}, finder: cluster.NewFinder(s.Pods)}
	for _, budget := range s.Budgets {
		// A selector that does not parse matches nothing, for the API server too.
		pods, _ := b.selectPods(budget.Namespace, budget.Spec.Selector)
		for _, pod := range pods {
			b.of[pod] = append(b.of[pod], budget)
		}
	}
	return b
}

func (b *budgets) selectPods(namespace string, selector *metav1.LabelSelector) ([]*cluster.Pod, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	return slices.Collect(b.finder.In(namespace, parsed)), nil
}

// spentBudget is the autoscaler's last rule. Unlike an eviction, it makes no exception for unhealthy pods.
func (c *checker) spentBudget(p *cluster.Pod) *block {
	c.seen(cluster.Budgets, budgetsUnseen)
	for _, budget := range c.budgets.of[p] {
		if budget.Status.DisruptionsAllowed < 1 {
			why, remedy := whySpent(budget, p)
			if len(c.budgets.of[p]) > 1 {
				remedy += " Also remove all but one of its budgets, or every eviction fails: " + budgetNames(c.budgets.of[p]) + "."
			}
			return &block{
				title: "A disruption budget allows no eviction",
				cause: fmt.Sprintf("Its budget %s allows no disruption: %s.", budget.Name, why), remedy: remedy,
			}
		}
	}
	return nil
}

func whySpent(budget *policyv1.PodDisruptionBudget, p *cluster.Pod) (why, remedy string) {
	status := budget.Status
	failed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	switch {
	case failed != nil && failed.Reason == policyv1.SyncFailedReason:
		return "the controller cannot count its pods (" + failed.Message + ")", "Give the budget a whole number as minAvailable."
	case status.ObservedGeneration < budget.Generation:
		return "the controller has not counted it yet", "If that lasts, look at kube-controller-manager."
	case status.ExpectedPods == 0 && p.Controller() == nil:
		return "maxUnavailable and percentages count only pods that have a controller", "Give the budget a whole number as minAvailable."
	case status.ExpectedPods == 0:
		return "its status counts no pods", "Give the budget a whole number as minAvailable, or look at kube-controller-manager."
	case status.DesiredHealthy >= status.ExpectedPods:
		return fmt.Sprintf("it needs %d healthy of %d pods", status.DesiredHealthy, status.ExpectedPods), "Add a replica, or relax the budget."
	}
	why = fmt.Sprintf("only %d of its %d pods are healthy, and it needs %d", status.CurrentHealthy, status.ExpectedPods, status.DesiredHealthy)
	if alwaysAllows(budget) && !p.Ready {
		why += " (the autoscaler takes no notice of unhealthyPodEvictionPolicy: AlwaysAllow)"
	}
	return why, "Repair the workload, so that its pods are ready."
}

func alwaysAllows(budget *policyv1.PodDisruptionBudget) bool {
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow
}

// refusedEviction applies the API server's rules to a pod that the autoscaler takes for movable.
func (c *checker) refusedEviction(p *cluster.Pod) *block {
	// The autoscaler does not wait for a DaemonSet's pods, and the API server asks no budget about the others.
	if p.Static() || isDaemon(p) || p.Phase == corev1.PodPending || p.DeletionTimestamp != nil {
		return nil
	}
	matching := c.budgets.of[p]
	if len(matching) > 1 {
		return severalBudgets("It cannot be evicted, though the autoscaler thinks so", matching)
	}
	spent := c.spentBudget(p)
	if spent == nil {
		return nil
	}
	status := matching[0].Status
	if !p.Ready && (alwaysAllows(matching[0]) || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy) {
		return nil
	}
	spent.cause = "The autoscaler takes it for safe to evict, but the eviction will be refused. " + spent.cause
	return spent
}

func severalBudgets(effect string, matching []*policyv1.PodDisruptionBudget) *block {
	return &block{
		title: "A pod has more than one disruption budget",
		cause: fmt.Sprintf("%s: %d budgets match it (%s), and the API server answers the eviction of such a pod with HTTP 500.",
			effect, len(matching), budgetNames(matching)),
		remedy: "Remove all but one of the budgets, or narrow their selectors.",
	}
}

// queues notes each budget that covers more of one node's pods than may go at once.
func (b *budgets) queues(pods []*cluster.Pod) (notes []string) {
	count := map[*policyv1.PodDisruptionBudget]int32{}
	for _, pod := range pods {
		for _, budget := range b.of[pod] {
			count[budget]++
		}
	}
	for budget, n := range count {
		if allowed := budget.Status.DisruptionsAllowed; allowed > 0 && n > allowed {
			notes = append(notes, fmt.Sprintf("%d pods here share %s, which lets %d go at a time: "+
				"the next eviction waits until a replacement is ready.",
				n, finding.Object("poddisruptionbudget", budget.Namespace, budget.Name), allowed))
		}
	}
	slices.Sort(notes)
	return notes
}

func budgetNames(budgets []*policyv1.PodDisruptionBudget) string {
	names := make([]string, len(budgets))
	for i, budget := range budgets {
		names[i] = budget.Name
	}
	return finding.Some(names)
}
