package admission

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

var refusal = scenario.Scenario{
	Name:  "quota-refusal",
	Kind:  scenario.Proof,
	Claim: "a limit of 50 pods holds while a second quota in the namespace is busy with ConfigMaps",
	Busy:  true,
	Run:   runRefusal,
}

// slowQuotaCalls forces conflicts too, but an informer has seen the winning write by the time that another write loses.
var slowQuotaCalls = controlplane.Delay{Resource: "resourcequotas", Calls: 10 * time.Millisecond}

// The fault is in the immediate retry, which quota-retry skips while the informer is late. So a limit that holds
// under a late informer says little about this patch, and must hold under slow calls as well.
func runRefusal(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	if result, err := overfill(ctx, env, lateInformer); err != nil || !result.Passed {
		return result, err
	}
	return overfill(ctx, env, slowQuotaCalls)
}

// overfill asks for five times as many pods as a new namespace allows.
func overfill(ctx context.Context, env *scenario.Env, delay controlplane.Delay) (scenario.Result, error) {
	const limit = 50
	plane, err := threeServers(ctx, env)
	if err != nil {
		return scenario.Result{}, err
	}
	namespace, err := namespaceUnder(ctx, plane, quotas{"pods": {"pods": fmt.Sprint(limit)}, "busy": {"configmaps": "10000"}})
	if err != nil {
		return scenario.Result{}, err
	}
	if err := plane.DelayEtcd(delay); err != nil {
		return scenario.Result{}, err
	}

	// The fault needs a refused pod in one batch with a ConfigMap whose quota conflicts.
	clients := plane.Clients()
	tally := workload.Burst(ctx, 500, 50, func(ctx context.Context, i int) error {
		client := clients[i%len(clients)]
		if i%2 == 0 {
			return createConfigMap(ctx, client, namespace)
		}
		_, err := client.CoreV1().Pods(namespace).Create(ctx, workload.Pod(fmt.Sprint("pod-", i)), metav1.CreateOptions{})
		return err
	})
	if err := tally.Err(); err != nil {
		return scenario.Result{}, err
	}

	pods, err := plane.Client().CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return scenario.Result{}, err
	}
	// Under slow calls and without quota-retry, a pod can be charged and then fail, so fewer pods fill the quota.
	filledEarly := delay == slowQuotaCalls && tally.OverQuota > 0
	if len(pods.Items) < limit && !filledEarly {
		return scenario.Result{}, fmt.Errorf("only %d pods were admitted, so the limit was never tested", len(pods.Items))
	}
	if len(pods.Items) > limit {
		if err := env.Trace(ctx, plane, "quota", namespace); err != nil {
			return scenario.Result{}, err
		}
	}
	return scenario.Result{
		Passed:   len(pods.Items) <= limit,
		Measured: fmt.Sprintf("%d pods, limit %d", len(pods.Items), limit),
	}, nil
}
