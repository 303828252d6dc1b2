package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/upstream"
)

func upstreamPinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin (VERSION | --toolchain GO) [--kit DIR]",
		Short: "Move a release to another version, or add a release, and carry the patches over",
		Long: "Move a release to another version, or add a release, and check whether the patches still apply.\n\n" +
			"The pin moves even if a patch conflicts: resolve that with `kubecarry patches edit`. If this command fails, it changes nothing.\n" +
			"With only --toolchain, it changes the Go version of every release, or of those that --release names.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && cmd.Flag("toolchain").Value.String() != "" {
				return nil
			}
			return one("a version, such as v1.36.8")(cmd, args)
		},
	}
	source, output := sourceFlag(cmd), outputFlag(cmd)
	names := cmd.Flags().StringSlice("release", nil, "with --source or --toolchain, the Kubernetes `minor` version to change, such as 1.37")
	toolchain := cmd.Flags().String("toolchain", "", "pin this Go `version`, such as go1.26.11")
	drop := cmd.Flags().Bool("drop-upstream", false, "remove the patches that are already upstream, without asking")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(k, source, false); err != nil {
			return err
		}
		releases, err := openReleases(cmd, k, *names)
		if err != nil {
			return err
		}
		if *toolchain != "" {
			if *toolchain, err = toolchainName(*toolchain); err != nil {
				return usageError{err}
			}
		}
		if len(args) == 0 {
			return pinToolchain(cmd, k, releases, *toolchain, output)
		}
		move, err := moveTo(args[0], *source, *names, releases)
		if err != nil {
			return err
		}
		move.Toolchain = *toolchain
		move.Drop = func(names []string) bool {
			return *drop || interactive() && output.format == "text" &&
				confirm(cmd, fmt.Sprintf("%s already contains these patches: %s. Remove them from the kit?", move.Version, strings.Join(names, ", ")))
		}
		pinned, err := withSession(cmd, k, func(w *kit.Session) (kit.Pinned, error) { return w.Pin(cmd.Context(), move) })
		if err != nil {
			return err
		}
		return output.print(cmd, pinned, func(w io.Writer) {
			printChanged(w, pinned.Changed)
			fmt.Fprintf(w, "\nRelease %s pins %s %s, and builds it as %[3]s+%s.\n\n", pinned.Release, pinned.Source, pinned.To, pinned.Revision)
			printVerdicts(w, pinned.Rows)
			if pinned.Toolchain != nil {
				printRaise(w, []string{pinned.Release})
			}
			if len(pinned.Dropped) > 0 {
				fmt.Fprintf(w, "\nDropped from %s: %s\n", pinned.Release, strings.Join(pinned.Dropped, ", "))
			}
			printWaysOut(w, k, slices.DeleteFunc(pinned.Rows, func(r kit.Row) bool { return slices.Contains(pinned.Dropped, r.Patch) }))
		})
	}
	return cmd
}

func pinToolchain(cmd *cobra.Command, k kit.Kit, releases []upstream.Release, toolchain string, output *output) error {
	moved, err := withSession(cmd, k, func(w *kit.Session) (kit.Toolchains, error) {
		return w.PinToolchain(cmd.Context(), releases, toolchain)
	})
	if err != nil {
		return err
	}
	return output.print(cmd, moved, func(w io.Writer) {
		printChanged(w, moved.Changed)
		for _, one := range moved.Releases {
			printRaise(w, []string{one.Release})
		}
	})
}

// moveTo checks a version against the releases that the command line names, or that the kit has if it names none.
func moveTo(text, source string, names []string, releases []upstream.Release) (move kit.Move, err error) {
	move = kit.Move{Source: source, Release: releases[0].Name}
	move.Version, err = versionOf(source, text)
	switch {
	case err != nil:
	case source != upstream.Kubernetes && len(releases) > 1:
		err = usagef("give one --release, to say which release gets this version of %s", source)
	case source == upstream.Kubernetes && len(names) > 0 && (len(releases) > 1 || move.Release != upstream.Minor(move.Version)):
		err = usagef("%s belongs to release %s: leave out --release", move.Version, upstream.Minor(move.Version))
	}
	return move, err
}

// confirm asks on the terminal. Anything but a yes, and Ctrl-C, is a no.
func confirm(cmd *cobra.Command, question string) bool {
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
	case <-cmd.Context().Done():
		return false
	}
}
