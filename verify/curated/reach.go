package curated

import (
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/scenarios/comparison/tenants"
	"github.com/kubecarry/kubecarry/verify/scenarios/quota/admission"
	"github.com/kubecarry/kubecarry/verify/scenarios/quota/replenishment"
	"github.com/kubecarry/kubecarry/verify/scenarios/scaledown"
	"github.com/kubecarry/kubecarry/verify/scenarios/scheduling"
)

// subject is the patch that a guard is about.
type subject struct {
	proof string // that the patch names. A kit may have renamed the patch itself
	code  string // a part of the paths that the patch changes, if another patch there could break the guard too
}

var subjects = map[string]subject{
	"anti-affinity-off-switch":        {proof: "anti-affinity-existing"},
	"anti-affinity-exempt":            {"anti-affinity-existing", "pkg/scheduler/"},
	"anti-affinity-namespace-deleted": {"anti-affinity-existing", "pkg/scheduler/"},
	"anti-affinity-warning":           {"anti-affinity-existing", "pkg/scheduler/"},
	"quota-resizes-strict":            {proof: "quota-leak"},
	"quota-resizes":                   {"quota-leak", "quota/"},
	"quota-bystander":                 {"quota-leak", "quota/"},
	"quota-timed-recount":             {"quota-leak", "quota/"},
	"quota-late-informer":             {"quota-leak", "quota/"},
	"quota-starvation":                {"quota-burst", "quota/"},
	"quota-burst-beside-a-reader":     {"quota-burst", "quota/"},
	"quota-share-beside-stock":        {"quota-burst", "quota/"},
	"aws-stripped-finalizer":          {"aws-dropped-finalizer", "controllers/service/"},
	"openstack-stripped-finalizer":    {"openstack-dropped-finalizer", "controllers/service/"},
}

// concerns reports whether a build with the patches is to be held to the scenario.
func concerns(s scenario.Scenario, carried []patches.Patch) bool {
	about, isAboutPatch := subjects[s.Name]
	if s.Kind == scenario.Proof {
		about, isAboutPatch = subject{proof: s.Name}, true
	}
	return !isAboutPatch || slices.ContainsFunc(carried, func(p patches.Patch) bool {
		return slices.Contains(p.Proofs, about.proof) || slices.Contains(p.Proofs, s.Name) ||
			about.code != "" && slices.ContainsFunc(p.Files, func(file string) bool { return strings.Contains(file, about.code) })
	})
}

// Reach is the code of Kubernetes that a scenario puts to work, besides the API server, which all of them do.
type Reach struct {
	Components  []string
	Controllers []string // the folders in pkg/controller of those that it starts; nil if that may be any
}

// ReachOf takes a scenario that it does not know to reach everything.
func ReachOf(s scenario.Scenario) Reach {
	among := func(lists ...[]scenario.Scenario) bool {
		return slices.ContainsFunc(slices.Concat(lists...), func(other scenario.Scenario) bool { return other.Name == s.Name })
	}
	both := []string{build.ControllerManager, build.Scheduler}
	switch {
	case s.Cloud != "":
		return Reach{}
	case among(scheduling.Scenarios()):
		return Reach{Components: []string{build.Scheduler}}
	case among(replenishment.Scenarios(), admission.Scenarios(), []scenario.Scenario{tenants.Comparison}):
		return Reach{both[:1], []string{"resourcequota", "volume/pvcprotection"}}
	case among(scaledown.Scenarios()):
		return Reach{both, []string{"deployment", "disruption", "replicaset", "resourcequota"}}
	}
	return Reach{Components: both}
}
