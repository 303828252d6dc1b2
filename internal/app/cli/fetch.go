package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/stage/audit/govulncheck"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vulndb"
)

func fetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fetch [--release MINOR] [--save-db FILE]",
		Short: "Download a release's sources and its version of Go, so that later builds need no network",
		Long: "Download a release's sources and its version of Go, so that later builds need no network.\n\n" +
			"That covers every platform, stock and patched, but not a --base image.\n" +
			"For verify, use `kubecarry verify --build-only`. For audit, add --save-db.",
		Args: cobra.NoArgs,
	}
	name, clouds, output := releaseFlag(cmd), cloudFlag(cmd), outputFlag(cmd)
	names := componentFlag(cmd, "fetch for")
	var flags recipeFlags
	cmd.Flags().StringVar(&flags.toolchain, "toolchain", "", "download this Go `version`, instead of the one in lock.yaml")

	databases := databaseFlag(cmd)
	saved := cmd.Flags().String("save-db", "", "save the vulnerability database as this zip `file`, for audit --db; with --release, also build govulncheck")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *saved == "" && cmd.Flags().Changed("db") {
			return usagef("--db names the database to save: say where it goes with --save-db FILE")
		}
		if *saved != "" && *name == "" && len(*names) == 0 {
			origins, err := saveDatabase(cmd, *databases, *saved, "")
			if err != nil {
				return err
			}
			return output.print(cmd, map[string]any{"databases": origins}, func(w io.Writer) { printSaved(w, *saved, origins) })
		}
		kit, release, err := openReleaseFor(cmd, *name, *names)
		if err != nil {
			return err
		}
		recipe, err := flags.recipe(release)
		if err != nil {
			return usageError{err}
		}
		components, err := chooseComponents(kit, release, *names, *clouds)
		if err != nil {
			return err
		}
		sources, err := withBuilder(cmd, "", func(b pipeline.Builder) ([]attest.Source, error) {
			return b.Fetch(cmd.Context(), kit, release, recipe, components)
		})
		if err != nil {
			return err
		}
		result := map[string]any{"toolchain": recipe.Toolchain, "sources": sources}
		var origins []vulndb.Origin
		if *saved != "" {
			if origins, err = saveDatabase(cmd, *databases, *saved, release.Toolchain); err != nil {
				return err
			}
			result["databases"] = origins
		}
		return output.print(cmd, result, func(w io.Writer) {
			printSaved(w, *saved, origins)
			fmt.Fprintf(w, "These now build with %s and no network:\n", recipe.Toolchain)
			for _, source := range sources {
				fmt.Fprintf(w, "  %s\t%s\n", source.Name, source.Version)
			}
		})
	}
	return cmd
}

// saveDatabase also builds govulncheck, if it is given a toolchain.
func saveDatabase(cmd *cobra.Command, places []string, file, toolchain string) ([]vulndb.Origin, error) {
	return withBuilder(cmd, "", func(b pipeline.Builder) ([]vulndb.Origin, error) {
		db, err := vulndb.Open(cmd.Context(), places, b.Progress)
		if err == nil && toolchain != "" {
			_, err = govulncheck.Build(cmd.Context(), toolchain, b.Cache, b.Progress)
		}
		if err != nil {
			return nil, err
		}
		return db.Origins, db.Save(file)
	})
}

func printSaved(w io.Writer, file string, origins []vulndb.Origin) {
	for _, origin := range origins {
		fmt.Fprintf(w, "%s holds %s.\n", file, origin)
		if warning := origin.Warning(time.Now()); warning != "" {
			fmt.Fprintln(w, warning)
		}
	}
}
