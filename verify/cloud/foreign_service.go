package cloud

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/workload"
)

var foreignService = trial{
	name: "foreign-service", kind: scenario.Proof, run: recreateWhileRetrying,
	claim: "A Service that takes the name of a failing one, and is not ours, causes no cloud call and keeps its status",
}

func recreateWhileRetrying(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	successors := []*corev1.Service{manifest("internal", corev1.ServiceTypeClusterIP), ofAnotherClass("other")}
	c.forbid(c.createBalancer)
	for _, successor := range successors {
		if err := c.create(ctx, loadBalancer(successor.Name)); err != nil {
			return none, err
		}
	}
	// The third failure puts the retry 20 s away, which leaves time to re-create both on a busy machine.
	for _, successor := range successors {
		if err := c.awaitFailedSyncs(ctx, successor.Name, 3); err != nil {
			return none, err
		}
	}
	retry := time.Now().Add(4 * firstRetry)
	for _, successor := range successors {
		if err := c.recreate(ctx, successor); err != nil {
			return none, err
		}
	}
	if err := c.patch(ctx, "other", `{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}`, "status"); err != nil {
		return none, err
	}
	if time.Until(retry) < time.Second {
		return none, errors.New("the machine was too slow to re-create the Services before their retry")
	}

	before := c.cloud.Calls()
	if err := errors.Join(workload.Sleep(ctx, time.Until(retry)+time.Second), c.catchUp(ctx)); err != nil {
		return none, err
	}
	calls := c.cloud.Calls() - before
	kept, err := c.is("other", hasAddress)(ctx)
	// AWS makes a balancer's security group first, and does not look for the group of one that never existed.
	c.mayLeave = []fakecloud.Kind{fakecloud.SecurityGroup}
	if !kept {
		return judge(false, "%s for them, status erased", count(calls, "call")), errors.Join(err, c.trace(ctx))
	}
	return judge(calls == 0, "%s for them, status kept", count(calls, "call")), err
}

func (c *cluster) recreate(ctx context.Context, service *corev1.Service) error {
	if err := c.delete(ctx, service.Name); err != nil {
		return err
	}
	if err := c.awaitGone(ctx, service.Name); err != nil {
		return err
	}
	return c.create(ctx, service)
}
