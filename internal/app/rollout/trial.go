package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

const (
	workInterval = time.Minute

	// An API server's errors have risen if there are at least this many, and their share of its requests is over twice the
	// usual one by this margin.
	fewestErrors = 5
	errorMargin  = 0.01
)

func (r *run) hasTrial() bool { return r.plan.Kind != shared.Rollback && r.Soak > 0 }

// takeBaseline makes the trial's checks on the cluster as it is, so that no fault of the cluster is blamed on the change.
func (r *run) takeBaseline(ctx context.Context) error {
	for _, n := range r.nodes {
		if len(r.nodes) > 1 && slices.Contains(strings.Split(n.components[build.APIServer].Flag("disable-admission-plugins"), ","), "ValidatingAdmissionPolicy") {
			return fmt.Errorf("the canary cannot be made the leader: the API server on %s has ValidatingAdmissionPolicy turned off\n"+
				"Remove it from --disable-admission-plugins in that node's manifest.", n.Name)
		}
	}
	r.progress.Stage("checking that the controllers work before the change")
	if err := r.checkWork(ctx); err != nil && (!r.AllowUnhealthy || ctx.Err() != nil) {
		return fmt.Errorf("even before the change, %w\nRepair that first: the trial of the canary needs a cluster that works.", err)
	}
	counts, err := r.countRequests(ctx)
	if err != nil {
		return fmt.Errorf("%w\nThe trial of the canary compares the API servers' error rates, so it needs their metrics.", err)
	}
	for _, count := range counts {
		r.plan.ErrorShare = max(r.plan.ErrorShare, count.Failed/max(count.All, 1))
	}
	return nil
}

