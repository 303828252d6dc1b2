package swap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// undoPullTimeout bounds the search for an old image while a component may be down.
	undoPullTimeout = 30 * time.Second
	// interruptGrace is how long the runtime may hold up the way back after Ctrl-C.
	interruptGrace = 3 * time.Second
)

// restoration is what a way back has done.
type restoration struct {
	steps     []Step
	conflicts []conflictError // manifests that were left alone
}

func (r restoration) describeConflicts() string {
	var all []string
	for _, conflict := range r.conflicts {
		all = append(all, conflict.Error()+", so it was left as it is")
	}
	return strings.Join(all, "; ")
}

func (r restoration) checked() string {
	var all []string
	for _, step := range r.steps {
		all = append(all, step.Component)
	}
	for _, conflict := range r.conflicts {
		all = append(all, conflict.manifest.Component)
	}
	return strings.Join(all, ", ")
}

// wayBack gives the changes that undo or finish an entry that is pending.
func (e entry) wayBack() []Change {
	changes := slices.Clone(e.Changes)
	for i, c := range changes {
		if e.Action != actionRollback {
			changes[i] = c.reversed()
		}
	}
	return changes
}

// reverse turns what is pending into a rollback. If the journal cannot be written, the manifests matter more.
func (s *session) reverse() []Change {
	changes := s.journal.Pending.wayBack()
	if s.journal.Pending.Action != actionRollback {
		if err := s.begin(actionRollback, changes); err != nil {
			s.Progress.Note("%v", err)
		}
	}
	return changes
}

// restore carries out the pending rollback. It writes every manifest before it waits for any, even if ctx has ended:
// a component cannot be healthy while the API server is not. The rollback stays pending if a manifest is not back.
func (s *session) restore(ctx context.Context, changes []Change, imagesChecked bool) (r restoration, err error) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, cancel) })()

	m := &monitor{session: s, patient: true}
	var failures []error
	for _, c := range changes {
		w := &watch{component: c.Component, change: &c, since: time.Now()}
		step, err := s.putBack(grace, w, imagesChecked)
		if conflict, is := errors.AsType[conflictError](err); is {
			s.Progress.Note("%v, so it was left as it is", err)
			r.conflicts = append(r.conflicts, conflict)
			continue
		}
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if len(c.Switches) == 0 {
			s.journal.rewind(c.Component, c.To)
		}
		r.steps = append(r.steps, step)
		m.add(w)
	}
	if len(failures) > 0 {
		err := errors.New(errors.Join(failures...).Error() + "\nFix that, then run: kubecarry node rollback")
		if ctx.Err() != nil { // an interrupted command shows no error
			s.Progress.Note("%v", err)
		}
		return r, err
	}
	back := "every manifest is back"
	if len(r.conflicts) > 0 {
		back = r.describeConflicts() + ". The other manifests are back"
	}
	if s.runtime == nil {
		s.Progress.Note("the components' health cannot be checked, because the container runtime does not answer")
	} else if err = m.checkRestored(ctx, r); err != nil {
		err = fmt.Errorf("%s, but %w", strings.Replace(back, "every manifest is", "the manifests are", 1), err)
	}
	if ctx.Err() != nil {
		s.Progress.Note("%s. Their health was not checked: check that the components come back with `kubecarry node status`", back)
	}
	s.journal.Pending = nil
	s.pin(grace)
	if saveErr := s.save(); saveErr != nil && os.Rename(s.spareJournalPath(), s.journalPath()) != nil {
		return r, errors.Join(err, fmt.Errorf("%s, but %w", back, saveErr))
	}
	s.sweep()
	return r, err
}

// checkRestored waits for the components that were put back. Those that something else has changed get one look.
func (m *monitor) checkRestored(ctx context.Context, r restoration) error {
	m.Progress.Stage("waiting for the old images to be healthy")
	failures := []error{m.finish(ctx, r.steps)}
	for _, conflict := range r.conflicts {
		manifest, err := m.find(conflict.manifest.Component)
		if err == nil {
			err = m.observe(ctx, m.runtime, manifest).problem
		}
		if err != nil {
			failures = slices.Insert(failures, 0, fmt.Errorf("%s is not healthy: %w", conflict.manifest.Component, err))
		}
	}
	return errors.Join(failures...)
}

func (s *session) putBack(ctx context.Context, w *watch, imageChecked bool) (Step, error) {
	c := *w.change
	m, err := s.find(c.Component)
	if err != nil {
		return Step{}, err
	}
	step, edited, err := c.step(m)
	if err != nil || !step.Changed {
		return step, err
	}
	if s.runtime != nil {
		seen := s.observe(ctx, s.runtime, m)
		w.old = oldContainerOf(ctx, seen)
		if seen.answered && !imageChecked && c.From != c.To {
			brief, cancel := context.WithTimeout(ctx, undoPullTimeout)
			defer cancel()
			// A component that works is not given up for an image that cannot start.
			if err := s.checkStartable(brief, m, c.To); errors.As(err, new(pullError)) && seen.problem == nil {
				return Step{}, fmt.Errorf("%s stays on the new image, since %w", c.Component, err)
			}
		}
	}
	s.Progress.Stage("putting back %s", c.Component)
	return step, m.Restore(edited.Text)
}
