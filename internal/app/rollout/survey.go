package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// node is a control-plane node as the API shows it.
type node struct {
	corev1.Node
	components map[string]staticpod.Manifest // from its mirror pods, with etcd's
	server     string                        // its API server's HOST:PORT, if that has a mirror pod
}

// survey lists the control-plane nodes by name. There is at least one.
func survey(ctx context.Context, client kubernetes.Interface) ([]node, error) {
	list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: controlPlaneLabel})
	if err != nil {
		return nil, fmt.Errorf("cannot list the nodes: %w", err)
	}
	if len(list.Items) == 0 {
		return nil, errors.New("no node has the label " + controlPlaneLabel + ", so this looks like a managed control plane, such as EKS, GKE or AKS\n" +
			"Only its provider can change its images. If you do run it, give its nodes that label.")
	}
	var nodes []node
	for _, found := range list.Items {
		n := node{Node: found, components: map[string]staticpod.Manifest{}}
		pods, err := client.CoreV1().Pods(shared.Namespace).List(ctx,
			metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String()})
		if err != nil {
			return nil, fmt.Errorf("cannot list the pods of %s: %w", n.Name, err)
		}
		for _, pod := range pods.Items {
			for _, component := range append(slices.Clone(swap.Components), swap.Etcd) {
				if m, found := staticpod.FromMirror(pod, component); found {
					n.components[component] = m
				}
			}
		}
		if m, found := n.components[build.APIServer]; found {
			n.server = net.JoinHostPort(n.serverHost(m), cmp.Or(m.Flag("secure-port"), "6443"))
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, nil
}

// serverHost prefers the node's own address to the advertised one, which may be a load balancer's.
func (n node) serverHost(m staticpod.Manifest) string {
	// With a loopback address, each agent would take its own API server for the others.
	if ip := net.ParseIP(m.Flag("bind-address")); ip.IsGlobalUnicast() {
		return ip.String()
	}
	for _, address := range n.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return cmp.Or(m.Pod.Status.HostIP, m.Flag("advertise-address"), n.Name)
}

func (n node) platform() build.Platform {
	return build.Platform(n.Status.NodeInfo.OperatingSystem + "/" + n.Status.NodeInfo.Architecture)
}

func (n node) isPatched() bool {
	return slices.ContainsFunc(swap.Components, func(component string) bool { return swap.VersionOf(n.components[component].Image()).Patched() })
}

func (n node) checkReady() error {
	cause := "its kubelet has not reported"
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			if cause = cmp.Or(condition.Message, condition.Reason); condition.Status == corev1.ConditionTrue {
				return nil
			}
		}
	}
	return fmt.Errorf("the node %s is not ready: %s", n.Name, cause)
}

func (n node) checkComponents() error {
	missing := slices.DeleteFunc(slices.Clone(swap.Components), func(component string) bool { _, found := n.components[component]; return found })
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("%s shows no static pod for %s\nIts kubelet may be down. On k3s, k0s, MicroK8s and the like the components are not static pods, and cannot be swapped.",
		n.Name, strings.Join(missing, ", "))
}

func statusOf(m staticpod.Manifest) (status corev1.ContainerStatus) {
	for _, status := range m.Pod.Status.ContainerStatuses {
		if status.Name == m.Container().Name {
			return status
		}
	}
	return status
}

// checkPod goes by the kubelet's word. A container in a crash loop is ready between its crashes.
func checkPod(m staticpod.Manifest) error {
	const stableRun, loop = 10 * time.Minute, 3
	status := statusOf(m)
	switch last, now := status.LastTerminationState.Terminated, status.State.Running; {
	case status.State.Waiting != nil:
		return errors.New("it is not running: " + status.State.Waiting.Reason)
	case !status.Ready || now == nil:
		return errors.New("it is not ready")
	case status.RestartCount >= loop && last != nil:
		if ran := last.FinishedAt.Sub(last.StartedAt.Time); ran < stableRun && time.Since(now.StartedAt.Time) < min(3*ran, stableRun) {
			return fmt.Errorf("it may be in a crash loop: before restart number %d it ran for %s", status.RestartCount, ran)
		}
	}
	return nil
}

// checkNodes refuses a control plane that a rollout could not see whole.
func (r *run) checkNodes(ctx context.Context) error {
	if err := r.skipNodes(); err != nil {
		return err
	}
	var problems []error
	for _, n := range r.nodes {
		if err := n.checkReady(); err != nil {
			err = fmt.Errorf("%w\nNo agent can start there, so repair that node first. If a swap broke it, run `kubecarry node rollback` on it.", err)
			if r.Kind != shared.Swap {
				err = fmt.Errorf("%w\nIf it cannot be repaired now, see: kubecarry cluster %s --help", err, r.Kind)
			}
			problems = append(problems, err)
		} else {
			problems = append(problems, n.checkComponents())
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	_, err := listServers(ctx, r.client, slices.Concat(r.nodes, r.skipped))
	return err
}

// listServers gives the addresses that the running API servers advertise. It fails if there are more than the nodes can have.
func listServers(ctx context.Context, client kubernetes.Interface, nodes []node) (addresses []string, err error) {
	list, err := client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kubernetes"})
	if err != nil {
		return nil, fmt.Errorf("cannot count the API servers: %w", err)
	}
	for _, slice := range list.Items {
		if len(slice.Endpoints) > len(nodes) {
			return nil, fmt.Errorf("the cluster has %d API servers, but only %d nodes have the label %s\nGive the others that label, or they would be left out.",
				len(slice.Endpoints), len(nodes), controlPlaneLabel)
		}
		for _, endpoint := range slice.Endpoints {
			addresses = append(addresses, endpoint.Addresses...)
		}
	}
	return addresses, nil
}

// hasLeft reports whether the node's API server is missing from the addresses. Its kubelet, which reports through it, cannot say so.
func (n node) hasLeft(addresses []string) bool {
	m, found := n.components[build.APIServer]
	if !found || m.Flag("endpoint-reconciler-type") == "none" {
		return false
	}
	ip := net.ParseIP(m.Flag("advertise-address"))
	return ip != nil && !ip.IsUnspecified() && !slices.Contains(addresses, ip.String())
}
