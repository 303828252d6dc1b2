package cloud

import (
	"context"
	"errors"
	"time"

	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

var terminatingService = trial{
	name: "terminating-service", kind: scenario.Proof, run: restartWhileHeld,
	claim: "A deleted Service that another finalizer holds is never synced as a live one",
}

func restartWhileHeld(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	web := loadBalancer("web")
	web.Finalizers = []string{"example.com/hold"}
	if _, err := c.serve(ctx, web); err != nil {
		return none, err
	}
	if err := c.delete(ctx, "web"); err != nil {
		return none, err
	}
	if err := workload.Await(ctx, "the cleanup", patience, c.is("web", cleanedUp)); err != nil {
		return none, err
	}

	if err := errors.Join(c.controller.Restart(ctx), c.catchUp(ctx)); err != nil {
		return none, err
	}
	before := c.cloud.Calls()
	if err := errors.Join(workload.Sleep(ctx, firstRetry+time.Second), c.catchUp(ctx)); err != nil {
		return none, err
	}
	calls := c.cloud.Calls() - before
	failed, err := c.failedSyncs("web")
	if err == nil && failed > 0 {
		err = c.trace(ctx)
	}
	if err != nil {
		return none, err
	}
	return judge(failed == 0 && calls == 0, "%s, %s while held", count(failed, "failed sync"), count(calls, "call")),
		c.patch(ctx, "web", dropFinalizers)
}
