// Package antiaffinity finds anti-affinity terms that reach into other namespaces, and the pods that they hold back.
package antiaffinity

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// The scheduler's words, in a pending pod's condition, for other pods' terms and for the pod's own.
const (
	heldByOthers = "didn't satisfy existing pods anti-affinity rules"
	heldByItself = "didn't match pod anti-affinity rules"
)

type checker struct {
	finding.Result
	snapshot *cluster.Snapshot
	reaches  *cluster.Reaches
	// running has the pods that have a node, and waiting those that another pod's term may have left pending.
	running, waiting *cluster.Finder
	// evicted has the pods that the scheduler is evicting, by node.
	evicted map[string][]*cluster.Pod
	// unexplained has, for terms that match the same pods, the waiting ones that none of them has accounted for yet.
	unexplained map[match][]*cluster.Pod
	// obstacles has, for such terms, running pods that they match: two, from different namespaces, if there are two.
	obstacles map[match][]*cluster.Pod
	// reported keeps a pod to one finding, however many terms hold it back.
	reported           map[*cluster.Pod]bool
	remedy, selfRemedy string
}

// match is the same for terms that match the same pods.
type match struct {
	pods, topology string
	reach          *cluster.Reach
}

func (t *term) match() match { return match{t.PodsKey, t.TopologyKey, t.reach} }

// Check reports the terms that the patch confines. If the scheduler is patched already, they harm no other namespace
// and are notes.
func Check(s *cluster.Snapshot, plane *controlplane.Plane) finding.Result {
	c := &checker{
		Result: finding.Result{Check: finding.AntiAffinity}, snapshot: s, reaches: cluster.NewReaches(s), evicted: map[string][]*cluster.Pod{},
		unexplained: map[match][]*cluster.Pod{}, obstacles: map[match][]*cluster.Pod{}, reported: map[*cluster.Pod]bool{},
	}
	if err := s.Missing(cluster.Pods); err != nil && len(s.Workloads) == 0 {
		c.Abandon(err)
		return c.Result
	}
	c.checkCoverage()
	c.sortPods()
	c.remedy = "Remove the term, or keep it to its own namespace. To refuse new pods with such terms, give the namespace a ResourceQuota with " +
		`scopes: [CrossNamespacePodAffinity] and hard: {pods: "0"}. ` +
		plane.Offer(finding.AntiAffinityPatch, controlplane.On, "stops a term from blocking, steering or evicting the pods of other namespaces") +
		" With the patch, a namespace that needs such terms must have the label " + optOutLabel + "=" + optOutValue + "."
	c.selfRemedy = "Narrow the term to the namespaces that the pod must avoid, or add nodes. " +
		plane.Offer(finding.AntiAffinityPatch, controlplane.Strict, "makes a term ignore other namespaces altogether")
	state := plane.State(finding.AntiAffinityPatch)
	for _, t := range c.reachingTerms() {
		if state >= controlplane.On {
			c.Note("The patched scheduler confines a term of %s, so pods of other namespaces can be placed against it. It matches %s.", t.object(), t)
		} else {
			c.Add(t.finding(c.remedy))
		}
		// Where the scheduler confines the term, a pod that is pending waits for another.
		if t.Required && state < controlplane.On {
			c.findPending(t)
			c.findEvicted(t)
		}
		if t.Required && state < controlplane.Strict {
			c.findSelfBlocked(t)
		}
	}
	return c.Result
}

func (c *checker) checkCoverage() {
	s := c.snapshot
	if err := s.Missing(cluster.Pods); err != nil {
		c.Skip("the terms of pods: %v", err)
	}
	for _, err := range []error{s.PodsElsewhere, s.Partial} {
		if err != nil {
			c.Skip("terms in other namespaces: %v", err)
		}
	}
	for _, r := range []cluster.Resource{cluster.Deployments, cluster.StatefulSets, cluster.DaemonSets, cluster.Jobs, cluster.CronJobs} {
		if err := s.Missing(r); err != nil && (!s.Complete || !errors.Is(err, cluster.ErrNotInDump)) {
			c.Skip("the terms of workloads that run no pod now: %v", err)
			break
		}
	}
}

