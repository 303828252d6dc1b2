package scaledown

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	daemonSetPod      = "cluster-autoscaler.kubernetes.io/daemonset-pod"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeVolumes       = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// A rule blocks a pod, lets it go, or leaves it to the next rule.
type rule func(*checker, *cluster.Pod) (b *block, decided bool)

// rules are the autoscaler's drainability rules, in its order. Its rule for finished pods is in load.
var rules = []rule{
	exempt((*cluster.Pod).Static),
	// The autoscaler waits out a terminating pod's grace and 30 s more. That passes by itself, so it is no fault.
	exempt(func(p *cluster.Pod) bool { return p.DeletionTimestamp != nil }),
	blocks((*checker).missingOwner),
	exempt(isDaemon),
	exempt(func(p *cluster.Pod) bool { return p.Annotations[safeToEvict] == "true" }),
	blocks((*checker).onCompletion),
	blocks((*checker).unreplicated),
	(*checker).systemPod,
	blocks((*checker).notSafeToEvict),
	blocks((*checker).localStorage),
	blocks((*checker).spentBudget),
}

func exempt(applies func(*cluster.Pod) bool) rule {
	return func(_ *checker, p *cluster.Pod) (*block, bool) { return nil, applies(p) }
}

func blocks(test func(*checker, *cluster.Pod) *block) rule {
	return func(c *checker, p *cluster.Pod) (*block, bool) {
		b := test(c, p)
		return b, b != nil
	}
}

// judgePod returns what keeps the autoscaler from moving the pod, or the API server from evicting it.
func (c *checker) judgePod(pod *cluster.Pod) *block {
	for _, rule := range rules {
		b, decided := rule(c, pod)
		if b != nil {
			return b
		}
		if decided {
			break
		}
	}
	return c.refusedEviction(pod)
}

func isDaemon(p *cluster.Pod) bool {
	owner := p.Controller()
	return owner != nil && owner.Kind == "DaemonSet" || p.Annotations[daemonSetPod] == "true"
}

func (c *checker) longTerminating(p *cluster.Pod) bool {
	wait := time.Duration(p.GraceSeconds)*time.Second + 30*time.Second
	return p.DeletionTimestamp != nil && c.snapshot.Time.After(p.DeletionTimestamp.Add(wait))
}

// ownerResources are the controllers that the autoscaler knows. It goes by kind alone, but for DaemonSets.
var ownerResources = map[string]cluster.Resource{
	"ReplicationController": cluster.ReplicationControllers,
	"ReplicaSet":            cluster.ReplicaSets,
	"Job":                   cluster.Jobs,
	"StatefulSet":           cluster.StatefulSets,
	"DaemonSet":             cluster.DaemonSets,
}

func (c *checker) missingOwner(p *cluster.Pod) *block {
	owner := p.Controller()
	if owner == nil || !c.settings.skipCustom {
		return nil
	}
	r, known := ownerResources[owner.Kind]
	builtInDaemon := r == cluster.DaemonSets && strings.HasPrefix(owner.APIVersion, "apps/")
	if !known || isDaemon(p) && !builtInDaemon && r != cluster.ReplicationControllers {
		return nil
	}
	if !c.seen(r, "whether each pod's "+owner.Kind+" still exists") {
		return nil
	}
	w := cluster.Get[cluster.Workload](c.snapshot, r, p.Namespace, owner.Name)
	switch {
	case w == nil && c.snapshot.MissingIn(r, p.Namespace) != nil:
		c.unsure = true
	case w == nil:
		return &block{
			title:  "A pod's owner is gone",
			cause:  fmt.Sprintf("The autoscaler cannot find its owner, %s %s, among the %s.", owner.Kind, owner.Name, r),
			remedy: "Delete the pod if its owner is gone, or run the autoscaler with --skip-nodes-with-custom-controller-pods=false.",
		}
	case w.Replicas < c.settings.minReplicas && (r == cluster.ReplicaSets || r == cluster.ReplicationControllers):
		return &block{
			title:  "A pod's workload has too few replicas",
			cause:  fmt.Sprintf("Its %s %s has replicas: %d, which is under --min-replica-count=%d.", owner.Kind, owner.Name, w.Replicas, c.settings.minReplicas),
			remedy: "Add replicas, or lower the flag.",
		}
	}
	return nil
}

