package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/agent"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// The variables in which an agent's pod holds the content of files.
const (
	caVariable    = "KUBECARRY_REGISTRY_CA"
	loginVariable = "KUBECARRY_REGISTRY_LOGIN"
)

// agentCommand has the flags of the node's commands. A rollout passes on each of them that its user gave.
func agentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "agent",
		Short:  "Carry out a rollout on one node, in the pod that the rollout has started there",
		Hidden: true,
		// Flags may name the node's files, so they are read after it has entered the node's root folder.
		DisableFlagParsing: true,
	}
	a, flags := &agent.Agent{Interval: 500 * time.Millisecond, PeerWait: time.Minute}, cmd.Flags()
	node, source := changingNodeFlags(cmd), sourceFlags(cmd, "the `version`")
	kubeletConfigFlag(cmd, node)
	useNodeSettings := hostsDirFlag(cmd)
	flags.StringVar(&a.Rollout, "rollout", "", "the rollout's `id`")
	flags.StringVar(&a.Node, "node", "", "this node's `name`")
	flags.StringVar((*string)(&a.Kind), "kind", "", "swap, set or rollback")
	flags.BoolVar(&a.DryRun, "dry-run", false, "only say what would change")
	flags.DurationVar(&a.Patience, "operator-timeout", agent.DefaultPatience, "how long a change on trial waits for the operator")
	servers := flags.StringArray("server", nil, "an API server's `address`, this node's first")
	force, all := flags.Bool("force", false, "as for node swap or node rollback"), flags.Bool("all", false, "as for node rollback")

	prepare := func(ctx context.Context, node swap.Node) (swap.Prepared, error) {
		components, _ := flags.GetStringSlice("component")
		switch {
		case a.Kind == shared.Rollback:
			only, err := swap.ParseVersion(flags.Lookup("version").Value.String())
			if err != nil && flags.Changed("version") {
				return swap.Prepared{}, err
			}
			if len(components) > 0 {
				if components, err = staticComponents(components); err != nil {
					return swap.Prepared{}, err
				}
			}
			return node.PrepareRollback(ctx, swap.Rollback{Components: components, All: *all, Force: *force, DryRun: a.DryRun}, only)
		case a.Kind == shared.Set:
			settings, err := swap.ParseSettings(flags.Args())
			if err == nil && len(components) > 0 {
				components, err = staticComponents(components)
			}
			if err != nil {
				return swap.Prepared{}, err
			}
			return node.PrepareSet(ctx, swap.SetRequest{Settings: settings, Components: components, DryRun: a.DryRun})
		case len(components) == 0: // every one stays as it is
			return swap.Prepared{}, nil
		}
		from, err := source()
		if err == nil {
			err = useNodeSettings(&from.Registry, node)
		}
		if err != nil {
			return swap.Prepared{}, err
		}
		return node.PrepareSwap(ctx, swap.Request{Source: from, DryRun: a.DryRun, Force: *force})
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := agent.Enter()
		if err != nil {
			return err
		}
		if err := flags.Parse(args); err != nil || len(*servers) == 0 {
			return usagef("this agent does not understand its orders (%v): its image must be of the same version of kubecarry as your command. Make one with `kubecarry cluster push-agent`", err)
		}
		dir := filepath.Join("/run", "kubecarry-"+a.Rollout)
		defer os.RemoveAll(dir)
		if text := os.Getenv(caVariable); text != "" {
			err = errors.Join(writeIn(dir, "ca.pem", text), flags.Set("ca-file", filepath.Join(dir, "ca.pem")))
		}
		if text := os.Getenv(loginVariable); text != "" {
			err = errors.Join(err, writeIn(dir, "config.json", text), os.Setenv("DOCKER_CONFIG", dir))
		}
		if err != nil {
			return err
		}
		if a.Host, err = os.Hostname(); err != nil {
			return err
		}
		if a.Machine, a.Client, err = agent.NewHost(*node, prepare, config, *servers); err != nil {
			return err
		}
		a.File = filepath.Join(node.State, "rollout.json")
		_, err = withProgress(cmd, func(report progress.Func) (struct{}, error) {
			a.Log = report
			return struct{}{}, a.Run(cmd.Context())
		})
		return err
	}
	return cmd
}

func writeIn(dir, name, text string) error {
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}
