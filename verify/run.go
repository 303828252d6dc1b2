// Package verify runs proofs, guards and comparisons on stock and patched binaries, and reports the two side by side.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Options says what Run runs on.
type Options struct {
	// The binaries of each side, etcd among them. A nil side is skipped.
	Stock, Patched controlplane.Binaries
	// Logs is the folder in which each run makes one of its own; the system's temporary folder if empty.
	// Only the logs of rows with a problem are kept.
	Logs string
	// Parallel bounds the runs of waiting scenarios in flight, and with them the memory in use. The default is 24.
	Parallel int
	// Timeout bounds one scenario on one side. The default is 10 minutes.
	Timeout time.Duration
	// Each comparison runs Rounds times (once by default), with the seeds Seed, Seed+1 and so on.
	Seed   int64
	Rounds int

	// StockResults, by scenario, stand in for running a proof or a guard on stock.
	StockResults map[string]Outcome

	Trace    scenario.TraceFunc // optional; called on the stock side
	Progress func(Event)        // optional; never called twice at once
}

// Event is a scenario starting or finishing on one side.
type Event struct {
	Scenario    string
	Side        string   // "stock" or "patched"
	Outcome     *Outcome // nil when it starts
	Done, Total int      // runs, of which a scenario has one a side
}

// Run runs the scenarios that wait side by side, then the busy ones one at a time, then the comparisons, and returns a
// row for each in the order given. What goes wrong in a scenario is in its row; the error is for the run as a whole.
func Run(ctx context.Context, scenarios []scenario.Scenario, options Options) ([]Row, error) {
	if err := check(scenarios); err != nil {
		return nil, err
	}
	r, err := newRunner(options)
	if err != nil {
		return nil, err
	}
	rows := make([]Row, len(scenarios))
	var waiting, busy []job
	var comparisons []comparison
	for i, s := range scenarios {
		rows[i] = Row{Scenario: s.Name, Kind: s.Kind, Claim: s.Claim, SHA256: s.SHA256}
		switch {
		case s.Kind == scenario.Comparison:
			comparisons = append(comparisons, comparison{s, &rows[i]})
		case s.Busy:
			busy = append(busy, r.jobs(s, &rows[i])...)
		default:
			waiting = append(waiting, r.jobs(s, &rows[i])...)
		}
	}
	r.patched.Uses = func(name, component string) {
		if _, _, known := upstream.Format1().Component(component); !known {
			return // a tool, such as etcd
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		row := &rows[slices.IndexFunc(scenarios, func(s scenario.Scenario) bool { return s.Name == name })]
		if i, found := slices.BinarySearch(row.Ran, component); !found {
			row.Ran = slices.Insert(row.Ran, i, component)
		}
	}
	r.total = len(waiting) + len(busy) + 2*len(comparisons)*max(1, options.Rounds)
	r.runAll(ctx, waiting, cmp.Or(options.Parallel, 24))
	r.runAll(ctx, busy, 1)
	r.compareAll(ctx, comparisons)
	if ctx.Err() != nil {
		return nil, errors.Join(context.Cause(ctx), os.RemoveAll(r.logs))
	}
	return rows, r.pruneLogs(rows)
}

func check(scenarios []scenario.Scenario) error {
	seen := map[string]bool{}
	for _, s := range scenarios {
		switch {
		case !filepath.IsLocal(s.Name) || s.Name == sharedLogs:
			return fmt.Errorf("%q cannot name a scenario, as it names the folder of its logs", s.Name)
		case seen[s.Name]:
			return fmt.Errorf("two scenarios are named %s", s.Name)
		case s.Kind == scenario.Comparison:
			if s.Workload == nil {
				return fmt.Errorf("comparison %s has no workload", s.Name)
			}
		case s.Kind != scenario.Proof && s.Kind != scenario.Guard:
			return fmt.Errorf("scenario %s is neither a proof nor a guard", s.Name)
		}
		seen[s.Name] = true
	}
	return nil
}

// sharedLogs is the folder, beside those of the scenarios, for the planes that they share.
const sharedLogs = "shared"

type runner struct {
	options        Options
	logs           string
	stock, patched *scenario.Side

	mu          sync.Mutex
	done, total int
}

// job is one scenario on one side.
type job struct {
	scenario scenario.Scenario
	sideName string
	side     *scenario.Side
	outcome  *Outcome
}

func newRunner(options Options) (*runner, error) {
	parent := cmp.Or(options.Logs, os.TempDir())
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	logs, err := os.MkdirTemp(parent, "verify-")
	if err != nil {
		return nil, err
	}
	// More start-ups than cores would only slow each other, and starve the scenarios that are timing something.
	starts := semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	side := func(name string, binaries controlplane.Binaries, trace scenario.TraceFunc) *scenario.Side {
		shared := filepath.Join(logs, sharedLogs, name)
		return &scenario.Side{Binaries: binaries, Stock: options.Stock, SharedLogs: shared, Trace: trace, Starts: starts}
	}
	return &runner{
		options: options,
		logs:    logs,
		stock:   side("stock", options.Stock, options.Trace),
		patched: side("patched", options.Patched, nil), // a failure there must be reported as measured, whatever doctor sees
	}, nil
}

func (r *runner) jobs(s scenario.Scenario, row *Row) []job {
	var jobs []job
	for _, j := range []job{{s, "stock", r.stock, &row.Stock}, {s, "patched", r.patched, &row.Patched}} {
		if kept, found := r.options.StockResults[s.Name]; found && j.side == r.stock {
			*j.outcome = kept
		} else if j.side.Binaries == nil {
			j.outcome.Skipped = true
		} else {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// runAll runs the jobs, at most limit at once, and stops the planes that they shared.
func (r *runner) runAll(ctx context.Context, jobs []job, limit int) {
	defer r.stock.Close()
	defer r.patched.Close()
	var group errgroup.Group
	group.SetLimit(limit)
	for _, j := range jobs {
		group.Go(func() error {
			if ctx.Err() == nil {
				r.run(ctx, j)
			}
			return nil
		})
	}
	_ = group.Wait() // errors are in the outcomes
}

func (r *runner) run(ctx context.Context, j job) {
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()

	r.report(j, nil)
	start := time.Now()
	result, err := j.side.Run(ctx, j.scenario, filepath.Join(r.logs, j.scenario.Name, j.sideName))
	seconds := float64(time.Since(start).Milliseconds()) / 1000
	*j.outcome = Outcome{Passed: result.Passed, Measured: result.Measured, Seconds: seconds, Series: result.Series}
	if err != nil {
		j.outcome.Error = cmp.Or(err.Error(), "no reason given")
	}
	r.report(j, j.outcome)
}

func (r *runner) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(r.options.Timeout, 10*time.Minute)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not finish within %s", timeout))
}

func (r *runner) report(j job, outcome *Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if outcome != nil {
		r.done++
	}
	if r.options.Progress != nil {
		r.options.Progress(Event{Scenario: j.scenario.Name, Side: j.sideName, Outcome: outcome, Done: r.done, Total: r.total})
	}
}

// pruneLogs keeps the logs of the rows with a problem, and those of the shared planes, which such a row may have used.
func (r *runner) pruneLogs(rows []Row) error {
	if Problems(rows) == 0 {
		return os.RemoveAll(r.logs)
	}
	for i, row := range rows {
		if verdict, _ := row.Judge(); verdict != OK {
			rows[i].Logs = r.logs
		} else if err := os.RemoveAll(filepath.Join(r.logs, row.Scenario)); err != nil {
			return err
		}
	}
	return nil
}
