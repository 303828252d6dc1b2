package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

const (
	longestOutage = 10 * time.Minute
	mostOutages   = 3
)

// errCutOff leaves a rollout unfinished: with no API server, no order reaches a node.
var errCutOff = errors.New("no API server has answered for " + longestOutage.String())

// rollThroughOutages is roll, which starts again if it has failed while this machine could reach no API server.
// Whether the network or the change was at fault, only the agents can tell.
func (r *run) rollThroughOutages(ctx context.Context) error {
	for outages := 0; ; outages++ {
		failure := r.roll(ctx)
		if failure == nil || ctx.Err() != nil || errors.Is(failure, errTakenOver) || outages == mostOutages || time.Since(r.client.LastOutage()) > blip {
			return failure
		}
		r.progress.Stage("waiting for an API server to answer")
		if err := r.reconnect(ctx); err != nil {
			return err
		}
		if err := r.blameForOutage(ctx); err != nil {
			return errors.Join(err, failure)
		}
		r.progress.Note("this machine could not reach any API server for a while, but the nodes could, so the rollout continues")
	}
}

// reconnect goes back to the plan as it is stored, since an order that did not get through is out of date.
func (r *run) reconnect(ctx context.Context) error {
	return until(ctx, longestOutage, func() (problem, failure error) {
		state, err := shared.Read(ctx, r.client)
		switch {
		case errors.As(err, new(shared.DamagedError)):
			return nil, err
		case err != nil:
			return fmt.Errorf("%w: %w", errCutOff, err), nil
		case state.Plan == nil || state.Plan.Operator != r.identity:
			return nil, errTakenOver
		}
		r.plan = *state.Plan
		return nil, nil
	})
}

// blameForOutage fails unless the agents clear the change.
func (r *run) blameForOutage(ctx context.Context) error {
	if err := r.look(ctx, r.Timeout, false, r.names()...); err != nil {
		return err
	}
	if err := r.awaitIdle(ctx, r.names()...); err != nil {
		return err
	}
	for _, name := range r.names() {
		switch report := r.reports[name]; {
		case report.CutOff:
			return fmt.Errorf("the API was down: the agent on %s could reach no API server either", name)
		case report.State == shared.Abandoned: // that may be what has ended the outage
			return fmt.Errorf("no API server answered for so long that %s rolled back by itself", name)
		}
	}
	return nil
}
