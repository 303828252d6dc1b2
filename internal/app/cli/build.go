package cli

import (
	"errors"
	"fmt"
	"go/version"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify/curated"
)

func buildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build --release MINOR",
		Short: "Build signed images from a Kubernetes release and the kit's patches",
		Long: "Build signed images from a Kubernetes release and the kit's patches. It needs Go and git, but not Docker.\n\n" +
			"The images are written to a folder such as out/1.37. The same kit always gives the same digests.",
		Args: cobra.NoArgs,
	}
	name, out, clouds := releaseFlag(cmd), outFlag(cmd), cloudFlag(cmd)
	key, caFile, output := signingKeyFlag(cmd), caFileFlag(cmd), outputFlag(cmd)
	names := componentFlag(cmd, "build")
	var flags recipeFlags
	flags.add(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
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
		plan, err := kit.Plan(release, recipe, components)
		if err != nil {
			return err
		}
		if !recipe.Stock {
			warnOutdated(cmd, kit.Kit, release)
		}
		built, err := withBuilder(cmd, *caFile, func(b pipeline.Builder) (images.Release, error) {
			return b.Build(cmd.Context(), plan, *out, *key)
		})
		if err != nil {
			return err
		}
		return output.print(cmd, built, func(w io.Writer) {
			if len(built.Binaries) > 0 {
				fmt.Fprintf(w, "Binaries of %s:\n", built.Version)
			}
			for _, binary := range built.Binaries {
				fmt.Fprintf(w, "  %s\tsha256:%s\n", filepath.Join(built.BinDir(binary.Platform), binary.Component), binary.SHA256)
			}
			if len(built.Images) > 0 {
				fmt.Fprintf(w, "Signed images of %s are in %s:\n", built.Version, built.Dir)
			}
			for _, image := range built.Images {
				fmt.Fprintf(w, "  %s\n", image)
			}
			fmt.Fprintf(w, "They were built from %s\n", kit.Title())
			if len(built.Images) > 0 {
				printNext(w, cmd, plan)
			}
		})
	}
	return cmd
}

type recipeFlags struct {
	platforms                 []string
	stock, plainVersion       bool
	revision, toolchain, base string
}

func (f *recipeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.platforms, "platform", nil, "build for this `platform`: linux/amd64, linux/arm64 (default "+string(build.Host)+")")
	flags.BoolVar(&f.stock, "stock", false, "build without the patches")
	flags.BoolVar(&f.plainVersion, "plain-version", false, "make the binaries report upstream's version, for tools that cannot parse a version with a + in it")
	flags.StringVar(&f.revision, "revision", "", "use this `revision`, such as 2 or carry.2, instead of the one in lock.yaml")
	flags.StringVar(&f.toolchain, "toolchain", "", "use this Go `version`, such as go1.26.11, instead of the one in lock.yaml")
	flags.StringVar(&f.base, "base", "", "use this base `image`, named by its digest (default: none)")
}

func (f *recipeFlags) recipe(release upstream.Release) (recipe attest.Recipe, err error) {
	recipe = pipeline.DefaultRecipe(release)
	recipe.Stock, recipe.PlainVersion, recipe.Base = f.stock, f.plainVersion, f.base
	recipe.Toolchain = release.ToolchainFor(f.stock)
	if f.revision != "" {
		if f.stock {
			return recipe, errors.New("a stock build has no revision: leave out --stock or --revision")
		}
		revision, err := release.Revision.With(f.revision)
		if err != nil {
			return recipe, err
		}
		recipe = recipe.WithRevision(revision)
	}
	if f.toolchain != "" {
		if recipe.Toolchain, err = toolchainName(f.toolchain); err != nil {
			return recipe, err
		}
	}
	if f.base != "" {
		if err := images.CheckBase(f.base); err != nil {
			return recipe, err
		}
	}
	recipe.Platforms, err = build.Platforms(f.platforms)
	return recipe, err
}

func toolchainName(text string) (string, error) {
	name := "go" + strings.TrimPrefix(strings.ToLower(text), "go")
	if !version.IsValid(name) {
		return "", fmt.Errorf("%q is not a Go version such as go1.26.11", text)
	}
	return name, nil
}

// printNext gives the commands that follow a build, ready to paste.
func printNext(w io.Writer, cmd *cobra.Command, plan pipeline.Plan) {
	push := pasteable(cmd, "images", "push", "REGISTRY/PREFIX", "--release", plan.Recipe.Release)
	if plan.Recipe.Stock {
		fmt.Fprintf(w, "Next, push them:\n  %s --stock\n", push)
		return
	}
	verify := pasteable(cmd, "verify", "--release", plan.Recipe.Release)
	// Scenarios need the control plane. Without them, verify need not build it.
	scenarios := slices.ContainsFunc(plan.Components, func(c build.Component) bool { return len(curated.Of(curated.Scenarios(), c)) > 0 })
	for _, c := range plan.Components {
		if c.Cloud != "" {
			verify += " --cloud " + c.Cloud
		} else if !scenarios {
			verify += " --component " + c.Name
		}
	}
	fmt.Fprintf(w, "Next, prove the patches and push:\n  %s\n  %s\n", verify, push)
}

// otherKitAdvice gives the two ways past a build from another kit.
func otherKitAdvice(cmd *cobra.Command, other *pipeline.OtherKitError) string {
	keep := "Give the kit that it was built from with --kit"
	if other.From != "" {
		keep = "Add --kit " + shellWord(other.From) + " to go on with that kit"
	}
	replace := []string{"build", "--release", other.Release, "--kit", other.Using}
	if other.Stock {
		replace = append(replace, "--stock")
	}
	return fmt.Sprintf("%s, or choose another --out. To replace that build, run:\n  %s", keep, pasteable(cmd, replace...))
}
