package admission

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

var burstTwoQuotas = scenario.Scenario{
	Name:  "quota-burst-two-quotas",
	Kind:  scenario.Proof,
	Claim: "a tenant's 300 Jobs all fit two quotas of exactly 300: a retry neither loses a Job nor charges it twice",
	Busy:  true,
	Run:   runTwoQuotas,
}

func runTwoQuotas(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	const jobs, counted = 300, "count/jobs.batch"
	plane, err := threeServers(ctx, env)
	if err != nil {
		return scenario.Result{}, err
	}
	exact := map[string]string{counted: fmt.Sprint(jobs)}
	namespace, err := namespaceUnder(ctx, plane, quotas{"first": exact, "second": exact})
	if err != nil {
		return scenario.Result{}, err
	}
	clients, err := plane.Tenant(ctx, namespace)
	if err != nil {
		return scenario.Result{}, err
	}
	if err := plane.DelayEtcd(lateInformer); err != nil {
		return scenario.Result{}, err
	}

	tally := workload.Burst(ctx, jobs, burstClients, func(ctx context.Context, i int) error {
		return createJob(ctx, clients[i%len(clients)], namespace, i)
	})
	if err := tally.Err(); err != nil {
		return scenario.Result{}, err
	}
	if tally.Accepted < jobs {
		if err := env.Trace(ctx, plane, "quota", ""); err != nil {
			return scenario.Result{}, err
		}
	}

	var used []int64
	for _, name := range []string{"first", "second"} {
		quota, err := plane.Client().CoreV1().ResourceQuotas(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return scenario.Result{}, err
		}
		quantity := quota.Status.Used[counted]
		used = append(used, quantity.Value())
	}
	return scenario.Result{
		Passed:   tally.Accepted == jobs && used[0] == jobs && used[1] == jobs,
		Measured: fmt.Sprintf("%d of %d admitted, charged %d and %d", tally.Accepted, jobs, used[0], used[1]),
	}, nil
}
