//go:build slow

package cloud

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// A node update that finds no NLB makes a second lookup, to tell a cleanup from a failure. The cleanup can end
// meanwhile, and so cancel that lookup. This runs only on patched, as stock cancels nothing.
func TestACancelledLookupIsNoFailedNodeUpdate(t *testing.T) {
	runOnPatched(t, trial{
		name: "cancelled-lookup", kind: scenario.Guard, run: endCleanupInSecondLookup,
		claim: "A node update that a cleanup cancels is not reported as failed",
	}.on(aws))
}

func endCleanupInSecondLookup(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	live, err := c.serve(ctx, loadBalancer("live"))
	if err != nil {
		return none, err
	}
	if _, err := c.serve(ctx, nlb("web")); err != nil {
		return none, err
	}
	var lookups atomic.Int32
	gone := make(chan error, 1)
	held, release := context.WithCancel(ctx)
	defer release()
	c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
		switch {
		case call.Name == "elbv2:DeleteTargetGroup":
			<-held.Done()
		case call.Name == "elbv2:DescribeLoadBalancers" && len(c.resources(fakecloud.Balancer)) == 1 && lookups.Add(1) == 2:
			release()
			gone <- c.awaitGone(ctx, "web")
		}
		return fakecloud.Fault{}
	})
	if err := c.deleteNLB(ctx, "web"); err != nil {
		return none, err
	}
	if err := c.addNodesInTurn(ctx, live); err != nil {
		return none, err
	}
	if err := awaitOverlap(ctx, gone); err != nil {
		return none, err
	}
	metrics, err := c.controller.Metrics(ctx)
	if err != nil {
		return none, err
	}
	failed := int(metrics.Sum("service_controller_nodesync_error_total", nil))
	return judge(failed == 0, "%s failed", count(failed, "node update")), nil
}
