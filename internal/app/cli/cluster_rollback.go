package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

func clusterRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback (--key cosign.pub | --agent-image NAME@DIGEST)",
		Short: "Put back the images that the last swap replaced, one node at a time",
		Long: "Put back the images that the last swap replaced, one node at a time.\n\n" +
			"If a `cluster swap` or a `cluster set` is unfinished, it undoes that first. It then goes further back only with --version or --all.\n" +
			"It works while the controller manager and the scheduler are down. If you give --agent-image and no --key, it needs no registry.",
		Args: cobra.NoArgs,
	}
	o := rolloutFlags(cmd, shared.Rollback)
	r := &o.request
	version := cmd.Flags().String("version", "", "undo only the swap to this `version`, such as v1.37.3+carry.2, so that running the command twice is safe")
	cmd.Flags().BoolVar(&r.All, "all", false, "undo every swap, back to the images from before the first")
	cmd.Flags().BoolVar(&r.Forget, "forget", false, "abandon an unfinished rollout and remove its agents, without changing any node")
	cmd.Flags().Bool("force", false, "roll back even if a node no longer has the old image, or something else has changed a manifest's image")
	components := cmd.Flags().StringSlice("component", nil, "roll back only this `component`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		exact := cmd.Flags().Changed("version")
		if r.Forget && (r.All || r.DryRun || exact) || r.All && exact {
			return usagef("choose one of --version, --all and --forget; --forget cannot be used with --dry-run")
		}
		if r.Undo, err = swap.ParseVersion(*version); exact && (err != nil || !r.Undo.Patched()) {
			return usagef("--version is the revision to undo, such as v1.37.3+carry.2")
		}
		if len(*components) > 0 {
			if r.Forget {
				return usagef("--forget changes no node, so it takes no --component")
			}
			if r.Components, err = staticComponents(*components); err != nil {
				return err
			}
		}
		if err := o.complete(nil); err != nil {
			return err
		}
		r.Command = strings.Join(append([]string{"rollback"}, given(cmd, "version", "all", "component")...), " ")
		all, err := o.clusters()
		if err != nil {
			return err
		}
		if all.isFleet() && !exact && !r.All && !r.Forget {
			return usagef("the swap may have reached only some of these clusters, and a plain rollback would take the others too far back: give the --version to undo, or --all")
		}
		return o.run(all)
	}
	return cmd
}
