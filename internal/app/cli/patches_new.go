package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/patches"
)

func patchesNewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new NAME [--kit DIR] --release MINOR",
		Short: "Open a work tree for a new patch, with a template for its message",
		Args:  one("a name for the patch, such as job-ttl"),
	}
	name, source, output := releaseFlag(cmd), sourceFlag(cmd), outputFlag(cmd)
	discard := cmd.Flags().Bool("discard", false, "give up the edits that are not saved, and start again")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(k, source, false); err != nil {
			return err
		}
		what := kit.Editing{Source: *source, Discard: *discard}
		if what.Patch, err = patchName(args[0]); err != nil {
			return err
		}
		if what.Release, err = oneRelease(cmd, k, *name); err != nil {
			return err
		}
		opened, err := withSession(cmd, k, func(w *kit.Session) (kit.Opened, error) { return w.Start(cmd.Context(), what) })
		if err != nil {
			return err
		}
		return output.print(cmd, opened, func(w io.Writer) { printOpened(w, k, opened) })
	}
	return cmd
}

// patchName checks a name that the user has chosen for a patch.
func patchName(text string) (string, error) {
	name := strings.TrimSuffix(text, ".patch")
	if name == "" || name != patches.Slug(name, "") {
		return "", usagef("%q cannot name a patch: use letters, digits and hyphens", text)
	}
	return name, nil
}
