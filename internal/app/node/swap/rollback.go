package swap

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
)

// Rollback says how far to go back.
type Rollback struct {
	Components []string // each goes back by one swap; if none, those of the last swap
	All        bool     // go back to before the first swap
	Force      bool     // even with no runtime or no old image, or over an image that someone else put there
	DryRun     bool
}

// Rollback puts back the images that the last swap replaced, and nothing else of the manifests.
// After a command that was killed, it undoes that swap or finishes that rollback, and goes no further.
func (n Node) Rollback(ctx context.Context, request Rollback) ([]Step, error) {
	if request.DryRun {
		return n.previewRollback(request)
	}
	s, err := n.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	steps := []Step{}
	if s.journal.Pending == nil && len(s.journal.Swaps) == 0 {
		return steps, nil
	}
	if err := s.connect(ctx); err != nil && (!request.Force || ctx.Err() != nil) {
		return nil, fmt.Errorf("%w\nA rollback needs the container runtime, to check that the old images are there. Start it, and run this again.", err)
	}
	if pending := s.journal.Pending; pending != nil {
		s.Progress.Note("%s", pending.unfinished())
		done, err := s.restore(ctx, s.reverse(), false)
		if steps = append(steps, done.steps...); err != nil || !request.All {
			return steps, err
		}
	}
	planned, err := s.journal.planRollback(request, s.find)
	if err != nil || len(planned) == 0 {
		return steps, err
	}
	var changes []Change
	for _, step := range planned {
		if changes = append(changes, step.Change); !step.Changed {
			continue
		}
		m, err := s.find(step.Component)
		if err == nil {
			err = s.checkStartable(ctx, m, step.To)
		}
		if err != nil && (!request.Force || ctx.Err() != nil) {
			return nil, fmt.Errorf("%s cannot be rolled back: %w\nNothing was changed. Load that image into the node's container runtime, and run this again.", step.Component, err)
		}
	}
	if err := s.begin(actionRollback, changes); err != nil {
		if !request.Force {
			return nil, fmt.Errorf("%w\nThe rollback has not begun, because it could not be recorded. Fix that, and run this again.", err)
		}
		s.Progress.Note("%v", err)
	}
	done, err := s.restore(ctx, changes, true)
	return append(steps, done.steps...), err
}

// previewRollback gives the steps that Rollback would take. It writes nothing, and does not ask the runtime.
func (n Node) previewRollback(request Rollback) ([]Step, error) {
	j, err := n.readJournal()
	if err != nil {
		return nil, err
	}
	steps, edited := []Step{}, map[string]staticpod.Manifest{}
	find := func(component string) (staticpod.Manifest, error) {
		if m, found := edited[component]; found {
			return m, nil
		}
		return n.find(component)
	}
	if j.Pending != nil {
		n.Progress.Note("%s", j.Pending.unfinished())
		for _, c := range j.Pending.wayBack() {
			m, err := find(c.Component)
			if err != nil {
				return nil, err
			}
			step, m, err := c.step(m)
			if errors.As(err, new(conflictError)) {
				n.Progress.Note("%v, so it was left as it is", err)
				continue
			}
			if err != nil {
				return nil, err
			}
			if steps, edited[c.Component] = append(steps, step), m; len(c.Switches) == 0 {
				j.rewind(c.Component, c.To)
			}
		}
		if !request.All {
			return steps, nil
		}
	}
	more, err := j.planRollback(request, find)
	return append(steps, more...), err
}

// planRollback works out a rollback of the swaps that are in force.
func (j journal) planRollback(request Rollback, find func(string) (staticpod.Manifest, error)) (steps []Step, err error) {
	for _, component := range Components {
		history := j.history(component)
		switch {
		case len(history) == 0:
			continue
		case len(request.Components) > 0:
			if !slices.Contains(request.Components, component) {
				continue
			}
		case !request.All:
			last := j.Swaps[len(j.Swaps)-1]
			if !slices.ContainsFunc(last.Changes, func(c Change) bool { return c.Component == component }) {
				continue
			}
		}
		m, err := find(component)
		if err != nil {
			return nil, err
		}
		c := Change{Component: component, From: m.Image(), To: history[len(history)-1].From}
		if request.All || m.Image() == history[0].From { // an upgrade or a hand has put back the first image
			c.To = history[0].From
		}
		ours := c.From == c.To || slices.ContainsFunc(history, func(h Change) bool { return h.To == c.From })
		switch now, then := versionOf(c.From), versionOf(c.To); {
		case !ours && then.known() && then.olderThan(now):
			return nil, fmt.Errorf("%s was upgraded to %s after the swap, and a rollback would put the older %s over it\n"+
				"For the stock image of that version, run kubeadm upgrade again without kubecarry's patch files. "+
				"To drop the record of the swap: kubecarry node rollback --forget", m.Path, now, then)
		case !ours && !request.Force:
			return nil, fmt.Errorf("%w\nFind out what changed it. If the old image is still the right one, put %s into the manifest, and run this again.",
				conflictError{m, c}, c.To)
		}
		step, _, err := c.step(m)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// Forget drops the record of every swap, and releases the images that were kept for them. No manifest changes.
func (n Node) Forget(ctx context.Context) error {
	s, err := n.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.journal.Swaps, s.journal.Pending, s.journal.Staged = nil, nil, nil
	s.pin(ctx)
	return s.save()
}
