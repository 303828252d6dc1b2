package rollout

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

// Standings looks up each image of a fleet once.
type Standings struct {
	swap.Revocations
	lookups sync.Map // by image
}

// AddTo gives each of the status's components its standing.
func (l *Standings) AddTo(ctx context.Context, s *Status) {
	for _, component := range swap.Components {
		var problems []string
		nodes := map[string][]string{} // by problem
		s.each(component, func(node string, c *ComponentStatus) {
			image := c.Image
			lookup, _ := l.lookups.LoadOrStore(image, sync.OnceValues(func() (swap.Standing, error) { return l.Check(ctx, component, image) }))
			var err error
			if c.Revocation, err = lookup.(func() (swap.Standing, error))(); err == nil {
				return
			}
			if nodes[err.Error()] == nil {
				problems = append(problems, err.Error())
			}
			nodes[err.Error()] = append(nodes[err.Error()], node)
		})
		for _, problem := range problems {
			s.add(fmt.Errorf("on %s, %s", strings.Join(nodes[problem], ", "), problem))
		}
	}
}

// Has reports whether any component has that standing.
func (s Status) Has(standing swap.Standing) (found bool) {
	for _, component := range swap.Components {
		s.each(component, func(_ string, c *ComponentStatus) { found = found || c.Revocation == standing })
	}
	return found
}
