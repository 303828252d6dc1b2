package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/loadbalancer"
	"github.com/kubecarry/kubecarry/internal/doctor/quota"
)

// looks is the number of further looks. With only one, a busy namespace could show the same lag twice by chance.
const looks = 5

// suspect is a finding that may be no more than lag.
type suspect struct {
	first finding.Finding
	// moved is set once its size has changed between two looks.
	moved bool
}

type suspectKey struct{ object, what string }

// settle looks again at the findings that lag could explain, and keeps those that stay the same throughout.
func (r *Report) settle(ctx context.Context, client *cluster.Client, plane *controlplane.Plane, period time.Duration) error {
	suspects := map[suspectKey]*suspect{}
	for _, f := range r.Findings {
		if f.Lag != nil {
			suspects[suspectKey{f.Object, f.Lag.What}] = &suspect{first: f}
		}
	}
	for i := 0; i < looks && len(suspects) > 0 && period > 0; i++ {
		select {
		case <-time.After(period / looks):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := lookAgain(ctx, client, plane, suspects); err != nil {
			return err
		}
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f finding.Finding) bool {
		if f.Lag == nil {
			return false
		}
		s := suspects[suspectKey{f.Object, f.Lag.What}]
		if s != nil && s.moved {
			why := fmt.Sprintf("%s of %s differed from the recount at each look, but kept changing: look again when it is quieter",
				f.Lag.What, f.Object)
			r.NotChecked = append(r.NotChecked, finding.NotChecked{Check: f.Check, Why: why})
		}
		return s == nil || s.moved
	})
	return nil
}

// lookAgain removes the suspects that have passed. A look that fails clears nobody.
func lookAgain(ctx context.Context, client *cluster.Client, plane *controlplane.Plane, suspects map[suspectKey]*suspect) error {
	byNamespace := map[string][]suspectKey{}
	for key, s := range suspects {
		namespace := s.first.Namespaces[0]
		byNamespace[namespace] = append(byNamespace[namespace], key)
	}
	for namespace, keys := range byNamespace {
		snapshot, err := client.ReadAgain(ctx, namespace)
		if err != nil {
			return err
		}
		sizes := map[suspectKey]string{}
		for _, result := range []finding.Result{quota.Check(snapshot, plane), loadbalancer.Check(snapshot, plane)} {
			for _, f := range result.Findings {
				if f.Lag != nil {
					sizes[suspectKey{f.Object, f.Lag.What}] = f.Lag.Size
				}
			}
		}
		for _, key := range keys {
			size, present := sizes[key]
			switch {
			case present:
				suspects[key].moved = suspects[key].moved || size != suspects[key].first.Lag.Size
			case !snapshot.Interrupted():
				delete(suspects, key)
			}
		}
	}
	return nil
}
