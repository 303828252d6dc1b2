package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func unpackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unpack REF|DIR|BUNDLE... --to FOLDER --key cosign.pub",
		Short: "Verify images, and write their binaries, such as kubelet, kubeadm and kubectl, to a folder",
		Long: "Verify images as `images verify` does, and write their binaries to a folder. It writes all of them or none.\n\n" +
			"From a built release or a bundle, it takes the programs that run outside a container, such as kubelet, kubeadm and kubectl.",
	}
	checks, caFile, output := gateFlags(cmd), caFileFlag(cmd), outputFlag(cmd)
	var u pipeline.Unpacking
	cmd.Flags().StringVar(&u.To, "to", "", "the `folder` for the binaries; files of the same names are replaced")
	cmd.Flags().StringSliceVar(&u.Components, "component", nil, "unpack this `component` (default: the programs that run outside a container)")
	platform := cmd.Flags().String("platform", string(build.Host), "take the binaries for this `platform`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if u.Targets = args; len(args) == 0 || u.To == "" {
			return usagef("give %s, and with --to the folder for the binaries", imageTarget)
		}
		if u.Gate, err = checks.forImages(cmd); err != nil {
			return err
		}
		platforms, err := build.Platforms([]string{*platform})
		if err != nil || len(platforms) > 1 {
			return usageError{cmp.Or(err, errors.New("a folder holds the binaries of one --platform"))}
		}
		u.Gate.Platform = platforms[0]
		written, err := withProgress(cmd, func(report progress.Func) ([]pipeline.Unpacked, error) {
			u.Gate.Progress, u.Registry = report, images.Registry{CAFile: *caFile, Progress: report}
			return u.Run(cmd.Context())
		})
		if err != nil {
			return err
		}
		return output.print(cmd, written, func(w io.Writer) {
			for _, binary := range written {
				fmt.Fprintf(w, "%s\t%s\tsha256:%s\n", binary.File, binary.Version, binary.SHA256)
			}
		})
	}
	return cmd
}
