package scheduling

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

const confinedMetric = "scheduler_anti_affinity_terms_confined_total"

var reported = scenario.Scenario{
	Name:  "anti-affinity-reported",
	Kind:  scenario.Proof,
	Claim: "a term that reaches for another namespace is counted in a metric, and logged at the default verbosity",
	Run:   runReported,
}

func runReported(ctx context.Context, env *scenario.Env) (scenario.Result, error) {
	plane, err := env.Shared(ctx)
	if err != nil {
		return scenario.Result{}, err
	}
	all := slices.Concat(
		trials(required, otherTenant, []form{listed}, existing, incoming),
		trials(preferred, otherTenant, []form{listed}, existing, incoming),
	)
	seen := 0
	for _, t := range all {
		if ok, err := t.isReported(ctx, plane); err != nil {
			return scenario.Result{}, fmt.Errorf("%s: %w", t, err)
		} else if ok {
			seen++
		}
	}
	return scenario.Result{Passed: seen == len(all), Measured: fmt.Sprintf("%d of %d counted and logged", seen, len(all))}, nil
}

func (t trial) isReported(ctx context.Context, plane *controlplane.Plane) (bool, error) {
	before, err := plane.Scheduler.Metrics(ctx)
	if err != nil {
		return false, err
	}
	s, err := t.stage(ctx, plane.Client())
	if err != nil {
		return false, err
	}
	if _, err := s.submit(ctx); err != nil {
		return false, err
	}
	after, err := plane.Scheduler.Metrics(ctx)
	if err != nil {
		return false, err
	}
	log, err := plane.Scheduler.Log()
	if err != nil {
		return false, err
	}

	series := map[string]string{"type": "required", "owner": string(t.owner)}
	if t.rule == preferred {
		series["type"] = "preferred"
	}
	counted := after.Sum(confinedMetric, series) > before.Sum(confinedMetric, series)
	logged := regexp.MustCompile(`Confined an anti-affinity term.* pod="` + s.ownerNamespace + `/owner-`).MatchString(log)
	return counted && logged, nil
}
