package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/rollout"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func pushAgentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push-agent REGISTRY/PREFIX",
		Short: "Build, sign and push the agent: an image of kubecarry itself, which a rollout runs on each node",
		Long: "Build, sign and push the agent: an image of kubecarry itself, which a rollout runs on each node.\n\n" +
			"Run it once for each version of kubecarry, with the key and the prefix of your images.",
		Args: one("the registry and prefix of your images, such as registry.example.com/k8s"),
	}
	programs := cmd.Flags().StringArray("program", nil, "the `file` of a statically linked kubecarry for Linux; repeat it for each architecture (default: the running program)")
	keyRef, caFile, output := signingKeyFlag(cmd), caFileFlag(cmd), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		prefix, err := images.ParsePrefix(args[0])
		if err != nil {
			return usageError{err}
		}
		if len(*programs) == 0 {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			*programs = []string{self}
		}
		pushed, err := withProgress(cmd, func(report progress.Func) (pushed images.Pushed, err error) {
			if *keyRef == "" {
				if *keyRef, err = sign.DefaultKey(cmd.Context(), report); err != nil {
					return pushed, err
				}
			}
			key, err := keyring(cmd, report).Key(cmd.Context(), *keyRef)
			if err != nil {
				return pushed, err
			}
			return rollout.PushAgent(cmd.Context(), images.Registry{CAFile: *caFile, Progress: report}, prefix, *programs, key)
		})
		if err != nil {
			return err
		}
		return output.print(cmd, pushed, func(w io.Writer) { fmt.Fprintln(w, pushed.Image) })
	}
	return cmd
}
