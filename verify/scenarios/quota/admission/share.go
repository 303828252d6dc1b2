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
	Claim: "beside a stock API server, as in a rollout, this one's clients get neither far less nor far more than half of the creates under a contended quota",
	Busy:  true,
	Run:   runShare,
}

func runShare(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	// Even two stock servers split the creates unevenly for seconds at a time, so an uneven share is measured for longer.
	// A server that fails no request gets a little more than half.
	const rounds = 3
	fair := func(part float64) bool { return part >= 1.0/3 && part <= 0.75 }
	plane, err := env.StartBesideStock(ctx, controlplane.Config{APIServers: 2, ControllerManagers: 1, Relay: true})
	if err != nil {
		return scenario.Result{}, err
	}
	if err := plane.DelayEtcd(slowQuotas); err != nil {
		return scenario.Result{}, err
	}
	var created [2]atomic.Int64
	part, all := 0.0, int64(0)
	for round := 0; round < rounds && (!fair(part) || all < 200); round++ {
		if err := compete(ctx, plane, created[:]); err != nil {
			return scenario.Result{}, err
		}
		all = created[0].Load() + created[1].Load()
		part = float64(created[0].Load()) / float64(max(all, 1))
	}

	conflicts, err := quotaConflicts(ctx, plane.APIServers[0])
	if err != nil {
		return scenario.Result{}, err
	}
	if conflicts < 20 || all < 200 {
		return scenario.Result{}, fmt.Errorf("%d creates and %.0f conflicts are too few to judge by", all, conflicts)
	}
	return scenario.Result{Passed: fair(part), Measured: fmt.Sprintf("%.0f%% of %d creates", 100*part, all)}, nil
}

// compete has clients of every API server create objects under a few new quotas, and counts them by server.
func compete(ctx context.Context, plane *controlplane.Plane, created []atomic.Int64) error {
	// An API server has workers for five namespaces at once.
	const namespaces, clientsEach, duration = 4, 4, 10 * time.Second
	var busy [namespaces]string
	for i := range busy {
		var err error
		if busy[i], err = namespaceUnder(ctx, plane, quotas{"busy": {"configmaps": "1000000"}}); err != nil {
			return err
		}
	}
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
	return ctx.Err()
}
