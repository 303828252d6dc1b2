package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/internal/progress"
)

const imageTarget = "an image in a registry, a bundle, or a folder such as out/1.37"

func imagesVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify REGISTRY/PREFIX|REF|DIR|BUNDLE --key cosign.pub",
		Short: "Check that images are signed, intact and not revoked",
		Long: "Check that images are signed by your key, that their tags match their versions, and that no byte has changed.\n" +
			"It refuses images that are revoked, or whose evidence records a failed test.",
		Args: one("REGISTRY/PREFIX, " + imageTarget),
	}
	checks, revision, caFile, output := gateFlags(cmd), addRevisionFlags(cmd, false), caFileFlag(cmd), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		gate, err := checks.forImages(cmd)
		if err != nil {
			return err
		}
		verified, refusal := withProgress(cmd, func(report progress.Func) (verified []evidence.Image, err error) {
			gate.Progress = report
			err = revision.with(cmd.Context(), images.Registry{CAFile: *caFile, Progress: report}, args[0], func(all []images.Signed) error {
				verified, err = gate.Check(cmd.Context(), all)
				return err
			})
			return verified, err
		})
		if refusal != nil && !errors.As(refusal, new(evidence.Refusal)) {
			return refusal
		}
		err = output.print(cmd, verified, func(w io.Writer) {
			for _, image := range verified {
				fmt.Fprintf(w, "%s  %s\n", verdictOf(image),
					images.Reference{Component: image.Component, Tag: images.Tag(image.Version), Digest: image.Digest})
				fmt.Fprintf(w, "    signed, with an SBOM and provenance; built with %s for %v\n", image.Toolchain, image.Platforms)
				for _, patch := range image.Patches {
					fmt.Fprintf(w, "    patch %s\n", escape.Line(patch.Name))
				}
				for _, line := range image.Evidence.Lines() {
					fmt.Fprintf(w, "    %s\n", escape.Line(line))
				}
			}
		})
		return cmp.Or(err, refusal)
	}
	return cmd
}

func verdictOf(image evidence.Image) string {
	switch {
	case len(image.Evidence.Failures()) > 0:
		return "FAILED"
	case len(image.Gaps) > 0:
		return "INCOMPLETE"
	}
	return "ok"
}
