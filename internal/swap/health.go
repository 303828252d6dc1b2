package swap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/cri"
	"github.com/kubecarry/kubecarry/internal/staticpod"
)

const (
	pollInterval = 200 * time.Millisecond
	logLines     = 15

	// One exit or two may be etcd or the API server being slow. The kubelet makes the third try within half a minute.
	crashLimit = 3
)

// Outcome is how a component came through its restart.
type Outcome struct {
	// Downtime is from the old container's last good answer to the new one's first, in seconds.
	Downtime float64 `json:"downtimeSeconds,omitempty"`
	// Leaderless is from the same moment until the new container took the lease. It is 0 for a standby.
	Leaderless float64 `json:"secondsUntilLeading,omitempty"`
}

// sight is one look at a component.
type sight struct {
	all     []cri.Container
	ours    []cri.Container // those with the manifest's image
	serving bool            // some container runs, and the health port answers
	current string          // the ID of the one that runs, if it is one of ours and runs alone
	problem error           // nil if that one is healthy
}

func look(ctx context.Context, runtime *cri.Runtime, m staticpod.Manifest) (s sight) {
	image, err := runtime.Image(ctx, m.Image())
	if err == nil {
		s.all, err = runtime.Containers(ctx, m.Namespace(), m.Pod.Name, m.Container().Name)
	}
	if err != nil {
		return sight{problem: err}
	}
	s.ours = slices.DeleteFunc(slices.Clone(s.all), func(c cri.Container) bool { return c.ImageID != image.ID })
	running := slices.DeleteFunc(slices.Clone(s.all), func(c cri.Container) bool { return !c.Running })
	switch {
	case len(running) > 0:
		s.problem = checkHealth(ctx, m)
		s.serving = s.problem == nil
		if len(running) == 1 && running[0].ImageID == image.ID {
			s.current = running[0].ID
		} else {
			s.problem = errOldRuns
		}
	case image.ID == "":
		s.problem = errors.New("its image is not on this node")
	case len(s.ours) > 0 && s.ours[len(s.ours)-1].Exited:
		s.problem = errors.New("its container has exited")
	default:
		s.problem = errors.New("the kubelet has not started its container")
	}
	return s
}

var errOldRuns = errors.New("the kubelet has not replaced its old container")

// watch says what to wait for.
type watch struct {
	component string
	old       leaver    // it does not count, even if it has the same image under another name
	proven    string    // a container that has settled before
	trial     time.Time // if not zero, the image has been on trial since then
}

// await returns when one container of the manifest's image has been healthy for the settling time, and gives its ID.
// A container that is about to crash is "running" too, and the old one answers the same port until it has stopped.
func (s *session) await(ctx context.Context, w watch) (string, Outcome, error) {
	m, err := s.find(w.component)
	if err != nil {
		return "", Outcome{}, err
	}
	var (
		deadline, lastUp = time.Now().Add(s.Timeout), time.Now()
		crashed          = map[string]bool{}
		id               string    // the container that was last healthy
		steady, leading  time.Time // since when
		outcome          Outcome
	)
	for {
		seen := look(ctx, s.runtime, m)
		now := time.Now()
		if seen.current != "" && seen.current == w.old.id {
			seen.problem = errOldRuns
		}
		s.hurry(ctx, &w.old, seen)
		// What an earlier try of the same image left says nothing of this one.
		seen.ours = slices.DeleteFunc(seen.ours, func(c cri.Container) bool { return c.Exited && c.Created.Before(w.trial) })
		for _, c := range seen.ours {
			if c.Exited && !w.trial.IsZero() {
				crashed[c.ID] = true
			}
		}
		restarted := seen.problem == nil && id != "" && id != seen.current
		switch {
		case ctx.Err() != nil:
			return "", Outcome{}, ctx.Err()
		case len(crashed) >= crashLimit:
			return "", Outcome{}, s.unhealthy(ctx, seen, "%s crashed %d times", w.component, len(crashed))
		case restarted && now.After(deadline):
			return "", Outcome{}, s.unhealthy(ctx, seen, "%s still restarts after %s", w.component, s.Timeout)
		case seen.problem != nil && now.After(deadline):
			return "", Outcome{}, s.unhealthy(ctx, seen, "%s is not healthy after %s: %v", w.component, s.Timeout, seen.problem)
		case seen.problem != nil:
			steady = time.Time{}
			if seen.serving && id == "" {
				lastUp = now
			}
		case seen.current == w.proven:
			return seen.current, Outcome{}, nil
		default:
			if id != seen.current {
				id, steady, leading, outcome = seen.current, now, time.Time{}, Outcome{Downtime: seconds(now.Sub(lastUp))}
			}
			if steady.IsZero() {
				steady = now
			}
			start := steady
			if lease := leaseWait(m); lease > 0 && !w.trial.IsZero() {
				if leading.IsZero() && s.leads(ctx, id) {
					leading, outcome.Leaderless = now, seconds(now.Sub(lastUp))
				}
				if leading.IsZero() {
					start = steady.Add(lease)
				} else if leading.After(steady) {
					start = leading
				}
			}
			if now.Sub(start) >= s.Settle {
				return id, outcome, nil
			}
		}
		time.Sleep(pollInterval)
	}
}

func seconds(d time.Duration) float64 { return max(d.Round(100*time.Millisecond).Seconds(), 0.1) }

// leaseWait is how long a component may need to take over its predecessor's lease. Until then it is healthy but
// idle, and has run none of the patched code. If it does not lead by then, another node does.
func leaseWait(m staticpod.Manifest) time.Duration {
	if m.Component == build.APIServer || m.Flag("leader-elect") == "false" {
		return 0
	}
	lease, err := time.ParseDuration(m.Flag("leader-elect-lease-duration"))
	if err != nil {
		lease = 15 * time.Second
	}
	return lease * 3 / 2
}

// leads reads the log, since the lease is in the API server. If the log goes elsewhere, the wait is only longer.
func (s *session) leads(ctx context.Context, id string) bool {
	lines, _ := s.runtime.Log(ctx, id)
	return slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "uccessfully acquired lease") })
}

// unhealthy adds the last words of the container, which the kubelet deletes once its manifest has changed.
func (s *session) unhealthy(ctx context.Context, seen sight, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	for _, c := range slices.Backward(seen.ours) {
		if lines, _ := s.runtime.Log(ctx, c.ID); len(lines) > 0 {
			message += "\nIts last lines:"
			for _, line := range lines[max(0, len(lines)-logLines):] {
				message += "\n  | " + printable(line)
			}
			return errors.New(message)
		}
	}
	if len(seen.ours) == 0 {
		message += "\nThe kubelet's log may tell why: journalctl -u kubelet"
	}
	return errors.New(message)
}

// printable keeps a program's output from steering the terminal.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, line)
}
