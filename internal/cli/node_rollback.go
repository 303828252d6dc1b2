package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/swap"
)

func nodeRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Put back the images that the last swap replaced",
		Long: "Put back the images that the last swap replaced. Other edits to the manifests stay.\n\n" +
			"After a command that was killed, it undoes that swap, or finishes that rollback.\n" +
			"It needs neither the API server nor a registry.",
		Args: cobra.NoArgs,
	}
	node, output := changingNodeFlags(cmd), outputFlag(cmd)
	var request swap.Rollback
	components := cmd.Flags().StringSlice("component", nil, "only this `component` (default: those of the last swap)")
	cmd.Flags().BoolVar(&request.All, "all", false, "undo every swap, back to the images from before the first")
	cmd.Flags().BoolVar(&request.Force, "force", false, "roll back with no runtime or no old image, or over an image that something else put there")
	forget := cmd.Flags().Bool("forget", false, "change no manifest, but drop the record of every swap, as after an upgrade to stock")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *forget && (request.All || request.Force || len(*components) > 0) {
			return usagef("--forget drops every record and changes no manifest, so it goes with none of --all, --force and --component")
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
		return output.print(cmd, map[string]any{"components": steps}, func(w io.Writer) {
			if len(steps) == 0 {
				fmt.Fprintln(w, "no swap is on record, and no manifest was changed")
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
