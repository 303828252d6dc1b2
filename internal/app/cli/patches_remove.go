package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
)

func patchesRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME... [--kit DIR]", Short: "Remove patches from every release, or from one"}
	names, output := releasesFlag(cmd, "remove from"), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return usagef("give the name of a patch, as in: %s", k.Command("patches", "list"))
		}
		releases, err := openReleases(cmd, k, *names)
		if err != nil {
			return err
		}
		result, err := withSession(cmd, k, func(w *kit.Session) (kit.Result, error) { return w.Remove(cmd.Context(), args, releases) })
		if err != nil {
			return err
		}
		return output.print(cmd, result, func(w io.Writer) { printResult(w, k, result) })
	}
	return cmd
}
