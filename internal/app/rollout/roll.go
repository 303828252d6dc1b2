package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// roll changes the nodes that are not changed yet. It asks each agent where it stands, so it can start anywhere.
func (r *run) roll(ctx context.Context) error {
	if err := r.look(ctx, r.Timeout, false, r.names()...); err != nil {
		return err
	}
	canary := r.hasTrial()
	for _, n := range r.plan.Nodes {
		if len(n.Changes) == 0 {
			continue
		}
		if err := r.rollNode(ctx, n, canary); err != nil {
			return err
		}
		canary = false
	}
	r.progress.Stage("checking the control plane as a whole")
	if r.hasTrial() {
		if err := r.checkWork(ctx); err != nil {
			return err
		}
	}
	return r.awaitHealth(ctx, r.Timeout)
}

func (r *run) rollNode(ctx context.Context, n shared.Node, canary bool) error {
	if err := r.awaitIdle(ctx, n.Name); err != nil {
		return err
	}
	if r.reports[n.Name].State == shared.Abandoned {
		r.progress.Note("%s rolled itself back while this command was not running, so it is changed again", n.Name)
		if err := r.order(ctx, shared.Prepare, n.Name); err != nil {
			return err
		}
		if report := r.reports[n.Name]; report.State != shared.Prepared || !swap.SameChanges(swap.ChangesOf(report.Steps), n.Changes) {
			return cmp.Or(r.complaint(n.Name), fmt.Errorf("the manifests of %s have changed since the plan was made", n.Name))
		}
	}
	if r.reports[n.Name].State == shared.Prepared {
		r.progress.Stage("checking that every node is healthy before %s changes", n.Name)
		if err := r.awaitHealth(ctx, r.Timeout); err != nil {
			return err
		}
		r.progress.Stage("changing %s", n.Name)
		if err := r.order(ctx, shared.Change, n.Name); err != nil {
			return err
		}
	}
	if r.reports[n.Name].State == shared.OnTrial {
		if canary {
			if err := r.try(ctx, n); err != nil {
				return err
			}
		}
		r.progress.Stage("keeping the change on %s", n.Name)
		if err := r.order(ctx, shared.Keep, n.Name); err != nil {
			return err
		}
	}
	if state := r.reports[n.Name].State; state != shared.Kept {
		return cmp.Or(r.complaint(n.Name), fmt.Errorf("%s is %s", n.Name, cmp.Or(state, "without its record of this rollout")))
	}
	return nil
}

// undoAll takes back every node that was told to change, one at a time, and then checks them all.
// If it fails, the rollout stays unfinished and its agents stay, for the next command.
func (r *run) undoAll(ctx context.Context, cause error) error {
	first, _, _ := strings.Cut(cause.Error(), "\n")
	if r.plan.Phase != shared.Undoing {
		r.plan.Phase, r.plan.Failure = shared.Undoing, cause.Error()
		r.progress.Note("rolling back: %s", first)
	}
	// An order to change that has not been read yet is withdrawn in the same write.
	order := r.touched()
	slices.Reverse(order)
	for _, name := range order {
		if n := r.plan.Node(name); n.Order.Verb == shared.Change && !r.isIdle(name) {
			n.Order = shared.Order{Number: n.Order.Number + 1, Verb: shared.Undo, AllowDowntime: r.AllowDowntime}
		}
	}
	if err := errors.Join(r.write(ctx), r.removePolicy(ctx)); err != nil {
		return r.unfinished(err)
	}
	_ = r.look(ctx, blip/2, false, order...) // only the order depends on it
	rank := func(name string) int {
		return slices.Index([]bool{!r.isIdle(name), r.running(name, build.APIServer).Problem != "", true}, true)
	}
	slices.SortStableFunc(order, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })

	var failures []error
	for i, name := range order {
		r.progress.Stage("rolling back %s", name)
		err := r.order(ctx, shared.Undo, name)
		if report := r.reports[name]; err == nil && report.Error != "" {
			err = fmt.Errorf("%s could not be restored: %s", name, report.Error)
		}
		failures = append(failures, err)
		// A silent agent may restart its API server at any moment.
		if ctx.Err() != nil || errors.Is(err, errTakenOver) || errors.As(err, new(silentError)) && changesServer(*r.plan.Node(name)) {
			if left := order[i+1:]; len(left) > 0 {
				failures = append(failures, fmt.Errorf("These nodes were not rolled back yet, so that a second API server does not go down: %s.", strings.Join(left, ", ")))
			}
			break
		}
	}
	err := errors.Join(failures...)
	if err == nil {
		err = r.awaitBack(ctx, order)
	}
	if err != nil {
		return r.unfinished(err)
	}
	return nil
}

func (r *run) unfinished(err error) error {
	return fmt.Errorf("%w\nThe rollout is NOT rolled back on every node. Fix that, then run this command again, or: %s", err, r.Hints.changing("rollback"))
}

// stop ends a rollback that has failed on a node. It does not go forward again: that is what the operator wants to be rid of.
func (r *run) stop(ctx context.Context, failure error) error {
	var done []string
	for _, name := range r.touched() {
		if r.reports[name].State == shared.Kept {
			done = append(done, name)
		}
	}
	stopped := func(next string) error {
		return fmt.Errorf("%s\nThe rollback has stopped. Rolled back: %s. Fix that, then run:\n  %s", failure.Error(), cmp.Or(strings.Join(done, ", "), "no node"), next)
	}
	if slices.ContainsFunc(r.touched(), func(name string) bool { return !r.isIdle(name) }) {
		return stopped(r.Hints.again(r.plan)) // the rollout stays unfinished, so that goes on with it
	}
	r.plan.Failure = failure.Error()
	return errors.Join(stopped(r.restOfRollback()), r.end(ctx))
}
