package loadbalancer

import (
	"fmt"
	"slices"

	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// stuckCleanup finds a Service that the cloud controller's finalizer holds, though its balancer should be gone.
func (s service) stuckCleanup() *finding.Finding {
	if !s.awaitsCleanup() || s.DeletionTimestamp == nil && s.isBalancer() {
		return nil
	}
	n, newest := s.failures("failed to delete load balancer", "before cleanup")
	if n < repeated && !s.deletingForLong() {
		return nil
	}
	f := &finding.Finding{
		Title: "A Service's load balancer is not cleaned up", Severity: finding.Warning,
		Cause: "It is no longer a LoadBalancer, but its balancer is not cleaned up.",
	}
	if s.DeletionTimestamp != nil {
		f.Cause = s.stuckSince()
	}
	if newest != nil {
		f.Cause += " The last error was: " + newest.Message
	}
	switch owner := s.otherOwner(); {
	case owner == awsController:
		f.Remedy = "The cloud controller has no balancer to delete here, as this one belongs to " + owner + ". " +
			"Start the cloud controller, or remove " + cleanupFinalizer + " by hand."
	case owner != "":
		f.Remedy = "Its balancer belongs to " + owner + ". Check that this controller is running, and read its log. " + leakWarning
	default:
		f.Remedy = "Check that the cloud controller is running, and fix the error in its log, which is often a missing permission. " + leakWarning
		if newest != nil {
			f.Remedy += s.cloud.offer(finding.CleanupBackoffPatch, controlplane.On, "makes the retries back off meanwhile")
		}
	}
	if others := slices.DeleteFunc(slices.Clone(s.Finalizers), func(f string) bool { return f == cleanupFinalizer }); s.DeletionTimestamp != nil && len(others) > 0 {
		f.Remedy += " " + releaseAdvice(others)
	}
	return f
}

const leakWarning = "If you remove the finalizer by hand, the balancer stays in the cloud."

func (s service) stuckSince() string {
	return fmt.Sprintf("It is stuck deleting since %s, held by the finalizer %s.", finding.Time(s.DeletionTimestamp.Time), finding.Some(s.Finalizers))
}

// releaseAdvice says who is to remove the finalizers. One of a load balancer controller matters most.
func releaseAdvice(finalizers []string) string {
	for _, finalizer := range finalizers {
		if name := controllerOf(finalizer); name != "" {
			return fmt.Sprintf("The finalizer %s belongs to %s. Check that it is running, and fix the error in its log. "+
				"If you remove that finalizer by hand, the balancer stays in the cloud.", finalizer, name)
		}
	}
	if finalizers[0] == "foregroundDeletion" || finalizers[0] == "orphan" {
		return "The finalizer " + finalizers[0] + " belongs to the garbage collector. Look for objects that the Service owns and that cannot " +
			"be deleted, and check that kube-controller-manager is running."
	}
	return "Repair the controller that owns the finalizer " + finalizers[0] + "."
}

// heldByOthers finds a deleted Service, of any type, that another controller does not let go.
func (s service) heldByOthers() *finding.Finding {
	if s.DeletionTimestamp == nil || s.awaitsCleanup() || len(s.Finalizers) == 0 {
		return nil
	}
	// The cloud controller takes such a Service for a new one. It starts by adding its finalizer, which the API server refuses.
	refusals, _ := s.failures("no new finalizers can be added")
	if refusals == 0 && !s.deletingForLong() {
		return nil
	}
	f := &finding.Finding{
		Title: "A deleted Service is held by a finalizer", Severity: finding.Warning, Cause: s.stuckSince(), Remedy: releaseAdvice(s.Finalizers),
	}
	if refusals > 0 {
		f.Cause += " Meanwhile the cloud controller keeps trying to sync it, and fails. It makes no new balancer."
		// The patch skips only a Service that has no address left.
		if len(s.Status.LoadBalancer.Ingress) == 0 {
			f.Remedy += s.cloud.offer(finding.DeletedServicePatch, controlplane.On, "stops only those attempts")
		}
	}
	return f
}

// staleID finds an OpenStack Service that still names a balancer which it no longer has.
func (s service) staleID() *finding.Finding {
	id := s.Annotations[openStackID]
	if id == "" || s.DeletionTimestamp != nil || len(s.Status.LoadBalancer.Ingress) > 0 || s.otherOwner() != "" || !s.cloud.may("openstack") {
		return nil
	}
	f := &finding.Finding{
		Title: "A Service names an OpenStack balancer that it no longer has", Severity: finding.Critical,
		Remedy: fmt.Sprintf("If that balancer is gone, remove the annotations %s and %s. ", openStackID, openStackAddress) +
			s.cloud.plane.Offer(finding.StaleIDPatch, controlplane.On, "prevents this when a Service changes its type"),
	}
	// The controller writes the address along with the ID. A user who shares a balancer writes only the ID.
	byController := s.Annotations[openStackAddress] != ""
	switch n, newest := s.failures("failed to get load balancer " + id); {
	case byController && s.isBalancer():
		f.Cause = fmt.Sprintf("Its annotations name the balancer %s, but it has no address. "+
			"If that balancer is gone, the controller looks for it for ever and makes no new one.", id)
		// The controller writes the annotations a moment before the status.
		f.Lag = &finding.Lag{What: openStackID, Size: id}
	case byController && !s.awaitsCleanup():
		f.Severity = finding.Warning
		f.Cause = fmt.Sprintf("It is no longer a LoadBalancer, but its annotations still name the balancer %s. "+
			"If it becomes one again, the controller looks for that balancer for ever.", id)
	case s.isBalancer() && n >= repeated:
		f.Title = "A Service asks for an OpenStack balancer that cannot be found"
		f.Cause = fmt.Sprintf("It asks for the balancer %s, which the controller cannot get: %s", id, newest.Message)
		f.Remedy = "Correct the annotation " + openStackID + ", or remove it to get a new balancer."
	default:
		return nil
	}
	return f
}

// takenName finds an OpenStack Service that is a LoadBalancer again, and whose balancer's name is now another's.
func (s service) takenName() *finding.Finding {
	n, newest := s.failures("may be another cluster's")
	if n == 0 || s.Annotations[formerID] == "" || !s.isBalancer() || s.DeletionTimestamp != nil {
		return nil
	}
	return &finding.Finding{
		Title: "Another OpenStack balancer has a Service's name", Severity: finding.Critical,
		Cause: "It is a LoadBalancer again, but gets no balancer: " + newest.Message,
		Remedy: "The patch " + finding.StaleIDPatch + " does not take over a balancer that another cluster may be using. " +
			"Give the Service another name, or give each cluster its own --cluster-name.",
	}
}

// lostFinalizer finds a cloud balancer whose Service could be deleted without its controller noticing. Most other
// implementations have nothing in a cloud to leak, and use no finalizer.
func (s service) lostFinalizer() *finding.Finding {
	if !s.isBalancer() || len(s.Status.LoadBalancer.Ingress) == 0 || s.DeletionTimestamp != nil {
		return nil
	}
	f := &finding.Finding{Title: "A Service has lost its controller's finalizer", Severity: finding.Warning}
	switch owner := s.otherOwner(); {
	case owner == awsController && !slices.Contains(s.Finalizers, awsFinalizer) && !s.awaitsCleanup():
		f.Cause = "Its balancer belongs to " + owner + ", but it does not have that controller's finalizer. Deleting it now could leak the balancer."
		f.Remedy = "Check that the controller is running. It adds " + awsFinalizer + " again when it next syncs the Service."
	case owner == "" && len(s.Finalizers) == 0 && (s.cloud.seen || s.hasEvent("EnsuredLoadBalancer") || s.Annotations[openStackID] != ""):
		f.Cause = "It has lost the cloud controller's finalizer, which happens with kubectl replace. Deleting it now would leak its balancer."
		f.Remedy = "Unless you mean to keep the balancer, change any annotation, and the controller adds " + cleanupFinalizer + " again." +
			s.cloud.offer(finding.DroppedFinalizerPatch, controlplane.Strict, "does that by itself")
	default:
		return nil
	}
	return f
}

// erasedStatus finds another controller's Service that the cloud controller cleaned up, though it never served it.
func (s service) erasedStatus() *finding.Finding {
	foreign := s.Spec.LoadBalancerClass != nil && !s.hasEvent("EnsuringLoadBalancer")
	if !foreign || !s.hasEvent("DeletedLoadBalancer") || len(s.Status.LoadBalancer.Ingress) > 0 || s.DeletionTimestamp != nil {
		return nil
	}
	return &finding.Finding{
		Title: "The cloud controller erased the address of another controller's Service", Severity: finding.Critical,
		Cause: fmt.Sprintf("It is of the class %s and has no address. The cloud controller took it for an earlier Service "+
			"of the same name, and cleared its status.", *s.Spec.LoadBalancerClass),
		Remedy: "Edit it, so that its own controller writes the status again." + s.cloud.offer(finding.ForeignServicePatch, controlplane.On, "prevents this"),
	}
}
