package swap

import (
	"context"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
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
			n.Progress.Note("a %s on this node is unfinished. If it was killed, `kubecarry node rollback` cleans up, and does not need the new images",
				nounOf(j.Pending.Action))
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
		if len(changesOf(plan.Steps)) > 0 {
			if err := n.checkKubelet(o); err != nil && !request.Force {
				return err
			}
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
	s.journal.recordSwitches(o)
	if len(changesOf(plan.Steps)) == 0 {
		if err := s.save(); err != nil {
			return Plan{}, err
		}
	}
	if err := s.run(ctx, actionSwap, plan.Steps, request.Force); err != nil {
		return Plan{}, err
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
		s.Progress.Note("continuing the swap that began at %s", pending.Time.Format(time.RFC3339))
		return pending.Changes, nil
	}
	s.Progress.Note("first rolling back, since %s", pending.unfinished())
	_, err := s.restore(ctx, s.reverse(), false)
	if err != nil && (s.journal.Pending != nil || ctx.Err() != nil) {
		return nil, err
	}
	if err != nil { // the swap may be the cure
		s.Progress.Note("%v", err)
	}
	return nil, nil
}
