package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

func upstreamListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the kit's releases, and the versions that each one pins", Args: cobra.NoArgs}
	output := outputFlag(cmd)
	updates := cmd.Flags().Bool("updates", false, "ask the module proxy for newer patch releases")

	components := cmd.Flags().Bool("components", false, "list what each release can build")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		kit, err := openKit(cmd)
		if err != nil {
			return err
		}
		releases, err := upstream.List(kit.Upstream)
		if err != nil {
			return err
		}
		if *updates {
			return listUpdates(cmd, output, kit.Kit, releases)
		}
		announceKit(cmd, kit.Kit, releases)
		return output.print(cmd, releases, func(w io.Writer) {
			if *components {
				printComponents(w, releases)
			} else {
				printReleases(w, releases)
			}
		})
	}
	return cmd
}

// printReleases gives each source besides Kubernetes a column. Those of format 1 always have theirs.
func printReleases(w io.Writer, releases []upstream.Release) {
	sources := slices.Clone(upstream.SourceNames)
	for _, r := range slices.Backward(releases) {
		for _, source := range r.Sources {
			if !slices.Contains(sources, source.Name) {
				sources = append(sources, source.Name)
			}
		}
	}
	fmt.Fprint(w, "RELEASE\tKUBERNETES\tREVISION\tTOOLCHAIN")
	for _, name := range sources[1:] {
		fmt.Fprintf(w, "\t%s", strings.ToUpper(shortSource(name)))
	}
	for _, r := range releases {
		fmt.Fprintf(w, "\n%s\t%s\t%s\t%s", r.Name, r.Version(), r.Revision, r.Toolchain)
		for _, name := range sources[1:] {
			fmt.Fprintf(w, "\t%s", pinned(r, name))
		}
	}
	fmt.Fprintln(w)
}

func printComponents(w io.Writer, releases []upstream.Release) {
	fmt.Fprintln(w, "RELEASE\tCOMPONENT\tSOURCE\tROLE\tBUILT")
	for _, r := range releases {
		for _, c := range build.Components(r) {
			built := "with --component"
			if c.Describe().Default {
				built = "by default"
			} else if c.Cloud != "" {
				built = "with --cloud " + c.Cloud
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", r.Name, c.Name, c.Source, c.Describe().Role, built)
		}
	}
}

func shortSource(name string) string { return strings.TrimPrefix(name, patches.SharedByProviders+"-") }

func listUpdates(cmd *cobra.Command, output *output, k kit.Kit, releases []upstream.Release) error {
	all, err := withSession(cmd, k, func(w *kit.Session) ([]kit.Updated, error) { return w.Updates(cmd.Context(), releases) })
	if err != nil {
		return err
	}
	return output.print(cmd, all, func(w io.Writer) {
		var commands []string
		fmt.Fprintln(w, "RELEASE\tSOURCE\tPINNED\tNEWER")
		for _, r := range all {
			for _, source := range r.Sources {
				newer, listed := r.Updates[source.Name]
				if !listed {
					fmt.Fprintf(w, "%s\t%s\t%s\tunknown\n", r.Name, source.Name, source.Version)
					continue
				}
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", r.Name, source.Name, source.Version, cmp.Or(strings.Join(newer, " "), "none"))
				if len(newer) > 0 {
					source.Version = newer[len(newer)-1]
					commands = append(commands, k.PinCommand(r.Name, source))
				}
			}
		}
		if k.Dir != "" {
			printCommands(w, "Move a pin with:", commands)
		}
	})
}

func pinned(release upstream.Release, name string) string {
	source, found := release.Source(name)
	if !found {
		return "none"
	}
	if revision, own := release.SourceRevisions[name]; own {
		return source.Version + "+" + string(revision)
	}
	return source.Version
}
