package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vulndb"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

func patchesBumpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bump MODULE@VERSION... [--kit DIR]",
		Short: "Add a patch that moves dependencies to later versions, and check that it compiles",
		Long: "Add a patch that moves dependencies to later versions, and check that it compiles.\n" +
			"Each release gets a patch of its own. If a version does not compile, it is left out, and the command exits with 1.\n" +
			"If one of the modules requires a later version of another than you named, that version is used, with a warning.",
	}
	names, source, output := releasesFlag(cmd, "bump"), sourceFlag(cmd), outputFlag(cmd)
	var b kit.Bumping
	cmd.Flags().StringVar(&b.Name, "name", "", "give the patch this `name` (default: bumps-RELEASE)")
	noCompileFlag(cmd, &b.NoCompile)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if b.Modules, err = parseModules(args); err != nil {
			return err
		}
		if b.Name = strings.TrimSuffix(b.Name, ".patch"); b.Name != patches.Slug(b.Name, "") {
			return usagef("%q cannot name a patch: use letters, digits and hyphens", b.Name)
		}
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		if err := findSource(k, source, false); err != nil {
			return err
		}
		if b.Releases, err = openReleases(cmd, k, *names); err != nil {
			return err
		}
		pinning := slices.DeleteFunc(slices.Clone(b.Releases), func(r upstream.Release) bool { return r.Sharers(*source) == 0 })
		if b.Source = *source; len(*names) == 0 && len(pinning) > 0 {
			b.Releases = pinning
		}
		if b.Name != "" && len(b.Releases) > 1 {
			return usagef("each release gets a patch of its own: with --name, give one --release")
		}
		bumped, err := withSession(cmd, k, func(w *kit.Session) (kit.Bumped, error) { return w.Bump(cmd.Context(), b) })
		if err != nil {
			return err
		}
		if err := output.print(cmd, bumped, func(w io.Writer) { printBumped(w, k, bumped) }); err != nil || len(bumped.Remaining) == 0 {
			return err
		}
		return errFound
	}
	return cmd
}

func parseModules(args []string) (modules []module.Version, err error) {
	const example = "such as golang.org/x/net@v0.62.0"
	for _, arg := range args {
		path, version, _ := strings.Cut(strings.TrimSpace(arg), "@")
		if semver.IsValid("v" + version) {
			version = "v" + version
		}
		switch {
		case path == vulndb.Stdlib || path == "go" || path == "toolchain":
			return nil, usagef("the standard library comes with Go: change that with kubecarry upstream pin --toolchain VERSION")
		case module.CheckPath(path) != nil || version == "":
			return nil, usagef("%q is not MODULE@VERSION, %s", arg, example)
		case slices.ContainsFunc(modules, func(m module.Version) bool { return m.Path == path }):
			return nil, usagef("%s is given twice", path)
		}
		modules = append(modules, module.Version{Path: path, Version: version})
	}
	if len(modules) == 0 {
		return nil, usagef("give a module and a version, %s", example)
	}
	return modules, nil
}

func printBumped(w io.Writer, k kit.Kit, bumped kit.Bumped) {
	printResult(w, k, bumped.Result)
	var releases []string
	for _, row := range bumped.Rows {
		releases = append(releases, row.Release)
	}
	if moved := bumped.Toolchain; moved != nil {
		fmt.Fprintf(w, "\nRelease %s moves from %s to %s.\n", moved.Release, moved.From, moved.To)
		releases = append(releases, moved.Release)
	}
	if len(bumped.Compiled) > 0 {
		fmt.Fprintf(w, "\nThese compile with the bumps: %s.\n", strings.Join(bumped.Compiled, ", "))
	}
	if len(bumped.Remaining) > 0 {
		fmt.Fprintln(w, "\nThese modules could not be fixed, or only in part:")
	}
	for _, left := range bumped.Remaining {
		fmt.Fprintf(w, "  %s, in %s of %s: %s\n", left.Module, left.Source, left.Release, escape.Line(left.Reason))
	}
	for _, warning := range bumped.Warnings {
		fmt.Fprintf(w, "\nwarning: %s\n", warning)
	}
	printRaise(w, slices.Compact(releases))
}

// printRaise follows a change that gives the releases' images other digests.
func printRaise(w io.Writer, releases []string) {
	for _, release := range releases {
		fmt.Fprintf(w, "\nThe images of %s will change. If you have pushed them, raise the revision in upstream/%[1]s/lock.yaml.\n", release)
	}
}
