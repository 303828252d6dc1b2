package cli

import "github.com/spf13/cobra"

func nodeCommand() *cobra.Command {
	return group("node", "Swap signed images into this node's static pods, and back")
}
