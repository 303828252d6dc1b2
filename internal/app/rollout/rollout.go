// Package rollout takes a swap, a change of switches or a rollback over a whole control plane, one node at a time.
// It runs on a workstation. An agent on each node does the work, and all that must outlast the process is in a ConfigMap.
package rollout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/patches"
)

// Request is a rollout that the user asks for.
type Request struct {
	Kind    shared.Kind
	Command string // the words that decide what it does
	Images  *Images
	Hints   Hints
	InFleet bool

	RestartAll bool         // for a swap: even components that would not differ
	All        bool         // for a rollback: to before the first swap
	Undo       swap.Version // for a rollback: only the components that run this
	Components []string     // for a rollback: only these
	SkipNodes  []string     // for a rollback or a set: those to leave out if they are not ready
	Forget     bool         // for a rollback: change nothing, but drop an unfinished rollout

	// Args and Env are what the user's command line adds to an agent's.
	Args       []string
	Env        []corev1.EnvVar
	PullSecret string

	Accept         []string // patches whose effect on this cluster the user accepts
	AllowDowntime  bool
	AllowUnhealthy bool
	DryRun         bool

	Soak        time.Duration // 0 for no trial of the canary
	WorkTimeout time.Duration // for the controllers to do a piece of work
	Timeout     time.Duration // for a component to become healthy
	Operator    string        // USER@HOST
}

// Result is what a rollout has done, or would do.
type Result struct {
	Version    string          `json:"version,omitempty"`
	Patches    []patches.Patch `json:"patches,omitempty"`
	AgentImage string          `json:"agentImage,omitempty"`
	Nodes      []NodeResult    `json:"nodes"`                   // in the order in which they change
	Undone     shared.Kind     `json:"undoneRollout,omitempty"` // the kind of an unfinished rollout that a rollback has undone

	// Swapped are the components that a swap changes or, if there are none, that an earlier swap to its version has changed.
	Swapped []string `json:"swappedComponents,omitempty"`
	// SwitchesBefore has NAME=VALUE for what a set changes or, if that is nothing, for what the same command has changed before.
	SwitchesBefore []string `json:"-"`
}

// NodeResult is one node's part in a Result.
type NodeResult struct {
	Name  string      `json:"name"`
	Steps []swap.Step `json:"components"` // only those that change
}

const (
	pollInterval = 250 * time.Millisecond
	// blip is how long a component may fail its probes before that counts, and how long a failed request is repeated.
	blip = 30 * time.Second
)

// run is one command on one cluster.
type run struct {
	Request
	config   *rest.Config
	client   *shared.Connection
	progress progress.Func
	identity string

	nodes      []node
	skipped    []node
	undone     []NodeResult // by undoing an unfinished rollout, before a rollback went further
	agentImage string
	plan       shared.Plan
	reports    map[string]shared.Report
	heard      map[string]time.Time // when each agent's report last changed
	tended     time.Time            // when the agents' pods were last looked at
	troubles   map[string]string    // what that showed, by node
	result     Result
}

