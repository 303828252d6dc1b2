package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/upstream"
)

func upstreamListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the releases and what each pins", Args: cobra.NoArgs}
	output := outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		kit, err := openKit(cmd)
		if err != nil {
			return err
		}
		releases, err := upstream.List(kit.Upstream)
		if err != nil {
			return err
		}
		return output.print(cmd, releases, func(w io.Writer) {
			fmt.Fprintln(w, "RELEASE\tKUBERNETES\tREVISION\tTOOLCHAIN\tAWS\tOPENSTACK")
			for _, r := range releases {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", r.Name, r.Version(), r.Revision, r.Toolchain,
					pinned(r, upstream.AWS), pinned(r, upstream.OpenStack))
			}
		})
	}
	return cmd
}

func pinned(release upstream.Release, name string) string {
	source, found := release.Source(name)
	if !found {
		return "none"
	}
	if revision, own := release.SourceRevisions[name]; own {
		return source.Version + "+" + string(revision)
	}
	return source.Version
}
