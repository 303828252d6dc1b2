package cloud

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

const (
	// firstRetry is the controller's shortest back-off. It doubles with each failure.
	firstRetry = 5 * time.Second
	// patience is for steps that are not judged. It allows for many controllers starting at once on few cores.
	patience = 3 * time.Minute

	startingNodes = 3
)

// cluster is one scenario's controller, with the cloud, the namespace and the Nodes that only it sees.
type cluster struct {
	provider
	env        *scenario.Env
	plane      *controlplane.Plane
	namespace  string
	services   typedcorev1.ServiceInterface
	cloud      fake
	controller *controlplane.Process
	actor      fakecloud.Actor // who the controller is to the cloud
	syncs      int             // how many Services it syncs at once
	baseEnv    []string        // its environment, but for the patches' switches
	servers    []*httptest.Server
	second     *cluster
	nodes      int
	// patience is for a wait behind everything in the controller's queue.
	patience time.Duration

	// mayLeave are the kinds of resource that windDown reports without failing.
	mayLeave []fakecloud.Kind
	// kept are the ids of the controller's resources that are meant to stay. windDown passes over them.
	kept []string
}

func startCluster(ctx context.Context, env *scenario.Env, p provider, t trial) (*cluster, error) {
	plane, err := env.SharedAs(ctx, "cloud", controlplane.Config{})
	if err != nil {
		return nil, err
	}
	namespace, err := workload.Namespace(ctx, plane.Client(), p.name+"-"+t.name, nil)
	if err != nil {
		return nil, err
	}
	pageSize, workers := 2, 1
	if t.busy {
		pageSize, workers = 100, p.workers
	}
	c := &cluster{
		provider: p, env: env, plane: plane, namespace: namespace, cloud: p.newFake(pageSize),
		actor: fakecloud.Controller, syncs: workers,
	}
	return c, c.start(ctx, t.env)
}

// secondCluster starts another cluster on the same cloud, as one that is restored from a backup would be: its cluster
// name and the name of its namespace are the same, and its Nodes are its own. It stops with c.
func (c *cluster) secondCluster(ctx context.Context, switches ...string) (*cluster, error) {
	plane, err := c.env.SharedAs(ctx, "second-cloud", controlplane.Config{})
	if err != nil {
		return nil, err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}
	if _, err := plane.Client().CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	c.second = &cluster{
		provider: c.provider, env: c.env, plane: plane, namespace: c.namespace, cloud: c.cloud,
		actor: fakecloud.SecondCluster, syncs: c.syncs, nodes: 100,
	}
	return c.second, c.second.start(ctx, switches)
}

func (c *cluster) start(ctx context.Context, switches []string) error {
	c.services, c.patience = c.plane.Client().CoreV1().Services(c.namespace), patience
	for range startingNodes {
		if err := c.addNode(ctx); err != nil {
			return err
		}
	}
	if err := c.startController(ctx, switches); err != nil {
		c.stop()
		return err
	}
	return nil
}

func (c *cluster) stop() {
	if c.second != nil {
		c.second.stop()
	}
	if c.controller != nil {
		c.controller.Stop()
	}
	for _, server := range c.servers {
		server.Close()
	}
}

// trace is called while a fault is visible in the namespace.
func (c *cluster) trace(ctx context.Context) error {
	return c.env.Trace(ctx, c.plane, "load-balancer", c.namespace)
}

// addNode adds an instance to the cloud and its Node to the cluster.
func (c *cluster) addNode(ctx context.Context) error {
	c.nodes++
	address := fmt.Sprintf("10.0.0.%d", 10+c.nodes)
	node := workload.Node(fmt.Sprintf("%s-%d", c.namespace, c.nodes), map[string]string{clusterLabel: c.namespace})
	node.Spec.ProviderID = c.cloud.AddInstance(address)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
	_, err := c.plane.Client().CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// addNodesInTurn adds two nodes. Once the second is in the live Service's balancer, the first has been offered to every balancer.
func (c *cluster) addNodesInTurn(ctx context.Context, live *corev1.Service) error {
	for range 2 {
		if err := c.addNode(ctx); err != nil {
			return err
		}
		registered := func(context.Context) (bool, error) { return c.balancer(live).Backends == c.nodes, nil }
		if err := workload.Await(ctx, "the new node in the live balancer", patience, registered); err != nil {
			return err
		}
	}
	return nil
}

// failedSyncs counts the syncs of a Service that have ended in an error. It reads the log, as events arrive late.
func (c *cluster) failedSyncs(service string) (int, error) {
	log, err := c.controller.Log()
	return strings.Count(log, "error processing service "+c.namespace+"/"+service+" "), err
}

func (c *cluster) awaitFailedSyncs(ctx context.Context, service string, want int) error {
	return workload.Await(ctx, count(want, "failed sync")+" of "+service, patience, func(context.Context) (bool, error) {
		failed, err := c.failedSyncs(service)
		return failed >= want, err
	})
}

// forbid has the cloud refuse the calls with these names, or all calls, as it does to a user who lacks permission.
func (c *cluster) forbid(names ...string) {
	c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
		if len(names) == 0 || slices.Contains(names, call.Name) {
			return fakecloud.Fault{Status: http.StatusForbidden}
		}
		return fakecloud.Fault{}
	})
}

func (c *cluster) resources(kind fakecloud.Kind) []fakecloud.Resource {
	return slices.DeleteFunc(c.cloud.Resources(), func(r fakecloud.Resource) bool { return r.Kind != kind })
}

// balancer is the Service's, or the zero Resource.
func (c *cluster) balancer(service *corev1.Service) fakecloud.Resource {
	for _, balancer := range c.resources(fakecloud.Balancer) {
		if balancer.Name == c.balancerName(service) {
			return balancer
		}
	}
	return fakecloud.Resource{}
}
