// Package agent is a rollout's part on one control-plane node. It starts before anything changes and stays to the end, so
// that the way back needs no scheduler, no controller manager and no kubelet's connection to a swapped API server.
package agent

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
)

const (
	// DefaultPatience is how long a node on trial waits for an operator who has gone away.
	DefaultPatience = 2 * time.Minute

	beatInterval = 5 * time.Second
	// present is how lately the operator must have renewed the Lease for a change to begin.
	present = 15 * time.Second
	// idleLimit ends an agent that nobody has come back for. The next command starts another.
	idleLimit = time.Hour

	mostNotes = 20
)

// Machine is the node.
type Machine interface {
	Prepare(context.Context, progress.Func) (swap.Prepared, error)
	PutBack(context.Context, []swap.Change, progress.Func) ([]swap.Step, error)
	Glance(context.Context) ([]swap.Running, error)
	// CheckOthers fails unless every other node's API server is ready.
	CheckOthers(context.Context) error
	Requests(context.Context) (shared.Requests, error)
}

// Agent carries out the orders for one node.
type Agent struct {
	Rollout    string
	Kind       shared.Kind
	DryRun     bool
	Node, Host string
	Machine    Machine
	Client     kubernetes.Interface
	File       string        // keeps its progress over a restart
	Patience   time.Duration // see DefaultPatience
	PeerWait   time.Duration // for the other API servers to be ready
	Interval   time.Duration // between its reads of the plan
	Log        progress.Func

	mu       sync.Mutex
	report   shared.Report
	idle     time.Time // since when it has not been busy
	prepared *swap.Prepared
	work     sync.WaitGroup

	sent    shared.Report
	renewal metav1.MicroTime
	renewed time.Time // when the Lease was last seen to change
	failing time.Time // since when no API server has answered
}

// Run returns when the rollout has ended. If ctx ends in mid-change, the manifests are put back first.
func (a *Agent) Run(ctx context.Context) error {
	defer a.work.Wait()
	if err := a.load(); err != nil {
		return err
	}
	a.idle = time.Now()
	if state := a.report.State; state == shared.Changing || state == shared.Reverting {
		a.start(func() { a.recover(ctx) })
	}
	for {
		over := a.step(ctx)
		if over || shared.Sleep(ctx, a.Interval) != nil {
			break
		}
	}
	// The operator may delete the pod before it has read that the rollout has ended.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if state, err := shared.Read(last, a.Client); err == nil && !a.isOurs(state.Plan) {
		a.work.Wait()
		return a.forget()
	}
	return nil
}

func (a *Agent) isOurs(plan *shared.Plan) bool {
	return plan != nil && plan.ID == a.Rollout && plan.Phase != shared.Ended && plan.Node(a.Node) != nil
}

func (a *Agent) step(ctx context.Context) (over bool) {
	state, err := shared.Read(ctx, a.Client)
	ours := err == nil && a.isOurs(state.Plan)
	if ours {
		a.watchOperator(ctx)
	}
	now, idle := a.snapshot()
	switch {
	case err == nil, now.Busy:
		a.failing = time.Time{}
	case a.failing.IsZero():
		a.failing = time.Now()
	case time.Since(a.failing) >= shared.Outage:
		a.update(func(r *shared.Report) { r.CutOff = true })
	}
	alone := min(time.Since(idle), time.Since(a.renewed))
	switch {
	case now.Busy:
	case now.State == shared.OnTrial && alone > a.Patience:
		a.start(func() { a.undo(ctx, shared.Abandoned, false) })
	case now.State == shared.OnTrial && !ours: // it must not leave a change that nobody has accepted
	case err == nil && !ours, alone > idleLimit:
		return true
	case ours:
		order := state.Plan.Node(a.Node).Order
		// An order that is read late must not restart a component that nobody watches.
		if order.Number > now.Done && (order.Verb != shared.Change || time.Since(a.renewed) < present) {
			a.start(func() { a.obey(ctx, order) })
		}
	}
	if ours {
		if state.Plan.Question != now.Look.Question {
			a.look(ctx, *state.Plan)
		}
		a.send(ctx)
	}
	return false
}

func (a *Agent) watchOperator(ctx context.Context) {
	lease, err := a.Client.CoordinationV1().Leases(shared.Namespace).Get(ctx, shared.Name, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Equal(&a.renewal) {
		return
	}
	if !a.renewal.IsZero() {
		a.renewed = time.Now()
	}
	a.renewal = *lease.Spec.RenewTime
}

func (a *Agent) snapshot() (shared.Report, time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.report, a.idle
}

func (a *Agent) update(edit func(*shared.Report)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit(&a.report)
}

func (a *Agent) start(work func()) {
	a.update(func(r *shared.Report) { r.Busy = true })
	a.work.Go(func() {
		work()
		a.update(func(r *shared.Report) { r.Busy, r.Stage, a.idle = false, "", time.Now() })
	})
}

// tell passes the node's progress on to the operator.
func (a *Agent) tell(e progress.Event) {
	a.Log.Send(e)
	a.update(func(r *shared.Report) {
		if e.Note == "" {
			r.Stage = e.Stage
		} else {
			r.Notes = append(slices.Clone(r.Notes[max(0, len(r.Notes)-mostNotes):]), shorten(e.Note))
		}
	})
}

func (a *Agent) look(ctx context.Context, plan shared.Plan) {
	look := shared.Look{Question: plan.Question, Host: a.Host}
	before, _ := a.snapshot()
	var err error
	if look.Running, err = a.Machine.Glance(ctx); err == nil && plan.WithMetrics {
		look.Requests, err = a.Machine.Requests(ctx)
	}
	look.Error = describe(err)
	for i, running := range look.Running {
		if was, changed := before.Containers[running.Component]; !changed || was == running.Container {
			running.LastExit = ""
		}
		look.Running[i].LastExit = shorten(running.LastExit)
	}
	a.update(func(r *shared.Report) { r.Look = look })
}

var errOver = errors.New("the rollout is over")

// send reports what is new. What does not get through goes with the next step.
func (a *Agent) send(ctx context.Context) {
	report, _ := a.snapshot()
	if report.Beat = a.sent.Beat; reflect.DeepEqual(report, a.sent) && time.Since(time.Unix(0, report.Beat)).Abs() < beatInterval {
		return
	}
	report.Beat = time.Now().UnixNano()
	if shared.Edit(ctx, a.Client, func(state *shared.State) error {
		if !a.isOurs(state.Plan) {
			return errOver
		}
		if state.Reports == nil {
			state.Reports = map[string]shared.Report{}
		}
		state.Reports[a.Node] = report
		return nil
	}) == nil {
		a.sent = report
	}
}

func describe(err error) string {
	if err == nil {
		return ""
	}
	return shorten(err.Error())
}

// shorten keeps a component's log from filling the ConfigMap.
func shorten(text string) string {
	const most = 4 << 10
	if len(text) > 2*most {
		return text[:most] + " [...] " + text[len(text)-most:]
	}
	return text
}
