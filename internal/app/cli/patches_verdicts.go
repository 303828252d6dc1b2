package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// printVerdicts writes a line for each row, and then what else there is to say about it.
func printVerdicts(w io.Writer, rows []kit.Row) {
	if len(rows) == 0 {
		return
	}
	on := func(row kit.Row) string {
		if row.Source == upstream.Kubernetes {
			return row.Version
		}
		return shortSource(row.Source) + " " + row.Version
	}
	fmt.Fprintln(w, "PATCH\tRELEASE\tON\tVERDICT\tCHANGES")
	for _, row := range rows {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", row.Patch, row.Release, on(row), row.Verdict, cmp.Or(strings.Join(row.Components, " "), "no binary"))
	}
	for _, row := range rows {
		var lines []string
		for _, place := range row.Conflicts {
			lines = append(lines, place.String())
		}
		if len(row.After) > 0 {
			lines = append(lines, "it fails only because an earlier patch did: "+strings.Join(row.After, ", "))
		}
		if row.MergedFrom != "" {
			lines = append(lines, "by a three-way merge from "+row.MergedFrom)
		}
		for _, move := range row.Modules {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", move.Module, cmp.Or(move.From, "none"), cmp.Or(move.To, "none")))
		}
		if len(row.Replaced) > 0 {
			lines = append(lines, "its changes to these files are replaced by vendoring the modules again:\n    "+strings.Join(row.Replaced, "\n    "))
		}
		if lines = append(lines, row.Notes...); len(lines) > 0 {
			fmt.Fprintf(w, "\n%s on %s:\n  %s\n", row.Patch, on(row), strings.Join(lines, "\n  "))
		}
	}
}

func conflicts(rows []kit.Row) bool {
	return slices.ContainsFunc(rows, func(row kit.Row) bool { return row.Verdict == patches.Conflict })
}

// printWaysOut gives the commands for the rows that do not apply.
func printWaysOut(w io.Writer, k kit.Kit, rows []kit.Row) {
	var drop, resolve []string
	for _, row := range rows {
		switch row.Verdict {
		case patches.Upstream:
			drop = append(drop, k.Command("patches", "remove", row.Patch, "--release", row.Release))
		case patches.Conflict:
			resolve = append(resolve, k.CommandFor(row.Release, row.Source, "patches", "edit"))
		}
	}
	printCommands(w, "Builds leave out a patch that is already upstream. Remove it with:", drop)
	printCommands(w, "Builds stop at a conflict. Resolve it with:", slices.Compact(resolve))
}

func printCommands(w io.Writer, heading string, commands []string) {
	if len(commands) > 0 {
		fmt.Fprintf(w, "\n%s\n  %s\n", heading, strings.Join(commands, "\n  "))
	}
}

func printChanged(w io.Writer, changed kit.Changed) {
	for _, name := range changed.Written {
		fmt.Fprintf(w, "wrote %s\n", name)
	}
	for _, name := range changed.Deleted {
		fmt.Fprintf(w, "deleted %s\n", name)
	}
	if len(changed.Written)+len(changed.Deleted) == 0 {
		fmt.Fprintln(w, "Nothing to save: no file of the kit has changed.")
	}
}

// printResult tells what a command did to a kit, and what is left to do.
func printResult(w io.Writer, k kit.Kit, result kit.Result) {
	printChanged(w, result.Changed)
	if len(result.Rows) > 0 {
		fmt.Fprintln(w)
	}
	printVerdicts(w, result.Rows)
	printWaysOut(w, k, result.Rows)
}
