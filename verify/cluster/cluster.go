// Package cluster runs a real cluster without Docker: containerd, runc and a kubelet on each node, and the control
// plane as static pods from kubeadm's own manifests. Each node is a set of namespaces with no route out.
package cluster

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubecarry/kubecarry/verify/workload"
)

// Programs are absolute paths, outside /var/lib, /var/log and /run.
type Programs struct {
	Kubelet string `json:"kubelet"`
	Kubeadm string `json:"kubeadm"`
	Etcd    string `json:"etcd"`
	Pause   string `json:"pause"`

	// Without these the cluster has no Services.
	Proxy   string `json:"proxy,omitempty"`
	CoreDNS string `json:"coredns,omitempty"`
}

// Options describe a cluster.
type Options struct {
	Dir      string // an empty folder, by its absolute path. The caller removes it after Stop.
	Version  string // upstream's: v1.37.3
	Programs Programs
	Images   map[string]v1.ImageIndex // by component: the control plane, and any of etcd, coredns and kube-proxy
	Workers  int                      // besides the control-plane nodes, which run pods too

	// ControlPlanes, if above 1, is how many nodes have a control plane and an etcd member. haproxy is then in front of them.
	ControlPlanes int
}

// Cluster is a running one.
type Cluster struct {
	Nodes  []*Node // those with a control plane come first
	Config *rest.Config
	Client kubernetes.Interface
	Pause  string // an image that does nothing

	options  Options
	registry *http.Server
	running  context.Context
	fail     context.CancelCauseFunc
	daemons  sync.WaitGroup
	kubelets map[*Node]func() // each ends one
}

// Start returns once every node is Ready and pods can be made. The cluster runs until Stop.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	c := &Cluster{options: options, kubelets: map[*Node]func(){}}
	c.running, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	ctx, cancel := c.Watch(ctx)
	defer cancel()
	if err := c.start(ctx); err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	programs := map[string]string{"kubelet": c.options.Programs.Kubelet, "kubeadm": c.options.Programs.Kubeadm}
	if err := addRuntime(programs); err != nil {
		return err
	}
	for number := range max(1, c.options.ControlPlanes) + c.options.Workers {
		node, err := startNode(c.options.Dir, 1+number, programs)
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	if err := c.serveRegistry(); err != nil {
		return err
	}
	if err := c.pushSystemImages(ctx); err != nil {
		return err
	}
	if err := c.writeControlPlanes(ctx); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := c.startRuntime(ctx, node); err != nil {
			return err
		}
		if err := c.startKubelet(ctx, node); err != nil {
			return err
		}
	}
	if err := c.connectClient(); err != nil {
		return err
	}
	if err := workload.Await(ctx, "the nodes to be Ready", 5*time.Minute, c.ready); err != nil {
		return err
	}
	if err := c.kubeadm(ctx, "upload-config all", "bootstrap-token"); err != nil {
		return err
	}
	if err := c.markControlPlanes(ctx); err != nil {
		return err
	}
	return c.startServices(ctx)
}

func (c *Cluster) connectClient() (err error) {
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Nodes[0].Path(Kubeconfig)); err != nil {
		return err
	}
	c.Config.Dial, c.Config.Proxy = c.Nodes[0].Dial, http.ProxyURL(nil)
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return err
}

// ready takes an error for a no: the API server is not there at first.
func (c *Cluster) ready(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	nodes, listErr := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	_, accountErr := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	// A node is tainted until the controller manager has seen that it is Ready.
	return listErr == nil && accountErr == nil && len(nodes.Items) == len(c.Nodes) &&
		!slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return len(node.Spec.Taints) > 0 }), nil
}

// daemon starts a program that is to run until the cluster stops. Its log is in the node's /var/log.
func (c *Cluster) daemon(node *Node, program string, args ...string) error {
	return c.daemonUntil(context.WithoutCancel(c.running), node, program, args...)
}

// daemonUntil is daemon for a program that is killed when wanted ends.
func (c *Cluster) daemonUntil(wanted context.Context, node *Node, program string, args ...string) error {
	name := filepath.Base(program)
	log, err := os.OpenFile(node.Path("/var/log/"+name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := node.Command(wanted, program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	c.daemons.Go(func() {
		if err := cmd.Wait(); wanted.Err() == nil {
			c.fail(fmt.Errorf("%s on %s ended: %w", name, node.Name, err))
		}
	})
	return nil
}

// Watch returns a context that also ends, with the cause, when a daemon of the cluster dies.
func (c *Cluster) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unwatch := context.AfterFunc(c.running, func() { cancel(context.Cause(c.running)) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}

// Stop ends every process of the cluster, and removes its cgroups. Each node's logs stay in Dir, in NODE/log.
func (c *Cluster) Stop() {
	c.fail(context.Canceled)
	if c.registry != nil {
		_ = c.registry.Close()
	}
	for _, node := range c.Nodes {
		node.stop()
	}
	c.daemons.Wait()
}
