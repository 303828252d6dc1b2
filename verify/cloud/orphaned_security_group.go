package cloud

import (
	"context"
	"errors"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/fakeopenstack"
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
	c.removeOutOfBand(c.balancer(web).ID)
	// Nothing ties a detached floating IP to its Service, and it may be one that the user asked to keep.
	c.mayLeave = []fakecloud.Kind{fakecloud.FloatingIP}

	if err := errors.Join(c.delete(ctx, "web"), c.awaitGone(ctx, "web")); err != nil {
		return none, err
	}
	if len(c.resources(fakecloud.SecurityGroup)) > 0 {
		return judge(false, "group kept"), nil
	}
	return judge(true, "group deleted"), nil
}

func (c *cluster) removeOutOfBand(id string) { c.cloud.(*fakeopenstack.Cloud).Remove(id) }