func (c *checker) sortPods() {
	var running, waiting []*cluster.Pod
	for _, p := range c.snapshot.Pods {
		if pending(p, heldByOthers) {
			waiting = append(waiting, p)
		} else if p.NodeName != "" && !p.Finished() {
			running = append(running, p)
		}
		if p.Preempted {
			c.evicted[p.NodeName] = append(c.evicted[p.NodeName], p)
		}
	}
	c.running, c.waiting = cluster.NewFinder(running), cluster.NewFinder(waiting)
}

func pending(p *cluster.Pod, reason string) bool {
	return p.NodeName == "" && p.DeletionTimestamp == nil && strings.Contains(p.Unschedulable, reason)
}

// inTopology reports whether the pod runs where the term can have an effect. It has none on a node without its key.
func (c *checker) inTopology(p *cluster.Pod, t *term) bool {
	n := cluster.Get[cluster.Node](c.snapshot, cluster.Nodes, "", p.NodeName)
	return p.NodeName != "" && (n == nil || len(n.Labels) == 0 || n.Labels.Has(t.TopologyKey))
}

// findPending reports the pods of other namespaces that the term keeps pending.
func (c *checker) findPending(t *term) {
	placed := slices.IndexFunc(t.pods, func(p *cluster.Pod) bool { return c.inTopology(p, t) })
	if placed < 0 {
		return
	}
	victims, searched := c.unexplained[t.match()]
	if !searched {
		victims = slices.Collect(c.waiting.Select(t.Pods, t.reach))
	}
	c.unexplained[t.match()] = slices.DeleteFunc(victims, func(victim *cluster.Pod) bool {
		if !c.reported[victim] && victim.Namespace != t.namespace {
			c.reportPod(victim, t.pods[placed], t, "A pod is pending because of another namespace's anti-affinity",
				"It is pending, because the anti-affinity of %s keeps it off nodes.", c.remedy)
		}
		return c.reported[victim]
	})
}

// findEvicted reports the pods of other namespaces that are being evicted from a node for which one of the term's pods waits.
func (c *checker) findEvicted(t *term) {
	for _, pod := range t.pods {
		if pod.NodeName != "" || pod.NominatedNode == "" {
			continue
		}
		for _, victim := range c.evicted[pod.NominatedNode] {
			if !c.reported[victim] && victim.Namespace != t.namespace && t.reach.Has(victim.Namespace) && t.Pods.Matches(victim.Labels) {
				c.reportPod(victim, pod, t, "A pod is being evicted because of another namespace's anti-affinity",
					"The scheduler is evicting it for %s, whose anti-affinity matches it.", c.remedy)
			}
		}
	}
}

// findSelfBlocked reports the term's own pods that are pending because it matches pods of other namespaces.
func (c *checker) findSelfBlocked(t *term) {
	for _, pod := range t.pods {
		if !pending(pod, heldByItself) || c.reported[pod] {
			continue
		}
		for _, other := range c.obstaclesOf(t) {
			if other.Namespace != t.namespace {
				c.reportPod(pod, other, t, "A pod is pending because its anti-affinity reaches other namespaces",
					"It is pending, kept away from %s by its own anti-affinity.", c.selfRemedy)
				break
			}
		}
	}
}

func (c *checker) obstaclesOf(t *term) []*cluster.Pod {
	found, searched := c.obstacles[t.match()]
	if searched {
		return found
	}
	for other := range c.running.Select(t.Pods, t.reach) {
		if c.inTopology(other, t) && (len(found) == 0 || other.Namespace != found[0].Namespace) {
			if found = append(found, other); len(found) == 2 {
				break
			}
		}
	}
	c.obstacles[t.match()] = found
	return found
}

func (c *checker) reportPod(pod, other *cluster.Pod, t *term, title, cause, remedy string) {
	c.reported[pod] = true
	c.Add(finding.Finding{
		Object: finding.Object("pod", pod.Namespace, pod.Name), Node: pod.NodeName, Namespaces: []string{pod.Namespace, other.Namespace},
		Title: title, Severity: finding.Critical, Remedy: remedy,
		Cause: fmt.Sprintf(cause, finding.Object("pod", other.Namespace, other.Name)) + " The term matches " + t.String() + ".",
	})
}
