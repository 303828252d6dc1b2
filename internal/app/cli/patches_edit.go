package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/upstream"
)

func patchesEditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit [PATCH] [--kit DIR] --release MINOR",
		Short: "Open the patches as commits in a git work tree, to change them or to resolve a conflict",
		Long: "Open a git work tree in which each patch is one commit. It stops at the first patch that conflicts, or at PATCH.\n" +
			"When you have made your changes, write them back to the kit with `kubecarry patches save`.",
		Args: cobra.MaximumNArgs(1),
	}
	opensTree(cmd, func(arg string) (string, error) { return arg, nil }, (*kit.Session).Edit)
	return cmd
}

// opensTree makes cmd open a work tree. patchOf reads its argument, which is empty if there is none.
func opensTree(cmd *cobra.Command, patchOf func(arg string) (string, error), open func(*kit.Session, context.Context, kit.Editing) (kit.Opened, error)) {
	name, source, output := releaseFlag(cmd), sourceFlag(cmd), outputFlag(cmd)
	discard := cmd.Flags().Bool("discard", false, "throw away unsaved edits, and start again")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(k, source, false); err != nil {
			return err
		}
		what := kit.Editing{Source: *source, Discard: *discard}
		if what.Patch, err = patchOf(strings.Join(args, "")); err != nil {
			return err
		}
		if what.Release, err = oneRelease(cmd, k, *name); err != nil {
			return err
		}
		opened, err := withSession(cmd, k, func(w *kit.Session) (kit.Opened, error) { return open(w, cmd.Context(), what) })
		if err != nil {
			return err
		}
		return output.print(cmd, opened, func(w io.Writer) { printOpened(w, k, opened) })
	}
}

// oneRelease finds the named release. A kit that has only one needs no name.
func oneRelease(cmd *cobra.Command, k kit.Kit, name string) (upstream.Release, error) {
	if all, err := upstream.List(k.Upstream); err == nil && name == "" && len(all) == 1 {
		return all[0], nil
	}
	_, release, err := openRelease(cmd, name)
	return release, err
}

func printOpened(w io.Writer, k kit.Kit, opened kit.Opened) {
	fmt.Fprintf(w, "The work tree is %s\n", opened.Dir)
	if opened.Unsaved {
		fmt.Fprintln(w, "It has unsaved edits, and is as you left it.")
	}
	if len(opened.Upstream) > 0 {
		fmt.Fprintf(w, "These patches are already upstream, so they have no commit: %s\n", strings.Join(opened.Upstream, ", "))
	}
	next := "Each patch is one commit on top of the " + upstream.StockBranch + " branch. Amend, add, drop or reorder them with git, then run:"
	if opened.Stopped != "" {
		fmt.Fprintf(w, "It has stopped at the patch %s. That patch's changes are in the files, but are not committed yet.\n", opened.Stopped)
		for _, place := range opened.Conflicts {
			fmt.Fprintf(w, "  %s\n", place)
		}
		next = "Edit the files until they are as the patch should leave them, then run:"
	}
	if opened.New != "" {
		fmt.Fprintf(w, "The message of %s goes in %s\n", opened.New, opened.Message)
		next = "Make your change in the tree, with a test, and write the message. Then run:"
	}
	printCommands(w, next, []string{k.CommandFor(opened.Release, opened.Source, "patches", "save")})
}
