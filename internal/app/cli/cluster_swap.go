package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func clusterSwapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "swap --from REGISTRY/PREFIX --key cosign.pub",
		Short: "Put signed images on every control-plane node, one at a time, and roll them all back if anything fails",
		Long: "Put signed images on every control-plane node, one at a time, and roll them all back if anything fails.\n\n" +
			"The first node is a canary: it must become the leader and do real work before the others change.\n" +
			"If this command is interrupted, run it again, from any machine, and it continues.\n" +
			"The registry must also hold kubecarry's own image: see `kubecarry cluster push-agent`.",
		Args: cobra.NoArgs,
	}
	o, flags := rolloutFlags(cmd, shared.Swap), cmd.Flags()
	sourceOf := sourceFlagsWith(cmd, "the `version`, such as v1.37.3+carry.1 (default: the newest revision of the Kubernetes version that the cluster runs)", o.checks)
	flags.Lookup("from").Usage, flags.Lookup("name-prefix").Hidden = "the `REGISTRY/PREFIX` of the images", true
	flags.BoolVar(&o.request.RestartAll, "restart-all", false, "also swap components whose patches, modules, Go and base layers would stay the same")
	flags.Bool("force", false, "skip the checks of the version, the container's command, probes and pull policy, and that the old image is still there")
	flags.String("hosts-dir", "", "the `folder` on the nodes that holds containerd's mirrors and certificates; the agents then reach the registry as containerd does")
	flags.StringArray("kubelet-config", nil, "the kubelet's configuration `file` on the nodes; repeat it for drop-ins")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source, err := sourceOf()
		if err != nil {
			return err
		}
		prefix, err := images.ParsePrefix(source.From)
		if _, statErr := os.Stat(source.From); err != nil || statErr == nil {
			return usagef("the nodes pull the images, so --from must be a registry and a path, such as registry.example.com/k8s\n" +
				"To put a bundle or a folder there: kubecarry images push")
		}
		if err := o.complete(nil); err != nil {
			return err
		}
		gate, err := o.checks.forImages(cmd)
		if err != nil {
			return err
		}
		r := &o.request
		r.Command = strings.Join(append([]string{"swap", "--from=" + string(prefix)}, given(cmd, "version", "component", "restart-all")...), " ")
		r.Images.Source = func(platform build.Platform) swap.Source {
			source, gate := source, gate
			source.Platform, gate.Platform = platform, platform
			source.Gate = func(ctx context.Context, all []images.Signed, report progress.Func) (origins []images.Origin, err error) {
				gate.Progress = report
				checked, err := gate.Check(ctx, all)
				for _, image := range checked {
					origins = append(origins, image.Origin)
				}
				return origins, err
			}
			return source
		}
		if r.Images.Agent == "" {
			version, err := ownAgentVersion()
			if err != nil {
				return err
			}
			r.Images.Agent = string(prefix) + "/" + rollout.AgentComponent + ":" + images.Tag(version)
		}
		all, err := o.clusters()
		if err != nil {
			return err
		}
		return o.run(all)
	}
	return cmd
}

func ownAgentVersion() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return rollout.AgentVersion(self)
}
