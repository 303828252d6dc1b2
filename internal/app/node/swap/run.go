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
)

// run takes the steps of a swap or a set, one component at a time, and fills in their outcomes.
// If any component fails before the last has settled, it undoes them all.
func (s *session) run(ctx context.Context, action string, steps []Step, force bool) error {
	m, err := s.watchBefore(ctx, steps)
	if err != nil {
		return err
	}
	changes := changesOf(steps)
	if len(changes) == 0 {
		return m.finish(ctx, steps)
	}
	if err := s.prepareWayBack(ctx, changes, force); err != nil {
		return err
	}
	if err := s.begin(action, changes); err != nil {
		return err
	}
	if action == actionSwap {
		err = s.keep(ctx)
	}
	if err == nil {
		err = m.carryOut(ctx, action, steps)
	}
	if err != nil {
		return s.undo(ctx, action, err)
	}
	if action == actionSwap {
		for _, c := range changes {
			s.journal.rewind(c.Component, c.From) // past the swaps that an upgrade or a hand has replaced
		}
		s.journal.Swaps = append(s.journal.Swaps, *s.journal.Pending)
	}
	s.journal.Pending = nil
	s.pin(ctx)
	if err := s.save(); err != nil {
		return fmt.Errorf("the changed components run and are healthy, but %w\nFix that, and run this again.", err)
	}
	return nil
}

// watchBefore starts to watch the components that must stay healthy: those that are healthy now, and those that a step
// leaves as they are. One that is unhealthy and about to be changed is watched from then on.
func (s *session) watchBefore(ctx context.Context, steps []Step) (*monitor, error) {
	m := &monitor{session: s}
	for _, component := range Components {
		manifest, err := s.find(component)
		i := slices.IndexFunc(steps, func(step Step) bool { return step.Component == component })
		if err != nil {
			if i >= 0 {
				return nil, err
			}
			continue
		}
		w := &watch{component: component, since: time.Now(), unasked: i < 0}
		seen := s.observe(ctx, s.runtime, manifest)
		problem := seen.problem
		if problem == nil {
			w.settled, problem = seen.current.ID, seen.recentCrash()
		}
		if i >= 0 && errors.Is(problem, errNoAccess) {
			return nil, fmt.Errorf("the health of %s cannot be checked: %w\nNothing was changed. Give its container an httpGet probe.", component, problem)
		}
		if problem != nil {
			s.Progress.Note("%s is not healthy now: %v", component, problem)
		}
		if problem == nil || i >= 0 && !steps[i].Changed {
			m.add(w)
		}
	}
	return m, ctx.Err()
}

// prepareWayBack writes all that undoing the changes will need, so that a disk that fills meanwhile cannot block it.
func (s *session) prepareWayBack(ctx context.Context, changes []Change, force bool) error {
	// Not wrapped: the advice for a full disk is about a build's folders.
	noRoom := func(err error) error {
		return errors.New("cannot write the files that a rollback would need: " + err.Error() + "\nNo manifest was changed. Fix that, and run this again.")
	}
	for _, c := range changes {
		m, err := s.find(c.Component)
		if err != nil {
			return err
		}
		back, err := c.apply(m)
		if err == nil {
			back, err = c.reversed().apply(back)
		}
		if err != nil {
			return err
		}
		if err := m.Reserve(back.Text); err != nil {
			return noRoom(err)
		}
		if c.isMade(m) { // by a swap that was killed
			continue
		}
		if err := s.checkStartable(ctx, m, m.Image()); err != nil && !force {
			if c.From == c.To {
				return fmt.Errorf("%s could not start again: %w\nLoad that image first.", c.Component, err)
			}
			return fmt.Errorf("%s could not be rolled back: %w\nLoad that image into the node's container runtime, so that a rollback can use it.", c.Component, err)
		}
		if m.Container().ImagePullPolicy == corev1.PullAlways {
			s.Progress.Note("%s has imagePullPolicy: Always, so the kubelet needs the registry, and credentials of its own, at every start", m.Path)
		}
		if c.From != c.To {
			if err := writeFile(filepath.Join(s.State, backupDir, filepath.Base(m.Path)), m.Text); err != nil {
				return noRoom(err)
			}
		}
	}
	undone := s.journal
	undone.Pending = nil
	if err := undone.write(s.spareJournalPath()); err != nil {
		return noRoom(err)
	}
	return ctx.Err()
}

