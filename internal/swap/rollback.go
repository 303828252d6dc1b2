package swap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Rollback says how far to go back.
type Rollback struct {
	Components []string // each goes back by one swap; if none, those of the last swap
	All        bool     // go back to before the first swap
	Force      bool     // even with no runtime or no old image, or over an image that someone else put there
}

// Rollback puts back the images that the last swap replaced, and nothing else of the manifests.
// After a command that was killed, it undoes that swap or finishes that rollback, and goes no further.
func (n Node) Rollback(ctx context.Context, request Rollback) ([]Step, error) {
	s, err := n.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if s.journal.Pending == nil && len(s.journal.Swaps) == 0 {
		return []Step{}, nil
	}
	if err := s.connect(ctx); err != nil && !request.Force {
		return nil, fmt.Errorf("%w\nTo change the manifests without it, add --force.", err)
	}
	steps := []Step{}
	if pending := s.journal.Pending; pending != nil {
		s.Progress.Note("the %s that began at %s did not end", pending.Action, pending.Time.Format(time.RFC3339))
		if steps, err = s.restore(ctx, s.reversal()); err != nil || !request.All {
			return steps, err
		}
	}
	changes, err := s.wayBack(ctx, request)
	if err != nil || len(changes) == 0 {
		return steps, err
	}
	if err := s.begin(actionRollback, changes); err != nil {
		if !request.Force {
			return nil, fmt.Errorf("%w\nTo roll back all the same, add --force.", err)
		}
		s.Progress.Note("%v", err)
	}
	more, err := s.restore(ctx, restoration{changes: changes, checked: true})
	return append(steps, more...), err
}

// wayBack works out a rollback, and checks all of it before any of it is done.
func (s *session) wayBack(ctx context.Context, request Rollback) (changes []Change, err error) {
	for _, component := range Components {
		history := s.journal.history(component)
		switch {
		case len(history) == 0:
			continue
		case len(request.Components) > 0:
			if !slices.Contains(request.Components, component) {
				continue
			}
		case !request.All:
			last := s.journal.Swaps[len(s.journal.Swaps)-1]
			if !slices.ContainsFunc(last.Changes, func(c Change) bool { return c.Component == component }) {
				continue
			}
		}
		m, err := s.find(component)
		if err != nil {
			return nil, err
		}
		c := Change{component, m.Image(), history[len(history)-1].From}
		if request.All || m.Image() == history[0].From { // an upgrade or a hand has put back the first image
			c.To = history[0].From
		}
		ours := c.From == c.To || slices.ContainsFunc(history, func(h Change) bool { return h.To == c.From })
		switch now, then := versionOf(c.From), versionOf(c.To); {
		case !ours && then.known() && then.olderThan(now):
			return nil, fmt.Errorf("%s was upgraded to %s after the swap, and a rollback would put the older %s over it\n"+
				"For the stock image of that version, run kubeadm upgrade again without our patches. "+
				"To drop the record of the swap: kubecarry node rollback --forget", m.Path, now, then)
		case !ours && !request.Force:
			return nil, fmt.Errorf("%w\nTo put back %s all the same, add --force.", foreignError{m}, c.To)
		}
		if c.From != c.To {
			if _, err := m.WithImage(c.To); err != nil {
				return nil, err
			}
			if err := s.checkStartable(ctx, m, c.To); err != nil && !request.Force {
				return nil, fmt.Errorf("%s cannot be rolled back: %w\nNothing was changed. Load that image, or add --force.", component, err)
			}
		}
		changes = append(changes, c)
	}
	return changes, ctx.Err()
}

// restoration is a way back.
type restoration struct {
	changes []Change
	checked bool // their images were looked for
}

// reversal turns what is pending into a rollback. If the journal cannot be written, the manifests matter more.
func (s *session) reversal() restoration {
	changes := slices.Clone(s.journal.Pending.Changes)
	if s.journal.Pending.Action == actionSwap {
		for i, c := range changes {
			changes[i].From, changes[i].To = c.To, c.From
		}
		if err := s.begin(actionRollback, changes); err != nil {
			s.Progress.Note("%v", err)
		}
	}
	return restoration{changes: changes}
}

// restore carries out the pending rollback. It writes every manifest before it waits for any, even if ctx has ended:
// a component cannot be healthy while the API server is not. The rollback stays pending if a manifest is not back.
func (s *session) restore(ctx context.Context, r restoration) ([]Step, error) {
	always := context.WithoutCancel(ctx)
	var steps []Step
	var watches []watch
	var failures []error
	for _, c := range r.changes {
		old := s.leaving(always, c)
		step, err := s.putBack(always, c, r.checked)
		if errors.As(err, new(foreignError)) {
			s.Progress.Note("%v, which stays", err)
			continue
		}
		if err != nil {
			failures = append(failures, err)
			continue
		}
		s.journal.rewind(c.Component, c.To)
		steps, watches = append(steps, step), append(watches, watch{component: c.Component, old: old})
	}
	if len(failures) > 0 {
		err := errors.New(errors.Join(failures...).Error() + "\nMend that, then run: kubecarry node rollback")
		if ctx.Err() != nil { // an interrupted command shows no error
			s.Progress.Note("%v", err)
		}
		return steps, err
	}
	var unhealthy error
	if s.runtime == nil {
		s.Progress.Note("with no container runtime to ask, nothing tells whether the components are healthy")
	} else {
		s.Progress.Stage("waiting for the old images to be healthy")
		if unhealthy = s.awaitAll(ctx, watches); unhealthy != nil {
			unhealthy = fmt.Errorf("the manifests are back, but %w", unhealthy)
		}
	}
	if ctx.Err() != nil {
		s.Progress.Note("every manifest is back. See the components return with: kubecarry node status")
	}
	s.journal.Pending = nil
	s.pin(always)
	return steps, errors.Join(unhealthy, s.save())
}

// undoPullTimeout bounds the search for an old image while a component may be down.
const undoPullTimeout = 30 * time.Second

func (s *session) putBack(ctx context.Context, c Change, checked bool) (Step, error) {
	m, err := s.find(c.Component)
	if err != nil {
		return Step{}, err
	}
	step, err := stepTo(m, c.To)
	if err != nil || !step.Changed {
		return step, err
	}
	if m.Image() == c.From && !checked && s.runtime != nil {
		brief, cancel := context.WithTimeout(ctx, undoPullTimeout)
		defer cancel()
		// A component that works is not given up for an image that cannot start.
		if err := s.checkStartable(brief, m, c.To); err != nil && look(ctx, s.runtime, m).problem == nil {
			return Step{}, fmt.Errorf("%s stays on the new image, since %w", c.Component, err)
		}
	}
	s.Progress.Stage("putting back %s", c.Component)
	return step, s.put(c)
}

// awaitAll waits for several components at once, and tells of each that fails.
func (s *session) awaitAll(ctx context.Context, watches []watch) error {
	var group sync.WaitGroup
	failures := make([]error, len(watches))
	for i, w := range watches {
		group.Go(func() { _, _, failures[i] = s.await(ctx, w) })
	}
	group.Wait()
	return errors.Join(failures...)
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
