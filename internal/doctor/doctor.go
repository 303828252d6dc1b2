// Package doctor says which of the faults that kubecarry knows a cluster has. It only reads.
package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubecarry/kubecarry/internal/doctor/antiaffinity"
	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/loadbalancer"
	"github.com/kubecarry/kubecarry/internal/doctor/quota"
	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

// DefaultSettle is well over the time in which a healthy controller catches up.
const DefaultSettle = 5 * time.Second

// Options are the choices of one run.
type Options struct {
	// Namespace, if set, keeps the findings to those that touch it.
	Namespace string
	// Settle is how long a mismatch in a live cluster must last to be a finding.
	Settle    time.Duration
	ScaleDown scaledown.Options
}

// Live examines a running cluster.
func Live(ctx context.Context, config *rest.Config, options Options) (*Report, error) {
	client, err := cluster.NewClient(config)
	if err != nil {
		return nil, escaped{err}
	}
	snapshot, err := client.Read(ctx, options.Namespace)
	if err != nil {
		return nil, escaped{err}
	}
	report := examine(snapshot, options)
	if err := report.settle(ctx, client, options.Settle); err != nil {
		return nil, err
	}
	return report.escape(), nil
}

// Saved examines a dump.
func Saved(ctx context.Context, dump cluster.Dump, options Options) (*Report, error) {
	snapshot, err := dump.Read(ctx)
	if err != nil {
		return nil, escaped{err}
	}
	return examine(snapshot, options).escape(), nil
}

func examine(s *cluster.Snapshot, options Options) *Report {
	scaleDown := scaledown.Check(s, options.ScaleDown)
	r := &Report{
		Nodes:        scaleDown.Nodes,
		Budgets:      scaleDown.Proposals,
		ControlPlane: components(s),
		podsUnseen:   s.Missing(cluster.Pods) != nil || s.PodsElsewhere != nil,
		dumpLacks:    !s.Live && s.Missing(cluster.Resources...) != nil,
		abandoned:    map[finding.Check]bool{},
	}
	results := []finding.Result{
		scaleDown.Result,
		quota.Check(s),
		quota.Conflicts(s, runsCurated(s, r.ControlPlane, "kube-apiserver")),
		antiaffinity.Check(s, runsCurated(s, r.ControlPlane, "kube-scheduler")),
		loadbalancer.Check(s),
	}
	for _, result := range results {
		if result.Abandoned {
			r.abandoned[result.Check] = true
		}
		r.Findings = append(r.Findings, result.Findings...)
		r.NotChecked = append(r.NotChecked, result.NotChecked...)
		r.Notes = append(r.Notes, result.Notes...)
	}
	r.Incomplete = slices.ContainsFunc(s.Withheld(), r.leftUnchecked) || len(r.abandoned) == len(finding.Checks)
	if options.Namespace != "" {
		r.keepTo(options.Namespace)
	}
	return r
}

// leftUnchecked reports whether the error cost a check anything.
func (r *Report) leftUnchecked(err error) bool {
	return slices.ContainsFunc(r.NotChecked, func(n finding.NotChecked) bool { return strings.Contains(n.Why, err.Error()) })
}

// keepTo drops what is about other namespaces. Faults of a node or of the whole cluster touch every namespace.
func (r *Report) keepTo(namespace string) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f finding.Finding) bool {
		return len(f.Namespaces) > 0 && !slices.Contains(f.Namespaces, namespace)
	})
	r.Budgets = slices.DeleteFunc(r.Budgets, func(p scaledown.Proposal) bool { return p.Namespace != namespace })
	hasFinding := map[string]bool{}
	for _, f := range r.Findings {
		hasFinding[f.Node] = true
	}
	r.Nodes = slices.DeleteFunc(r.Nodes, func(n scaledown.Node) bool { return !hasFinding[n.Name] })
}
