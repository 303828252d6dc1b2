package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/credentials"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

// kubeletLoginFlags say where the kubelet has its logins, which are used for a registry that Docker's files have none for.
func kubeletLoginFlags(cmd *cobra.Command, kubelet *credentials.Kubelet) {
	flags := cmd.Flags()
	flags.StringVar(&kubelet.RootDir, "kubelet-root-dir", "/var/lib/kubelet", "the `folder` whose config.json has the kubelet's logins to registries")
	flags.StringVar(&kubelet.ProviderConfig, "image-credential-provider-config", "", "the same `path` as in the kubelet's flag of this name, to log in through the kubelet's plugins")
	flags.StringVar(&kubelet.ProviderDir, "image-credential-provider-bin-dir", "", "the same `folder` as in the kubelet's flag of this name")
}

func checkKubeletLogins(kubelet credentials.Kubelet) error {
	if (kubelet.ProviderConfig == "") != (kubelet.ProviderDir == "") {
		return usagef("give both --image-credential-provider-config and --image-credential-provider-bin-dir, as the kubelet has them")
	}
	return nil
}

// hostsDirFlag is for a command that reads a registry itself. The function that it returns gives a Registry the
// node's own settings.
func hostsDirFlag(cmd *cobra.Command) func(*images.Registry, swap.Node) error {
	dir := cmd.Flags().String("hosts-dir", "", "reach the registry as containerd does, by the mirrors and certificates in this `folder`, such as /etc/containerd/certs.d")
	return func(registry *images.Registry, node swap.Node) error {
		registry.Progress, registry.HostsDir, registry.MoreLogins = node.Progress, *dir, node.Kubelet.Login
		return checkKubeletLogins(node.Kubelet)
	}
}
