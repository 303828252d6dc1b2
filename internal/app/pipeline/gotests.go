package pipeline

import (
	"context"
	"slices"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// tested lists the components whose sources' Go tests run. Unless the user has chosen, those include all that was
// built beside the control plane, but for the clouds, which have a flag of their own.
func (v Verification) tested(plan Plan) []build.Component {
	return slices.DeleteFunc(slices.Clone(plan.Components), func(c build.Component) bool {
		return (v.Only || c.Cloud != "") && !slices.ContainsFunc(v.Components, func(asked build.Component) bool { return asked.Name == c.Name })
	})
}

// runTests runs the Go tests of the components' sources: each patch's own, and then those of the patched packages.
// It tells of a failure at once, since the scenarios that follow take minutes.
func (b Builder) runTests(ctx context.Context, plan Plan, components []build.Component) (rows []verify.Row, err error) {
	w, err := b.open(ctx, plan)
	if err != nil {
		return nil, err
	}
	defer w.close()
	for _, tree := range w.trees {
		at := slices.IndexFunc(components, func(c build.Component) bool { return c.Source == tree.Source.Name })
		if at < 0 {
			continue
		}
		proofs := curated.Of(curated.Scenarios(), components[at])
		for i, p := range tree.Series {
			// A curated proof on real binaries says more, and spares two compiles.
			if slices.ContainsFunc(proofs, func(s scenario.Scenario) bool { return s.Kind == scenario.Proof && slices.Contains(p.Proofs, s.Name) }) {
				continue
			}
			b.Progress.Stage("running the tests of %s without it and with it", p.Name)
			row, err := verify.PatchTests(ctx, tree, i, "")
			if err != nil {
				return nil, err
			}
			rows = append(rows, row)
			b.noteFailures(row)
		}
		b.Progress.Stage("running the unit tests of the patched packages of %s", tree.Source.Name)
		more, err := verify.UnitTests(ctx, tree, "")
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
		b.noteFailures(more...)
	}
	return rows, nil
}

func (b Builder) noteFailures(rows ...verify.Row) {
	for _, row := range rows {
		if verdict, problem := row.Judge(); verdict == verify.Failed {
			b.Progress.Note("%s has failed: %s (%s); the log is in %s", row.Scenario, problem, row.Patched.Measured, row.Logs)
		}
	}
}
