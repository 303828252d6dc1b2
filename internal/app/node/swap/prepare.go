package swap

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
	"github.com/kubecarry/kubecarry/patches"
)

// A rollout splits each command in two, so that it can check every node before it changes any.

// Prepared is a command that has made its checks, and has its images on the node.
type Prepared struct {
	Steps []Step
	// Run makes the changes of Steps, or fails if the manifests no longer call for just those. It needs no registry.
	Run func(context.Context) ([]Step, error)
}

// Verified is a component's image that has passed the gate.
type Verified struct {
	Component string
	Image     string // as a manifest will name it
	Signed    images.Signed
	Patches   []patches.Patch
	Switches  []Switch
}

// Verify chooses the images as a swap would on a node that runs the version, and puts them through the gate.
func (s Source) Verify(ctx context.Context, running Version) (all []Verified, err error) {
	err = s.with(ctx, running, func(o offer) error {
		for _, t := range o.targets {
			all = append(all, Verified{t.component, t.image(), t.signed, t.patches, t.switches()})
		}
		return nil
	})
	return all, err
}

// PrepareSwap is the first half of Swap, for images in a registry. A dry run pulls nothing.
func (n Node) PrepareSwap(ctx context.Context, request Request) (Prepared, error) {
	folder, err := staticpod.Read(n.Manifests)
	if err != nil {
		return Prepared{}, err
	}
	running, err := runningVersion(folder, request.Components)
	if err != nil {
		return Prepared{}, err
	}
	var o offer
	if err := request.with(ctx, running, func(verified offer) error { o = verified; return nil }); err != nil {
		return Prepared{}, err
	}
	if o.local {
		return Prepared{}, fmt.Errorf("%s is a file on this node, and a rollout takes its images from a registry", request.From)
	}
	plan := func() ([]Step, error) {
		p, err := n.plan(o, request)
		return p.Steps, err
	}
	steps, err := plan()
	if err != nil {
		return Prepared{}, err
	}
	if err := n.checkKubelet(o); err != nil && !request.Force {
		return Prepared{}, err
	}
	err = n.prepare(ctx, request.DryRun, func(s *session) error {
		if err := s.fetch(ctx, o); err != nil {
			return err
		}
		if err := s.checkImages(ctx, steps, func(c Change) string { return c.From }); err != nil && !request.Force {
			return fmt.Errorf("%w\nLoad that image into the node's container runtime, so that a rollback can use it.", err)
		}
		s.journal.recordSwitches(o)
		return s.save()
	})
	return Prepared{steps, func(ctx context.Context) ([]Step, error) {
		return n.runPrepared(ctx, steps, plan, func(s *session, steps []Step) error {
			if err := s.fetch(ctx, o); err != nil { // they are not pinned until the swap begins
				return err
			}
			return s.run(ctx, actionSwap, steps, request.Force)
		})
	}}, err
}

// PrepareSet is the first half of Set.
func (n Node) PrepareSet(ctx context.Context, request SetRequest) (Prepared, error) {
	plan := func() ([]Step, error) {
		j, err := n.readJournal()
		if err != nil {
			return nil, err
		}
		return n.planSet(j, request)
	}
	steps, err := plan()
	if err == nil {
		err = n.prepare(ctx, request.DryRun, func(s *session) error { return s.checkImages(ctx, steps, func(c Change) string { return c.To }) })
	}
	return Prepared{steps, func(ctx context.Context) ([]Step, error) {
		return n.runPrepared(ctx, steps, plan, func(s *session, steps []Step) error { return s.run(ctx, actionSet, steps, false) })
	}}, err
}

