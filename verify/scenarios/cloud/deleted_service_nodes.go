package cloud

import (
	"context"
	"errors"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

var deletedServiceNodes = trial{
	name: "deleted-service-nodes", kind: scenario.Proof, run: addNodesAfterDeletion,
	claim: "New nodes are not added to the balancer of a Service that is gone",
}

func addNodesAfterDeletion(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	live, err := c.serve(ctx, loadBalancer("live"))
	if err != nil {
		return none, err
	}
	gone, err := c.serve(ctx, loadBalancer("gone"))
	if err != nil {
		return none, err
	}
	// The cleanup fails, and the operator frees the Service by hand.
	c.forbid(c.deleteBalancer)
	if err := errors.Join(c.delete(ctx, "gone"), c.awaitFailedSyncs(ctx, "gone", 1)); err != nil {
		return none, err
	}
	if err := errors.Join(c.patch(ctx, "gone", dropFinalizers), c.catchUp(ctx)); err != nil {
		return none, err
	}

	if err := c.addNodesInTurn(ctx, live); err != nil {
		return none, err
	}
	added := c.balancer(gone).Backends - startingNodes
	return judge(added == 0, "%s added to it", count(added, "node")), nil
}
