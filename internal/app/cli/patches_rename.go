package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
)

func patchesRenameCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rename OLD NEW [--kit DIR]", Short: "Rename a patch in every release, and in the Needs: lines of other patches"}
	output := outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if len(args) != 2 {
			return usagef("give the name of a patch, and its new name")
		}
		to, err := patchName(args[1])
		if err != nil {
			return err
		}
		changed, err := withSession(cmd, k, func(w *kit.Session) (kit.Changed, error) { return w.Rename(cmd.Context(), args[0], to) })
		if err != nil {
			return err
		}
		return output.print(cmd, changed, func(w io.Writer) {
			printChanged(w, changed)
			_, _ = io.WriteString(w, "\nIf a lock lacks componentStamps, the new name can change its images. If you have pushed those, raise its revision.\n")
		})
	}
	return cmd
}
