package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/agent"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// The objects that give a rollout its agents: making them, and removing them.

const tendInterval = 3 * time.Second

// objectName is that of the rollout's service account, roles, bindings and policy.
func (r *run) objectName() string { return "kubecarry-" + r.plan.ID }

func (r *run) startAgents(ctx context.Context) error {
	meta, rbac := shared.Meta(r.objectName()), r.client.RbacV1()
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: shared.Namespace, Name: meta.Name}}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: meta.Name}
	}
	err := errors.Join(
		create(ctx, r, r.client.CoreV1().ServiceAccounts(shared.Namespace).Create, &corev1.ServiceAccount{ObjectMeta: meta}),
		create(ctx, r, rbac.Roles(shared.Namespace).Create, &rbacv1.Role{ObjectMeta: meta, Rules: agentRules}),
		create(ctx, r, rbac.RoleBindings(shared.Namespace).Create, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role("Role")}),
		create(ctx, r, rbac.ClusterRoles().Create, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: agentClusterRules}),
		create(ctx, r, rbac.ClusterRoleBindings().Create, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role("ClusterRole")}))
	if err != nil {
		return fmt.Errorf("cannot give the agents their permissions: %w", err)
	}
	for _, n := range r.plan.Nodes {
		if err := r.startAgent(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// create takes an object that is there already for its own: the names are new with each rollout.
func create[T any](ctx context.Context, r *run, request func(context.Context, T, metav1.CreateOptions) (T, error), object T) error {
	err := r.retry(ctx, func() error { _, err := request(ctx, object, metav1.CreateOptions{}); return err })
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (r *run) remove(ctx context.Context, request func(context.Context, string, metav1.DeleteOptions) error, name string) error {
	if err := r.retry(ctx, func() error { return request(ctx, name, metav1.DeleteOptions{}) }); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (r *run) startAgent(ctx context.Context, n shared.Node) error {
	err := create(ctx, r, r.client.CoreV1().Pods(shared.Namespace).Create, r.agentPod(n))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return fmt.Errorf("the cluster refuses the agent's pod: %w\nAn agent needs root, and the node's network and files. "+
			"Exempt the pods in %s that have the label %s, or use `kubecarry node` on each node.", err, shared.Namespace, shared.Selector)
	}
	return err
}

// agentPod is a plain pod that names its node. A Job's would need the controller manager, which may be what is broken.
func (r *run) agentPod(n shared.Node) *corev1.Pod {
	args := []string{"cluster", "agent", "--rollout=" + r.plan.ID, "--kind=" + string(r.plan.Kind), "--node=" + n.Name, "--server=" + n.Server}
	for _, other := range r.plan.Nodes {
		if other.Name != n.Name {
			args = append(args, "--server="+other.Server)
		}
	}
	if r.plan.Kind == shared.Swap {
		args = append(args, "--version="+r.plan.Version, "--component="+strings.Join(r.plan.Components, ","))
	}
	args, env := append(args, r.Args...), slices.Clone(r.Env)
	// The kubelet would expand $(NAME).
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "$", "$$")
	}
	for i := range env {
		env[i].Value = strings.ReplaceAll(env[i].Value, "$", "$$")
	}
	pod := &corev1.Pod{ObjectMeta: shared.Meta(n.Pod), Spec: corev1.PodSpec{
		NodeName:           n.Name,
		ServiceAccountName: r.objectName(),
		RestartPolicy:      corev1.RestartPolicyOnFailure,
		PriorityClassName:  "system-node-critical",
		Tolerations:        []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		HostNetwork:        true,
		DNSPolicy:          corev1.DNSDefault,
		EnableServiceLinks: ptr.To(false),
		Volumes:            []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}},
		Containers: []corev1.Container{{
			Name: "agent", Image: r.agentImage, ImagePullPolicy: corev1.PullIfNotPresent, Args: args, Env: env,
			// Without propagation the pod would hold on to every volume that the node unmounts meanwhile.
			VolumeMounts:             []corev1.VolumeMount{{Name: "host", MountPath: agent.HostRoot, MountPropagation: ptr.To(corev1.MountPropagationHostToContainer)}},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				RunAsUser:      ptr.To[int64](0),
				SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"},
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER", "SYS_CHROOT"}},
			},
		}},
	}}
	if r.PullSecret != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: r.PullSecret}}
	}
	return pod
}

