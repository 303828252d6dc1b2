package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/cache"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/upstream"
)

// diskUse is the result of both cache commands.
type diskUse struct {
	Dir     string           `json:"dir"`
	Entries []cache.Entry    `json:"entries"`
	Go      []cache.GoFolder `json:"go,omitempty"`
}

func cacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Show how much disk space the caches of kubecarry and of Go use",
		Args:  cobra.NoArgs,
	}
	cmd.AddCommand(cachePruneCommand())
	output := outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		use, err := withProgress(cmd, func(report progress.Func) (diskUse, error) {
			use, err := prune(cmd)
			if err != nil {
				return use, err
			}
			if use.Go, err = cache.GoFolders(cmd.Context()); err != nil {
				report.Note("the Go caches are not counted: %v", err)
			}
			return use, cmd.Context().Err()
		})
		if err != nil {
			return err
		}
		return output.print(cmd, use, func(w io.Writer) {
			bytes := use.list(w)
			fmt.Fprintf(w, "`kubecarry cache prune` frees %s, and with --all %s.\n",
				size(bytes[cache.Unused]), size(bytes[cache.Unused]+bytes[cache.Reusable]))
			for _, f := range use.Go {
				fmt.Fprintf(w, "\n%s in %s, %s\nAll of your Go projects share this cache. To empty it, run `%s`.\n", size(f.Bytes), f.Variable, f.Dir, f.Clean)
			}
		})
	}
	return cmd
}

func cachePruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete cached sources that the kit no longer uses, and files left by interrupted commands",
		Long: "Delete cached sources that the kit no longer uses, and files left by interrupted commands.\n\n" +
			"It keeps whatever a running kubecarry is using, your edits to patches, and Go's own caches.",
		Args: cobra.NoArgs,
	}
	all, output := cmd.Flags().Bool("all", false, "delete everything that can be downloaded or built again"), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		states := []cache.State{cache.Unused}
		if *all {
			states = append(states, cache.Reusable)
		}
		use, err := prune(cmd, states...)
		if err != nil {
			return err
		}
		return output.print(cmd, use, func(w io.Writer) { fmt.Fprintf(w, "Freed %s.\n", size(use.list(w)[cache.Removed])) })
	}
	return cmd
}

func prune(cmd *cobra.Command, states ...cache.State) (use diskUse, err error) {
	kit, err := openKit(cmd)
	if err != nil {
		return use, err
	}
	releases, err := upstream.List(kit.Upstream)
	if err != nil {
		return use, err
	}
	if use.Dir, err = pipeline.CacheDir(); err != nil {
		return use, err
	}
	use.Entries, err = cache.Cache{Dir: use.Dir, Releases: releases}.Prune(cmd.Context(), states...)
	return use, err
}

// list writes the entries, and adds up the bytes of each state.
func (u diskUse) list(w io.Writer) map[cache.State]int64 {
	var rows strings.Builder
	var total int64
	bytes := map[cache.State]int64{}
	for _, entry := range u.Entries {
		fmt.Fprintf(&rows, "  %s\t%s\t%s\n", size(entry.Bytes), entry.State, entry.Name)
		bytes[entry.State] += entry.Bytes
		total += entry.Bytes
	}
	fmt.Fprintf(w, "%s in %s\n%s", size(total-bytes[cache.Removed]), u.Dir, &rows)
	return bytes
}

func size(bytes int64) string {
	if bytes >= 1e9 {
		return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
