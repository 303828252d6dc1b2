package cloud

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

// In these trials, the node update of an NLB overlaps with its cleanup.
var (
	recreatedNLB = trial{
		name: "recreated-nlb", kind: scenario.Proof, run: deleteBeforeSecondLookup,
		claim: "A node update does not create an NLB that was deleted while it ran",
	}
	recreatedRules = trial{
		name: "recreated-rules", kind: scenario.Proof, run: deleteBeforeRules,
		claim: "A node update does not add the rules of an NLB that was deleted while it ran",
	}
	slowCleanup = trial{
		name: "slow-cleanup", kind: scenario.Guard, run: addNodesInCleanup,
		claim: "While an NLB's cleanup is slow, other Services get new nodes, and no node update is reported as failed",
	}
)

func deleteBeforeSecondLookup(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	live, err := c.serve(ctx, loadBalancer("live"))
	if err != nil {
		return none, err
	}
	if _, err := c.serve(ctx, nlb("web")); err != nil {
		return none, err
	}
	var lookups atomic.Int32
	deleted := make(chan error, 1)
	updating, updated := context.WithCancel(ctx)
	defer updated()
	c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
		switch {
		case call.Name == "elbv2:DescribeLoadBalancers" && lookups.Add(1) == 2:
			deleted <- c.deleteNLB(ctx, "web")
		case call.Name == "elbv2:DeleteTargetGroup":
			<-updating.Done() // or the end of the cleanup would stop the update
		}
		return fakecloud.Fault{}
	})
	if err := c.addNodesInTurn(ctx, live); err != nil {
		return none, err
	}
	if err := awaitOverlap(ctx, deleted); err != nil {
		return none, err
	}
	again := len(c.resources(fakecloud.Balancer)) - 1
	return judge(again == 0, "%s created again", count(again, "NLB")), nil
}

func deleteBeforeRules(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	live, err := c.serve(ctx, loadBalancer("live"))
	if err != nil {
		return none, err
	}
	liveRules := len(c.resources(fakecloud.Rule))
	if _, err := c.serve(ctx, nlb("web")); err != nil {
		return none, err
	}
	var registered atomic.Bool
	deleted := make(chan error, 1)
	c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
		switch {
		case call.Name == "elbv2:RegisterTargets":
			registered.Store(true)
		case call.Name == "ec2:DescribeSecurityGroups" && registered.Swap(false):
			deleted <- errors.Join(c.delete(ctx, "web"), c.awaitGone(ctx, "web"))
		}
		return fakecloud.Fault{}
	})
	if err := c.addNodesInTurn(ctx, live); err != nil {
		return none, err
	}
	if err := awaitOverlap(ctx, deleted); err != nil {
		return none, err
	}
	again := len(c.resources(fakecloud.Rule)) - liveRules
	return judge(again == 0, "%s added again", count(again, "rule")), nil
}

func addNodesInCleanup(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	live, err := c.serve(ctx, loadBalancer("live"))
	if err != nil {
		return none, err
	}
	if _, err := c.serve(ctx, nlb("web")); err != nil {
		return none, err
	}
	updating, updated := context.WithCancel(ctx)
	defer updated()
	c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
		if call.Name == "elbv2:DeleteTargetGroup" {
			<-updating.Done()
		}
		return fakecloud.Fault{}
	})
	if err := c.deleteNLB(ctx, "web"); err != nil {
		return none, err
	}
	if err := c.addNodesInTurn(ctx, live); err != nil {
		return none, err
	}
	metrics, err := c.controller.Metrics(ctx)
	if err != nil {
		return none, err
	}
	failed := int(metrics.Sum("service_controller_nodesync_error_total", nil))
	return judge(failed == 0, "%s failed", count(failed, "node update")), nil
}

// deleteNLB deletes a Service and waits until only the live Service has a balancer. The cleanup may still be running.
func (c *cluster) deleteNLB(ctx context.Context, service string) error {
	if err := c.delete(ctx, service); err != nil {
		return err
	}
	return workload.Await(ctx, "the deletion of the NLB", patience, func(context.Context) (bool, error) {
		return len(c.resources(fakecloud.Balancer)) == 1, nil
	})
}

// awaitOverlap returns the outcome of the deletion that a trial makes inside one of the node update's calls.
func awaitOverlap(ctx context.Context, deleted chan error) error {
	done := func(context.Context) (bool, error) { return len(deleted) > 0, nil }
	if err := workload.Await(ctx, "a deletion during the node update", patience, done); err != nil {
		return err
	}
	return <-deleted
}
