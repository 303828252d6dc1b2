package scheduling

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

var labelRemoved = scenario.Scenario{
	Name:  "anti-affinity-label-removed",
	Kind:  scenario.Proof,
	Claim: "the pods that an opted-out namespace held back run as soon as its label is removed",
	Run:   runLabelRemoved,
}

// A node that another scenario adds wakes a pod with a term of its own. Only the label can wake the pod that is held
// back by an existing pod's term.
func runLabelRemoved(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	plane, err := env.Shared(ctx)
	if err != nil {
		return scenario.Result{}, err
	}
	var stages []*stage
	for _, t := range trials(required, optedOut, []form{everywhere}, existing, incoming) {
		s, err := t.stage(ctx, plane.Client())
		if err != nil {
			return scenario.Result{}, err
		}
		if err := s.hold(ctx); err != nil {
			return scenario.Result{}, err
		}
		stages = append(stages, s)
	}

	namespaces := plane.Client().CoreV1().Namespaces()
	removal := []byte(`{"metadata": {"labels": {"` + optOutLabel + `": null}}}`)
	for _, s := range stages {
		if _, err := namespaces.Patch(ctx, s.ownerNamespace, types.MergePatchType, removal, metav1.PatchOptions{}); err != nil {
			return scenario.Result{}, err
		}
	}
	return judgeWaking(ctx, stages)
}
