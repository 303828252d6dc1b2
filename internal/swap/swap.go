package swap

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/staticpod"
)

// Request is a swap that the user asks for.
type Request struct {
	Source
	DryRun   bool
	Force    bool       // past the checks of version, command, pull policy and the old image; never past a signature
	Announce func(Plan) // called before anything changes; may be nil
}

// Swap verifies the images, and puts them in one at a time. If one does not stay healthy, or ctx ends, every manifest
// is put back. It first finishes or undoes what a killed command left.
func (n Node) Swap(ctx context.Context, request Request) (plan Plan, err error) {
	announced := false
	defer func() {
		if j, _ := n.readJournal(); j.Pending != nil && !announced {
			n.Progress.Note("a %s on this node is unfinished. If it was killed, `kubecarry node rollback` ends it with no need of the images",
				j.Pending.Action)
		}
	}()
	folder, err := staticpod.Read(n.Manifests)
	if err != nil {
		return Plan{}, err
	}
	running, err := runningVersion(folder, request.Components)
	if err != nil {
		return Plan{}, err
	}
	err = request.with(ctx, running, func(o offer) (err error) {
		if plan, err = n.plan(o, request); err != nil {
			return err
		}
		if request.Announce != nil {
			request.Announce(plan)
		}
		if request.DryRun {
			return nil
		}
		announced = true
		s, err := n.open(ctx)
		if err != nil {
			return err
		}
		defer s.close()
		plan, err = s.swap(ctx, o, request)
		return err
	})
	return plan, err
}

func (s *session) swap(ctx context.Context, o offer, request Request) (Plan, error) {
	if err := s.connect(ctx); err != nil {
		return Plan{}, err
	}
	if err := s.fetch(ctx, o); err != nil {
		return Plan{}, err
	}
	resumed, err := s.recover(ctx, o)
	if err != nil {
		return Plan{}, err
	}
	plan, err := s.plan(o, request) // again, now that nobody else is at work
	if err != nil {
		return Plan{}, err
	}
	for i, step := range plan.Steps {
		if k := slices.IndexFunc(resumed, func(c Change) bool { return c.Component == step.Component }); k >= 0 {
			plan.Steps[i].Change, plan.Steps[i].Changed = resumed[k], true
		}
	}
	witnesses, err := s.prepare(ctx, plan, request.Force)
	if err != nil {
		return Plan{}, err
	}
	changes := changesOf(plan.Steps)
	if len(changes) == 0 {
		return plan, s.awaitAll(ctx, witnesses)
	}
	if err := s.begin(actionSwap, changes); err != nil {
		return Plan{}, err
	}
	err = s.keep(ctx)
	if err == nil {
		err = s.carryOut(ctx, plan.Steps, witnesses)
	}
	if err != nil {
		return Plan{}, s.undo(ctx, err)
	}
	for _, c := range changes {
		s.journal.rewind(c.Component, c.From) // past the swaps that an upgrade or a hand has replaced
	}
	s.journal.Swaps, s.journal.Pending = append(s.journal.Swaps, *s.journal.Pending), nil
	s.pin(ctx)
	if err := s.save(); err != nil {
		return Plan{}, fmt.Errorf("the new images run and are healthy, but %w\nMend that, and run this again.", err)
	}
	return plan, nil
}

// recover deals with what a killed command left. A swap to the same images is returned, to be gone through again.
// Anything else is rolled back.
func (s *session) recover(ctx context.Context, o offer) ([]Change, error) {
	pending := s.journal.Pending
	if pending == nil {
		return nil, nil
	}
	if pending.Action == actionSwap && !slices.ContainsFunc(pending.Changes, func(c Change) bool {
		m, err := s.find(c.Component)
		return err != nil || m.Image() != c.From && m.Image() != c.To ||
			!slices.ContainsFunc(o.targets, func(t target) bool { return t.image() == c.To })
	}) {
		s.Progress.Note("going on with the swap that began at %s", pending.Time.Format(time.RFC3339))
		return pending.Changes, nil
	}
	s.Progress.Note("first rolling back, since the %s that began at %s did not end", pending.Action, pending.Time.Format(time.RFC3339))
	_, err := s.restore(ctx, s.reversal())
	if err != nil && (s.journal.Pending != nil || ctx.Err() != nil) {
		return nil, err
	}
	if err != nil { // the swap may be the cure
		s.Progress.Note("%v", err)
	}
	return nil, nil
}

