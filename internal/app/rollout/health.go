package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// running is a component as its node last saw it. One that it did not see is not healthy.
func (r *run) running(name, component string) swap.Running {
	for _, running := range r.reports[name].Look.Running {
		if running.Component == component {
			return running
		}
	}
	return swap.Running{Component: component, Problem: "its agent has not seen it"}
}

// until repeats a check until it finds no problem. A failure, unlike a problem, cannot pass with time.
func until(ctx context.Context, limit time.Duration, check func() (problem, failure error)) error {
	for deadline := time.Now().Add(limit); ; {
		late := time.Now().After(deadline)
		problem, failure := check()
		if failure != nil {
			return failure
		}
		if problem == nil || late {
			return problem
		}
		if err := shared.Sleep(ctx, 2*pollInterval); err != nil {
			return err
		}
	}
}

// awaitHealth waits until every node is healthy at once, and fails at once if a changed component has restarted.
func (r *run) awaitHealth(ctx context.Context, limit time.Duration) error {
	return r.awaitHealthOf(ctx, limit, func(string) bool { return !r.AllowUnhealthy })
}

// awaitHealthOf leaves out the unchanged controller managers and schedulers of some nodes.
func (r *run) awaitHealthOf(ctx context.Context, limit time.Duration, whole func(node string) bool) error {
	return until(ctx, limit, func() (problem, failure error) {
		if err := r.look(ctx, r.Timeout, false, r.names()...); err != nil {
			return nil, err
		}
		var problems, failures []error
		for _, n := range r.plan.Nodes {
			problems, failures = append(problems, r.problemOf(ctx, n, whole(n.Name))), append(failures, r.failureOf(n))
		}
		return errors.Join(problems...), errors.Join(failures...)
	})
}

// problemOf asks less of a rollback, which must work on a control plane that a swap has broken.
// Its agents still restart no API server while another is down.
func (r *run) problemOf(ctx context.Context, n shared.Node, whole bool) error {
	report, isRollback := r.reports[n.Name], r.plan.Kind == shared.Rollback
	if report.Look.Error != "" {
		return fmt.Errorf("the health of %s cannot be checked: %s", n.Name, report.Look.Error)
	}
	var problems []error
	for _, running := range report.Look.Running {
		_, changed := report.Containers[running.Component]
		serves := running.Component == build.APIServer || running.Component == swap.Etcd
		// Such a server goes first, and no other restarts before it is back.
		curable := running.Component == build.APIServer && changesServer(n) && !changed
		if running.Problem == "" || !changed && (isRollback || !serves && !whole) || curable && r.AllowUnhealthy {
			continue
		}
		err := fmt.Errorf("%s on %s is not healthy: %s%s", running.Component, n.Name, running.Problem, running.LastExit)
		if (!serves || curable) && r.plan.Phase == shared.Checking {
			err = fmt.Errorf("%w\nRepair it first: a rollout judges its change by the health of the components.", err)
		}
		problems = append(problems, err)
	}
	if isRollback {
		return errors.Join(problems...)
	}
	found, err := r.client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err == nil {
		err = node{Node: *found}.checkReady()
	}
	return errors.Join(append(problems, err)...)
}

func (r *run) failureOf(n shared.Node) error {
	report := r.reports[n.Name]
	if report.Look.Error != "" || report.State != shared.OnTrial && report.State != shared.Kept {
		return nil
	}
	for _, c := range n.Changes {
		switch running := r.running(n.Name, c.Component); {
		case running.Image != c.To:
			return fmt.Errorf("something else has changed the image of %s on %s to %s", c.Component, n.Name, running.Image)
		case r.plan.Kind == shared.Rollback: // it need only be healthy: there is nothing better to go to
		case running.Container != report.Containers[c.Component] && (running.Container != "" || running.LastExit != ""):
			return fmt.Errorf("%s on %s has exited since its change%s", c.Component, n.Name, running.LastExit)
		}
	}
	return nil
}

// awaitBack checks a way back by what the nodes run, and not by what their agents remember.
func (r *run) awaitBack(ctx context.Context, names []string) error {
	return until(ctx, blip, func() (problem, failure error) {
		if err := r.look(ctx, r.Timeout, false, names...); err != nil {
			return nil, err
		}
		var problems []error
		for _, name := range names {
			if r.reports[name].State == "" {
				return nil, fmt.Errorf("%s has lost its record of this rollout\nCheck --state-dir, or run `kubecarry node status` there.", name)
			}
			for _, c := range r.plan.Node(name).Changes {
				if running := r.running(name, c.Component); running.Problem != "" {
					problems = append(problems, fmt.Errorf("%s on %s is not healthy: %s", c.Component, name, running.Problem))
				} else if running.Image != c.From {
					problems = append(problems, fmt.Errorf("%s on %s runs %s, not %s", c.Component, name, running.Image, c.From))
				}
			}
		}
		return errors.Join(problems...), nil
	})
}

// awaitMirrors waits until the API shows what the agents have seen, as `cluster status` goes by that.
func (r *run) awaitMirrors(ctx context.Context, planned []shared.Node) error {
	err := until(ctx, r.Timeout, func() (problem, failure error) {
		nodes, err := survey(ctx, r.client)
		for _, n := range nodes {
			i := slices.IndexFunc(planned, func(p shared.Node) bool { return p.Name == n.Name })
			if slices.Contains(r.plan.Skipped, n.Name) {
				continue
			}
			if i < 0 {
				return nil, fmt.Errorf("%s has joined the control plane meanwhile, and is not changed", n.Name)
			}
			for _, c := range planned[i].Changes {
				if m, found := n.components[c.Component]; !found || !c.IsMade(m) || checkPod(m) != nil {
					err = fmt.Errorf("the kubelet of %s does not report that the changed %s is ready", n.Name, c.Component)
				}
			}
		}
		return err, nil
	})
	if err != nil {
		return fmt.Errorf("the rollout has ended, but %w\nSee: %s", err, r.Hints.plain("status"))
	}
	return nil
}

// awaitServers is a rollback's last check. It has passed over API servers that it did not change, and one of those may be down.
func (r *run) awaitServers(ctx context.Context) error {
	err := until(ctx, min(r.Timeout, 2*blip), func() (problem, failure error) {
		nodes, err := survey(ctx, r.client)
		if err != nil {
			return err, nil
		}
		addresses, err := listServers(ctx, r.client, nodes)
		if err != nil {
			return err, nil
		}
		var problems []error
		for _, n := range nodes {
			err := n.checkReady()
			if err != nil && slices.Contains(r.SkipNodes, n.Name) {
				continue
			}
			if err = cmp.Or(err, n.checkServer(addresses)); err != nil {
				problems = append(problems, fmt.Errorf("%s on %s is not healthy: %w", build.APIServer, n.Name, err))
			}
		}
		return errors.Join(problems...), nil
	})
	if err != nil {
		return fmt.Errorf("the rollback has ended, but %w\nAnother rollback may go further back. See: %s", err, r.Hints.plain("status"))
	}
	return nil
}

func (n node) checkServer(addresses []string) error {
	m, found := n.components[build.APIServer]
	switch {
	case !found:
		return errors.New("it has no mirror pod")
	case n.hasLeft(addresses):
		return errHasLeft
	}
	return checkPod(m)
}

var errHasLeft = errors.New("it is not among the endpoints of the Service kubernetes")
