package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/evidence"
	"github.com/kubecarry/kubecarry/internal/progress"
)

const imageTarget = "an image in a registry, a bundle, or a folder such as out/1.37"

func imagesVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify REF|DIR|BUNDLE --key cosign.pub",
		Short: "Check the signatures, attestations and every byte of images, and show their evidence",
		Args:  one(imageTarget),
	}
	caFile, output := caFileFlag(cmd), outputFlag(cmd)
	keyRef := cmd.Flags().String("key", "", "the public `key` that you trust: a file, env://VARIABLE or a KMS URI")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *keyRef == "" {
			return usagef("give the public key that you trust: --key cosign.pub")
		}
		key, err := sign.LoadPublicKey(cmd.Context(), *keyRef)
		if err != nil {
			return err
		}
		verified, err := withProgress(cmd, func(report progress.Func) (verified []evidence.Image, err error) {
			err = images.Registry{CAFile: *caFile, Progress: report}.With(cmd.Context(), args[0], func(all []images.Signed) error {
				verified, err = evidence.Verify(cmd.Context(), all, key, report)
				return err
			})
			return verified, err
		})
		if err != nil {
			return err
		}
		err = output.print(cmd, verified, func(w io.Writer) {
			for _, image := range verified {
				fmt.Fprintf(w, "%s  %s\n", map[bool]string{false: "ok", true: "FAILED"}[failed(image)],
					images.Reference{Component: image.Component, Tag: images.Tag(image.Version), Digest: image.Digest})
				fmt.Fprintf(w, "    signed, with an SBOM and provenance; built with %s for %v\n", image.Toolchain, image.Platforms)
				for _, patch := range image.Patches {
					fmt.Fprintf(w, "    patch %s\n", patch.Name)
				}
				for _, line := range image.Evidence.Lines() {
					fmt.Fprintf(w, "    %s\n", line)
				}
			}
		})
		if err == nil && slices.ContainsFunc(verified, failed) {
			return errFound
		}
		return err
	}
	return cmd
}

func failed(image evidence.Image) bool { return len(image.Evidence.Failures()) > 0 }
