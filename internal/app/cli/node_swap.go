package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func nodeSwapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "swap --from REGISTRY/PREFIX|BUNDLE|DIR --key cosign.pub",
		Short: "Put signed images into the static pods, one at a time, and roll back if one is not healthy",
		Long: "Put signed images into the static pods, one at a time, and roll back if one is not healthy.\n\n" +
			"Run it as root, on one control-plane node at a time. Ctrl-C puts the manifests back.\n" +
			"If your SSH session ends, the swap continues.",
		Args: cobra.NoArgs,
	}
	node, output := changingNodeFlags(cmd), outputFlag(cmd)
	source := sourceFlags(cmd, "the `version`, such as v1.37.3+carry.1 (default: the newest revision of the Kubernetes version that the node runs)")
	kubeletConfigFlag(cmd, node)
	useNodeSettings := hostsDirFlag(cmd)
	var request swap.Request
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "check the images and print the patches and a diff, without changing anything; needs neither root nor the container runtime")
	cmd.Flags().BoolVar(&request.Force, "force", false, "skip the checks of the version, the container's command, probes and pull policy, and that the old image is still there")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if request.Source, err = source(); err != nil {
			return err
		}
		plan, err := withNode(cmd, node, func(node swap.Node) (swap.Plan, error) {
			if err := useNodeSettings(&request.Registry, node); err != nil {
				return swap.Plan{}, err
			}
			request.Announce = func(plan swap.Plan) { announce(cmd, output, node.Progress, plan) }
			return node.Swap(cmd.Context(), request)
		})
		if err != nil {
			return err
		}
		if request.DryRun && output.format == "text" {
			printDiffs(cmd.OutOrStdout(), plan.Steps)
			return nil
		}
		return output.print(cmd, plan, func(w io.Writer) {
			fmt.Fprintln(w, "\nCOMPONENT\tRESULT\tDOWN FOR\tLEADING AFTER\tIMAGE")
			for _, step := range plan.Steps {
				result := map[bool]string{true: "swapped", false: "unchanged"}[step.Changed]
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", step.Component, result, inSeconds(step.Downtime), inSeconds(step.Leaderless), step.To)
			}
		})
	}
	return cmd
}

// announce lists the risks before anything changes. JSON comes only at the end, so there they are notes.
func announce(cmd *cobra.Command, output *output, report progress.Func, plan swap.Plan) {
	report.Note("%s is signed by your key", plan.Version)
	if output.format == "text" {
		_ = output.print(cmd, nil, func(w io.Writer) { printRisks(w, plan.Version, plan.Patches) }) // the terminal may be gone
		return
	}
	for _, p := range plan.Patches {
		report.Note("patch %s, risk: %s", p.Name, p.Risk)
	}
}

func inSeconds(seconds float64) string {
	if seconds == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f s", seconds)
}
