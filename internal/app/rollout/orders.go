package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// Writing the plan, and hearing the agents.

// retry repeats a request that may be repeated, while API servers come and go.
func (r *run) retry(ctx context.Context, request func() error) error {
	for deadline := time.Now().Add(blip); ; {
		err := request()
		if err == nil || time.Now().After(deadline) || errors.Is(err, errTakenOver) || errors.As(err, new(shared.DamagedError)) ||
			apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return err
		}
		if err := shared.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// write stores the plan as it is now, unless another operator has taken it.
func (r *run) write(ctx context.Context, more ...func(*shared.State)) error {
	return r.retry(ctx, func() error {
		return shared.Edit(ctx, r.client, func(state *shared.State) error {
			if state.Plan == nil && r.plan.Phase != shared.Checking && r.plan.Phase != shared.Ended || state.Plan != nil && state.Plan.Operator != r.identity {
				return errTakenOver
			}
			state.Plan = &r.plan
			for _, edit := range more {
				edit(state)
			}
			return nil
		})
	})
}

// adopt makes an earlier command's plan ours. If that command still runs, it can no longer write.
func (r *run) adopt(ctx context.Context, id string) error {
	err := r.retry(ctx, func() error {
		return shared.Edit(ctx, r.client, func(state *shared.State) error {
			if state.Plan == nil || state.Plan.ID != id {
				return errTakenOver
			}
			state.Plan.Operator = r.identity
			r.plan, r.reports = *state.Plan, state.Reports
			return nil
		})
	})
	for _, n := range r.plan.Nodes {
		err = errors.Join(err, r.client.AddServers(n.Server))
	}
	return err
}

// order tells nodes what to do, and waits until each has done it or failed to.
func (r *run) order(ctx context.Context, verb shared.Verb, names ...string) error {
	for _, name := range names {
		n := r.plan.Node(name)
		n.Order = shared.Order{Number: n.Order.Number + 1, Verb: verb, AllowDowntime: r.AllowDowntime}
		n.Touched = n.Touched || verb == shared.Change
	}
	if err := r.write(ctx); err != nil {
		return err
	}
	return r.awaitIdle(ctx, names...)
}

func (r *run) isIdle(name string) bool {
	report := r.reports[name]
	return report.Rollout == r.plan.ID && !report.Busy && report.Done >= r.plan.Node(name).Order.Number
}

func (r *run) awaitIdle(ctx context.Context, names ...string) error {
	return r.await(ctx, r.Timeout+time.Minute, names, r.isIdle)
}

// look has nodes look at themselves afresh.
func (r *run) look(ctx context.Context, patience time.Duration, withMetrics bool, names ...string) error {
	r.plan.Question, r.plan.WithMetrics = r.plan.Question+1, withMetrics
	if err := r.write(ctx); err != nil {
		return err
	}
	return r.await(ctx, patience, names, func(name string) bool { return r.reports[name].Look.Question == r.plan.Question })
}

// silentError is an agent of which nothing is known any more.
type silentError struct{ error }

// await reads the reports until each of the nodes is done. An agent has limits of its own, so one that still reports is waited for.
func (r *run) await(ctx context.Context, patience time.Duration, names []string, done func(string) bool) error {
	for began := time.Now(); ; {
		state, err := shared.Read(ctx, r.client)
		if err == nil && (state.Plan == nil || state.Plan.Operator != r.identity) {
			return errTakenOver
		}
		if err == nil {
			r.hear(state.Reports)
			if !slices.ContainsFunc(names, func(name string) bool { return !done(name) }) {
				return nil
			}
		}
		if err := r.tendAgents(ctx, names); err != nil {
			return err
		}
		for _, name := range names {
			if silence := min(time.Since(began), time.Since(r.heard[name])); !done(name) && silence > patience {
				if err != nil {
					return silentError{fmt.Errorf("no API server has answered for %s: %w", silence.Round(time.Second), err)}
				}
				return silentError{fmt.Errorf("the agent on %s has not reported for %s%s\nSee: %s",
					name, silence.Round(time.Second), r.troubles[name], quoted([]string{"kubectl", "-n", shared.Namespace, "describe", "pod", r.plan.Node(name).Pod}, r.Hints.Cluster))}
			}
		}
		if err := shared.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// hear passes on what is new in the reports.
func (r *run) hear(reports map[string]shared.Report) {
	for _, n := range r.plan.Nodes {
		now, before := reports[n.Name], r.reports[n.Name]
		if now.Beat != before.Beat {
			r.heard[n.Name] = time.Now()
		}
		for _, note := range now.Notes {
			if !slices.Contains(before.Notes, note) {
				r.progress.Note("%s: %s", n.Name, note)
			}
		}
		if now.Stage != before.Stage && now.Stage != "" {
			r.progress.Stage("%s: %s", n.Name, now.Stage)
		}
	}
	r.reports = reports
}

func (r *run) names() (names []string) {
	for _, n := range r.plan.Nodes {
		names = append(names, n.Name)
	}
	return names
}

// complaint is what a node says against its last order, or nil.
func (r *run) complaint(name string) error {
	report := r.reports[name]
	// The node's last word on its own rollback is left to the rollout's.
	failure, _, _ := strings.Cut(report.Failure, "\nThe change of switches was rolled back.")
	failure, _, _ = strings.Cut(failure, "\nThe swap was rolled back.")
	if text := strings.TrimSpace(failure + "\n" + report.Error); text != "" {
		return fmt.Errorf("on %s, %s", name, text)
	}
	return nil
}
