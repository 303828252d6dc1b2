package cli

import "github.com/spf13/cobra"

// kitCommands are the commands that show or edit a kit.
func kitCommands() []*cobra.Command {
	return []*cobra.Command{
		group("patches", "Show a kit's patches", patchesListCommand()),
		group("upstream", "Show a kit's pinned releases", upstreamListCommand()),
	}
}
