package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

func nodeStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show which images the static pods run; exit 1 if one is unhealthy or reverted, or a swap is unfinished",
		Args:  cobra.NoArgs,
	}
	node, output := nodeFlags(cmd), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := node.Status(cmd.Context())
		if err != nil {
			return err
		}
		err = output.print(cmd, status, func(w io.Writer) {
			fmt.Fprintln(w, "COMPONENT\tVERSION\tSTATE\tHEALTH\tROLLS BACK TO")
			for _, c := range status.Components {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", c.Component, cmp.Or(c.Version, "unknown"), c.State, c.Health, cmp.Or(c.RollbackTo, "-"))
			}
			for _, c := range status.Components {
				if len(c.Off) > 0 {
					fmt.Fprintf(w, "\nturned off in %s: %s\n", c.Component, strings.Join(c.Off, ", "))
				}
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
