// Package doctor says which of the faults that kubecarry knows a cluster has. It only reads.
package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubecarry/kubecarry/internal/doctor/antiaffinity"
	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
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
	// Checks, if set, are the only ones to run.
	Checks []finding.Check
	// Kit says which patches the user's own images have.
	Kit controlplane.Kit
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
	plane := controlplane.New(snapshot, options.Kit)
	report := examine(snapshot, plane, options)
	if err := report.settle(ctx, client, plane, options.Settle); err != nil {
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
	return examine(snapshot, controlplane.New(snapshot, options.Kit), options).escape(), nil
}

func examine(s *cluster.Snapshot, plane *controlplane.Plane, options Options) *Report {
	r := &Report{
		ControlPlane: plane.Components,
		dumpLacks:    !s.Live && s.Partial == nil && errors.Is(s.Missing(cluster.Resources...), cluster.ErrNotInDump),
		abandoned:    map[finding.Check]bool{}, inapplicable: map[finding.Check]bool{},
	}
	judged := false
	for _, check := range finding.Checks {
		if len(options.Checks) > 0 && !slices.Contains(options.Checks, check) {
			continue
		}
		r.checks = append(r.checks, check)
		for _, result := range r.run(check, s, plane, options) {
			r.abandoned[check] = r.abandoned[check] || result.Abandoned
			r.inapplicable[check] = result.Inapplicable
			r.Findings = append(r.Findings, result.Findings...)
			r.NotChecked = append(r.NotChecked, result.NotChecked...)
			r.Notes = append(r.Notes, result.Notes...)
		}
		judged = judged || !r.abandoned[check]
	}
	r.noteDump(s)
	r.Incomplete = slices.ContainsFunc(s.Withheld(), r.leftUnchecked) || !judged
	if options.Namespace != "" {
		r.keepTo(options.Namespace)
	}
	return r
}

func (r *Report) run(check finding.Check, s *cluster.Snapshot, plane *controlplane.Plane, options Options) []finding.Result {
	switch check {
	case finding.ScaleDown:
		result := scaledown.Check(s, plane, options.ScaleDown)
		r.Nodes, r.Budgets = result.Nodes, result.Proposals
		return []finding.Result{result.Result}
	case finding.Quota:
		return []finding.Result{quota.Check(s, plane), quota.Conflicts(s, plane)}
	case finding.AntiAffinity:
		return []finding.Result{antiaffinity.Check(s, plane)}
	case finding.LoadBalancer:
		return []finding.Result{loadbalancer.Check(s, plane)}
	}
	return []finding.Result{plane.Check()}
}

// noteDump says what was made of a dump's files.
func (r *Report) noteDump(s *cluster.Snapshot) {
	notes := finding.Result{Check: finding.Dump}
	if len(s.Skipped) > 0 {
		notes.Note("Doctor skipped %s with no Kubernetes objects: %s.", finding.Count(len(s.Skipped), "file"), finding.Some(s.Skipped))
	}
	if s.DatedByContent {
		notes.Note("The files' times do not match what is in them, so ages are measured at %s, the newest time in the dump. "+
			"If it was saved at another time, pass --saved-at.", finding.Time(s.Time))
	}
	r.Notes = append(r.Notes, notes.Notes...)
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
