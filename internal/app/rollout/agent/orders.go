package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/format"
)

func (a *Agent) obey(ctx context.Context, order shared.Order) {
	a.update(func(r *shared.Report) { r.Error = "" })
	now, _ := a.snapshot()
	unchanged := slices.Contains([]shared.NodeState{"", shared.Prepared, shared.Undone, shared.Abandoned}, now.State)
	var err error
	switch {
	case order.Verb == shared.Prepare && unchanged:
		err = a.prepare(ctx)
	case order.Verb == shared.Change && now.State == shared.Prepared && !a.DryRun:
		err = a.change(ctx, order, swap.ChangesOf(now.Steps))
	case order.Verb == shared.Keep && now.State == shared.OnTrial:
		err = a.save(func(p *shared.Progress) { p.State = shared.Kept })
	case order.Verb == shared.Undo && unchanged:
	case order.Verb == shared.Undo:
		a.undo(ctx, shared.Undone, order.AllowDowntime)
	default:
		err = fmt.Errorf("it cannot %s, since it is %s", order.Verb, cmp.Or(now.State, "not prepared"))
	}
	if ctx.Err() == nil { // or else the next agent takes the order up again
		_ = a.save(func(p *shared.Progress) { p.Done, p.Error = order.Number, cmp.Or(describe(err), p.Error) })
	}
}

func (a *Agent) prepare(ctx context.Context) error {
	prepared, err := a.Machine.Prepare(ctx, a.tell)
	if err != nil {
		return err
	}
	a.prepared = &prepared
	return a.save(func(p *shared.Progress) {
		p.State, p.Steps, p.Failure, p.Containers = shared.Prepared, prepared.Steps, "", nil
	})
}

func (a *Agent) change(ctx context.Context, order shared.Order, changes []swap.Change) error {
	if a.prepared == nil { // the agent has restarted since
		prepared, err := a.Machine.Prepare(ctx, a.tell)
		if err != nil {
			return err
		}
		if !swap.SameChanges(swap.ChangesOf(prepared.Steps), changes) {
			return errors.New("the manifests or the images have changed since the plan was made")
		}
		a.prepared = &prepared
	}
	if err := a.awaitOthers(ctx, changes, order.AllowDowntime); err != nil {
		return err
	}
	// With the order's number, so that an agent that restarts does not try the same change again.
	if err := a.save(func(p *shared.Progress) { p.State, p.Done = shared.Changing, order.Number }); err != nil {
		a.update(func(r *shared.Report) { r.State = shared.Prepared })
		return err
	}
	steps, err := a.prepared.Run(ctx)
	if err == nil {
		err = a.accept(ctx, steps)
	}
	if err == nil || ctx.Err() != nil {
		return nil //nolint:nilerr // the next agent finds that the change was cut short
	}
	_ = a.save(func(p *shared.Progress) { p.Failure = describe(err) })
	if a.Kind == shared.Rollback { // there is nothing better to go to
		return a.save(func(p *shared.Progress) { p.State = shared.Stuck })
	}
	a.undo(ctx, shared.Undone, order.AllowDowntime)
	return nil
}

// accept notes which containers the change has left running. Any others from now on are restarts.
func (a *Agent) accept(ctx context.Context, steps []swap.Step) error {
	all, err := a.Machine.Glance(ctx)
	if err != nil {
		return err
	}
	containers := map[string]string{}
	for _, c := range swap.ChangesOf(steps) {
		i := slices.IndexFunc(all, func(r swap.Running) bool { return r.Component == c.Component })
		if i < 0 || all[i].Container == "" {
			return fmt.Errorf("%s has stopped just after its change", c.Component)
		}
		containers[c.Component] = all[i].Container
	}
	state := shared.OnTrial
	if a.Kind == shared.Rollback {
		state = shared.Kept
	}
	// The steps stay as they were planned, since the way back is made from them.
	return a.save(func(p *shared.Progress) {
		p.State, p.Containers, p.Steps = state, containers, slices.Clone(p.Steps)
		for i, planned := range p.Steps {
			if k := slices.IndexFunc(steps, func(s swap.Step) bool { return s.Component == planned.Component }); k >= 0 {
				p.Steps[i].Outcome = steps[k].Outcome
			}
		}
	})
}

