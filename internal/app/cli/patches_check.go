package cli

import (
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/upstream"
)

func patchesCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [--against VERSION]",
		Short: "Check whether each patch applies, conflicts or is already upstream",
		Long: "Check on each release whether each patch applies, conflicts or is already upstream, and show which binaries it changes.\n" +
			"It compiles nothing and changes nothing. It exits with 1 if there is a conflict.",
		Args: cobra.NoArgs,
	}
	names, source, output := releasesFlag(cmd, "check"), sourceFlag(cmd), outputFlag(cmd)
	against := cmd.Flags().String("against", "", "check on this `version`, such as v1.36.8, or on the newest patch release of a minor, such as 1.36")
	cmd.Flag("source").DefValue = "all"

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opened, err := openKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(opened.Kit, source, false); err != nil {
			return err
		}
		releases, err := openReleases(cmd, opened.Kit, *names)
		if err != nil {
			return err
		}
		rows, err := withSession(cmd, opened.Kit, func(w *kit.Session) ([]kit.Row, error) {
			if cmd.Flag("against").Changed {
				move, err := moveAgainst(*against, *source, *names, releases)
				if err != nil {
					return nil, err
				}
				return w.CheckAgainst(cmd.Context(), move)
			}
			if !cmd.Flag("source").Changed {
				*source = ""
			}
			return w.Check(cmd.Context(), releases, *source)
		})
		if err != nil {
			return err
		}
		var elsewhere []kit.Opened
		if len(rows) == 0 {
			if elsewhere, err = opened.Patched(); err != nil {
				return err
			}
		}
		err = output.print(cmd, rows, func(w io.Writer) {
			if printVerdicts(w, rows); len(rows) == 0 {
				printUnchecked(w, opened.Kit, elsewhere)
			}
			if *against == "" && opened.Dir != "" {
				printWaysOut(w, opened.Kit, rows)
			}
		})
		if err == nil && conflicts(rows) {
			return errFound
		}
		return err
	}
	return cmd
}

var minorOnly = regexp.MustCompile(`^[vV]?1\.[1-9][0-9]*$`)

// moveAgainst is moveTo for a check, in which --release says whose patches are tried on a version of Kubernetes.
func moveAgainst(text, source string, names []string, releases []upstream.Release) (move kit.Move, err error) {
	if source != upstream.Kubernetes {
		return moveTo(text, source, names, releases)
	}
	move = kit.Move{Source: source, Version: "v" + strings.TrimLeft(text, "vV")}
	if len(names) > 0 {
		if move.From = releases[0].Name; len(releases) > 1 {
			return move, usagef("with --against, give one --release: the one whose patches are to be checked")
		}
	}
	if !minorOnly.MatchString(text) {
		move.Version, err = versionOf(source, text)
	}
	return move, err
}

// printUnchecked speaks for a check that met no patch, and points at those that the kit has.
func printUnchecked(w io.Writer, k kit.Kit, elsewhere []kit.Opened) {
	if len(elsewhere) == 0 {
		_, _ = io.WriteString(w, "There are no patches to check.\n")
		return
	}
	var commands []string
	for _, place := range elsewhere {
		commands = append(commands, k.CommandFor(place.Release, place.Source, "patches", "check"))
	}
	_, _ = io.WriteString(w, "No patch was checked: the kit's patches are for another release or source.\n")
	printCommands(w, "To check them, run one of these. You can add --against with a version of that source:", commands)
}
