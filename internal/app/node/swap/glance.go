package swap

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/internal/app/node/cri"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
)

// Etcd is watched by a rollout, and never changed.
const Etcd = "etcd"

// Running is how a static pod stands at one moment.
type Running struct {
	Component string `json:"component"`
	Image     string `json:"image,omitempty"`
	Container string `json:"container,omitempty"` // a restart changes it
	Problem   string `json:"problem,omitempty"`
	LastExit  string `json:"lastExit,omitempty"` // the end of the log of a container of this image that has exited
	Lease     *Lease `json:"lease,omitempty"`    // nil if it holds no election
}

// Lease is what a component's copies compete for.
type Lease struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Duration  time.Duration `json:"duration"`
}

// LeaseOf reads a component's settings for its election.
func LeaseOf(m staticpod.Manifest) *Lease {
	s := settingsOf(m)
	if !s.elects {
		return nil
	}
	return &Lease{s.namespace, s.lease, s.duration}
}

// Glance looks once at each component, and at etcd if the node has a member with an HTTP probe. It waits for nothing.
func (n Node) Glance(ctx context.Context) ([]Running, error) {
	folder, err := staticpod.Read(n.Manifests)
	if err != nil {
		return nil, err
	}
	runtime, err := cri.Connect(ctx, n.Endpoint)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	var all []Running
	for _, component := range append(slices.Clone(Components), Etcd) {
		m, err := folder.Find(component)
		if component == Etcd && (errors.As(err, new(*staticpod.NotFoundError)) || err == nil && probesOf(m)[0].guessed) {
			continue // the API server's own health tells of its etcd
		}
		if err != nil {
			return nil, err
		}
		seen := n.observe(ctx, runtime, m)
		running := Running{Component: component, Image: m.Image(), Container: seen.current.ID}
		if seen.problem != nil {
			running.Problem = seen.problem.Error()
		}
		if exited := slices.DeleteFunc(seen.ours, func(c cri.Container) bool { return !c.Exited }); len(exited) > 0 {
			running.LastExit = withLog(ctx, runtime, exited, errors.New("")).Error()
		}
		if component != Etcd {
			running.Lease = LeaseOf(m)
		}
		all = append(all, running)
	}
	return all, nil
}

// VersionOf is what an image's tag says, or the zero Version.
func VersionOf(image string) Version { return versionOf(image) }

// Patched reports whether the version has a kit's revision.
func (v Version) Patched() bool { return v.patched() }

// SwitchesIn lists the known switches of an image, then the others that its manifest sets.
func SwitchesIn(m staticpod.Manifest, known []Switch) []Switch { return switchesIn(m, known) }

// IsMade reports whether the manifest has the change.
func (c Change) IsMade(m staticpod.Manifest) bool { return c.isMade(m) }
