package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout"
)

// contextStatus is the status of one cluster of a fleet.
type contextStatus struct {
	Context string `json:"context"`
	rollout.Status
}

func clusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what each control-plane node runs, and whether it is healthy",
		Long: "Show each control-plane node's revision, patches, switches and restarts, and which node is the leader.\n\n" +
			"It exits with 1 if the nodes differ from each other, a component is unhealthy, or an image has been revoked.",
		Args: cobra.NoArgs,
	}
	find, lookup, output := clusterFlags(cmd), revocationFlags(cmd), outputFlag(cmd)
	limit := cmd.Flags().Duration("timeout", 8*time.Second, "how long a cluster may take to answer")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit <= 0 {
			return usagef("--timeout must be above zero")
		}
		clusters, err := find()
		if err != nil {
			return err
		}
		var standings rollout.Standings
		if standings.Revocations, err = lookup(); err != nil {
			return err
		}
		all := make([]contextStatus, len(clusters.configs))
		var group sync.WaitGroup
		for i, name := range clusters.waves.Contexts() {
			group.Go(func() {
				all[i] = contextStatus{name, lookWithin(cmd.Context(), clusters.configs[name], hintsFor(cmd, name), *limit)}
				standings.AddTo(cmd.Context(), &all[i].Status)
			})
		}
		if group.Wait(); cmd.Context().Err() != nil {
			return cmd.Context().Err()
		}
		err = output.print(cmd, map[string]any{"clusters": all}, func(w io.Writer) {
			if clusters.isFleet() {
				printFleetStatus(w, all)
			} else {
				fmt.Fprintf(w, "Context: %s\n\n", all[0].Context)
				printClusterStatus(w, all[0].Status)
			}
			if slices.ContainsFunc(all, func(s contextStatus) bool { return s.Has(swap.Unchecked) }) {
				fmt.Fprintf(w, "\n%s\n", uncheckedRevocations)
			}
		})
		for _, status := range all {
			if len(status.Problems) > 0 {
				err = cmp.Or(err, errFound)
			}
		}
		return err
	}
	return cmd
}

// lookWithin does not wait for a credential plugin, which no context stops.
func lookWithin(ctx context.Context, config *rest.Config, hints rollout.Hints, limit time.Duration) rollout.Status {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	config.Timeout = 2 * limit
	answer := make(chan rollout.Status, 1)
	go func() { answer <- rollout.Look(ctx, config, hints) }()
	select {
	case status := <-answer:
		return status
	case <-time.After(limit):
		return rollout.Status{Nodes: []rollout.NodeStatus{}, Problems: []string{fmt.Sprintf("%s has not answered in %s", config.Host, limit)}}
	}
}

func switchesOf(c rollout.ComponentStatus) (all []string) {
	for _, s := range c.Switches {
		all = append(all, s.Name+"="+s.Value)
	}
	return all
}

func printClusterStatus(w io.Writer, status rollout.Status) {
	header := "NODE\tCOMPONENT\tVERSION\tHEALTH\tRESTARTS\tLEADS\tSWITCHES\n"
	var carried []string
	for _, n := range status.Nodes {
		for _, c := range n.Components {
			fmt.Fprintf(w, "%s%s\t%s\t%s\t%s\t%d\t%s\t%s\n", header, n.Name, c.Component, cmp.Or(c.Version, "unknown"), c.Health, c.Restarts,
				map[bool]string{true: "yes", false: "-"}[c.Leads], orDash(strings.Join(switchesOf(c), " ")))
			if header = ""; c.Patches == nil {
				carried = append(carried, c.Component+"\t"+c.Version+"\tnot on record: `kubecarry cluster swap --version` records them")
			} else if len(c.Patches) > 0 {
				carried = append(carried, c.Component+"\t"+c.Version+"\t"+strings.Join(c.Patches, ", "))
			}
		}
	}
	if len(carried) > 0 {
		fmt.Fprintf(w, "\nCOMPONENT\tVERSION\tPATCHES\n%s\n", strings.Join(distinct(carried), "\n"))
	}
	for _, problem := range status.Problems {
		fmt.Fprintf(w, "\n%s\n", problem)
	}
}

func printFleetStatus(w io.Writer, all []contextStatus) {
	fmt.Fprintln(w, "CONTEXT\tSTATE\tNODES\tVERSION\tRESTARTS\tLEADER\tSWITCHES")
	for _, status := range all {
		var versions, leaders, switches []string
		restarts, state := 0, "healthy"
		for _, n := range status.Nodes {
			for _, c := range n.Components {
				versions, switches, restarts = append(versions, cmp.Or(c.Version, "unknown")), append(switches, switchesOf(c)...), restarts+c.Restarts
				if c.Leads {
					leaders = append(leaders, n.Name)
				}
			}
		}
		switch {
		case len(status.Nodes) == 0:
			fmt.Fprintf(w, "%s\tunknown\t-\t-\t-\t-\t-\n", status.Context)
			continue
		case status.Has(swap.Revoked):
			state = "revoked"
		case status.Mixed:
			state = "mixed"
		case len(status.Problems) > 0:
			state = "unhealthy"
		}
		list := func(all []string) string { return orDash(strings.Join(distinct(all), ",")) }
		fmt.Fprintf(w, "%s\t%s\t%d\t%s\t%d\t%s\t%s\n", status.Context, state, len(status.Nodes), list(versions), restarts, list(leaders), list(switches))
	}
	for _, status := range all {
		for _, problem := range status.Problems {
			fmt.Fprintf(w, "\n%s: %s\n", status.Context, problem)
		}
	}
}
