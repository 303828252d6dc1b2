package verify

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

// WriteTable writes the rows for a person: stock beside patched, the measures of each comparison, then each
// problem, then a summary.
func WriteTable(w io.Writer, rows []Row) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SCENARIO\tKIND\tSTOCK\tPATCHED")
	for _, row := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Scenario, row.Kind, row.Stock, row.Patched)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	text.WriteString("\n")

	for _, row := range rows {
		if err := writeMeasures(&text, row); err != nil {
			return err
		}
	}

	var logs []string
	for _, row := range rows {
		if verdict, problem := row.Judge(); verdict != OK {
			fmt.Fprintf(&text, "%s: %s\n", row.Scenario, problem)
			if row.Claim != "" {
				fmt.Fprintf(&text, "  claim: %s\n", row.Claim)
			}
		}
		if row.Logs != "" && !slices.Contains(logs, row.Logs) {
			logs = append(logs, row.Logs)
		}
	}
	for _, folder := range logs {
		fmt.Fprintf(&text, "Logs are in %s\n", folder)
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Kind == NoTests })
	comparisons := ""
	if slices.ContainsFunc(rows, func(row Row) bool { return row.Kind == scenario.Comparison }) {
		comparisons = " In a comparison, patched must be no worse than stock."
	}
	fmt.Fprintf(&text, "%d of %d checks passed. A proof must fail on stock and pass on patched, and a guard must pass on both.%s\n",
		len(rows)-Problems(rows), len(rows), comparisons)
	_, err := io.WriteString(w, text.String())
	return err
}

// writeMeasures writes each round of a comparison that failed, or else its last.
func writeMeasures(w io.Writer, row Row) error {
	rounds := slices.DeleteFunc(slices.Clone(row.Rounds), func(round Round) bool { return len(round.worse()) == 0 })
	if len(rounds) == 0 && len(row.Rounds) > 0 {
		rounds = row.Rounds[len(row.Rounds)-1:]
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, round := range rounds {
		if len(round.Measures) == 0 {
			continue
		}
		fmt.Fprintf(table, "%s, seed %d\tSTOCK\tPATCHED\tALLOWED\n", row.Scenario, round.Seed)
		for _, m := range round.Measures {
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", m.Name, m.Format(m.Stock), m.Format(m.Patched), strings.TrimSpace(m.Allowed()+"  "+m.Note()))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// String is the outcome on one line, as in the table.
func (o Outcome) String() string {
	status := "FAIL"
	switch {
	case o.Skipped:
		return "skipped"
	case o.Error != "":
		return "ERROR could not run"
	case o.Passed:
		status = "ok"
	}
	if !o.Reused.IsZero() {
		o.Measured += " (reused)"
	}
	return strings.TrimSpace(fmt.Sprintf("%-5s %s", status, strings.Join(strings.Fields(o.Measured), " ")))
}
