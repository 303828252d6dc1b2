package swap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/internal/app/node/cri"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
)

// State says whose image a manifest names.
type State string

const (
	// Stock is any image that is not a kit's.
	Stock State = "stock"
	// Patched is a kit's image, put there by a swap or by kubeadm with our patch files.
	Patched State = "patched"
	// Reverted is a stock image where a kit's was put: an upgrade or a hand has undone the swap.
	Reverted State = "reverted"
)

// Status is how a node stands.
type Status struct {
	Components []ComponentStatus `json:"components"`
	Unfinished string            `json:"unfinished,omitempty"` // "swap", "set" or "rollback"
	Busy       bool              `json:"busy"`                 // a command is at work, rather than killed
	Problems   []string          `json:"problems"`
}

// ComponentStatus is how a component stands.
type ComponentStatus struct {
	Component  string   `json:"component"`
	Manifest   string   `json:"manifest"`
	Image      string   `json:"image"`
	Version    string   `json:"version"`
	State      State    `json:"state"`
	Health     string   `json:"health"` // healthy, unhealthy or unknown
	Off        []string `json:"off,omitempty"`
	RollbackTo string   `json:"rollbackTo,omitempty"`

	Restarts int      `json:"restarts"`
	Role     Role     `json:"role,omitempty"`
	Leader   string   `json:"leader,omitempty"` // the host that holds the lease
	Switches []Switch `json:"switches,omitempty"`
	// Unrecorded is set for a kit's image that no swap here has verified. Its switches are not known.
	Unrecorded bool `json:"switchesUnrecorded,omitempty"`

	Revocation Standing `json:"revocation,omitempty"` // set by CheckRevocations
}

// Status looks at the node, and changes nothing.
func (n Node) Status(ctx context.Context) (Status, error) {
	folder, err := staticpod.Read(n.Manifests)
	if err != nil {
		return Status{}, err
	}
	status := Status{Components: []ComponentStatus{}, Problems: []string{}, Busy: n.busy()}
	problem := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(status.Problems, text) {
			status.Problems = append(status.Problems, text)
		}
	}
	j, err := n.readJournal()
	if err != nil {
		problem("%v", err)
	}
	if j.Pending != nil {
		status.Unfinished = j.Pending.Action
		switch {
		case status.Busy:
			problem("a %s has been under way since %s", nounOf(j.Pending.Action), j.Pending.Time.Format(time.RFC3339))
		case j.Pending.Action == actionSwap:
			problem("%s\nRun it again to finish it, or undo it: kubecarry node rollback", j.Pending.unfinished())
		case j.Pending.Action == actionSet:
			problem("%s\nUndo it: kubecarry node rollback", j.Pending.unfinished())
		default:
			problem("%s\nFinish it: kubecarry node rollback", j.Pending.unfinished())
		}
	}
	if err := folder.CheckDoubles(); err != nil {
		problem("%v", err)
	}
	runtime, err := cri.Connect(ctx, n.Endpoint)
	if err != nil {
		problem("%v", err)
	} else {
		defer runtime.Close()
	}
	for _, component := range Components {
		m, err := folder.Find(component)
		if err != nil {
			if missing := (*staticpod.NotFoundError)(nil); errors.As(err, &missing) && missing.Ignored == nil {
				err = fmt.Errorf("no manifest in %s runs %s", n.Manifests, component)
			}
			problem("%v", err)
			continue
		}
		c := describe(m, j)
		if c.State == Reverted {
			problem("%s is back on a stock image, as after a kubeadm upgrade without kubecarry's patch files\n"+
				"Swap again, or accept it: kubecarry node rollback --forget", component)
		}
		if runtime != nil {
			if err := n.examine(ctx, runtime, m, &c); err != nil {
				problem("%v", err)
			}
			if c.RollbackTo != "" {
				if old, err := runtime.Image(ctx, c.RollbackTo); err == nil && old.ID == "" {
					problem("%s is no longer on this node, so a rollback of %s would have to pull it", c.RollbackTo, component)
				}
			}
		}
		status.Components = append(status.Components, c)
	}
	return status, ctx.Err()
}

func describe(m staticpod.Manifest, j journal) ComponentStatus {
	version, history := versionOf(m.Image()), j.history(m.Component)
	c := ComponentStatus{Component: m.Component, Manifest: m.Path, Image: m.Image(), Version: version.String(), State: Stock, Health: "unknown"}
	switch {
	case version.patched():
		c.State = Patched
	case len(history) > 0 && j.Pending == nil:
		c.State = Reverted
	}
	if len(history) > 0 && history[len(history)-1].To == m.Image() {
		c.RollbackTo = history[len(history)-1].From
	}
	known, recorded := j.switchesOf(m.Image())
	c.Switches, c.Unrecorded = switchesIn(m, known), version.patched() && !recorded
	for _, s := range c.Switches {
		if s.Mode == off {
			c.Off = append(c.Off, s.Name)
		}
	}
	return c
}

// statusWait is how long Status will watch a restarted container, to see whether it stays.
const statusWait = time.Minute

// examine fills in a component's health. One look is enough, unless it has just restarted or does not lead.
func (n Node) examine(ctx context.Context, runtime *cri.Runtime, m staticpod.Manifest, c *ComponentStatus) error {
	c.Health = "unhealthy"
	var e election
	for first := ""; ; {
		seen := n.observe(ctx, runtime, m)
		c.Restarts, first = seen.restarts(), cmp.Or(first, seen.current.ID)
		switch {
		case !seen.answered || errors.Is(seen.problem, errNoAccess):
			c.Health = "unknown"
			return fmt.Errorf("the health of %s cannot be checked: %w", m.Component, seen.problem)
		case seen.problem != nil:
			return fmt.Errorf("%s is not healthy: %w", m.Component, seen.problem)
		case seen.current.ID != first:
			return fmt.Errorf("%s is not healthy: it has just restarted", m.Component)
		case time.Until(seen.stableAt) > statusWait:
			return fmt.Errorf("%s is not healthy: %w", m.Component, seen.recentCrash())
		}
		e.update(ctx, n, runtime, seen)
		c.Role, c.Leader = e.role, e.holder
		switch {
		case e.role == UnknownRole && !n.AllowStandby:
			c.Health = "unknown"
			return fmt.Errorf("%s may be idle: %w", m.Component, e.problem)
		case e.role == NoLeader && time.Since(e.first) > 2*e.duration:
			return fmt.Errorf("%s runs, but does not take its lease: %w", m.Component, e.problem)
		case e.role == NoLeader:
			n.Progress.Stage("waiting to see who holds the lease of %s", m.Component)
		case seen.recentCrash() != nil:
			n.Progress.Stage("watching %s, which has just restarted", m.Component)
		default:
			c.Health = "healthy"
			return nil
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}
