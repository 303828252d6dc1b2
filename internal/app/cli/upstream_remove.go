package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
)

func upstreamRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove SOURCE [--kit DIR]",
		Short: "Remove a source and its components from every release, or from one, but keep its patches",
		Args:  one("the name of a source, as upstream list shows it"),
	}
	names, output := releasesFlag(cmd, "remove from"), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(k, &args[0], false); err != nil {
			return err
		}
		releases, err := openReleases(cmd, k, *names)
		if err != nil {
			return err
		}
		changed, err := withSession(cmd, k, func(w *kit.Session) (kit.Changed, error) { return w.RemoveSource(cmd.Context(), args[0], releases) })
		if err != nil {
			return err
		}
		return output.print(cmd, changed, func(w io.Writer) { printChanged(w, changed) })
	}
	return cmd
}
