package scaledown

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubecarry/kubecarry/internal/doctor"
	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

var healthy = scenario.Scenario{
	Name:  "doctor-healthy",
	Kind:  scenario.Guard,
	Claim: "doctor's recount agrees with the controller's, and it finds nothing in a healthy cluster whose quota lags a second",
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
	{"/api/v1/namespaces/default/configmaps", "metadata: {name: settings}"},
	{"/api/v1/namespaces/default/persistentvolumeclaims", `
metadata: {name: data}
spec: {storageClassName: ssd, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}`},
	{"/api/v1/namespaces/default/resourcequotas", `
metadata: {name: scoped}
spec: {scopes: [Terminating, NotBestEffort], hard: {pods: 9, cpu: 9}}`},
}

var tenantLimits = []string{
	"pods", "count/pods", "requests.cpu", "requests.memory", "requests.ephemeral-storage", "requests.example.com/gpu",
	"limits.cpu", "limits.memory", "services", "services.loadbalancers", "services.nodeports", "configmaps",
	"requests.storage", "ssd.storageclass.storage.k8s.io/persistentvolumeclaims", "count/deployments.apps",
	"count/cronjobs.batch",
}

func runHealthy(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	plane, err := env.Start(ctx, controlplane.Config{ControllerManagers: 1, Relay: true})
	if err != nil {
		return scenario.Result{}, err
	}
	if err := fillTenant(ctx, plane.Client()); err != nil {
		return scenario.Result{}, err
	}
	// The controller hears of the deletion late, so that doctor's first look is sure to see the quota behind.
	if err := plane.DelayEtcd(controlplane.Delay{Resource: "pods", Watches: time.Second}); err != nil {
		return scenario.Result{}, err
	}
	if err := plane.Client().CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, "leaving", metav1.DeleteOptions{}); err != nil {
		return scenario.Result{}, err
	}
	// A longer wait costs nothing once the lag has passed, and a starved controller may need it.
	report, err := doctor.Live(ctx, plane.RESTConfig(), doctor.Options{Settle: 4 * doctor.DefaultSettle})
	switch {
	case err != nil:
		return scenario.Result{}, err
	case len(report.Findings) > 0:
		return failed("%s: %s", report.Findings[0].Object, report.Findings[0].Cause), nil
	case len(report.NotChecked) > 0:
		return failed("not checked: %s", report.NotChecked[0].Why), nil
	}
	return scenario.Result{Passed: report.Fine(), Measured: fmt.Sprintf("0 findings, %d limits recounted", len(tenantLimits))}, nil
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
	hard := map[string]string{}
	for _, name := range tenantLimits {
		hard[name] = "100G"
	}
	return workload.Quota(ctx, client, metav1.NamespaceDefault, "all", hard)
}
