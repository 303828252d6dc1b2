package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// A leader cannot be appointed: a standby's identity is secret until it leads, and to overwrite a Lease would let two
// work at once. So an admission policy refuses every other host's writes to the Lease. The old leader cannot renew it and
// exits, as it would if cut off, and only the canary can take it. The election keeps all of its guarantees.

// reservation is for how many durations of a Lease the policy holds. It takes a little over one to change leaders.
const reservation = 3

func (r *run) readLease(ctx context.Context, lease swap.Lease) (*coordinationv1.Lease, error) {
	return r.client.CoordinationV1().Leases(lease.Namespace).Get(ctx, lease.Name, metav1.GetOptions{})
}

// isHeldBy goes by the identity, which is HOST_UUID.
func isHeldBy(lease *coordinationv1.Lease, host string) bool {
	return strings.HasPrefix(holderOf(lease), host+"_")
}

// electing lists the node's components that are to lead: those that have changed and, as they work through the node's own
// API server, all if that has.
func (r *run) electing(n shared.Node) (all []swap.Running) {
	for _, running := range r.reports[n.Name].Look.Running {
		changed := slices.ContainsFunc(n.Changes, func(c swap.Change) bool { return c.Component == running.Component })
		if running.Lease != nil && (changed || changesServer(n) && !r.AllowUnhealthy) {
			all = append(all, running)
		}
	}
	return all
}

// checkLeads fails unless the node's components hold their Leases.
func (r *run) checkLeads(ctx context.Context, n shared.Node) error {
	if cause := r.reports[n.Name].Look.Error; cause != "" { // it would seem to have nothing to lead
		return fmt.Errorf("whether %s leads cannot be checked: %s", n.Name, cause)
	}
	for _, running := range r.electing(n) {
		var lease *coordinationv1.Lease
		if err := r.retry(ctx, func() (err error) { lease, err = r.readLease(ctx, *running.Lease); return err }); err != nil {
			return err
		}
		if !isHeldBy(lease, r.reports[n.Name].Look.Host) {
			return fmt.Errorf("%s on %s is not the leader: its Lease is held by %q", running.Component, n.Name, holderOf(lease))
		}
	}
	return nil
}

// makeLead returns when the node leads.
func (r *run) makeLead(ctx context.Context, n shared.Node) error {
	// An earlier command's has run out, or soon will.
	if err := r.removePolicy(ctx); err != nil || r.checkLeads(ctx, n) == nil {
		return err
	}
	r.progress.Stage("making %s the leader", n.Name)
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: shared.Meta(r.objectName())}
	policy.Spec.FailurePolicy, policy.Spec.MatchConstraints = ptr.To(admissionv1.Ignore), &admissionv1.MatchResources{}
	var longest time.Duration
	for _, running := range r.electing(n) {
		var lease *coordinationv1.Lease
		if err := r.retry(ctx, func() (err error) { lease, err = r.readLease(ctx, *running.Lease); return err }); err != nil {
			return err
		}
		if lease.Spec.RenewTime == nil {
			return fmt.Errorf("nobody has ever renewed the Lease of %s", running.Component)
		}
		longest = max(longest, running.Lease.Duration)
		policy.Spec.MatchConstraints.ResourceRules = append(policy.Spec.MatchConstraints.ResourceRules, admissionv1.NamedRuleWithOperations{
			ResourceNames: []string{lease.Name},
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{coordinationv1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"leases"}},
			},
		})
		// It ends by the clocks of the candidates themselves, so it cannot outlast a workstation that goes away.
		policy.Spec.Validations = append(policy.Spec.Validations, admissionv1.Validation{
			Expression: fmt.Sprintf(`object.metadata.namespace != %q || object.metadata.name != %q || !has(object.spec.holderIdentity) || `+
				`object.spec.holderIdentity == "" || object.spec.holderIdentity.startsWith(%q) || timestamp(object.spec.renewTime) > timestamp(%q)`,
				lease.Namespace, lease.Name, r.reports[n.Name].Look.Host+"_", lease.Spec.RenewTime.Add(reservation*running.Lease.Duration).UTC().Format(time.RFC3339)),
			Message: "kubecarry is moving the leader to the canary, " + n.Name,
		})
	}
	admission := r.client.AdmissionregistrationV1()
	if err := errors.Join(create(ctx, r, admission.ValidatingAdmissionPolicies().Create, policy),
		create(ctx, r, admission.ValidatingAdmissionPolicyBindings().Create, &admissionv1.ValidatingAdmissionPolicyBinding{
			ObjectMeta: policy.ObjectMeta,
			Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
		})); err != nil {
		return fmt.Errorf("cannot make %s the leader: %w", n.Name, err)
	}
	err := until(ctx, (reservation+1)*longest, func() (problem, failure error) {
		if err := r.look(ctx, r.Timeout, false, n.Name); err != nil {
			return nil, err
		}
		return r.checkLeads(ctx, n), r.failureOf(n)
	})
	return errors.Join(err, r.removePolicy(ctx))
}

func (r *run) removePolicy(ctx context.Context) error {
	admission := r.client.AdmissionregistrationV1()
	return errors.Join(r.remove(ctx, admission.ValidatingAdmissionPolicyBindings().Delete, r.objectName()),
		r.remove(ctx, admission.ValidatingAdmissionPolicies().Delete, r.objectName()))
}
