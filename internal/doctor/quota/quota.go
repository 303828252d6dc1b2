// Package quota compares resource quotas with what their namespaces really hold.
package quota

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// dumpLag is how close to a dump's time a change must be for the quota not to have caught up with it.
const dumpLag = 10 * time.Second

type checker struct {
	finding.Result
	*counter
	plane *controlplane.Plane
	// versions has the rules that the controller may follow, the newest first.
	versions []rules
	// noted is set once the report says that there are several.
	noted bool
}

// Check recounts each quota.
func Check(s *cluster.Snapshot, plane *controlplane.Plane) finding.Result {
	c := &checker{Result: finding.Result{Check: finding.Quota}, counter: newCounter(s), plane: plane, versions: possibleRules(plane)}
	if err := s.Missing(cluster.Quotas); err != nil {
		c.Abandon(err)
		return c.Result
	}
	if s.Partial != nil {
		c.Skip("quotas in other namespaces: %v", s.Partial)
	}
	for _, q := range s.Quotas {
		c.checkCounted(q)
		for _, name := range slices.Sorted(maps.Keys(q.Spec.Hard)) {
			c.checkEntry(q, name)
		}
	}
	return c.Result
}

// checkCounted looks for limits that the controller has not taken up. Admission goes by the status, not the spec.
func (c *checker) checkCounted(q *corev1.ResourceQuota) {
	var untaken, uncounted, meaningless []string
	for _, name := range slices.Sorted(maps.Keys(q.Spec.Hard)) {
		hard, taken := q.Status.Hard[name]
		switch _, counted := q.Status.Used[name]; {
		case !taken || hard.Cmp(q.Spec.Hard[name]) != 0:
			untaken = append(untaken, string(name))
		case counted:
		case c.countable(name):
			uncounted = append(uncounted, string(name))
		default:
			meaningless = append(meaningless, string(name))
		}
	}
	f := finding.Finding{Title: "The quota controller has not counted a quota", Severity: finding.Warning, Lag: &finding.Lag{What: "uncounted"}}
	switch {
	case len(untaken) > 0 && len(q.Status.Hard) == 0:
		f.Cause = "It was never counted, so it is not enforced."
	case len(untaken) > 0:
		f.Cause = fmt.Sprintf("The controller has not taken up the limits for %s, so the earlier ones still apply.", finding.Some(untaken))
	case len(uncounted) > 0:
		f.Remedy = "Check that the cluster serves a resource of that name. "
		f.Cause = fmt.Sprintf("Its use of %s was never counted. If the cluster serves such objects, the API server refuses to create them.", finding.Some(uncounted))
	}
	if f.Cause != "" {
		f.Remedy += "Check that kube-controller-manager is running. If its log says that it is waiting for caches to sync, repair the " +
			"API or the conversion webhook that it cannot list. " + c.plane.Offer(finding.QuotaStartPatch, controlplane.On, "keeps it working meanwhile")
		c.report(q, f)
	}
	if len(meaningless) > 0 {
		c.report(q, finding.Finding{
			Title: "A quota has an entry that limits nothing", Severity: finding.Warning,
			Cause: fmt.Sprintf("Its use of %s was never counted. Kubernetes counts nothing under such a name, so it limits nothing.", finding.Some(meaningless)),
			Remedy: "Correct the name or remove the entry. An extended resource is limited as requests.NAME, such as requests.nvidia.com/gpu, " +
				"and a number of objects as count/PLURAL.GROUP.",
		})
	}
}

// recountByVersion recounts by the rules of the cluster's version. Where that is not known, any version's count will do.
func (c *checker) recountByVersion(q *corev1.ResourceQuota, name corev1.ResourceName) (actual resource.Quantity, _ error) {
	for i, version := range c.versions {
		c.rules = version
		counted, err := c.recount(q, name)
		if err != nil || counted.Equal(q.Status.Used[name]) {
			if i > 0 && err == nil && !c.noted {
				c.noted = true
				c.Note("Doctor cannot tell the controller manager's exact version, so it accepted what any likely version would count.")
			}
			return counted, err
		}
		if i == 0 {
			actual = counted
		}
	}
	c.rules = c.versions[0]
	return actual, nil
}

