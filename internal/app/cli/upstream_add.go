package cli

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/upstream"
)

func upstreamAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add MODULE@VERSION --component NAME=PACKAGE [--kit DIR]",
		Short: "Add a Go module to the kit as a source, and name the programs to build from it",
		Long: "Add a Go module to the kit as a source, and name the programs to build from it.\n\n" +
			"If the kit has the module already, this adds only the programs.\n" +
			"A module that the built-in kit knows, such as etcd's, needs no --component.\n" +
			"If this command fails, it changes nothing.",
		Example: "  kubecarry upstream add github.com/google/go-containerregistry@v0.22.1 --component crane=./cmd/crane",
		Args:    one("a module and its version, such as github.com/google/go-containerregistry@v0.22.1"),
	}
	names, output := releasesFlag(cmd, "add to"), outputFlag(cmd)
	components := cmd.Flags().StringSlice("component", nil, "a program to build, as `NAME=PACKAGE`, such as crane=./cmd/crane")
	name := cmd.Flags().String("name", "", "give the source this `name` (default: the last part of the module's path)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := ownKit(cmd)
		if err != nil {
			return err
		}
		n, err := newSource(args[0], *name, *components)
		if err != nil {
			return usageError{err}
		}
		if n.Releases, err = openReleases(cmd, k, *names); err != nil {
			return err
		}
		added, err := withSession(cmd, k, func(w *kit.Session) (kit.AddedSource, error) { return w.AddSource(cmd.Context(), n) })
		if err != nil {
			return err
		}
		return output.print(cmd, added, func(w io.Writer) {
			printResult(w, k, added.Result)
			printCommands(w, fmt.Sprintf("The source %s is pinned at %s. Build it with:", added.Source, added.Version), []string{
				k.Command("build", "--release", added.Releases[len(added.Releases)-1], "--component", strings.Join(added.Components, ","))})
		})
	}
	return cmd
}

// newSource reads the command line of upstream add.
func newSource(pin, name string, components []string) (n kit.NewSource, err error) {
	modulePath, version, found := strings.Cut(strings.TrimSpace(pin), "@")
	if !found {
		return n, fmt.Errorf("%q has no version: write MODULE@VERSION, as go get takes it", pin)
	}
	n.Module, n.Name = strings.TrimPrefix(modulePath, "https://"), strings.ToLower(name)
	if n.Version, err = upstream.ParseModuleVersion(version); err != nil {
		return n, err
	}
	if err := module.Check(n.Module, n.Version); err != nil {
		return n, fmt.Errorf("%w: give the path that the module's go.mod declares", err)
	}
	if name != "" {
		if err := upstream.CheckName(n.Name); err != nil {
			return n, err
		}
	}
	for _, text := range components {
		name, pkg, found := strings.Cut(text, "=")
		if !found || pkg == "" {
			return n, fmt.Errorf("--component takes NAME=PACKAGE, such as crane=./cmd/crane, and not %q", text)
		}
		if rest, whole := strings.CutPrefix(pkg+"/", n.Module+"/"); whole { // an import path
			pkg = rest
		}
		if pkg = path.Clean(pkg); pkg != "." {
			pkg = "./" + pkg
		}
		c := upstream.NewComponent(strings.ToLower(name), pkg)
		if err := cmp.Or(upstream.CheckName(c.Name), c.Check()); err != nil {
			return n, err
		}
		n.Components = append(n.Components, c)
	}
	return n, nil
}
