package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/pipeline"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func pushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push REGISTRY/PREFIX --release MINOR",
		Short: "Push a built release with its signatures and attestations",
		Long: "Push a built release with its signatures and attestations.\n\n" +
			"Credentials come from Docker's files and helpers. A tag is written last and never moved.\n" +
			"After a break, run it again.",
		Args: one("the registry and prefix to push to (REGISTRY= for make), such as registry.example.com/k8s"),
	}
	name, out, caFile, output := releaseFlag(cmd), outFlag(cmd), caFileFlag(cmd), outputFlag(cmd)
	stock := cmd.Flags().Bool("stock", false, "push the build that has no patches")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		prefix, err := images.ParsePrefix(args[0])
		if err != nil {
			return usageError{err}
		}
		_, release, err := openRelease(cmd, *name)
		if err != nil {
			return err
		}
		built, err := images.ReadRelease(pipeline.OutDir(*out, release.Name, *stock))
		if errors.Is(err, fs.ErrNotExist) {
			flags := map[bool]string{true: " --stock"}[*stock]
			return fmt.Errorf("%w\nBuild it first: kubecarry build --release %s%s", err, release.Name, flags)
		}
		if err != nil {
			return err
		}
		pushed, err := withProgress(cmd, func(report progress.Func) ([]images.Pushed, error) {
			return images.Registry{CAFile: *caFile, Progress: report}.Push(cmd.Context(), built, prefix)
		})
		if err != nil {
			return err
		}
		return output.print(cmd, pushed, func(w io.Writer) {
			for _, image := range pushed {
				fmt.Fprintln(w, image.Image)
			}
		})
	}
	return cmd
}
