package verify

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// WriteTable writes the rows for a person: stock beside patched, then each problem, then a summary.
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
	fmt.Fprintf(&text, "%d of %d as expected: a proof fails on stock and passes on patched, a guard passes on both.\n",
		len(rows)-Problems(rows), len(rows))
	_, err := io.WriteString(w, text.String())
	return err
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
	return strings.TrimSpace(fmt.Sprintf("%-5s %s", status, strings.Join(strings.Fields(o.Measured), " ")))
}
