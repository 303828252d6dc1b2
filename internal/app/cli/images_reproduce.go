package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
)

func reproduceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reproduce REF|DIR|BUNDLE",
		Short: "Rebuild images from source, and check that they come out the same",
		Long: "Rebuild images from source, with an empty Go cache, and check that they come out the same.\n" +
			"If they do not, it names the first file that differs.",
		Args: one(imageTarget),
	}
	caFile, output := caFileFlag(cmd), outputFlag(cmd)
	warm := cmd.Flags().Bool("warm", false, "reuse your Go build cache, which is minutes faster but a weaker check")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kit, err := openKit(cmd)
		if err != nil {
			return err
		}
		results, err := withBuilder(cmd, *caFile, func(b pipeline.Builder) (results []pipeline.Reproduction, err error) {
			err = images.Registry{CAFile: *caFile, Progress: b.Progress}.With(cmd.Context(), args[0], func(originals []images.Signed) error {
				results, err = b.Reproduce(cmd.Context(), kit, originals, *warm)
				return err
			})
			return results, err
		})
		if err != nil {
			return err
		}
		err = output.print(cmd, results, func(w io.Writer) {
			for _, r := range results {
				if r.Reproduced {
					fmt.Fprintf(w, "same\t%s\t%s\n", r.Component, r.Original)
				} else {
					fmt.Fprintf(w, "DIFFERS\t%s\t%s\n", r.Component, r.Difference)
				}
			}
		})
		if err == nil && slices.ContainsFunc(results, func(r pipeline.Reproduction) bool { return !r.Reproduced }) {
			return errFound
		}
		return err
	}
	return cmd
}
