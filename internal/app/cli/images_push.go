package cli

import (
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func pushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push REGISTRY/PREFIX (--release MINOR | --from BUNDLE)",
		Short: "Push a built release with its signatures and attestations",
		Long: "Push a built release with its signatures and attestations.\n\n" +
			"It logs in with Docker's credentials. Each tag is written last, and an existing tag is never moved.\n" +
			"If a push is interrupted, run it again. It refuses images that have failed verify or conformance.",
		Args: one("the registry and prefix to push to, such as registry.example.com/k8s"),
	}
	source := builtFlags{name: releaseFlag(cmd), out: outFlag(cmd)}
	source.addStock(cmd)
	source.addBundle(cmd)
	checks, caFile, output := shippingFlags(cmd), caFileFlag(cmd), outputFlag(cmd)
	cmd.Flag("key").Usage += ".\nIf you give a private key or a KMS, the images are also signed under their names in the registry, which podman and CRI-O require"

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		prefix, err := images.ParsePrefix(args[0])
		if err != nil {
			return usageError{err}
		}
		var signers []sign.Key
		gate, err := withProgress(cmd, func(report progress.Func) (evidence.Gate, error) {
			return checks.loadWith(func(ref string) (sign.PublicKey, error) {
				key, private, err := keyring(cmd, report).EitherKey(cmd.Context(), ref)
				if err == nil && private && maySign(cmd.Context(), key, report) {
					signers = append(signers, key)
				}
				return key.PublicKey, err
			})
		})
		if err != nil {
			return err
		}
		return source.with(cmd, func(built images.Release) error {
			pushed, err := withProgress(cmd, func(report progress.Func) ([]images.Pushed, error) {
				gate.Progress, gate.Shipping = report, true
				if err := checkToShip(cmd.Context(), gate, built); err != nil {
					return nil, err
				}
				registry := images.Registry{CAFile: *caFile, Progress: report, AllowRevoked: gate.AllowRevoked}
				return registry.PushAndSign(cmd.Context(), built, prefix, signers...)
			})
			if err != nil {
				return err
			}
			return output.print(cmd, pushed, func(w io.Writer) {
				for _, image := range pushed {
					fmt.Fprintln(w, image.Image)
				}
			})
		})
	}
	return cmd
}

// checkToShip also warns if the release is behind its kit, since the user may believe that it has their last edit.
func checkToShip(ctx context.Context, gate evidence.Gate, built images.Release) error {
	checked, _, err := gate.CheckRelease(ctx, built)
	for _, warning := range pipeline.Outdated(built, checked) {
		gate.Progress.Note("warning: %s", warning)
	}
	return err
}

// maySign tries a key in a KMS, where whoever pushes may be allowed no more than to read the public key.
func maySign(ctx context.Context, key sign.Key, report progress.Func) bool {
	if !sign.IsKMS(key.Name) {
		return true
	}
	_, err := key.Sign(ctx, "", v1.Hash{})
	if err != nil {
		report.Note("warning: the pushed names will not be signed, so a signature policy of podman or CRI-O may refuse them: %v", err)
	}
	return err == nil
}