func (c *checker) onCompletion(p *cluster.Pod) *block {
	if p.Annotations[safeToEvict] != "on-completion" {
		return nil
	}
	return &block{
		title: "A pod holds its node until it finishes", meant: true,
		cause: `It is annotated ` + safeToEvict + `: "on-completion", so the autoscaler waits for it to finish. ` +
			"Only the newest autoscalers know that value.",
		remedy: `Let it finish, or set the annotation to "true".`,
	}
}

func (c *checker) unreplicated(p *cluster.Pod) *block {
	var b block
	switch owner := p.Controller(); {
	case owner == nil:
		b.title = "A pod has no controller"
		b.cause = "It has no controller, so nothing would replace it."
		b.remedy = `Run it from a Deployment, StatefulSet or Job, or annotate it ` + safeToEvict + `: "true".`
	case c.settings.skipCustom && ownerResources[owner.Kind] == "":
		b.title = "A pod has a controller that the autoscaler does not know"
		b.cause = fmt.Sprintf("Its controller, %s %s, is of a kind that the autoscaler does not know.", owner.Kind, owner.Name)
		b.remedy = `Annotate the pod ` + safeToEvict + `: "true", or run the autoscaler with --skip-nodes-with-custom-controller-pods=false.`
	default:
		return nil
	}
	if spent := c.spentBudget(p); spent != nil {
		b.cause += " " + spent.cause
		b.remedy += " Also: " + spent.remedy
	}
	return &b
}

func (c *checker) systemPod(p *cluster.Pod) (*block, bool) {
	if !c.settings.skipSystem || p.Namespace != metav1.NamespaceSystem || len(c.budgets.of[p]) > 0 {
		return nil, false
	}
	cause := "It is a kube-system pod with no PodDisruptionBudget"
	if !c.seen(cluster.Budgets, budgetsUnseen) {
		cause += " in the dump"
	}
	expiry := p.CreationTimestamp.Add(c.settings.systemTimeout)
	switch timesOut, known := c.settings.systemPodsTimeOut(); {
	case timesOut && !p.CreationTimestamp.IsZero() && c.snapshot.Time.After(expiry):
		return nil, true
	case timesOut:
		cause += fmt.Sprintf(". It holds the node until it is %s old, at %s", shortDuration(c.settings.systemTimeout), finding.Time(expiry))
	case !known:
		cause += fmt.Sprintf(". From autoscaler 1.33 on, that holds the node only until the pod is %s old. "+
			"Give your version with --autoscaler-version", shortDuration(c.settings.systemTimeout))
	}
	return &block{title: "A kube-system pod has no disruption budget", cause: cause + ".", remedy: c.systemPodRemedy(p)}, true
}

// shortDuration spells an hour 1h, not 1h0m0s.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func (c *checker) notSafeToEvict(p *cluster.Pod) *block {
	if p.Annotations[safeToEvict] != "false" {
		return nil
	}
	return &block{
		title: "A pod is marked as not safe to evict", meant: true,
		cause:  `It is annotated ` + safeToEvict + `: "false".`,
		remedy: "Remove the annotation from the pod and from its template, or keep such pods in a node group of their own.",
	}
}

func (c *checker) localStorage(p *cluster.Pod) *block {
	// The autoscaler does not trim the names.
	safe := strings.Split(p.Annotations[safeVolumes], ",")
	unsafe := slices.DeleteFunc(slices.Clone(p.LocalVolumes), func(name string) bool { return slices.Contains(safe, name) })
	if !c.settings.skipStorage || len(unsafe) == 0 {
		return nil
	}
	return &block{
		title:  "A pod has local storage",
		cause:  fmt.Sprintf("It has local storage (hostPath or emptyDir): %s.", strings.Join(unsafe, ", ")),
		remedy: fmt.Sprintf("If that data may be lost, annotate the pod and its template with %s: %q.", safeVolumes, strings.Join(p.LocalVolumes, ",")),
	}
}
