// Package loadbalancer finds Services that their load balancer's controller cannot finish with.
package loadbalancer

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

const (
	cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	openStackID      = "loadbalancer.openstack.org/load-balancer-id"
	openStackAddress = "loadbalancer.openstack.org/load-balancer-address"
	formerID         = "kubecarry.io/former-load-balancer-id"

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
	cloud  *cloud
}

// looks are tried in turn, until one has a finding.
var looks = []func(service) *finding.Finding{
	service.stuckCleanup, service.heldByOthers, service.staleID, service.takenName, service.lostFinalizer, service.erasedStatus,
}

// Check looks at each Service.
func Check(s *cluster.Snapshot, plane *controlplane.Plane) finding.Result {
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
	cloud := findCloud(s, plane)
	if s.Partial != nil {
		r.Skip("Services in other namespaces: %v", s.Partial)
	}
	for _, object := range s.Services {
		own := slices.DeleteFunc(events[cluster.Key{Namespace: object.Namespace, Name: object.Name}],
			func(e *cluster.Event) bool { return e.InvolvedObject.UID != object.UID })
		svc := service{object, own, s.Time, cloud}
		if unread != nil && (svc.isBalancer() || svc.awaitsCleanup()) {
			r.Skip("the cloud controller's errors: %v", unread)
		}
		for _, look := range looks {
			if f := look(svc); f != nil {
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

func (s service) hasEvent(reason string) bool {
	return slices.ContainsFunc(s.events, func(e *cluster.Event) bool { return e.Reason == reason })
}