// prepare makes sure of the way back. It returns the components that must be healthy at the end: those of the plan,
// and those that are healthy now.
func (s *session) prepare(ctx context.Context, plan Plan, force bool) (witnesses []watch, err error) {
	for _, component := range Components {
		m, err := s.find(component)
		i := slices.IndexFunc(plan.Steps, func(step Step) bool { return step.Component == component })
		if err != nil {
			if i >= 0 {
				return nil, err
			}
			continue
		}
		seen := look(ctx, s.runtime, m)
		if seen.problem == nil {
			witnesses = append(witnesses, watch{component: component, proven: seen.current})
		} else {
			s.Progress.Note("%s is not healthy now: %v", component, seen.problem)
			if i >= 0 {
				witnesses = append(witnesses, watch{component: component})
			}
		}
		if i < 0 || !plan.Steps[i].Changed || m.Image() != plan.Steps[i].From {
			continue
		}
		if err := s.checkStartable(ctx, m, m.Image()); err != nil && !force {
			return nil, fmt.Errorf("%s could not be rolled back: %w\nLoad that image, or add --force to swap with no way back.", component, err)
		}
		if m.Container().ImagePullPolicy == corev1.PullAlways {
			s.Progress.Note("%s has imagePullPolicy: Always, so the kubelet needs the registry, and credentials of its own, at every start", m.Path)
		}
		if err := writeFile(filepath.Join(s.State, backupDir, filepath.Base(m.Path)), m.Text); err != nil {
			return nil, errors.New("cannot keep a copy of the manifest: " + err.Error())
		}
	}
	return witnesses, ctx.Err()
}

func (s *session) carryOut(ctx context.Context, steps []Step, witnesses []watch) error {
	for i, step := range steps {
		if !step.Changed {
			continue
		}
		s.Progress.Stage("swapping %s", step.Component)
		old := s.leaving(ctx, step.Change)
		w := watch{component: step.Component, old: old, trial: time.Now()}
		if m, err := s.find(step.Component); err == nil && m.Image() == step.To { // a killed swap got this far
			w.trial = s.journal.Pending.Time
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.put(step.Change); err != nil {
			return err
		}
		s.Progress.Stage("waiting for %s to be healthy", step.Component)
		id, outcome, err := s.await(ctx, w)
		if err != nil {
			return err
		}
		if old.id != "" { // or there was no service to interrupt
			steps[i].Outcome = outcome
		}
		witnesses[slices.IndexFunc(witnesses, func(w watch) bool { return w.component == step.Component })].proven = id
	}
	// A later component may bring down an earlier one, and those that lost their lease with the API server must return.
	s.Progress.Stage("checking the control plane as a whole")
	if err := s.awaitAll(ctx, witnesses); err != nil {
		return err
	}
	for _, step := range steps {
		if m, err := s.find(step.Component); err != nil {
			return err
		} else if m.Image() != step.To {
			return foreignError{m}
		}
	}
	return nil
}

// undo puts back every manifest of the pending swap, and adds to the cause how that went.
func (s *session) undo(ctx context.Context, cause error) error {
	interrupted := ctx.Err() != nil
	if first, _, _ := strings.Cut(cause.Error(), "\n"); !interrupted {
		s.Progress.Note("rolling back: %s", first)
	}
	s.Timeout = max(s.Timeout, DefaultTimeout) // a short one was meant for the new image
	_, err := s.restore(ctx, s.reversal())
	switch {
	case ctx.Err() != nil:
		if !interrupted { // Ctrl-C came during the rollback, and must not cost the log
			s.Progress.Note("%v", cause)
		}
		return ctx.Err()
	case err != nil:
		return errors.New(cause.Error() + "\nThe swap failed, and so did its rollback: " + err.Error())
	}
	return errors.New(cause.Error() + "\nThe swap was rolled back: every manifest is as it was, and the old images are healthy.")
}
