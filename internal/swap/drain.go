package swap

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/cri"
)

// leaver is a container that a change of its manifest will stop.
type leaver struct {
	id      string
	address string    // of an API server, where it was seen to listen
	closed  time.Time // since when it has not
}

// leaving finds the container that a change, not yet made, will stop. There may be none.
func (s *session) leaving(ctx context.Context, c Change) (old leaver) {
	m, err := s.find(c.Component)
	if err != nil || m.Image() != c.From || c.From == c.To || s.runtime == nil {
		return old
	}
	old.id = look(ctx, s.runtime, m).current
	if address := net.JoinHostPort(servingAddress(m)); old.id != "" && c.Component == build.APIServer && knock(address) == nil {
		old.address = address
	}
	return old
}

func knock(address string) error {
	connection, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return err
	}
	return connection.Close()
}

// hurry ends an old API server that has had its time to drain. One that is told to stop closes its port and then waits
// for watches, which do not end, until the kubelet kills it half a minute later. Its successor cannot start before.
func (s *session) hurry(ctx context.Context, old *leaver, seen sight) {
	if old.address == "" || !slices.ContainsFunc(seen.all, func(c cri.Container) bool { return c.ID == old.id && c.Running }) {
		return
	}
	switch {
	case !errors.Is(knock(old.address), syscall.ECONNREFUSED):
		old.closed = time.Time{}
	case old.closed.IsZero():
		old.closed = time.Now()
	case time.Since(old.closed) >= s.Drain:
		s.Progress.Stage("ending the old %s, which has closed its port", build.APIServer)
		_ = s.runtime.Kill(ctx, old.id) // or else the kubelet will
		old.address = ""
	}
}
