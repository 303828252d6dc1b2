package cli

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/upstream"
)

func patchesAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add FILE|FOLDER|URL|curated:NAME|- ... [--kit DIR]",
		Short: "Add patch files, a mailbox or a pull request to the kit, and check whether they apply",
		Long: "Add patch files, a mailbox or a pull request to the kit, and check whether they apply.\n\n" +
			"They are applied after the kit's other patches.\n" +
			"curated:NAME adds one of kubecarry's own patches, in its proper order, together with any that it needs.\n" +
			"See them with: kubecarry patches list --kit built-in",
	}
	names, source, output := releasesFlag(cmd, "add to"), sourceFlag(cmd), outputFlag(cmd)
	name := cmd.Flags().String("name", "", "give the patch this `name` (default: from its file name or its subject)")
	base := cmd.Flags().String("base", "", "the `version` that the patch was written for, to merge it from there")
	directory := cmd.Flags().String("directory", "", "the patch's paths are relative to this `folder` of the source, such as staging/src/k8s.io/client-go")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(k, source, true); err != nil {
			return err
		}
		a := kit.Addition{Folder: *source}
		if *name != "" {
			if a.Name, err = patchName(*name); err != nil {
				return err
			}
		}
		if *directory != "" {
			a.Directory = path.Clean(*directory)
		}
		if *base != "" {
			if a.Base, err = versionOf(*source, *base); err != nil {
				return err
			}
		}
		if a.Releases, err = openReleases(cmd, k, *names); err != nil {
			return err
		}
		if len(args) == 0 && interactive() {
			return usagef("give a patch file, a folder of them, the URL of a pull request, or - for standard input")
		} else if len(args) == 0 {
			args = []string{"-"}
		}
		if slices.ContainsFunc(args, isCurated) {
			return addCurated(cmd, k, args, a.Releases, output)
		}
		if a.Inputs, err = kit.ReadInputs(cmd.Context(), args, cmd.InOrStdin()); err != nil {
			return err
		}
		result, err := withSession(cmd, k, func(w *kit.Session) (kit.Result, error) { return w.Add(cmd.Context(), a) })
		if err != nil {
			return err
		}
		return output.print(cmd, result, func(w io.Writer) { printResult(w, k, result) })
	}
	return cmd
}

func isCurated(arg string) bool { return strings.HasPrefix(strings.ToLower(arg), kit.CuratedPrefix) }

func addCurated(cmd *cobra.Command, k kit.Kit, args []string, releases []upstream.Release, output *output) error {
	for _, flag := range []string{"name", "base", "directory", "source"} {
		if cmd.Flag(flag).Changed {
			return usagef("a curated patch takes no --%s: leave that out", flag)
		}
	}
	var names []string
	for _, arg := range args {
		if !isCurated(arg) {
			return usagef("add curated patches with one command, and %s with another", arg)
		}
		names = append(names, arg[len(kit.CuratedPrefix):])
	}
	result, err := withSession(cmd, k, func(w *kit.Session) (kit.Result, error) { return w.AddCurated(cmd.Context(), names, releases) })
	if err != nil {
		return err
	}
	return output.print(cmd, result, func(w io.Writer) { printResult(w, k, result) })
}

func interactive() bool { return term.IsTerminal(int(os.Stdin.Fd())) }
