package swap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/internal/cri"
	"github.com/kubecarry/kubecarry/internal/staticpod"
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
	Unfinished string            `json:"unfinished,omitempty"` // "swap" or "rollback"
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
		switch began := j.Pending.Time.Format(time.RFC3339); {
		case status.Busy:
			problem("a %s has been under way since %s", j.Pending.Action, began)
		case j.Pending.Action == actionSwap:
			problem("the swap that began at %s did not end\nRun it again to finish it, or undo it: kubecarry node rollback", began)
		default:
			problem("the rollback that began at %s did not end\nFinish it: kubecarry node rollback", began)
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
			problem("%s is back on a stock image, as after a kubeadm upgrade without our patch files\n"+
				"Swap again, or accept it: kubecarry node rollback --forget", component)
		}
		if runtime != nil {
			c.Health = "healthy"
			if err := look(ctx, runtime, m).problem; err != nil {
				c.Health = "unhealthy"
				problem("%s is not healthy: %v", component, err)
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
	for _, env := range m.Container().Env {
		if strings.HasPrefix(env.Name, "KUBECARRY_") && strings.EqualFold(env.Value, "off") {
			c.Off = append(c.Off, env.Name)
		}
	}
	return c
}
