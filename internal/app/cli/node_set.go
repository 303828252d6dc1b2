package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

func nodeSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME=VALUE...",
		Short: "Turn a patch on or off, and undo that if the component does not become healthy",
		Long: "Turn a patch on or off, and undo that if the component does not become healthy. The component restarts.\n\n" +
			"NAME is the patch's switch, an environment variable such as KUBECARRY_QUOTA_RETRY.\n" +
			"VALUE is off, on or, for some patches, strict. NAME= with no value restores the patch's default.\n" +
			"`kubecarry node status` lists the switches. A later rollback leaves them as they are.",
		Args: cobra.MinimumNArgs(1),
	}
	node, output := changingNodeFlags(cmd), outputFlag(cmd)
	var request swap.SetRequest
	components := cmd.Flags().StringSlice("component", nil, "change only this `component` (default: every component that has the switch)")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "print a diff, and change nothing")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.Settings, err = swap.ParseSettings(args); err != nil {
			return usageError{err}
		}
		if len(*components) > 0 {
			if request.Components, err = staticComponents(*components); err != nil {
				return err
			}
		}
		steps, err := withNode(cmd, node, func(node swap.Node) ([]swap.Step, error) { return node.Set(cmd.Context(), request) })
		if err != nil {
			return err
		}
		if request.DryRun && output.format == "text" {
			printDiffs(cmd.OutOrStdout(), steps)
			return nil
		}
		return output.print(cmd, map[string]any{"components": steps}, func(w io.Writer) {
			fmt.Fprintln(w, "COMPONENT\tSWITCH\tWAS\tIS\tDOWN FOR")
			for _, step := range steps {
				for _, s := range step.Switches {
					fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", step.Component, s.Name, cmp.Or(s.From, "default"), cmp.Or(s.To, "default"), inSeconds(step.Downtime))
				}
			}
		})
	}
	return cmd
}
