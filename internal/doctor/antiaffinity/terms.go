package antiaffinity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// A namespace with this label keeps its reach under the patch, as kube-system does.
const optOutLabel, optOutValue = "kubecarry.io/cross-namespace-anti-affinity", "allow"

// term is one anti-affinity term, with all the pods of one controller that have it. If no pod has it now, it comes
// from the workload's template.
type term struct {
	*cluster.Term
	namespace string
	reach     *cluster.Reach
	pods      []*cluster.Pod
	workload  *cluster.Workload
}

// termKey tells the terms of one owner apart.
type termKey struct {
	namespace, kind, name, topology string
	required                        bool
	reach                           *cluster.Reach
	pods                            string
}

// reachingTerms returns the terms that apply to another namespace and that the patch would confine. It gathers them by
// controller, so that a thousand replicas give one finding.
func (c *checker) reachingTerms() (terms []*term) {
	groups, running := map[termKey]*term{}, map[termKey]bool{}
	for _, pod := range c.snapshot.Pods {
		for i := range pod.AntiAffinity {
			if pod.Finished() {
				break
			}
			t := c.reaching(&pod.AntiAffinity[i], "pod", &pod.Meta)
			if t == nil {
				continue
			}
			owner := cmp.Or(pod.Controller(), &cluster.Owner{Name: pod.Name})
			key := t.key(owner.Kind, owner.Name)
			if groups[key] == nil {
				groups[key], terms = t, append(terms, t)
				running[t.templateKey(c.topOwner(pod.Namespace, owner))] = true
			}
			if g := groups[key]; len(g.pods) == 0 || g.pods[len(g.pods)-1] != pod {
				g.pods = append(g.pods, pod)
			}
		}
	}
	for _, w := range c.snapshot.Workloads {
		if kind, _ := c.topOwner(w.Namespace, &cluster.Owner{Kind: w.Kind, Name: w.Name}); w.Finished || kind != w.Kind {
			continue
		}
		for i := range w.AntiAffinity {
			if t := c.reaching(&w.AntiAffinity[i], w.Kind, &w.Meta); t != nil && !running[t.templateKey(w.Kind, w.Name)] {
				t.workload, terms = w, append(terms, t)
			}
		}
	}
	return terms
}

func (t *term) key(kind, name string) termKey {
	return termKey{t.namespace, kind, name, t.TopologyKey, t.Required, t.reach, t.PodsKey}
}

// templateKey leaves out a selector that the API server has added to, as it does for a pod and not for a template.
func (t *term) templateKey(kind, name string) termKey {
	key := t.key(kind, name)
	if len(t.MatchLabelKeys)+len(t.MismatchLabelKeys) > 0 {
		key.pods = ""
	}
	return key
}

// topOwner goes from a ReplicaSet to its Deployment, and from a Job to its CronJob. If the one between was not saved,
// its name tells.
func (c *checker) topOwner(namespace string, owner *cluster.Owner) (kind, name string) {
	for between, above := range ownerChains {
		if cluster.WorkloadKinds[between] != owner.Kind {
			continue
		}
		if w := cluster.Get[cluster.Workload](c.snapshot, between, namespace, owner.Name); w == nil {
			name = owner.Name[:max(strings.LastIndex(owner.Name, "-"), 0)]
		} else if top := w.Controller(); top != nil && top.Kind == cluster.WorkloadKinds[above] {
			name = top.Name
		}
		if name != "" {
			return cluster.WorkloadKinds[above], name
		}
	}
	return owner.Kind, owner.Name
}

var ownerChains = map[cluster.Resource]cluster.Resource{cluster.ReplicaSets: cluster.Deployments, cluster.Jobs: cluster.CronJobs}

// reaching returns nil for a term that stays in its namespace, or that the patch leaves alone.
func (c *checker) reaching(raw *cluster.Term, kind string, of *cluster.Meta) *term {
	if raw.LabelSelector == nil || raw.NamespacesKey == "" || of.Namespace == metav1.NamespaceSystem {
		return nil
	}
	if raw.Err != nil {
		c.Skip("a term of %s: %v", finding.Object(kind, of.Namespace, of.Name), raw.Err)
		return nil
	}
	if own := cluster.Get[cluster.Meta](c.snapshot, cluster.Namespaces, "", of.Namespace); own != nil && own.Labels[optOutLabel] == optOutValue {
		return nil
	}
	reach := c.reaches.Of(raw, of.Namespace)
	if !reach.All && !slices.ContainsFunc(reach.Names, func(name string) bool { return name != of.Namespace }) {
		return nil
	}
	if unread := cmp.Or(c.snapshot.Missing(cluster.Namespaces), c.snapshot.Partial); unread != nil {
		c.Skip("which namespaces a selector matches, and which are exempt: %v", unread)
	}
	return &term{Term: raw, namespace: of.Namespace, reach: reach}
}

func (t *term) object() string {
	if t.workload != nil {
		return finding.Object(t.workload.Kind, t.namespace, t.workload.Name)
	}
	return finding.Object("pod", t.namespace, t.pods[0].Name)
}

func (t *term) String() string {
	var where []string
	if len(t.Namespaces) > 0 {
		where = append(where, strings.Join(t.Namespaces, ", "))
	}
	if t.NamespaceSelector != nil && t.InNamespaces.Empty() {
		where = []string{"every namespace"}
	} else if t.NamespaceSelector != nil {
		where = append(where, "namespaces with "+t.InNamespaces.String())
	}
	return fmt.Sprintf("pods with %s in %s, by %s", cmp.Or(t.Pods.String(), "any labels"), strings.Join(where, " and in "), t.TopologyKey)
}

func (t *term) finding(remedy string) finding.Finding {
	f := finding.Finding{
		Object: t.object(), Namespaces: []string{t.namespace}, Remedy: remedy,
		Title: "Preferred anti-affinity reaches other namespaces", Severity: finding.Info,
		Cause: "Its preferred anti-affinity makes the scheduler place other namespaces' pods elsewhere where it can.",
	}
	if t.Required {
		f.Title, f.Severity = "Required anti-affinity reaches other namespaces", finding.Warning
		f.Cause = "Its required anti-affinity can keep other namespaces' pods pending, and evict those of a lower priority."
	}
	f.Cause += " It matches " + t.String() + "."
	if t.workload != nil {
		f.Cause += " The term is in the pod template, and has no effect until such a pod runs."
	} else if owner := t.pods[0].Controller(); len(t.pods) > 1 {
		f.Cause += fmt.Sprintf(" %d pods of %s %s have it.", len(t.pods), owner.Kind, owner.Name)
	}
	return f
}
