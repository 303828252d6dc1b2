package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/upstream"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Create a kit of your own, by copying the built-in kit or another one",
		Long: "Create a kit of your own, by copying the built-in kit or another one.\n\n" +
			"A kit is a folder with your patches and the versions that they apply to.\n" +
			"--release may also name one minor version that the copied kit lacks. 1.34 pins its newest patch release, and v1.34.1 pins exactly that.",
		Args: one("the folder for the new kit"),
	}
	names, output := releasesFlag(cmd, "copy"), outputFlag(cmd)
	empty := cmd.Flags().Bool("empty", false, "copy no patches, and only the cloud providers that --cloud names")
	clouds := cmd.Flags().StringSlice("cloud", nil, "pin only the provider of this `cloud`: aws, openstack (default: all of them, or none with --empty)")
	label := cmd.Flags().String("label", "", "the `label` in its versions, as in v1.37.3+LABEL.1 (default: the folder's name)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := openKit(cmd)
		if err != nil {
			return err
		}
		own, other, err := splitReleases(from.Kit, *names)
		if err != nil {
			return err
		}
		releases, err := openReleases(cmd, from.Kit, own)
		if err != nil {
			return err
		}
		dir, err := filepath.Abs(args[0])
		if err != nil {
			return err
		}
		n := kit.New{Dir: args[0], Label: cmp.Or(*label, kit.LabelFor(filepath.Base(dir))), Releases: releases, Empty: *empty}
		if _, err := releases[0].Relabel(n.Label); err != nil {
			return usageError{err}
		}
		if len(own) == 0 && other != "" {
			n.Releases = nil
		}
		if n.Clouds, err = providers(from.Kit, n.Releases, *clouds); err != nil {
			return err
		}
		if other == "" {
			announceKit(cmd, from.Kit, releases)
			n, err = from.Copy(cmd.Context(), n)
		} else {
			n, err = withSession(cmd, from.Kit, func(w *kit.Session) (kit.New, error) { return w.CopyWith(cmd.Context(), n, other) })
		}
		if err != nil {
			return err
		}
		return output.print(cmd, n, func(w io.Writer) {
			fmt.Fprintf(w, "%s is a kit. Its builds will be:\n", n.Dir)
			for _, r := range n.Releases {
				fmt.Fprintf(w, "  %s+%s\n", r.Version(), r.Revision)
			}
			if len(n.Rows) > 0 {
				fmt.Fprintln(w)
			}
			printVerdicts(w, n.Rows)
			printWaysOut(w, kit.Kit{Dir: n.Dir}, n.Rows)
			made := kit.Kit{Dir: n.Dir}
			printCommands(w, "Next, add a patch, or write one:", []string{
				made.Command("patches", "add", "FILE"), made.Command("patches", "new", "NAME", "--release", n.Releases[len(n.Releases)-1].Name)})
		})
	}
	return cmd
}

// providers gives the source of each cloud. One of the releases must pin it.
func providers(k kit.Kit, releases []upstream.Release, clouds []string) (sources []string, err error) {
	for _, name := range clouds {
		if err := findSource(k, &name, false); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(releases, func(r upstream.Release) bool { source, _ := r.Source(name); return kit.IsProvider(source) }) {
			return nil, usagef("none of the releases to be copied has a cloud provider %s\nSee what each has: %s", name, k.Command("upstream", "list"))
		}
		sources = append(sources, name)
	}
	return sources, nil
}

// splitReleases takes out of the names a version of Kubernetes whose minor the kit lacks.
func splitReleases(k kit.Kit, names []string) (own []string, other string, err error) {
	for _, name := range names {
		version := "v" + strings.TrimLeft(strings.TrimSpace(name), "vV")
		_, err := upstream.Find(k.Upstream, upstream.Minor(version))
		switch {
		case !errors.As(err, new(*upstream.UnknownReleaseError)) || !strings.HasPrefix(version, "v1.") || !semver.IsValid(version):
			own = append(own, name)
		case other != "":
			return nil, "", usagef("%s has neither %s nor %s: start with one, and add the other with kubecarry upstream pin", k.Title(), other, version)
		default:
			other = version
		}
	}
	return own, other, nil
}
