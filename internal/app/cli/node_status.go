package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

func nodeStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what this node's static pods run, and whether they are healthy",
		Long: "Show the images that this node's static pods run, their switches and restarts, and whether they are the leaders.\n\n" +
			"It exits with 1 if a component is unhealthy, has gone back to a stock image or runs a revoked one, or if a swap is unfinished.",
		Args: cobra.NoArgs,
	}
	node, output := nodeFlags(cmd), outputFlag(cmd)
	standbyFlag(cmd, node)
	lookup, useNodeSettings := revocationFlags(cmd), hostsDirFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		revocations, err := lookup()
		if err != nil {
			return err
		}
		status, err := withNode(cmd, node, func(node swap.Node) (swap.Status, error) {
			if err := useNodeSettings(&revocations.Registry, node); err != nil {
				return swap.Status{}, err
			}
			status, err := node.Status(cmd.Context())
			if err == nil {
				status.CheckRevocations(cmd.Context(), revocations)
			}
			return status, cmp.Or(err, cmd.Context().Err())
		})
		if err != nil {
			return err
		}
		err = output.print(cmd, status, func(w io.Writer) {
			fmt.Fprintln(w, "COMPONENT\tVERSION\tSTATE\tHEALTH\tRESTARTS\tLEADER\tROLLS BACK TO")
			for _, c := range status.Components {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%s\t%s\n",
					c.Component, cmp.Or(c.Version, "unknown"), c.State, c.Health, c.Restarts, leaderOf(c), cmp.Or(c.RollbackTo, "-"))
			}
			printSwitches(w, status.Components)
			for _, c := range status.Components {
				if len(c.Off) > 0 {
					fmt.Fprintf(w, "\nturned off in %s: %s\n", c.Component, strings.Join(c.Off, ", "))
				}
			}
			if slices.ContainsFunc(status.Components, func(c swap.ComponentStatus) bool { return c.Revocation == swap.Unchecked }) {
				fmt.Fprintf(w, "\n%s\n", uncheckedRevocations)
			}
			for _, problem := range status.Problems {
				fmt.Fprintf(w, "\n%s\n", problem)
			}
		})
		if err == nil && len(status.Problems) > 0 {
			return errFound
		}
		return err
	}
	return cmd
}

const uncheckedRevocations = "To see whether these images have been revoked, add --key cosign.pub."

// revocationFlags are those of a status. The function that it returns checks them.
func revocationFlags(cmd *cobra.Command) func() (swap.Revocations, error) {
	checks, caFile := &gateOptions{}, caFileFlag(cmd)
	cmd.Flags().StringArrayVar(&checks.keys, "key", nil, "report images that this public `key` has revoked")
	from := cmd.Flags().String("from", "", "the `source` of revocations: REGISTRY/PREFIX, a bundle or a folder (default: the registry that each image names)")
	return func() (swap.Revocations, error) {
		if cmd.Flag("from").Changed && len(checks.keys) == 0 {
			return swap.Revocations{}, errNoKey
		}
		gate, err := checks.load(cmd)
		return swap.Revocations{From: *from, Registry: images.Registry{CAFile: *caFile}, Keys: gate.Keys}, err
	}
}

func leaderOf(c swap.ComponentStatus) string {
	if c.Role == swap.Leader {
		return "this node"
	}
	return cmp.Or(c.Leader, string(c.Role), "-")
}

func printSwitches(w io.Writer, components []swap.ComponentStatus) {
	header := "\nSWITCH\tCOMPONENT\tPATCH\tMODE\n"
	var unrecorded []string
	for _, c := range components {
		for _, s := range c.Switches {
			if s.Value != "" && s.Mode == "default" {
				s.Mode += fmt.Sprintf(" (this image ignores %q)", s.Value)
			}
			fmt.Fprintf(w, "%s%s\t%s\t%s\t%s\n", header, s.Name, c.Component, cmp.Or(s.Patch, "-"), s.Mode)
			header = ""
		}
		if c.Unrecorded {
			unrecorded = append(unrecorded, c.Component)
		}
	}
	if len(unrecorded) > 0 {
		fmt.Fprintf(w, "\nThe switches of %s are not on record.\n%s\n", strings.Join(unrecorded, " and "), swap.RecordSwitches)
	}
}
