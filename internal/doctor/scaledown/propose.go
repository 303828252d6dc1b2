package scaledown

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// Proposal is a budget of maxUnavailable: 1 that would free a kube-system pod.
type Proposal struct {
	Namespace, Name string
	Selector        *metav1.LabelSelector
	// refusal is the remedy to give instead, if the budget would do harm.
	refusal string
}

// Manifest returns the budget as YAML for kubectl apply.
func (p Proposal) Manifest() ([]byte, error) {
	return yaml.Marshal(p.Object())
}

// Object returns the budget with none of the empty fields that the API's type would add.
func (p Proposal) Object() map[string]any {
	return map[string]any{
		"apiVersion": "policy/v1",
		"kind":       "PodDisruptionBudget",
		"metadata":   map[string]string{"namespace": p.Namespace, "name": p.Name},
		"spec":       map[string]any{"maxUnavailable": 1, "selector": p.Selector},
	}
}

// AddBudget starts the remedy of each finding that a Proposal resolves.
const AddBudget = "Add a budget"

const (
	noBudget = "No budget is printed: "
	// annotateInstead frees a pod whatever the later rules say.
	annotateInstead = ` If the pod may be moved, annotate it ` + safeToEvict + `: "true".`
)

// systemPodRemedy proposes a budget for the pod's workload, if that frees the pod and harms nothing.
func (c *checker) systemPodRemedy(p *cluster.Pod) string {
	for _, next := range []*block{c.notSafeToEvict(p), c.localStorage(p)} {
		if next != nil {
			return noBudget + "the next rule would hold the pod. " + next.cause + annotateInstead
		}
	}
	w, why := c.scalable(p)
	if w == nil {
		return noBudget + why
	}
	proposal := c.proposals[w]
	if proposal == nil {
		proposal = &Proposal{Namespace: w.Namespace, Selector: w.Selector, refusal: c.harm(w)}
		c.proposals[w] = proposal
		if proposal.refusal == "" {
			proposal.Name = c.unusedName(w)
			c.Proposals = append(c.Proposals, *proposal)
		}
	}
	if proposal.refusal != "" {
		return proposal.refusal
	}
	remedy := AddBudget + fmt.Sprintf(" with maxUnavailable: 1 on %s; --print-pdbs prints it.", metav1.FormatLabelSelector(w.Selector))
	if w.Replicas == 1 {
		remedy += " With one replica, it permits an outage."
	}
	return remedy
}

// scalable returns the workload whose replicas a budget on the pod would count, or why there is none.
func (c *checker) scalable(p *cluster.Pod) (*cluster.Workload, string) {
	owner := p.Controller()
	if owner == nil || !slices.Contains([]string{"ReplicaSet", "StatefulSet", "ReplicationController"}, owner.Kind) {
		return nil, "it has no controller that can be scaled, so a budget would allow no disruption." + annotateInstead
	}
	w, why := c.lookUp(ownerResources[owner.Kind], p.Namespace, owner)
	if w == nil || w.Controller() == nil || owner.Kind != "ReplicaSet" {
		return w, why
	}
	// A ReplicaSet's own selector would match nothing after the next rollout.
	if owner = w.Controller(); owner.Kind != "Deployment" {
		return nil, fmt.Sprintf("its ReplicaSet belongs to %s %s, whose selector doctor cannot read.", owner.Kind, owner.Name) + annotateInstead
	}
	return c.lookUp(cluster.Deployments, p.Namespace, owner)
}

func (c *checker) lookUp(r cluster.Resource, namespace string, owner *cluster.Owner) (*cluster.Workload, string) {
	if err := c.snapshot.Missing(r); err != nil {
		return nil, fmt.Sprintf("it needs the selector of %s %s, but %v.", owner.Kind, owner.Name, err)
	}
	if w := cluster.Get[cluster.Workload](c.snapshot, r, namespace, owner.Name); w != nil {
		return w, ""
	}
	return nil, fmt.Sprintf("its %s %s is gone.", owner.Kind, owner.Name) + annotateInstead
}

// harm returns the remedy to give in place of a budget on the workload's selector, or "" if that budget is safe.
func (c *checker) harm(w *cluster.Workload) string {
	pods, err := c.budgets.selectPods(w.Namespace, w.Selector)
	switch {
	case w.Selector == nil || len(w.Selector.MatchLabels)+len(w.Selector.MatchExpressions) == 0:
		return noBudget + "its workload's selector is empty, and a budget with that covers the whole namespace." + annotateInstead
	case err != nil || len(validation.IsDNS1123Subdomain(w.Name)) > 0:
		return noBudget + "its workload's name or selector is not valid."
	}
	ready := 0
	for _, pod := range pods {
		if existing := c.budgets.of[pod]; len(existing) > 0 {
			return noBudget + fmt.Sprintf("%s already has the budget %s, and a pod with two cannot be evicted. "+
				"Widen that budget to the whole workload.", finding.Object("pod", pod.Namespace, pod.Name), existing[0].Name)
		}
		if owner, _ := c.scalable(pod); owner != w {
			return noBudget + fmt.Sprintf("its workload's selector also matches %s, which is not that workload's.",
				finding.Object("pod", pod.Namespace, pod.Name)) + annotateInstead
		}
		if pod.Ready && pod.DeletionTimestamp == nil {
			ready++
		}
	}
	selector := metav1.FormatLabelSelector(w.Selector)
	switch {
	case len(pods) == 0:
		return noBudget + "its workload's selector does not match it."
	case w.Replicas <= 1 && !c.options.SingleReplica:
		return noBudget + "with one replica, maxUnavailable: 1 permits an outage. " +
			"Add a replica, or accept the outage with --allow-single-replica."
	case ready < w.Replicas:
		return noBudget + fmt.Sprintf("only %d of %d replicas are ready, so it would allow no disruption. Repair the workload first.",
			ready, w.Replicas)
	case c.snapshot.Missing(cluster.Budgets) != nil:
		return fmt.Sprintf("If it really has none, add a budget with maxUnavailable: 1 on %s. A second budget would make every eviction fail. "+
			"If the cluster has no budgets at all, --complete-dump --print-pdbs prints it.", selector)
	}
	return ""
}

// unusedName keeps kubectl apply from overwriting another budget.
func (c *checker) unusedName(w *cluster.Workload) string {
	if c.budgetNames == nil {
		c.budgetNames = map[string]bool{}
		for _, b := range cluster.ByNamespace(c.snapshot.Budgets)[metav1.NamespaceSystem] {
			c.budgetNames[b.Name] = true
		}
	}
	base := strings.TrimRight(w.Name[:min(len(w.Name), validation.DNS1123SubdomainMaxLength-10)], ".-")
	name := base
	for n := 2; c.budgetNames[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	c.budgetNames[name] = true
	return name
}
