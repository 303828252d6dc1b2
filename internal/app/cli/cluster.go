package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubecarry/kubecarry/internal/app/rollout"
	"github.com/kubecarry/kubecarry/internal/app/rollout/fleet"
)

func clusterCommand() *cobra.Command {
	return group("cluster", "Roll signed images out to every control-plane node of one or more clusters, or roll them back",
		clusterSwapCommand(),
		clusterSetCommand(),
		clusterStatusCommand(),
		clusterRollbackCommand(),
		pushAgentCommand(),
		agentCommand(),
	)
}

// clusters are those that a command is about.
type clusters struct {
	waves   fleet.Waves
	configs map[string]*rest.Config
}

// clusterFlags name the clusters. The function that it returns finds every one, before any is contacted.
func clusterFlags(cmd *cobra.Command) func() (clusters, error) {
	loading := clientcmd.NewDefaultClientConfigLoadingRules()
	loading.MigrationRules = nil // they would move an old kubeconfig
	cmd.Flags().StringVar(&loading.ExplicitPath, "kubeconfig", "", "the kubeconfig `file` (default: the one that kubectl uses)")
	contexts := cmd.Flags().StringArray("context", nil, "the kubeconfig `context` (default: the current one); repeat it for several clusters")
	file := cmd.Flags().String("waves", "", "a YAML `file` that lists the clusters' contexts in waves, which are changed one after another")

	return func() (c clusters, err error) {
		switch {
		case cmd.Flags().Changed("waves") && (*file == "" || len(*contexts) > 0):
			return c, usagef("give either --context, or a file with --waves")
		case cmd.Flags().Changed("kubeconfig") && loading.ExplicitPath == "":
			return c, usagef("--kubeconfig is empty")
		}
		config, err := loading.Load()
		if err != nil {
			return c, fmt.Errorf("kubeconfig: %w", err)
		}
		switch {
		case *file != "":
			if c.waves, err = fleet.Read(cmd.Context(), *file); err != nil {
				return c, err
			}
		case len(*contexts) > 0:
			if c.waves, err = fleet.Of(*contexts...); err != nil {
				return c, usageError{err}
			}
		case config.CurrentContext == "":
			return c, errors.New("no cluster is configured\nGive --kubeconfig or set KUBECONFIG, and give --context if it has no current one.")
		default:
			c.waves = fleet.Waves{{config.CurrentContext}}
		}
		c.configs = map[string]*rest.Config{}
		for _, name := range c.waves.Contexts() {
			if config.Contexts[name] == nil {
				return c, fmt.Errorf("the kubeconfig has no context %q\nList them: kubectl config get-contexts", name)
			}
			if c.configs[name], err = clientcmd.NewNonInteractiveClientConfig(*config, name, &clientcmd.ConfigOverrides{}, loading).ClientConfig(); err != nil {
				return c, fmt.Errorf("the context %s: %w", name, err)
			}
		}
		return c, nil
	}
}

func (c clusters) isFleet() bool { return len(c.configs) > 1 }

// hintsFor carries the user's flags over to the commands that messages advise for one cluster.
func hintsFor(cmd *cobra.Command, context string) rollout.Hints {
	return rollout.Hints{
		Program: os.Args[0],
		Cluster: append(given(cmd, "kubeconfig"), "--context="+context),
		Trust:   given(cmd, "key", "agent-image"),
		Agents:  append(given(cmd, agentsNeed...), given(cmd, "ca-file")...),
	}
}

// agentsNeed are the flags without which a later command's agents could not do their work.
var agentsNeed = []string{"pull-secret", "manifests", "state-dir", "runtime-endpoint", "skip-node"}

func orDash(text string) string { return cmp.Or(text, "-") }

func distinct(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }
