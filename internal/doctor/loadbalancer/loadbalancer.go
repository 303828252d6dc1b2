// Package loadbalancer finds Services that the cloud controller cannot finish with.
package loadbalancer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

const (
	cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	openStackID      = "loadbalancer.openstack.org/load-balancer-id"
	openStackAddress = "loadbalancer.openstack.org/load-balancer-address"

	// slowDelete is how long a cloud may take over a balancer before its Service counts as stuck.
	slowDelete = 5 * time.Minute
	// repeated is the number of failures that is no longer a hiccup.
	repeated = 2
)

// service is a Service with the events that are about it, and not about an earlier one of its name.
type service struct {
	*corev1.Service
	events []*cluster.Event
	now    time.Time
}

// Check looks at each Service.
func Check(s *cluster.Snapshot) finding.Result {
	r := finding.Result{Check: finding.LoadBalancer}
	if err := s.Missing(cluster.Services); err != nil {
		r.Abandon(err)
		return r
	}
	events := map[cluster.Key][]*cluster.Event{}
	for _, e := range s.Events {
		if about := e.InvolvedObject; about.Kind == "Service" {
			key := cluster.Key{Namespace: about.Namespace, Name: about.Name}
			events[key] = append(events[key], e)
		}
	}
	unread := s.Missing(cluster.Events)
	for _, object := range s.Services {
		own := slices.DeleteFunc(events[cluster.Key{Namespace: object.Namespace, Name: object.Name}],
			func(e *cluster.Event) bool { return e.InvolvedObject.UID != object.UID })
		svc := service{object, own, s.Time}
		if unread != nil && (svc.isBalancer() || svc.awaitsCleanup()) {
			r.Skip("the cloud controller's errors: %v", unread)
		}
		for _, look := range []func() *finding.Finding{svc.stuckCleanup, svc.heldByOthers, svc.staleID} {
			if f := look(); f != nil {
				f.Object, f.Namespaces = finding.Object("service", svc.Namespace, svc.Name), []string{svc.Namespace}
				r.Add(*f)
				break
			}
		}
	}
	return r
}

func (s service) isBalancer() bool    { return s.Spec.Type == corev1.ServiceTypeLoadBalancer }
func (s service) awaitsCleanup() bool { return slices.Contains(s.Finalizers, cleanupFinalizer) }
func (s service) deletingForLong() bool {
	return s.DeletionTimestamp != nil && s.now.Sub(s.DeletionTimestamp.Time) > slowDelete
}

// failures counts the controller's errors that mention any of the phrases, and returns the newest.
func (s service) failures(phrases ...string) (n int, newest *cluster.Event) {
	for _, e := range s.events {
		mentioned := slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(e.Message, phrase) })
		if e.Reason != "SyncLoadBalancerFailed" || !mentioned {
			continue
		}
		n += max(e.Count, 1)
		if newest == nil || e.LastTimestamp.After(newest.LastTimestamp) {
			newest = e
		}
	}
	return n, newest
}

// stuckCleanup finds a Service whose balancer should be gone, and is not.
func (s service) stuckCleanup() *finding.Finding {
	if !s.awaitsCleanup() || s.DeletionTimestamp == nil && s.isBalancer() {
		return nil
	}
	n, newest := s.failures("failed to delete load balancer", "before cleanup")
	if n < repeated && !s.deletingForLong() {
		return nil
	}
	cause := "It is no longer a LoadBalancer, but its balancer is not cleaned up."
	if s.DeletionTimestamp != nil {
		cause = fmt.Sprintf("It is stuck deleting since %s, waiting for its balancer's cleanup.", finding.Time(s.DeletionTimestamp.Time))
	}
	if newest != nil {
		cause += " The last error: " + newest.Message
	}
	return &finding.Finding{Cause: cause, Remedy: "Fix the error in the cloud controller's log, often a missing permission, " +
		"or start that controller. Removing the finalizer by hand leaks the balancer. " +
		"The patch " + finding.CleanupBackoffPatch + " makes the retries back off meanwhile."}
}

// heldByOthers finds a deleted Service that the stock controller takes for one that wants a balancer.
func (s service) heldByOthers() *finding.Finding {
	if s.DeletionTimestamp == nil || s.awaitsCleanup() || !s.isBalancer() {
		return nil
	}
	// Creating starts with adding the finalizer, which the API server refuses on a deleted object.
	recreations, _ := s.failures("no new finalizers can be added")
	if recreations == 0 && !s.deletingForLong() {
		return nil
	}
	f := &finding.Finding{
		Cause: fmt.Sprintf("It is stuck deleting since %s, held by the finalizer %s.",
			finding.Time(s.DeletionTimestamp.Time), finding.Some(s.Finalizers)),
		Remedy: "Repair the controller that owns that finalizer.",
	}
	if s.Spec.LoadBalancerClass == nil {
		f.Cause += " Meanwhile a stock cloud controller tries to create its balancer again."
		f.Remedy += " The patch " + finding.DeletedServicePatch + " stops those attempts."
	}
	return f
}

// staleID finds an OpenStack Service that still names a balancer which it no longer has.
func (s service) staleID() *finding.Finding {
	id := s.Annotations[openStackID]
	if id == "" || s.DeletionTimestamp != nil || len(s.Status.LoadBalancer.Ingress) > 0 {
		return nil
	}
	remove := fmt.Sprintf("Remove the annotations %s and %s, or run the patch %s, which does so when the balancer is gone.",
		openStackID, openStackAddress, finding.StaleIDPatch)
	// The controller writes the address along with the ID. A user who shares a balancer writes only the ID.
	byController := s.Annotations[openStackAddress] != ""
	switch n, newest := s.failures("failed to get load balancer " + id); {
	case byController && s.isBalancer():
		return &finding.Finding{
			Cause: fmt.Sprintf("Its annotations name the balancer %s, but it has no address. "+
				"If that balancer is gone, a stock controller looks for it for ever and makes no new one.", id),
			Remedy: remove,
			// The controller writes the annotations a moment before the status.
			Lag: &finding.Lag{What: openStackID, Size: id},
		}
	case byController && !s.awaitsCleanup():
		return &finding.Finding{
			Cause: fmt.Sprintf("It is no longer a LoadBalancer, but its annotations still name the balancer %s. "+
				"If it becomes one again, a stock controller looks for that balancer for ever.", id),
			Remedy: remove,
		}
	case s.isBalancer() && n >= repeated:
		return &finding.Finding{
			Cause:  fmt.Sprintf("It asks for the balancer %s, which the controller cannot get: %s", id, newest.Message),
			Remedy: "Correct the annotation " + openStackID + ", or remove it to get a new balancer.",
		}
	}
	return nil
}
