package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/escape"
)

// listScenarios is verify --list.
func listScenarios(cmd *cobra.Command, v pipeline.Verification, output *output) error {
	if output.format == "junit" {
		return usagef("a list has no results: with --list, choose -o text or json")
	}
	all, err := withBuilder(cmd, "", func(b pipeline.Builder) ([]pipeline.Listed, error) { return b.List(cmd.Context(), v) })
	if err != nil {
		return err
	}
	return output.print(cmd, all, func(w io.Writer) {
		fmt.Fprintln(w, "SCENARIO\tKIND\tRUNS\tCLAIM")
		for _, s := range all {
			runs := "yes"
			if !s.Runs {
				runs = "no: " + s.Skipped
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", s.Scenario, s.Kind, runs, escape.Line(s.Claim))
		}
	})
}
