package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

func nodeKubeadmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeadm-patches --version TARGET --from REGISTRY/PREFIX|BUNDLE|DIR --key cosign.pub",
		Short: "Write the patch files that make kubeadm use the patched images in an install or an upgrade",
		Args:  cobra.NoArgs,
	}
	node, output := nodeFlags(cmd), outputFlag(cmd)
	source := sourceFlags(cmd, "the `version` that kubeadm will install, such as v1.37.3 or v1.37.3+carry.2")
	kubeletConfigFlag(cmd, node)
	useNodeSettings := hostsDirFlag(cmd)
	settings := cmd.Flags().StringArray("set", nil, "a switch to set, as `NAME=VALUE`, besides those in this node's manifests")
	var request swap.KubeadmRequest
	cmd.Flags().StringVar(&request.Out, "out", "/etc/kubernetes/kubecarry-patches", "the `folder` for the patch files; each version gets a subfolder")
	cmd.Flags().BoolVar(&request.NoPull, "no-pull", false, "only write the files, and do not get the images onto this machine")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !cmd.Flag("version").Changed {
			return usagef("give the version that kubeadm will install, such as --version v1.37.3")
		}
		if request.Settings, err = swap.ParseSettings(*settings); err != nil {
			return usageError{err}
		}
		if request.Source, err = source(); err != nil {
			return err
		}
		written, err := withNode(cmd, node, func(node swap.Node) (swap.KubeadmPatches, error) {
			if err := useNodeSettings(&request.Registry, node); err != nil {
				return swap.KubeadmPatches{}, err
			}
			return node.KubeadmPatches(cmd.Context(), request)
		})
		if err != nil {
			return err
		}
		return output.print(cmd, written, func(w io.Writer) {
			printRisks(w, written.Version, written.Patches)
			fmt.Fprintf(w, "\nWrote %s, for %s only. If you have patch files of your own, copy them there.\n", written.Dir, written.Upstream)
			for _, component := range swap.Components {
				for _, s := range written.Switches[component] {
					fmt.Fprintf(w, "They set %s=%q in %s.\n", s.Name, s.Value, component)
				}
			}
			fmt.Fprintf(w, kubeadmAdvice, written.Upstream, shellWord(written.Dir), written.Dir)
		})
	}
	return cmd
}

const kubeadmAdvice = `On the first control-plane node:
  kubeadm upgrade apply %[1]s --patches %[2]s
On the others:
  kubeadm upgrade node --patches %[2]s
For a new cluster:
  kubeadm init --kubernetes-version %[1]s --patches %[2]s
For a new control-plane node, add this to the kubeadm join command:
  --control-plane --patches %[2]s
kubeadm refuses --patches together with --config. In that case put this line into the file, in InitConfiguration or
JoinConfiguration, or under apply: and node: in UpgradeConfiguration. Change it at the next upgrade.
  patches: {directory: %[3]q}
`
