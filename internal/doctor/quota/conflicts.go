package quota

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// Some conflicts are normal: the controller and admission write the same status, and both retry.
const (
	fewConflicts  = 20
	conflictShare = 0.05
)

const conflictTitle = "Creates fail because they race for a quota"

func conflictRemedy(plane *controlplane.Plane) string {
	return "Have clients retry a create that is answered with 409. " + plane.Offer(finding.QuotaRetryPatch, controlplane.On, "retries inside the API server")
}

// Conflicts looks for creates that were lost because two writers raced for a quota's status. An API server that is
// patched has conflicts too, but retries them.
func Conflicts(s *cluster.Snapshot, plane *controlplane.Plane) finding.Result {
	r := finding.Result{Check: finding.Quota}
	failedCreates(s, plane, &r)
	switch w := s.QuotaWrites; {
	case s.MetricsError != nil:
		r.Skip("the share of quota writes that conflict: %v", s.MetricsError)
	case w == nil:
		r.Skip("the share of quota writes that conflict: only a live cluster has metrics")
	case w.Total > 0:
		share := float64(w.Conflicts) / float64(w.Total)
		measured := fmt.Sprintf("%d of %d quota writes conflicted (%.0f%%) on the API server that answered, since it started.",
			w.Conflicts, w.Total, 100*share)
		// No metric counts lost creates, but each is in both of these.
		lost := min(w.Refused, w.CreateConflicts)
		if plane.State(finding.QuotaRetryPatch) >= controlplane.On || lost == 0 || w.Conflicts < fewConflicts || share < conflictShare {
			r.Note("%s", measured)
			break
		}
		r.Add(finding.Finding{
			Object: "component/kube-apiserver", Title: conflictTitle, Severity: finding.Critical, Remedy: conflictRemedy(plane),
			Cause: fmt.Sprintf("%s Up to %d creates failed with 409 as a result.", measured, lost),
		})
	}
	return r
}

// failedCreates finds the creates that workload controllers lost, which they record in events.
func failedCreates(s *cluster.Snapshot, plane *controlplane.Plane, r *finding.Result) {
	if err := s.Missing(cluster.Events); err != nil && len(s.Quotas) > 0 {
		r.Skip("creates that controllers lost to conflicts: %v", err)
	}
	lost := map[cluster.Key]int{}
	for _, e := range s.Events {
		_, rest, found := strings.Cut(e.Message, `Operation cannot be fulfilled on resourcequotas "`)
		if name, _, _ := strings.Cut(rest, `"`); found && e.Reason == "FailedCreate" {
			lost[cluster.Key{Namespace: e.InvolvedObject.Namespace, Name: name}] += max(e.Count, 1)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(lost), cluster.Key.Compare) {
		r.Add(finding.Finding{
			Object: finding.Object("resourcequota", key.Namespace, key.Name), Namespaces: []string{key.Namespace},
			Cause: fmt.Sprintf("Creates failed on a conflict over this quota's status: events record %d.", lost[key]),
			Title: conflictTitle, Severity: finding.Critical, Remedy: conflictRemedy(plane),
		})
	}
}
