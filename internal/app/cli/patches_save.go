package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
)

func patchesSaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save [--kit DIR] --release MINOR",
		Short: "Save the work tree's commits to the kit as patches, and continue to the next conflict",
		Args:  cobra.NoArgs,
	}
	name, source, output := releaseFlag(cmd), sourceFlag(cmd), outputFlag(cmd)
	shared := cmd.Flags().Bool("all-releases", false, "apply the edits to the other releases too (default: they keep their version of each patch)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(k, source, false); err != nil {
			return err
		}
		what := kit.Saving{Source: *source, Shared: *shared}
		open := slices.DeleteFunc(k.BeingEdited(), func(o kit.Opened) bool { return *name != "" && o.Release != *name })
		if len(open) == 1 && !cmd.Flag("source").Changed {
			*name, what.Source = open[0].Release, open[0].Source
		}
		if what.Release, err = oneRelease(cmd, k, *name); err != nil {
			return err
		}
		saved, err := withSession(cmd, k, func(w *kit.Session) (kit.Saved, error) { return w.Save(cmd.Context(), what) })
		if err != nil {
			return err
		}
		return output.print(cmd, saved, func(w io.Writer) {
			if saved.Tree.Stopped == "" {
				printResult(w, k, saved.Result)
				return
			}
			printChanged(w, saved.Changed)
			fmt.Fprintln(w)
			printOpened(w, k, saved.Tree)
		})
	}
	return cmd
}
