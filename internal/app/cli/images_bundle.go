package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle (--release MINOR | --from REGISTRY/PREFIX --key cosign.pub) FILE",
		Short: "Write a release to one file, to take it to a site with no network",
		Long: "Write a release to one file, to take it to a site with no network.\n\n" +
			"The file holds the images with their signatures, attestations and revocations.",
		Args: one("the file to write, such as kubernetes.tar. A registry goes in --from"),
	}
	source := builtFlags{name: releaseFlag(cmd), out: outFlag(cmd)}
	source.addStock(cmd)
	from := cmd.Flags().String("from", "", "take the images from this `REGISTRY/PREFIX`, with any signatures, evidence and revocations that were added there")
	checks, revision, caFile, output := shippingFlags(cmd), addRevisionFlags(cmd, false), caFileFlag(cmd), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, file := cmd.Context(), args[0]
		gate, err := checks.forRelease(cmd)
		if err != nil {
			return err
		}
		var bundled images.Release
		_, isPrefix := images.AsPrefix(*from)
		switch {
		case !cmd.Flag("from").Changed:
			if err := revision.checkUnused("a built release"); err != nil {
				return err
			}
			err = source.with(cmd, func(built images.Release) error {
				bundled, err = withProgress(cmd, func(report progress.Func) (images.Release, error) {
					gate.Progress = report
					if err := checkToShip(ctx, gate, built); err != nil {
						return built, err
					}
					return built, built.Bundle(ctx, file)
				})
				return err
			})
		case !isPrefix:
			return usagef("--from takes a registry and a path, such as registry.example.com/k8s. For a built release, give --release")
		case *source.name != "" || source.stock || cmd.Flag("out").Changed:
			return usagef("with --from, choose the images with --version, and leave out --release, --out and --stock")
		case len(gate.Keys) == 0:
			return errNoKey
		default:
			bundled, err = withProgress(cmd, func(report progress.Func) (release images.Release, err error) {
				gate.Progress = report
				registry := images.Registry{CAFile: *caFile, Progress: report, SkipLayers: true} // the bundle is checked whole
				err = revision.with(ctx, registry, *from, func(all []images.Signed) (err error) {
					release, err = bundleFromRegistry(ctx, gate, registry, all, file)
					return err
				})
				return release, err
			})
		}
		if err != nil {
			return err
		}
		result := map[string]any{"file": file, "version": bundled.Version, "images": bundled.Images}
		return output.print(cmd, result, func(w io.Writer) {
			fmt.Fprintf(w, "Signed images of %s are in %s:\n", bundled.Version, file)
			for _, image := range bundled.Images {
				fmt.Fprintf(w, "  %s\n", image)
			}
			fmt.Fprintf(w, "Send the public key separately: anyone could replace the one inside the bundle. At the site, run:\n  kubecarry images verify %[1]s --key cosign.pub\n"+
				"  kubecarry images push REGISTRY/PREFIX --from %[1]s --key cosign.pub\n", shellWord(file))
		})
	}
	return cmd
}

func bundleFromRegistry(ctx context.Context, gate evidence.Gate, registry images.Registry, all []images.Signed, file string) (images.Release, error) {
	if _, err := gate.Check(ctx, all); err != nil {
		return images.Release{}, err
	}
	dir, err := os.MkdirTemp("", "kubecarry-bundle-")
	if err != nil {
		return images.Release{}, err
	}
	defer os.RemoveAll(dir)
	release, err := registry.Download(ctx, all, sign.AnyOf(gate.Keys...), dir)
	if err != nil {
		return release, err
	}
	return release, release.Bundle(ctx, file)
}