func (m *monitor) carryOut(ctx context.Context, action string, steps []Step) error {
	for _, step := range steps {
		if !step.Changed {
			continue
		}
		m.Progress.Stage("%s %s", map[string]string{actionSwap: "swapping", actionSet: "changing"}[action], step.Component)
		w, err := m.put(ctx, step.Change)
		if err != nil {
			return err
		}
		m.Progress.Stage("waiting for %s to be healthy", step.Component)
		if err := m.await(ctx, m.add(w)); err != nil {
			return err
		}
	}
	// Those that lost their lease with the API server must return.
	m.Progress.Stage("checking the control plane as a whole")
	return m.finish(ctx, steps)
}

// put makes a change, unless a swap that was killed has made it already.
func (s *session) put(ctx context.Context, c Change) (*watch, error) {
	w := &watch{component: c.Component, change: &c, since: s.journal.Pending.Time}
	before, err := s.find(c.Component)
	if err != nil || c.isMade(before) {
		return w, err
	}
	w.old = oldContainerOf(ctx, s.observe(ctx, s.runtime, before))
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	edited, err := c.apply(before)
	if err != nil {
		return nil, err
	}
	w.since = time.Now()
	return w, before.Replace(edited.Text)
}

// finish waits for every component, and gives each step its outcome.
func (m *monitor) finish(ctx context.Context, steps []Step) error {
	if err := m.await(ctx, m.watches...); err != nil {
		return err
	}
	for _, w := range m.watches {
		if w.old.id == "" { // there was no service to interrupt
			w.outcome.Downtime, w.outcome.Leaderless = 0, 0
		}
		if i := slices.IndexFunc(steps, func(step Step) bool { return step.Component == w.component }); i >= 0 {
			steps[i].Outcome = w.outcome
		}
		if w.outcome.Crashes > 0 {
			m.Progress.Note("%s exited %d time(s) before it became healthy", w.component, w.outcome.Crashes)
		}
		switch w.outcome.Role {
		case Standby:
			m.Progress.Note("%s is a standby, because %s is the leader, so most of its code has not run here yet", w.component, w.election.holder)
		case UnknownRole:
			m.Progress.Note("%s is assumed to be a standby: whether another node leads was not checked", w.component)
		}
	}
	return nil
}

// undo puts back every manifest of what is pending, and adds to the cause how that went.
func (s *session) undo(ctx context.Context, action string, cause error) error {
	interrupted := ctx.Err() != nil
	if first, _, _ := strings.Cut(cause.Error(), "\n"); !interrupted {
		s.Progress.Note("rolling back: %s", first)
	}
	s.Timeout = max(s.Timeout, DefaultTimeout) // a short one was meant for the new image
	result, err := s.restore(ctx, s.reverse(), false)
	switch {
	case ctx.Err() != nil:
		if !interrupted { // Ctrl-C came during the rollback, and must not cost the log
			s.Progress.Note("%v", cause)
		}
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("%s\nThe %s failed, and the node could not be restored: %s", cause.Error(), nounOf(action), err.Error())
	case len(result.conflicts) > 0:
		return fmt.Errorf("%s\nThe %s was rolled back only in part: %s. These components are healthy: %s.",
			cause.Error(), nounOf(action), result.describeConflicts(), result.checked())
	}
	return fmt.Errorf("%s\nThe %s was rolled back. These components are healthy again: %s.", cause.Error(), nounOf(action), result.checked())
}