// tendAgents replaces the agents that are gone, and says what keeps others from running. Before any change that is fatal.
func (r *run) tendAgents(ctx context.Context, names []string) (fatal error) {
	if time.Since(r.tended) < tendInterval {
		return nil
	}
	r.tended = time.Now()
	pods := r.client.CoreV1().Pods(shared.Namespace)
	for _, name := range names {
		n := *r.plan.Node(name)
		pod, err := pods.Get(ctx, n.Pod, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			err = r.startAgent(ctx, n)
		case err != nil:
			continue
		case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
			if pod.Status.Phase == corev1.PodFailed {
				err = fmt.Errorf("its pod has failed: %s %s", pod.Status.Reason, pod.Status.Message)
			}
			_ = pods.Delete(ctx, n.Pod, metav1.DeleteOptions{}) // it is made again at the next look
		default:
			err = troubleOf(pod)
		}
		if r.troubles[name] = ""; err != nil {
			r.troubles[name] = ": " + err.Error()
			if r.plan.Phase == shared.Checking {
				return fmt.Errorf("the agent on %s does not start: %w", name, err)
			}
		}
	}
	return nil
}

func troubleOf(pod *corev1.Pod) error {
	for _, status := range pod.Status.ContainerStatuses {
		switch waiting, last := status.State.Waiting, status.LastTerminationState.Terminated; {
		case last != nil && last.ExitCode != 0 && status.State.Running == nil:
			return fmt.Errorf("it has exited with code %d: %s", last.ExitCode, strings.TrimSpace(last.Message))
		case waiting != nil && strings.Contains(waiting.Reason, "ImagePull"):
			return fmt.Errorf("%s: %s\nIf the registry wants credentials, name a Secret with --pull-secret.", waiting.Reason, waiting.Message)
		case waiting != nil && strings.Contains(waiting.Reason, "Err"):
			return fmt.Errorf("%s: %s", waiting.Reason, waiting.Message)
		}
	}
	return nil
}

// end removes all that the rollout has made. The plan goes last, so that the next command knows what is left.
func (r *run) end(ctx context.Context, more ...func(*shared.State)) error {
	r.plan.Phase = shared.Ended
	if err := r.write(ctx, more...); err != nil {
		return r.leftOver(err)
	}
	r.progress.Stage("removing the agents")
	pods, rbac := r.client.CoreV1().Pods(shared.Namespace), r.client.RbacV1()
	failures := []error{r.removePolicy(ctx), r.removeWork(ctx)}
	for _, n := range r.plan.Nodes {
		failures = append(failures, r.remove(ctx, pods.Delete, n.Pod))
	}
	// An agent needs its permissions to read that it may delete its own file. After Ctrl-C there is little time for that.
	wait := blip
	if _, hurried := ctx.Deadline(); hurried {
		wait = time.Second
	}
	if err := until(ctx, wait, func() (problem, failure error) {
		for _, n := range r.plan.Nodes {
			if _, err := pods.Get(ctx, n.Pod, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return fmt.Errorf("the pod %s is deleted, and will go once the kubelet of %s has stopped it", n.Pod, n.Name), nil
			}
		}
		return nil, nil
	}); err != nil && ctx.Err() == nil {
		r.progress.Note("%v", err)
	}
	for _, request := range []func(context.Context, string, metav1.DeleteOptions) error{
		rbac.ClusterRoleBindings().Delete, rbac.ClusterRoles().Delete, rbac.RoleBindings(shared.Namespace).Delete, rbac.Roles(shared.Namespace).Delete,
		r.client.CoreV1().ServiceAccounts(shared.Namespace).Delete,
	} {
		failures = append(failures, r.remove(ctx, request, r.objectName()))
	}
	if err := errors.Join(failures...); err != nil {
		return r.leftOver(err)
	}
	stock := r.isStock()
	return r.leftOver(r.write(ctx, func(state *shared.State) {
		if state.Plan, state.Reports = nil, nil; stock {
			state.Record = shared.Record{}
		}
	}))
}

// isStock goes by the agents' last look, which mirror pods may lag behind.
func (r *run) isStock() bool {
	for _, name := range r.names() {
		for _, component := range swap.Components {
			if image := r.running(name, component).Image; image == "" || swap.VersionOf(image).Patched() {
				return false
			}
		}
	}
	return len(r.plan.Skipped) == 0
}

func (r *run) leftOver(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("some of the rollout's objects are left: %w\nTo remove them: %s", err, r.Hints.plain("rollback", "--forget"))
}
