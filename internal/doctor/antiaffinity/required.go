package antiaffinity

import (
	"errors"
	"fmt"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// Required describes the required terms that the patch would stop enforcing in other namespaces.
// It fails unless it could look at them all.
func Required(s *cluster.Snapshot) (described []string, err error) {
	if err := s.Missing(cluster.Pods, cluster.Namespaces); err != nil {
		return nil, err
	}
	c := &checker{snapshot: s, reaches: cluster.NewReaches(s)}
	for _, t := range c.reachingTerms() {
		if t.Required {
			described = append(described, fmt.Sprintf("%s keeps away %s", t.object(), t))
		}
	}
	if len(c.NotChecked) > 0 {
		return nil, errors.New(c.NotChecked[0].Why)
	}
	return described, nil
}
