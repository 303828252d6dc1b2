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
	servers    []*httptest.Server
	nodes      int
	// patience is for a wait behind everything in the controller's queue.
	patience time.Duration

	// mayLeave are the kinds of resource that windDown reports without failing.
	mayLeave []fakecloud.Kind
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
		provider: p, env: env, plane: plane, namespace: namespace,
		services: plane.Client().CoreV1().Services(namespace), cloud: p.newFake(pageSize), patience: patience,
	}
	for range startingNodes {
		if err := c.addNode(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.startController(ctx, workers); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (c *cluster) startController(ctx context.Context, workers int) error {
	view, err := serveView(ctx, c.plane, c.namespace)
	if err != nil {
		return err
	}
	endpoint := httptest.NewServer(c.cloud)
	c.servers = []*httptest.Server{view, endpoint}
	config, env := c.configure(endpoint.URL)
	configPath, err := c.plane.WriteFile("cloud.conf", []byte(config))
	if err != nil {
		return err
	}
	c.controller, err = c.plane.Run(ctx, controlplane.Program{
		Name: c.namespace,
		Path: c.env.Binary(c.name + "-cloud-controller-manager"),
		Env:  env,
		User: c.namespace,
		Args: []string{
			"--master=" + view.URL, "--cloud-provider=" + c.name, "--cloud-config=" + configPath,
			"--controllers=service-lb-controller", "--configure-cloud-routes=false", "--leader-elect=false",
			"--secure-port=0", "--webhook-secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000",
			fmt.Sprintf("--concurrent-service-syncs=%d", workers),
		},
	})
	if err != nil {
		return err
	}
	return c.catchUp(ctx)
}

func (c *cluster) stop() {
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
