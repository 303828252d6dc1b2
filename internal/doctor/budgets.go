package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

// ScaleDownChecked reports whether the check that proposes budgets could run.
func (r *Report) ScaleDownChecked() bool { return !r.abandoned[finding.ScaleDown] }

// BudgetList returns the safe budgets as a List, to be written as JSON.
func (r *Report) BudgetList() map[string]any {
	items := []any{}
	for _, budget := range r.Budgets {
		items = append(items, budget.Object())
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}

// WriteBudgets writes the safe budgets for kubectl apply.
func (r *Report) WriteBudgets(w io.Writer) error {
	for _, budget := range r.Budgets {
		manifest, err := budget.Manifest()
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", manifest); err != nil {
			return err
		}
	}
	return nil
}

// ExplainBudgets says what the printed budgets leave unsolved.
func (r *Report) ExplainBudgets(w io.Writer) {
	for _, f := range r.Findings {
		if f.Check == finding.ScaleDown && !strings.HasPrefix(f.Remedy, scaledown.AddBudget) {
			fmt.Fprintf(w, "%s: %s %s\n", f.Object, f.Cause, f.Remedy)
		}
	}
	for _, n := range r.NotChecked {
		if n.Check == finding.ScaleDown {
			fmt.Fprintf(w, "not checked: %s\n", n.Why)
		}
	}
	if r.inapplicable[finding.ScaleDown] {
		r.writeNotes(page{out: w}, 0, finding.ScaleDown)
	}
	if len(r.Budgets) == 0 {
		fmt.Fprintln(w, "No budget to print.")
	}
}
