package scenario

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/kubecarry/kubecarry/verify/controlplane"
)

// Env is what one run of a scenario may use. It does not tell which side the run is on.
type Env struct {
	side     *Side
	scenario string
	logs     string
	abort    context.CancelCauseFunc
	meeting  *Meeting // only in a comparison

	mu      sync.Mutex
	started int
	planes  []*controlplane.Plane
	undo    []func()
}

// Binary is the path of this side's build of a component, or "" if the side has none.
func (e *Env) Binary(component string) string {
	e.use(component)
	return e.side.Binaries[component]
}

// Logs is the folder for this run's logs, which may not exist yet. Its path names the side, so use it only to store them.
func (e *Env) Logs() string { return e.logs }

func (e *Env) use(component string) {
	if e.side.Uses != nil {
		e.side.Uses(e.scenario, component)
	}
}

// Start gives the scenario a control plane of its own, which is stopped when the scenario returns.
func (e *Env) Start(ctx context.Context, config controlplane.Config) (*controlplane.Plane, error) {
	e.mu.Lock()
	e.started++
	logs := filepath.Join(e.logs, fmt.Sprintf("plane-%d", e.started))
	e.mu.Unlock()

	plane, err := e.side.start(ctx, config, logs)
	if err != nil {
		return nil, err
	}
	e.depend(plane, plane.Stop)
	return plane, nil
}

// StartBesideStock is Start, but only the first API server is this side's. The others are stock, as during a rollout.
func (e *Env) StartBesideStock(ctx context.Context, config controlplane.Config) (*controlplane.Plane, error) {
	if config.OtherAPIServer = e.side.Stock[controlplane.APIServer]; config.OtherAPIServer == "" {
		return nil, errors.New("this needs stock's API server on both sides")
	}
	return e.Start(ctx, config)
}

// Shared is this side's common plane: one API server, a controller manager with the quota controller, and a
// scheduler. Other scenarios use it at the same time, so keep to namespaces and nodes of your own, and stop nothing.
func (e *Env) Shared(ctx context.Context) (*controlplane.Plane, error) {
	return e.SharedAs(ctx, "default", controlplane.Config{ControllerManagers: 1, Scheduler: true})
}

// SharedAs is like Shared for a plane that only some scenarios have in common. All who give the same name must give
// the same config.
func (e *Env) SharedAs(ctx context.Context, name string, config controlplane.Config) (*controlplane.Plane, error) {
	plane, err := e.side.share(ctx, name, config)
	if err != nil {
		return nil, err
	}
	e.depend(plane, func() {})
	return plane, nil
}

// Trace is called while a fault that leaves a trace in the API is visible in namespace, so that the side's Trace
// hook can look at it. check is "quota", "anti-affinity", "load-balancer" or "scale-down".
func (e *Env) Trace(ctx context.Context, plane *controlplane.Plane, check, namespace string) error {
	if e.side.Trace == nil {
		return nil
	}
	if err := e.side.Trace(ctx, plane.RESTConfig(), check, namespace); err != nil {
		return fmt.Errorf("trace of %s in %s: %w", check, namespace, err)
	}
	return nil
}

// depend ends the scenario early if a process of the plane dies.
func (e *Env) depend(plane *controlplane.Plane, release func()) {
	e.use(controlplane.APIServer)
	if len(plane.ControllerManagers) > 0 {
		e.use(controlplane.ControllerManager)
	}
	if plane.Scheduler != nil {
		e.use(controlplane.Scheduler)
	}
	forget := plane.OnFailure(e.abort)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.planes = append(e.planes, plane)
	e.undo = append(e.undo, func() { forget() }, release)
}

// close stops the scenario's own planes, and reports a process that died under it.
func (e *Env) close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var died error
	for _, plane := range e.planes {
		if died == nil {
			died = plane.Err()
		}
	}
	for _, undo := range e.undo {
		undo()
	}
	return died
}
