// Package admission holds the proofs and guards of quota admission in kube-apiserver.
package admission

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

// Scenarios lists the package's proofs and guards.
func Scenarios() []scenario.Scenario {
	return []scenario.Scenario{refusal, burst, burstLateInformer, burstManyClients, burstTwoQuotas, noCharge, starvation, bystander, share}
}

// lateInformer keeps every API server's view of the quotas behind the others' writes, which forces conflicts.
var lateInformer = controlplane.Delay{Resource: "resourcequotas", Watches: 200 * time.Millisecond}

// threeServers is the plane that these scenarios share, with no delay in force. They are all Busy, so each has it to
// itself and may delay its etcd.
func threeServers(ctx context.Context, env *scenario.Env) (*controlplane.Plane, error) {
	plane, err := env.SharedAs(ctx, "admission", controlplane.Config{
		APIServers: 3, ControllerManagers: 1, Relay: true,
		// A periodic recount drops the charges of creates in flight, which would be taken for a fault of admission.
		Args: map[string][]string{controlplane.ControllerManager: {"--resource-quota-sync-period=24h"}},
	})
	if err != nil {
		return nil, err
	}
	return plane, plane.DelayEtcd()
}

// quotas gives each quota's limits by its name.
type quotas map[string]map[string]string

// namespaceUnder makes a namespace, and returns once every API server enforces its quotas.
func namespaceUnder(ctx context.Context, plane *controlplane.Plane, limits quotas) (string, error) {
	namespace, err := workload.Namespace(ctx, plane.Client(), "admission", nil)
	if err != nil {
		return "", err
	}
	for name, hard := range limits {
		if err := workload.Quota(ctx, plane.Client(), namespace, name, hard); err != nil {
			return "", err
		}
	}
	if len(limits) == 0 {
		return namespace, nil
	}
	// Informers see changes in order, so a server that enforces this last quota enforces the others.
	if err := workload.Quota(ctx, plane.Client(), namespace, "marker", map[string]string{"secrets": "0"}); err != nil {
		return "", err
	}
	for _, client := range plane.Clients() {
		if err := awaitRefusedSecret(ctx, client, namespace); err != nil {
			return "", err
		}
	}
	return namespace, plane.Client().CoreV1().ResourceQuotas(namespace).Delete(ctx, "marker", metav1.DeleteOptions{})
}

func awaitRefusedSecret(ctx context.Context, client kubernetes.Interface, namespace string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	return workload.Await(ctx, "the quotas to be enforced", time.Minute, func(ctx context.Context) (bool, error) {
		_, err := client.CoreV1().Secrets(namespace).Create(ctx, secret, dryRun)
		if apierrors.IsForbidden(err) {
			return true, nil
		}
		return false, err
	})
}

// retryingTenant is Plane.Tenant with client-go's own retries, which repeat a request that is answered with 429.
func retryingTenant(ctx context.Context, plane *controlplane.Plane, namespace string) ([]kubernetes.Interface, error) {
	configs, err := plane.TenantConfigs(ctx, namespace)
	if err != nil {
		return nil, err
	}
	clients := make([]kubernetes.Interface, len(configs))
	for i, config := range configs {
		if clients[i], err = kubernetes.NewForConfig(config); err != nil {
			return nil, err
		}
	}
	return clients, nil
}

// used is what a quota's status has charged for one resource.
func used(ctx context.Context, plane *controlplane.Plane, namespace, name string, counted corev1.ResourceName) (int64, error) {
	quota, err := plane.Client().CoreV1().ResourceQuotas(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	quantity := quota.Status.Used[counted]
	return quantity.Value(), nil
}

// quotaConflicts is how many writes of a quota the server has lost since it started.
func quotaConflicts(ctx context.Context, server *controlplane.Process) (float64, error) {
	metrics, err := server.Metrics(ctx)
	return metrics.Sum("apiserver_request_total", map[string]string{"resource": "resourcequotas", "code": "409"}), err
}

func createJob(ctx context.Context, client kubernetes.Interface, namespace string, i int) error {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("job-", i)}}
	job.Spec.Template.Spec = workload.Pod("").Spec
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	_, err := client.BatchV1().Jobs(namespace).Create(ctx, job, metav1.CreateOptions{})
	return err
}

func createConfigMap(ctx context.Context, client kubernetes.Interface, namespace string) error {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "filler-"}}
	_, err := client.CoreV1().ConfigMaps(namespace).Create(ctx, configMap, metav1.CreateOptions{})
	return err
}
