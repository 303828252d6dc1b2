package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

func nodeRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Put back the images that the last swap replaced",
		Long: "Put back the images that the last swap replaced. Other edits to the manifests stay.\n\n" +
			"If a `node swap` or a `node set` was killed, it undoes that. If a rollback was killed, it finishes it.\n" +
			"It works while the API server is down, and needs no registry.",
		Args: cobra.NoArgs,
	}
	node, output := changingNodeFlags(cmd), outputFlag(cmd)
	var request swap.Rollback
	components := cmd.Flags().StringSlice("component", nil, "roll back only this `component` (default: those of the last swap)")
	cmd.Flags().BoolVar(&request.All, "all", false, "undo every swap, back to the images from before the first")
	cmd.Flags().BoolVar(&request.Force, "force", false, "roll back even if the container runtime is down, the old image is gone, or something else has changed a manifest's image")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "print a diff and change nothing; this does not check that the old images are still there")
	forget := cmd.Flags().Bool("forget", false, "delete the record of every swap without changing any manifest, for example after an upgrade to stock")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *forget && (request.All || request.Force || request.DryRun || len(*components) > 0) {
			return usagef("--forget drops every record and changes no manifest, so it cannot be used with --all, --force, --dry-run or --component")
		}
		if len(*components) > 0 {
			if request.Components, err = staticComponents(*components); err != nil {
				return err
			}
		}
		steps, err := withNode(cmd, node, func(node swap.Node) ([]swap.Step, error) {
			if *forget {
				return []swap.Step{}, node.Forget(cmd.Context())
			}
			return node.Rollback(cmd.Context(), request)
		})
		if err != nil {
			return err
		}
		if request.DryRun && output.format == "text" && len(steps) > 0 {
			printDiffs(cmd.OutOrStdout(), steps)
			return nil
		}
		return output.print(cmd, map[string]any{"components": steps}, func(w io.Writer) {
			if len(steps) == 0 {
				fmt.Fprintln(w, map[bool]string{true: "no swap is on record any more", false: "no swap is on record to roll back"}[*forget]+", and no manifest was changed")
				return
			}
			fmt.Fprintln(w, "COMPONENT\tRESULT\tIMAGE")
			for _, step := range steps {
				fmt.Fprintf(w, "%s\t%s\t%s\n", step.Component, map[bool]string{true: "rolled back", false: "unchanged"}[step.Changed], step.To)
			}
		})
	}
	return cmd
}
