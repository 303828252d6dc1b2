package scaledown

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

var healthy = scenario.Scenario{
	Name:  "doctor-healthy",
	Kind:  scenario.Guard,
	Claim: "doctor's recount agrees with the controller's, and it finds nothing in a healthy cluster that changes as it reads",
	Run:   runHealthy,
}

// tenant has one of everything that a quota charges for in a way of its own.
var tenant = []struct{ path, manifest string }{
	{"/api/v1/namespaces/default/pods", `
metadata: {name: full}
spec:
  activeDeadlineSeconds: 3600
  initContainers:
  - {name: sidecar, image: i, restartPolicy: Always, resources: {requests: {cpu: 100m}, limits: {cpu: 1, memory: 1Gi}}}
  - {name: init, image: i, resources: {limits: {cpu: 2, memory: 10Mi}}}
  containers:
  - {name: main, image: i, resources: {limits: {cpu: 500m, memory: 2Gi, ephemeral-storage: 1Gi, example.com/gpu: 2}}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {labelSelector: {matchLabels: {app: db}}, namespaces: [default], topologyKey: zone}`},
	{"/api/v1/namespaces/default/pods", `
metadata: {name: pod-level}
spec: {resources: {limits: {cpu: 3, memory: 3Gi}}, containers: [{name: main, image: i}]}`},
	{"/api/v1/namespaces/default/services", "metadata: {name: web}\nspec: {type: LoadBalancer, ports: [{port: 80}]}"},
	{"/api/v1/namespaces/default/persistentvolumeclaims", `
metadata: {name: data}
spec: {storageClassName: ssd, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}`},
	// From 1.36, the claim's devices count as example.com/gpu too.
	{"/apis/resource.k8s.io/v1/deviceclasses", "metadata: {name: gpu}\nspec: {extendedResourceName: example.com/gpu}"},
	{"/apis/resource.k8s.io/v1/namespaces/default/resourceclaims", `
metadata: {name: training}
spec:
  devices:
    requests:
    - {name: three, exactly: {deviceClassName: gpu, count: 3}}
    - {name: any, firstAvailable: [{name: all, deviceClassName: gpu, allocationMode: All}, {name: one, deviceClassName: gpu}]}`},
	{"/api/v1/namespaces/default/resourcequotas", `
metadata: {name: scoped}
spec: {scopes: [Terminating, NotBestEffort], hard: {pods: 9, cpu: 9}}`},
}

var tenantLimits = []string{
	"pods", "count/pods", "requests.cpu", "requests.memory", "requests.ephemeral-storage", "requests.example.com/gpu",
	"limits.cpu", "limits.memory", "services", "services.loadbalancers", "services.nodeports", "configmaps",
	"requests.storage", "ssd.storageclass.storage.k8s.io/persistentvolumeclaims", "count/deployments.apps",
	"count/cronjobs.batch", "gpu.deviceclass.resource.k8s.io/devices", "count/resourceclaims.resource.k8s.io",
}

func runHealthy(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	plane, err := env.Start(ctx, controlplane.Config{ControllerManagers: 1})
	if err != nil {
		return scenario.Result{}, err
	}
	if err := fillTenant(ctx, plane.Client()); err != nil {
		return scenario.Result{}, err
	}
	config, race := plane.RESTConfig(), &deletionRace{client: plane.Client()}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { race.next = next; return race })
	report, err := examine(ctx, config)
	switch {
	case err != nil:
		return scenario.Result{}, err
	case len(report.Findings) > 0:
		return failed("%s: %s", report.Findings[0].Object, report.Findings[0].Cause), nil
	case race.quotaLists < 2:
		return failed("doctor did not look again at a quota that was off"), nil
	case len(report.NotChecked) > 0:
		return failed("not checked: %s", report.NotChecked[0].Why), nil
	}
	return scenario.Result{Passed: report.Fine(), Measured: fmt.Sprintf("0 findings, %d limits recounted", len(tenantLimits))}, nil
}

// deletionRace deletes a pod after doctor has listed the pods and before it lists the quotas, so that its first
// look is sure to find them at odds.
type deletionRace struct {
	client     kubernetes.Interface
	next       http.RoundTripper
	quotaLists int
}

func (r *deletionRace) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, "/resourcequotas") {
		if r.quotaLists++; r.quotaLists == 1 {
			if err := r.deletePod(request.Context()); err != nil {
				return nil, err
			}
		}
	}
	return r.next.RoundTrip(request)
}

func (r *deletionRace) deletePod(ctx context.Context) error {
	core := r.client.CoreV1()
	if err := core.Pods(metav1.NamespaceDefault).Delete(ctx, "leaving", metav1.DeleteOptions{}); err != nil {
		return err
	}
	return workload.Await(ctx, "the pod's release", setUp, func(ctx context.Context) (bool, error) {
		quota, err := core.ResourceQuotas(metav1.NamespaceDefault).Get(ctx, "all", metav1.GetOptions{})
		return err == nil && quota.Status.Used.Pods().Value() == 2, err
	})
}

func fillTenant(ctx context.Context, client kubernetes.Interface) error {
	if _, err := client.CoreV1().Nodes().Create(ctx, workload.Node(idleNode, nil), metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, workload.Pod("leaving"), metav1.CreateOptions{}); err != nil {
		return err
	}
	for _, object := range tenant {
		if err := post(ctx, client, object.path, object.manifest); err != nil {
			return err
		}
	}
	// One more than a page of doctor's lists.
	const configMaps = 501
	tally := workload.Burst(ctx, configMaps, 4, func(ctx context.Context, i int) error {
		return post(ctx, client, "/api/v1/namespaces/default/configmaps", fmt.Sprintf("metadata: {name: settings-%d}", i))
	})
	if err := tally.Err(); err != nil {
		return err
	}
	hard := map[string]string{}
	for _, name := range tenantLimits {
		hard[name] = "100G"
	}
	return workload.Quota(ctx, client, metav1.NamespaceDefault, "all", hard)
}
