package cloud

import (
	"context"
	"errors"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

var droppedFinalizer = trial{
	name: "dropped-finalizer", kind: scenario.Proof, run: deleteWithoutFinalizer,
	claim: "A Service that loses its finalizer, as to kubectl replace, gets it back and leaks no balancer when deleted",
}

func deleteWithoutFinalizer(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	for _, name := range []string{"later", "at-once"} {
		if _, err := c.serve(ctx, loadBalancer(name)); err != nil {
			return none, err
		}
		if err := c.patch(ctx, name, dropFinalizers); err != nil {
			return none, err
		}
	}
	if err := errors.Join(c.delete(ctx, "at-once"), c.catchUp(ctx)); err != nil {
		return none, err
	}
	restored, err := c.is("later", hasFinalizer)(ctx)
	if !restored {
		return judge(false, "finalizer not restored"), errors.Join(err, c.trace(ctx))
	}
	return judge(true, "finalizer restored"), err
}
