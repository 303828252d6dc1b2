package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
)

const updateCommandName = "update"

func patchesUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   updateCommandName + " [NAME]... [--kit DIR]",
		Short: "Update the kit's copies of kubecarry's patches, and keep your changes to them",
		Long: "Update the kit's copies of kubecarry's patches, and keep your changes to them.\n\n" +
			"If your changes to a patch cannot be merged, it changes nothing and exits with 1. It also exits with 1 if a patch no longer applies.",
	}
	output := outputFlag(cmd)
	var what kit.Updating
	cmd.Flags().BoolVar(&what.DryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().BoolVar(&what.Overwrite, "overwrite", false, "where your changes do not merge, take the new version and keep your file as NAME.patch.orig")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		what.Names = args
		result, err := withSession(cmd, k, func(w *kit.Session) (kit.UpdateResult, error) { return w.Update(cmd.Context(), what) })
		if err != nil {
			return err
		}
		err = output.print(cmd, result, func(w io.Writer) { printUpdates(w, k, what, result) })
		if err == nil && (result.Clash() || conflicts(result.Rows)) {
			return errFound
		}
		return err
	}
	return cmd
}

func printUpdates(w io.Writer, k kit.Kit, what kit.Updating, result kit.UpdateResult) {
	if len(result.Patches) == 0 {
		fmt.Fprintln(w, "Nothing to update: this kubecarry has no newer version of the patches.")
		return
	}
	var releases []string
	fmt.Fprintln(w, "PATCH\tRELEASES\tFROM\tTO\tACTION")
	for _, p := range result.Patches {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", p.Patch, strings.Join(p.Releases, ","), cmp.Or(p.From, "none"), p.To, p.Action)
		releases = append(releases, p.Releases...)
	}
	for _, p := range result.Patches {
		if len(p.Notes) > 0 {
			fmt.Fprintf(w, "\n%s:\n  %s\n", p.Patch, strings.Join(p.Notes, "\n  "))
		}
	}
	again := slices.Concat([]string{"patches", updateCommandName}, what.Names)
	if what.Overwrite || result.Clash() {
		again = append(again, "--overwrite")
	}
	switch {
	case result.Clash():
		printCommands(w, "Nothing was changed, because your changes to a patch clash with its new version.\n"+
			"Name the other patches to update only those. Or take the new version, and make your changes again with patches edit:", []string{k.Command(again...)})
	case what.DryRun:
		if len(result.Rows) > 0 {
			fmt.Fprintln(w)
		}
		printVerdicts(w, result.Rows)
		printCommands(w, "Nothing was changed. Take these versions with:", []string{k.Command(again...)})
	default:
		fmt.Fprintln(w)
		printResult(w, k, result.Result)
		printRaise(w, slices.Compact(slices.Sorted(slices.Values(releases))))
	}
}