func (c *checker) checkEntry(q *corev1.ResourceQuota, name corev1.ResourceName) {
	hard := q.Spec.Hard[name]
	used, counted := q.Status.Used[name]
	if !counted && !c.countable(name) {
		return
	}
	actual, err := c.recountByVersion(q, name)
	if err != nil {
		if counted {
			c.Skip("a recount of %s: %v", name, err)
		}
		actual = used
	}
	gap := used.DeepCopy()
	gap.Sub(actual)
	if actual.Cmp(hard) <= 0 && (!counted || gap.IsZero()) {
		return
	}
	f := finding.Finding{
		Severity: finding.Warning, Lag: &finding.Lag{What: string(name), Size: gap.String()},
		Cause: fmt.Sprintf("%s: status.used says %s of %s, but a recount gives %s.", name, &used, &hard, &actual),
	}
	switch {
	case actual.Cmp(hard) > 0:
		f.Title, f.Lag = "A namespace holds more than its quota allows", &finding.Lag{What: string(name) + " over"}
		f.Cause = fmt.Sprintf("%s: %s in use, above the hard limit of %s", name, &actual, &hard)
		if counted && !gap.IsZero() {
			f.Cause += fmt.Sprintf("; status.used says %s", &used)
		}
		f.Cause += "."
		f.Remedy = "Delete the excess or raise the limit. This is normal if the limit was set after the objects were made. " +
			"Otherwise creates got past it, in one of two known ways. " +
			c.plane.Offer(finding.QuotaRefusalPatch, controlplane.On, "closes one") + " " +
			c.plane.Offer(finding.QuotaChargesPatch, controlplane.Strict, "closes the other")
	case gap.Sign() < 0:
		f.Title = "A quota counts less than the namespace holds"
		f.Cause += " More than the limit can be admitted."
		f.Remedy = recountTimes + c.plane.Offer(finding.QuotaChargesPatch, controlplane.Strict, "stops a recount from wiping the charge of a create in flight")
	default:
		c.explainHigh(&f, q, name, gap)
		if used.Cmp(hard) >= 0 {
			f.Severity = finding.Critical
		}
	}
	c.report(q, f)
}

const recountTimes = "The controller recounts every five minutes by default, and at once if you change spec.hard. "

// explainHigh tells the charge of pods that are stuck terminating from the charge of objects that do not exist.
func (c *checker) explainHigh(f *finding.Finding, q *corev1.ResourceQuota, name corev1.ResourceName, gap resource.Quantity) {
	if charge := c.podCharge(name); charge != nil && name != "count/pods" {
		var stuck []string
		scopes := scopesOf(q)
		held, _ := c.sumPods(q, charge, func(p *cluster.Pod) bool {
			isStuck := !p.Finished() && c.expired(p) && inScopes(p, scopes)
			if isStuck {
				stuck = append(stuck, p.Name)
			}
			return isStuck
		})
		if held.Cmp(gap) >= 0 {
			f.Title = "A quota still charges for pods that are stuck terminating"
			f.Cause += fmt.Sprintf(" It still charges for pods that are stuck terminating past their grace: %s.", finding.Some(stuck))
			f.Remedy = recountTimes + c.plane.Offer(finding.QuotaTerminatingPatch, controlplane.On, "releases such pods on time")
			return
		}
	}
	f.Title = "A quota charges for objects that do not exist"
	f.Cause += " It charges for creates that failed, or the controller has stopped."
	f.Remedy = recountTimes + c.plane.Offer(finding.QuotaChargesPatch, controlplane.On, "releases the charge of a failed create") +
		" If a recount does not help, the controller has stalled: read its log, and see the patch " + finding.QuotaStartPatch + "."
}

func (c *checker) report(q *corev1.ResourceQuota, f finding.Finding) {
	f.Object, f.Namespaces = finding.Object("resourcequota", q.Namespace, q.Name), []string{q.Namespace}
	if !c.snapshot.Live && f.Lag != nil && c.justChanged(q) {
		c.Skip("%s was changing as the dump was saved: look again, or at the live cluster", f.Object)
		return
	}
	c.Add(f)
}

// justChanged stands in for the second look that a dump does not allow.
func (c *checker) justChanged(q *corev1.ResourceQuota) bool {
	recent := func(t time.Time) bool { return c.snapshot.Time.Sub(t).Abs() < dumpLag }
	return recent(q.CreationTimestamp.Time) || slices.ContainsFunc(c.pods[q.Namespace], func(p *cluster.Pod) bool {
		return recent(p.CreationTimestamp) || c.expired(p) && recent(expiry(p))
	})
}
