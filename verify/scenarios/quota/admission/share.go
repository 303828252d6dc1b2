package admission

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

var share = scenario.Scenario{
	Name:  "quota-share-beside-stock",
	Kind:  scenario.Guard,
	Claim: "beside a stock API server, as in a rollout, this one's clients get a fair share of the creates under a contended quota",
	Busy:  true,
	Run:   runShare,
}

func runShare(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	// Two stock servers split one quota's creates as unevenly as 1 to 9 for seconds at a time, so the shares of several
	// quotas are added up. An API server has workers for five.
	const namespaces, clientsEach, duration, fair = 4, 4, 10 * time.Second, 0.3
	plane, err := env.StartBesideStock(ctx, controlplane.Config{APIServers: 2, ControllerManagers: 1, Relay: true})
	if err != nil {
		return scenario.Result{}, err
	}
	var busy [namespaces]string
	for i := range busy {
		if busy[i], err = namespaceUnder(ctx, plane, quotas{"busy": {"configmaps": "1000000"}}); err != nil {
			return scenario.Result{}, err
		}
	}
	if err := plane.DelayEtcd(slowQuotas); err != nil {
		return scenario.Result{}, err
	}

	var created [2]atomic.Int64
	var clients sync.WaitGroup
	end := time.Now().Add(duration)
	for server, client := range plane.Clients() {
		for i := range namespaces * clientsEach {
			clients.Go(func() {
				for time.Now().Before(end) && ctx.Err() == nil {
					if createConfigMap(ctx, client, busy[i%namespaces]) == nil {
						created[server].Add(1)
					}
				}
			})
		}
	}
	clients.Wait()

	conflicts, err := quotaConflicts(ctx, plane.APIServers[0])
	if err != nil {
		return scenario.Result{}, err
	}
	own, all := created[0].Load(), created[0].Load()+created[1].Load()
	if conflicts < 20 || all < 200 {
		return scenario.Result{}, fmt.Errorf("%d creates and %.0f conflicts are too few to judge by", all, conflicts)
	}
	part := float64(own) / float64(all)
	return scenario.Result{Passed: part >= fair, Measured: fmt.Sprintf("%.0f%% of %d creates", 100*part, all)}, nil
}