// Run carries out the request, or goes on with it if an earlier command was cut short.
// If ctx ends, a node in mid-change finishes or rolls back by itself, and the rollout is left to be resumed.
func Run(ctx context.Context, config *rest.Config, request Request, report progress.Func) (Result, error) {
	client, err := shared.Connect(config)
	if err != nil {
		return Result{}, err
	}
	r := &run{Request: request, config: config, client: client, progress: report, heard: map[string]time.Time{}, troubles: map[string]string{}}
	r.identity, r.result.Nodes = fmt.Sprintf("%s (%s)", request.Operator, newID()), []NodeResult{}
	r.progress.Stage("checking permissions")
	if err := r.checkPermissions(ctx); err != nil {
		return Result{}, err
	}
	if r.nodes, err = survey(ctx, client); err != nil {
		return Result{}, err
	}
	switch {
	case !r.AllowDowntime:
	case len(r.nodes) == 1:
		r.Hints.Agents = append(slices.Clone(r.Hints.Agents), "--allow-downtime")
	case r.InFleet:
		r.AllowDowntime = false
		r.progress.Note("in a fleet, --allow-downtime is only for clusters with one control-plane node. To use it here, name this cluster alone")
	}
	for _, n := range r.nodes {
		if n.server == "" {
			continue
		}
		if err := client.AddServers(n.server); err != nil {
			return Result{}, err
		}
	}
	held, release, err := r.acquireLease(ctx)
	if err != nil {
		return Result{}, err
	}
	defer release()
	err = r.carryOut(held)
	if errors.Is(context.Cause(held), errTakenOver) || errors.Is(err, errTakenOver) {
		return Result{}, fmt.Errorf("%w\nTo see its state, run: %s", errTakenOver, r.Hints.plain("status"))
	}
	if err == nil && r.Kind == shared.Rollback && !r.DryRun && !r.Forget {
		err = r.awaitServers(ctx)
	}
	if ctx.Err() != nil {
		r.leave(ctx)
	}
	return r.result, err
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

func (r *run) carryOut(ctx context.Context) error {
	var state shared.State
	if err := r.retry(ctx, func() (err error) { state, err = shared.Read(ctx, r.client); return err }); err != nil {
		return err
	}
	if state.Plan != nil {
		if over, err := r.takeOver(ctx, state); over || err != nil {
			return err
		}
	}
	if r.Forget {
		r.progress.Note("no rollout is unfinished")
		return nil
	}
	changes, err := r.begin(ctx, state.Record)
	if err != nil || !changes || r.DryRun {
		if r.plan.Phase == shared.Checking && ctx.Err() == nil {
			err = errors.Join(err, r.end(ctx))
		}
		if err != nil && r.result.Undone != "" {
			return fmt.Errorf("%w\nThe unfinished %s was undone, and nothing else was changed.", err, r.result.Undone)
		}
		if err != nil {
			return fmt.Errorf("%w\nNo node was changed.", err)
		}
		return nil
	}
	return r.finish(ctx)
}

// takeOver deals with a rollout that an earlier command has left. If that is all there is to do, it says so.
func (r *run) takeOver(ctx context.Context, state shared.State) (over bool, err error) {
	found := *state.Plan
	same, undoes := found.Command == r.Command, r.Kind == shared.Rollback && found.Kind != shared.Rollback
	unfinished := found.Phase == shared.Rolling || found.Phase == shared.Undoing
	about := fmt.Sprintf("`%s`, which began at %s", found.Command, found.Began.Format(time.RFC3339))
	switch {
	case !unfinished, r.Forget:
	case r.DryRun, !same && !undoes:
		return true, fmt.Errorf("a rollout is unfinished: %s\n%s", about, r.Hints.wayOn(found))
	}
	if unfinished && !r.Forget {
		if err := r.checkSkipped(found); err != nil {
			return true, err
		}
		if err := r.verifyAgain(ctx, found, state.Record); err != nil {
			return true, fmt.Errorf("%w\nA rollout is unfinished: %s\n%s", err, about, r.Hints.wayOn(found))
		}
	}
	if err := r.adopt(ctx, found.ID); err != nil {
		return true, err
	}
	switch {
	case r.Forget:
		r.progress.Note("dropping %s. Nodes that it has already changed stay changed. See: %s", about, r.Hints.plain("status"))
		return true, r.end(ctx)
	case !unfinished:
		r.progress.Stage("removing what an earlier command has left")
		failure, ended := found.Failure, same && !r.DryRun && found.Phase == shared.Ended && found.Changed()
		if err := r.end(ctx); err != nil {
			return true, err
		}
		if ended && failure != "" && found.Kind == shared.Rollback {
			return true, fmt.Errorf("%s\nThat error ended %s. To try again, run:\n  %s", failure, about, r.restOfRollback())
		}
		if ended && failure != "" {
			return true, fmt.Errorf("%s\nThat error ended %s. To try again, run the same command.", failure, about)
		}
		// A second rollback would go further back.
		if ended && found.Kind == shared.Rollback {
			r.progress.Note("%s, has already finished", about)
			return true, nil
		}
		return false, nil
	case undoes:
		r.progress.Note("undoing %s", about)
		r.result.Undone = found.Kind
		if err := r.undoAll(ctx, errors.New("a rollback was asked for")); err != nil {
			return true, err
		}
		r.collect(true)
		if err := r.end(ctx); err != nil || !r.All && !r.stillRuns(r.Undo) {
			return true, err
		}
		r.undone = r.result.Nodes
		r.nodes, err = survey(ctx, r.client)
		return false, err
	}
	r.progress.Note("continuing %s", about)
	return true, r.finish(ctx)
}

// stillRuns reports whether a revision may run somewhere, by the agents' last look.
func (r *run) stillRuns(version swap.Version) bool {
	for _, name := range r.names() {
		for _, component := range swap.Components {
			if image := r.running(name, component).Image; version.Patched() && (image == "" || swap.VersionOf(image) == version) {
				return true
			}
		}
	}
	return false
}

// finish takes a rollout from wherever it is to its end: every node changed, or every node back.
func (r *run) finish(ctx context.Context) error {
	failure := errors.New(r.plan.Failure)
	if r.plan.Phase == shared.Rolling {
		failure = r.rollThroughOutages(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(failure, errTakenOver):
		return failure
	case errors.Is(failure, errCutOff):
		return fmt.Errorf("%w\nThe rollout is unfinished. %s", failure, r.Hints.wayOn(r.plan))
	case failure == nil:
		r.collect(false)
		nodes := r.plan.Nodes
		if err := r.end(ctx, r.recordChange); err != nil {
			return fmt.Errorf("every node was changed and is healthy, but %w", err)
		}
		return r.awaitMirrors(ctx, nodes)
	case r.plan.Kind == shared.Rollback:
		return r.stop(ctx, failure)
	}
	if err := r.undoAll(ctx, failure); err != nil {
		return fmt.Errorf("%s\n%w", failure.Error(), err)
	}
	outcome := "No node was changed."
	if touched := r.touched(); len(touched) > 0 {
		outcome = fmt.Sprintf("The rollout was rolled back. These nodes are restored and healthy: %s.", strings.Join(touched, ", "))
	}
	return errors.Join(fmt.Errorf("%s\n%s", failure.Error(), outcome), r.end(ctx))
}

func (r *run) recordChange(state *shared.State) {
	if r.plan.Kind == shared.Set {
		state.Record.LastSet = &shared.FinishedSet{Command: r.plan.Command, Before: r.result.SwitchesBefore}
	}
	if r.plan.Kind != shared.Swap {
		return
	}
	if state.Record.Swapped == nil {
		state.Record.Swapped = map[string][]string{}
	}
	state.Record.Swapped[r.plan.Version] = r.result.Swapped
}

func (r *run) touched() (names []string) {
	for _, n := range r.plan.Nodes {
		if n.Touched {
			names = append(names, n.Name)
		}
	}
	return names
}

// collect fills in the result from the agents' reports.
func (r *run) collect(undone bool) {
	r.result.AgentImage, r.result.Nodes = r.agentImage, []NodeResult{}
	for _, n := range r.plan.Nodes {
		result := NodeResult{Name: n.Name, Steps: []swap.Step{}}
		if i := slices.IndexFunc(r.undone, func(u NodeResult) bool { return u.Name == n.Name }); i >= 0 {
			result.Steps = append(result.Steps, r.undone[i].Steps...)
		}
		for _, step := range r.reports[n.Name].Steps {
			if undone {
				step = swap.Step{Change: swap.Reversed([]swap.Change{step.Change})[0], Changed: step.Changed && n.Touched, Manifest: step.Manifest}
			}
			if step.Changed && len(n.Changes) > 0 {
				result.Steps = append(result.Steps, step)
				if r.Kind == shared.Swap && !slices.Contains(r.result.Swapped, step.Component) {
					r.result.Swapped = append(r.result.Swapped, step.Component)
				}
			}
		}
		r.result.Nodes = append(r.result.Nodes, result)
	}
	r.result.SwitchesBefore = switchesBefore(r.result.Nodes)
}

// switchesBefore goes by the first node that changes.
func switchesBefore(nodes []NodeResult) (settings []string) {
	for _, n := range nodes {
		for _, step := range n.Steps {
			for _, s := range step.Switches {
				settings = append(settings, s.Name+"="+s.From)
			}
		}
		if len(settings) > 0 {
			break
		}
	}
	return settings
}

// leave is what there is time for after Ctrl-C.
func (r *run) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	switch r.plan.Phase {
	case shared.Checking, shared.Ended:
		if r.end(ctx) != nil {
			r.progress.Note("some of the rollout's objects are left. The next `kubecarry cluster` command that changes something removes them")
		}
	case shared.Rolling, shared.Undoing:
		_ = r.removePolicy(ctx) // it also ends by itself
		r.progress.Note("the rollout is unfinished. A node that is being changed finishes or rolls back by itself. %s", r.Hints.wayOn(r.plan))
	}
}