// try makes the canary lead, and watches it at work.
func (r *run) try(ctx context.Context, n shared.Node) error {
	if err := r.awaitHealth(ctx, r.Timeout); err != nil {
		return err
	}
	before, err := r.countRequests(ctx)
	if err != nil {
		return err
	}
	if err := r.makeLead(ctx, n); err != nil {
		return err
	}
	r.progress.Stage("watching the canary %s for %s", n.Name, r.Soak)
	check := func() error {
		// The old leaders have had to exit, and the kubelet may hold them back for a while.
		if err := r.awaitHealthOf(ctx, blip, func(name string) bool { return name == n.Name && !r.AllowUnhealthy }); err != nil {
			return err
		}
		return r.checkLeads(ctx, n)
	}
	var worked time.Time
	for end, last := time.Now().Add(r.Soak), false; !last; {
		if last = time.Now().After(end); last || time.Since(worked) > workInterval {
			if err := r.checkWork(ctx); err != nil {
				if cause := check(); cause != nil {
					return cause
				}
				return fmt.Errorf("with %s as the canary, %w", n.Name, err)
			}
			worked = time.Now()
			if err := r.checkErrors(ctx, n.Name, before); err != nil {
				return errors.Join(check(), err)
			}
		}
		if err := check(); err != nil {
			return err
		}
		if err := shared.Sleep(ctx, min(time.Until(end), 2*time.Second)); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) countRequests(ctx context.Context) (counts map[string]shared.Requests, err error) {
	counts = map[string]shared.Requests{}
	err = until(ctx, blip/2, func() (problem, failure error) {
		if err := r.look(ctx, r.Timeout, true, r.names()...); err != nil {
			return nil, err
		}
		for _, name := range r.names() {
			look := r.reports[name].Look
			if look.Error != "" {
				return fmt.Errorf("on %s, %s", name, look.Error), nil
			}
			counts[name] = look.Requests
		}
		return nil, nil
	})
	return counts, err
}

// checkErrors holds the canary's API server against the worst one before the rollout, and against the others meanwhile.
func (r *run) checkErrors(ctx context.Context, canary string, before map[string]shared.Requests) error {
	now, err := r.countRequests(ctx)
	if err != nil {
		return err
	}
	since := func(name string) (failed, all float64) {
		return now[name].Failed - before[name].Failed, max(now[name].All-before[name].All, 1)
	}
	usual := r.plan.ErrorShare
	for name := range now {
		if failed, all := since(name); name != canary && now[name].All > before[name].All {
			usual = max(usual, failed/all)
		}
	}
	if failed, all := since(canary); failed >= fewestErrors && failed/all > 2*usual+errorMargin {
		return fmt.Errorf("API errors have risen on %s: %.0f of %.0f requests failed (%.1f%%), against %.1f%% before or on the other nodes",
			canary, failed, all, 100*failed/all, 100*usual)
	}
	return nil
}

func (r *run) workPrefix() string { return r.objectName() + "-" }

// checkWork gives the controller manager and the scheduler something to do, in a namespace of its own.
func (r *run) checkWork(ctx context.Context) error {
	core, namespace := r.client.CoreV1(), r.workPrefix()+newID()
	if err := create(ctx, r, core.Namespaces().Create, &corev1.Namespace{ObjectMeta: shared.Meta(namespace)}); err != nil {
		return fmt.Errorf("a namespace cannot be made: %w", err)
	}
	defer func() { _ = r.remove(ctx, core.Namespaces().Delete, namespace) }() // or else at the end
	err := until(ctx, r.WorkTimeout, func() (problem, failure error) {
		_, err := core.ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
		return err, nil
	})
	if err != nil {
		return fmt.Errorf("the controller manager does no work: a new namespace has no service account after %s (%w)", r.WorkTimeout, err)
	}
	if err := create(ctx, r, r.client.AppsV1().Deployments(namespace).Create, r.workDeployment()); err != nil {
		return fmt.Errorf("a Deployment cannot be made: %w", err)
	}
	return until(ctx, r.WorkTimeout, func() (problem, failure error) {
		pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: shared.Selector})
		switch {
		case err != nil:
			return err, nil
		case len(pods.Items) == 0:
			return fmt.Errorf("a new Deployment has no pod after %s: the controller manager does no work, or the cluster refuses the pod", r.WorkTimeout), nil
		case pods.Items[0].Spec.NodeName != "":
			return nil, nil
		}
		cause := "the scheduler has not looked at it"
		for _, condition := range pods.Items[0].Status.Conditions {
			if condition.Type == corev1.PodScheduled {
				cause = condition.Message
			}
		}
		return fmt.Errorf("a new Deployment's pod is not scheduled after %s: %s", r.WorkTimeout, cause), nil
	})
}

// workDeployment meets the strictest standard of pod security, and goes where its image is already.
func (r *run) workDeployment() *appsv1.Deployment {
	meta := shared.Meta("work")
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: corev1.PodSpec{
			AutomountServiceAccountToken:  ptr.To(false),
			TerminationGracePeriodSeconds: ptr.To[int64](1),
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: controlPlaneLabel, Operator: corev1.NodeSelectorOpExists}}}},
			}}},
			Containers: []corev1.Container{{Name: "work", Image: r.agentImage, Args: []string{"version"}, SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: ptr.To(true), RunAsUser: ptr.To[int64](65534), AllowPrivilegeEscalation: ptr.To(false),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}}},
		}},
	}}
}

// removeWork deletes the namespaces that a command which was cut short has left.
func (r *run) removeWork(ctx context.Context) error {
	namespaces := r.client.CoreV1().Namespaces()
	var list *corev1.NamespaceList
	err := r.retry(ctx, func() (err error) {
		list, err = namespaces.List(ctx, metav1.ListOptions{LabelSelector: shared.Selector})
		return err
	})
	if err != nil {
		return err
	}
	for _, namespace := range list.Items {
		if strings.HasPrefix(namespace.Name, r.workPrefix()) && namespace.DeletionTimestamp == nil {
			err = errors.Join(err, r.remove(ctx, namespaces.Delete, namespace.Name))
		}
	}
	return err
}