// PrepareRollback is the first half of Rollback. Given a revision, it is about those of the request's components, or of all,
// that run it, whichever swaps brought them.
func (n Node) PrepareRollback(ctx context.Context, request Rollback, only Version) (Prepared, error) {
	if only.patched() && len(request.Components) == 0 {
		request.Components = Components
	}
	steps, err := n.previewRollback(request)
	steps = slices.DeleteFunc(steps, func(step Step) bool { return only.patched() && versionOf(step.From) != only })
	if err == nil {
		err = n.prepare(ctx, request.DryRun, func(s *session) error {
			if err := s.checkImages(ctx, steps, func(c Change) string { return c.To }); err != nil && !request.Force {
				return fmt.Errorf("%w\nLoad that image into the node's container runtime, and run this again.", err)
			}
			return nil
		})
	}
	return Prepared{steps, func(ctx context.Context) ([]Step, error) { return n.PutBack(ctx, changesOf(steps)) }}, err
}

// prepare refuses a node with unfinished work, and then runs work unless this is a dry run.
func (n Node) prepare(ctx context.Context, dryRun bool, work func(*session) error) error {
	j, err := n.readJournal()
	switch {
	case err != nil:
		return err
	case j.Pending != nil:
		return fmt.Errorf("%s\nRoll it back first, on that node: kubecarry node rollback", j.Pending.unfinished())
	case dryRun:
		return nil
	}
	return n.connected(ctx, work)
}

func (n Node) connected(ctx context.Context, work func(*session) error) error {
	s, err := n.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.connect(ctx); err != nil {
		return err
	}
	return work(s)
}

// checkImages makes sure that the kubelet could start one image of each step that changes something.
func (s *session) checkImages(ctx context.Context, steps []Step, image func(Change) string) error {
	for _, c := range changesOf(steps) {
		m, err := s.find(c.Component)
		if err == nil {
			err = s.checkStartable(ctx, m, image(c))
		}
		if err != nil {
			return fmt.Errorf("%s could not be rolled back or started again: %w", c.Component, err)
		}
	}
	return nil
}

func (n Node) runPrepared(ctx context.Context, promised []Step, plan func() ([]Step, error), run func(*session, []Step) error) (steps []Step, err error) {
	err = n.connected(ctx, func(s *session) (err error) {
		if s.journal.Pending != nil {
			return errors.New(s.journal.Pending.unfinished())
		}
		if steps, err = plan(); err != nil {
			return err
		}
		if !SameChanges(changesOf(steps), changesOf(promised)) {
			return errors.New("something else has changed the manifests since the plan was made")
		}
		// One that stays as it is need only be no worse than before.
		steps = slices.DeleteFunc(steps, func(step Step) bool { return !step.Changed })
		return run(s, steps)
	})
	return steps, err
}

// ChangesOf lists the changes of those steps that make one.
func ChangesOf(steps []Step) []Change { return changesOf(steps) }

// SameChanges reports whether two lists are equal.
func SameChanges(a, b []Change) bool {
	return slices.EqualFunc(a, b, func(a, b Change) bool {
		return a.Component == b.Component && a.From == b.From && a.To == b.To && slices.Equal(a.Switches, b.Switches)
	})
}

// Reversed gives the changes that undo these.
func Reversed(changes []Change) []Change { return entry{Changes: changes}.wayBack() }

// PutBack makes changes that undo a swap or a set, however far that had come, and waits for health.
// It can be repeated: what is back already is only checked.
func (n Node) PutBack(ctx context.Context, changes []Change) (steps []Step, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	err = n.connected(ctx, func(s *session) error {
		if pending := s.journal.Pending; pending != nil && slices.ContainsFunc(pending.wayBack(), func(c Change) bool {
			return !slices.ContainsFunc(changes, func(ours Change) bool { return SameChanges([]Change{c}, []Change{ours}) })
		}) {
			return fmt.Errorf("%s\nRoll it back first, on that node: kubecarry node rollback", pending.unfinished())
		}
		s.Timeout = max(s.Timeout, DefaultTimeout) // a short one was meant for the new image
		if err := s.begin(actionRollback, changes); err != nil {
			s.Progress.Note("%v", err) // the manifests matter more
		}
		done, err := s.restore(ctx, changes, false)
		if steps = done.steps; err == nil && len(done.conflicts) > 0 {
			return errors.New(done.describeConflicts())
		}
		return err
	})
	return steps, err
}