// undo takes the node back to where it was before the rollout, and leaves in the report how that went.
func (a *Agent) undo(ctx context.Context, then shared.NodeState, allowDowntime bool) {
	now, _ := a.snapshot()
	back := swap.Reversed(swap.ChangesOf(now.Steps))
	// One that is half changed has begun to restart already.
	if now.State != shared.Changing && now.State != shared.Reverting {
		if err := a.awaitOthers(ctx, back, allowDowntime); err != nil {
			a.update(func(r *shared.Report) { r.Error = describe(err) })
			return
		}
	}
	_ = a.save(func(p *shared.Progress) { p.State, p.Containers = shared.Reverting, nil }) // the manifests matter more
	_, err := a.Machine.PutBack(ctx, back, a.tell)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		then = shared.Stuck
	}
	_ = a.save(func(p *shared.Progress) { p.State, p.Error = then, describe(err) })
}

// recover deals with what an agent that was killed has left half done.
func (a *Agent) recover(ctx context.Context) {
	now, _ := a.snapshot()
	if now.State == shared.Changing && a.Kind == shared.Rollback {
		steps, err := a.Machine.PutBack(ctx, swap.ChangesOf(now.Steps), a.tell)
		if err == nil {
			err = a.accept(ctx, steps)
		}
		if err != nil && ctx.Err() == nil {
			_ = a.save(func(p *shared.Progress) { p.State, p.Failure = shared.Stuck, describe(err) })
		}
		return
	}
	if now.State == shared.Changing {
		a.update(func(r *shared.Report) {
			r.Failure = cmp.Or(r.Failure, "its agent was stopped in the middle of the change")
		})
	}
	a.undo(ctx, shared.Undone, false)
}

// awaitOthers keeps this node's API server from restarting while another is down. One that is down itself has nothing to lose.
func (a *Agent) awaitOthers(ctx context.Context, changes []swap.Change, allowDowntime bool) error {
	if allowDowntime || !slices.ContainsFunc(changes, func(c swap.Change) bool { return c.Component == build.APIServer }) {
		return nil
	}
	for deadline, down := time.Now().Add(a.PeerWait), 0; ; {
		err := a.Machine.CheckOthers(ctx)
		if err == nil {
			return nil
		}
		all, _ := a.Machine.Glance(ctx) // with no answer it is taken to serve
		if down++; !slices.ContainsFunc(all, func(r swap.Running) bool { return r.Component == build.APIServer && r.Problem != "" }) {
			down = 0
		}
		if now, _ := a.snapshot(); down >= 3 && (a.Kind == shared.Rollback || now.State != shared.Prepared) {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("its API server was not restarted, since another is down: %w\nRepair that API server first.", err)
		}
		a.Log.Stage("waiting for the other API servers")
		if err := shared.Sleep(ctx, a.Interval); err != nil {
			return err
		}
	}
}

type stored struct {
	Format int `json:"format"`
	shared.Progress
}

func (a *Agent) load() error {
	a.report.Rollout = a.Rollout
	text, err := os.ReadFile(a.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var found stored
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	if err := format.CheckNotNewer(a.File, found.Format, shared.Format); err != nil {
		return err
	}
	if err != nil {
		return fmt.Errorf("cannot read %s on the node: %w\nCheck the node with `kubecarry node status`, then delete that file.", a.File, err)
	}
	if found.Rollout == a.Rollout {
		a.report.Progress = found.Progress
	}
	return nil
}

// save changes the progress in any case, and reports whether that is on the disk too.
func (a *Agent) save(edit func(*shared.Progress)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if edit(&a.report.Progress); a.DryRun {
		return nil
	}
	text, err := json.Marshal(stored{shared.Format, a.report.Progress})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(a.File), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(a.File, text, 0o600, renameio.WithTempDir(filepath.Dir(a.File)))
	}
	if err != nil {
		return errors.New("cannot write its progress: " + err.Error())
	}
	return nil
}

func (a *Agent) forget() error {
	text, _ := os.ReadFile(a.File)
	if found := (stored{}); json.Unmarshal(text, &found) == nil && found.Rollout == a.Rollout { // the next rollout's agent may be here already
		return os.Remove(a.File)
	}
	return nil
}
