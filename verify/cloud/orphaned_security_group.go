package cloud

import (
	"context"
	"errors"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

var orphanedSecurityGroup = trial{
	name: "orphaned-security-group", kind: scenario.Proof, run: deleteAfterRemoval,
	claim: "Deleting a Service whose balancer was removed out of band deletes its security group",
}

func deleteAfterRemoval(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	web, err := c.serve(ctx, loadBalancer("web"))
	if err != nil {
		return none, err
	}
	c.cloud.Remove(c.balancer(web).ID)
	// The patch keeps it on purpose: another Service can take over a detached address, and a released one is lost.
	c.mayLeave = []fakecloud.Kind{fakecloud.FloatingIP}

	if err := errors.Join(c.delete(ctx, "web"), c.awaitGone(ctx, "web")); err != nil {
		return none, err
	}
	if len(c.resources(fakecloud.SecurityGroup)) > 0 {
		return judge(false, "group kept"), nil
	}
	return judge(true, "group deleted"), nil
}
