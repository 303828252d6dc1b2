package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

func clusterSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME=VALUE... --key cosign.pub",
		Short: "Turn a patch on or off on every control-plane node, and undo that if anything fails",
		Long: "Turn a patch on or off on every control-plane node, one at a time, with the same checks and rollback as a swap.\n\n" +
			"NAME is the patch's switch, an environment variable such as KUBECARRY_QUOTA_RETRY.\n" +
			"VALUE is off, on or, for some patches, strict. NAME= with no value restores the patch's default.",
		Args: cobra.MinimumNArgs(1),
	}
	o := rolloutFlags(cmd, shared.Set)
	components := cmd.Flags().StringSlice("component", nil, "change only this `component` (default: every component that has the switch)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := swap.ParseSettings(args)
		if err != nil {
			return usageError{err}
		}
		if _, err := staticComponents(*components); err != nil {
			return err
		}
		var words []string
		for _, s := range settings {
			words = append(words, s.Name+"="+s.Value)
		}
		if err := o.complete(words); err != nil {
			return err
		}
		o.request.Command = strings.Join(slices.Concat([]string{"set"}, distinct(words), given(cmd, "component")), " ")
		all, err := o.clusters()
		if err != nil {
			return err
		}
		return o.run(all)
	}
	return cmd
}
