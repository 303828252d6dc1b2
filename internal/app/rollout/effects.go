package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/doctor/antiaffinity"
	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/patches"
)

// Acceptable are the patches whose effect on a cluster must be accepted: those whose purpose is to change behaviour.
var Acceptable = []string{finding.AntiAffinityPatch}

const antiAffinitySwitch = "KUBECARRY_ANTI_AFFINITY_NAMESPACE"

// checkEffects refuses to lift rules that the cluster's pods rely on, unless the user has accepted that.
func (r *run) checkEffects(ctx context.Context, offer []swap.Verified, record shared.Record) error {
	if !slices.ContainsFunc(r.nodes, func(n node) bool { return r.confinesAntiAffinity(n, offer, record) }) {
		return nil
	}
	r.progress.Stage("looking for what %s would change", finding.AntiAffinityPatch)
	terms, err := r.requiredTerms(ctx)
	if err == nil && len(terms) == 0 {
		return nil
	}
	found := fmt.Sprintf("what the patch %s would change cannot be checked: %v", finding.AntiAffinityPatch, err)
	if err == nil {
		const shown = 10
		if more := len(terms) - shown; more > 0 {
			terms = append(terms[:shown], fmt.Sprintf("and %d more, which `kubecarry doctor` lists", more))
		}
		found = fmt.Sprintf("with the patch %s, these required anti-affinity terms will no longer apply to other namespaces:\n  %s",
			finding.AntiAffinityPatch, strings.Join(terms, "\n  "))
	}
	if slices.Contains(r.Accept, finding.AntiAffinityPatch) && ctx.Err() == nil {
		r.progress.Note("as accepted: %s", found)
		return nil
	}
	return fmt.Errorf("%s\nIf a namespace's terms must go on applying to other namespaces, label it kubecarry.io/cross-namespace-anti-affinity=allow.\n"+
		"If this change is what you want, see how to accept it in: kubecarry cluster %s --help", found, r.Kind)
}

// confinesAntiAffinity reports whether the node's scheduler will have the patch in force, or in a stricter mode, where it has not now.
func (r *run) confinesAntiAffinity(n node, offer []swap.Verified, record shared.Record) bool {
	for _, c := range r.plan.Node(n.Name).Changes {
		if c.Component != build.Scheduler {
			continue
		}
		for _, s := range c.Switches {
			if s.Name == antiAffinitySwitch && s.To != s.From && s.To != "off" && (s.To == "strict" || !slices.Contains([]string{"", "on", "strict"}, s.From)) {
				return true
			}
		}
		if n.components[c.Component].Env(antiAffinitySwitch) != "off" && !slices.Contains(record.Images[buildOf(c.From)].Patches, finding.AntiAffinityPatch) &&
			slices.ContainsFunc(offer, func(v swap.Verified) bool {
				return v.Image == c.To && slices.ContainsFunc(v.Patches, func(p patches.Patch) bool { return p.Name == finding.AntiAffinityPatch })
			}) {
			return true
		}
	}
	return false
}

func (r *run) requiredTerms(ctx context.Context) ([]string, error) {
	client, err := cluster.NewClient(r.config)
	if err != nil {
		return nil, err
	}
	snapshot, err := client.ReadSome(ctx, cluster.Pods, cluster.Namespaces)
	if err != nil {
		return nil, err
	}
	return antiaffinity.Required(snapshot)
}
