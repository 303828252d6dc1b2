package cli

import (
	"errors"
	"fmt"
	"go/version"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// maxRounds is over a day of comparisons.
const maxRounds = 1000

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify --release MINOR [SCENARIO]...",
		Short: "Test the patches on real binaries, and compare the patched build with stock",
		Long: "Test the patches on real binaries, and compare the patched build with stock, which has no patches.\n\n" +
			"First it runs each patch's own tests, without the patch and with it, and the unit tests of the patched packages.\n" +
			"To run only those, give " + curated.UnitTests + " as the SCENARIO. Then it runs the scenarios on both builds:\n" +
			"  a proof must fail on stock and pass on patched\n" +
			"  a guard must pass on both\n" +
			"  a comparison runs one workload on both, and patched must be no worse\n\n" +
			"It first builds any images that are missing.\n" +
			"The results are signed as evidence for the images, if the key that signed the images is available.",
	}
	name, out, clouds := releaseFlag(cmd), outFlag(cmd), cloudFlag(cmd)
	key, caFile, output := signingKeyFlag(cmd), caFileFlag(cmd), outputFlag(cmd, "junit")
	components := cmd.Flags().StringSlice("component", nil, "test only the source of this `component` (default: the control plane, and the last build's other sources except cloud providers)")
	buildOnly := cmd.Flags().Bool("build-only", false, "only build what the tests need, so that a later run needs no network")
	list := cmd.Flags().Bool("list", false, "list the scenarios, what each one checks and whether it would run, without building or running anything")
	changed := cmd.Flags().Bool("changed", false, "run only the scenarios that the kit's patches can affect; if any are left out, the evidence is marked as partial")
	fresh := cmd.Flags().Bool("fresh", false, "run the scenarios on stock again, instead of reusing earlier results for the same images")
	seed := cmd.Flags().Int64("seed", 0, "the seed of the comparisons' first round (default: derived from the images' digests)")
	rounds := cmd.Flags().Int("rounds", 1, "run each comparison with this many seeds, counting up from the first")
	stockToolchain := cmd.Flags().String("stock-toolchain", "", "build stock with this Go, such as go1.26.8, to check a change of Go (default: stockToolchain in lock.yaml, or else the same Go as patched)")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		v := pipeline.Verification{Out: *out, Key: *key, Named: len(args) > 0, Rounds: *rounds, StockToolchain: *stockToolchain, Changed: *changed, Fresh: *fresh}
		if v.Changed && v.Named {
			return usagef("--changed chooses the scenarios: leave out either --changed or the scenarios' names")
		}
		if cmd.Flags().Changed("seed") {
			v.Seed = seed
		}
		if *rounds < 1 || *rounds > maxRounds {
			return usageError{fmt.Errorf("--rounds takes a number from 1 to %d, not %d", maxRounds, *rounds)}
		}
		if *stockToolchain != "" && !version.IsValid(*stockToolchain) {
			return usageError{fmt.Errorf("--stock-toolchain takes a version of Go, such as go1.26.8, not %q", *stockToolchain)}
		}
		if v.Kit, v.Release, err = openReleaseFor(cmd, *name, *components); err != nil {
			unknown, is := errors.AsType[*upstream.UnknownReleaseError](err)
			if !is || !*list || *name != "" {
				return err
			}
			v.Release = unknown.Known[len(unknown.Known)-1]
			announceKit(cmd, v.Kit.Kit, []upstream.Release{v.Release})
		} else {
			warnOutdated(cmd, v.Kit.Kit, v.Release)
		}
		if err := choose(&v, args, *components, *clouds); err != nil {
			return err
		}
		if *list {
			return listScenarios(cmd, v, output)
		}
		if *buildOnly {
			prepared, err := withBuilder(cmd, *caFile, func(b pipeline.Builder) (pipeline.Prepared, error) { return b.Prepare(cmd.Context(), v) })
			if err != nil {
				return err
			}
			dirs := map[string]string{"stock": prepared.Stock.Dir, "patched": prepared.Patched.Dir, "etcd": prepared.Etcd, "kwok": prepared.Kwok, "kubectl": prepared.Kubectl}
			maps.DeleteFunc(dirs, func(_, dir string) bool { return dir == "" })
			return output.print(cmd, dirs, func(w io.Writer) {
				for _, name := range []string{"stock", "patched", "etcd", "kwok", "kubectl"} {
					if dirs[name] != "" {
						fmt.Fprintf(w, "%s\t%s\n", name, dirs[name])
					}
				}
			})
		}
		proved, err := withBuilder(cmd, *caFile, func(b pipeline.Builder) (pipeline.Proved, error) { return b.Prove(cmd.Context(), v) })
		if err != nil {
			return err
		}
		writers := map[string]func(io.Writer, []verify.Row) error{"text": verify.WriteTable, "json": verify.WriteJSON, "junit": verify.WriteJUnit}
		err = writers[output.format](cmd.OutOrStdout(), proved.Rows)
		if n := len(proved.Unaffected); n > 0 {
			w := cmd.ErrOrStderr()
			if output.format == "text" {
				w = cmd.OutOrStdout()
			}
			fmt.Fprintf(w, "This run was partial: --changed left out %d scenarios that the patches cannot affect. --require-evidence needs them too.\n", n)
		}
		if err == nil && verify.Problems(proved.Rows) > 0 {
			return errFound
		}
		return err
	}
	return cmd
}

// choose fills in the scenarios, and the components that they need. Naming a cloud's scenario brings in that cloud.
func choose(v *pipeline.Verification, scenarios, names, clouds []string) (err error) {
	controlPlane := build.WithRole(v.Release, upstream.RoleControlPlane)
	if v.Only = len(names) > 0; !v.Only {
		names = controlPlane
	}
	asked, err := chooseComponents(v.Kit, v.Release, names, clouds)
	if err != nil {
		return err
	}
	clouds = nil
	for _, c := range asked {
		clouds = append(clouds, c.Cloud)
	}
	all, err := v.Kit.Scenarios()
	if err != nil {
		return err
	}
	if v.Scenarios, v.UnitTests, err = curated.SelectFrom(all, scenarios, clouds); err != nil {
		return usageError{err}
	}
	if len(scenarios) == 0 {
		v.Scenarios = slices.DeleteFunc(v.Scenarios, func(s scenario.Scenario) bool {
			return !slices.ContainsFunc(asked, func(c build.Component) bool { return len(curated.Of([]scenario.Scenario{s}, c)) > 0 })
		})
	}
	for _, s := range v.Scenarios {
		names, clouds = slices.Concat(names, controlPlane), append(clouds, s.Cloud)
	}
	v.Components, err = chooseComponents(v.Kit, v.Release, names, clouds)
	return err
}
