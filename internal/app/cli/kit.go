package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/upstream"
)

// kitCommands are the commands that make, show or edit a kit.
func kitCommands() []*cobra.Command {
	return []*cobra.Command{
		initCommand(),
		group("patches", "Show, check and edit a kit's patches", patchesListCommand(), patchesAddCommand(), patchesNewCommand(), patchesBumpCommand(),
			patchesRemoveCommand(), patchesRenameCommand(), patchesUpdateCommand(), patchesCheckCommand(), patchesEditCommand(), patchesSaveCommand()),
		group("upstream", "Show and change the versions of Kubernetes and other sources that a kit builds", upstreamListCommand(), upstreamPinCommand(), upstreamAddCommand(), upstreamRemoveCommand()),
	}
}

// ownKit opens the kit of a command that edits it.
func ownKit(cmd *cobra.Command) (kit.Kit, error) {
	opened, err := openKit(cmd)
	if err == nil && opened.Dir == "" {
		err = usagef("the built-in kit cannot be changed: give your own with --kit DIR, or run this command inside it\n" +
			"Make one with: kubecarry init DIR")
	}
	return opened.Kit, err
}

// announceKit says which kit a command works on. Standard output stays as scripts expect it.
func announceKit(cmd *cobra.Command, k kit.Kit, releases []upstream.Release) {
	var versions []string
	for _, r := range releases {
		versions = append(versions, r.Version()+"+"+string(r.Revision))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "using %s: %s\n", k.Title(), strings.Join(versions, ", "))
	for _, warning := range k.Unlisted() {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: %s\n", warning)
	}
	if cmd.Name() != updateCommandName {
		warnOutdated(cmd, k, releases...)
	}
}

// warnOutdated says if the releases carry curated patches that have a newer version.
func warnOutdated(cmd *cobra.Command, k kit.Kit, releases ...upstream.Release) {
	for _, warning := range k.Outdated(releases) {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: %s\n", warning)
	}
}

// withSession runs work on a kit, with its progress shown.
func withSession[T any](cmd *cobra.Command, k kit.Kit, work func(*kit.Session) (T, error)) (T, error) {
	if releases, err := upstream.List(k.Upstream); err == nil { // the work reports a kit that cannot be read
		announceKit(cmd, k, releases)
	}
	return withBuilder(cmd, "", func(b pipeline.Builder) (T, error) {
		return work(&kit.Session{Kit: k, Cache: b.Cache, Progress: b.Progress})
	})
}

func releasesFlag(cmd *cobra.Command, what string) *[]string {
	return cmd.Flags().StringSlice("release", nil, what+" only this Kubernetes `minor`, such as 1.37 (default: all of the kit's)")
}

// openReleases finds the named releases of the command's kit, or with no name all of them.
func openReleases(cmd *cobra.Command, k kit.Kit, names []string) ([]upstream.Release, error) {
	all, err := upstream.List(k.Upstream)
	if err != nil || len(names) == 0 {
		return all, err
	}
	asked := map[string]bool{}
	for _, name := range names {
		_, release, err := openRelease(cmd, name)
		if err != nil {
			return nil, err
		}
		asked[release.Name] = true
	}
	return slices.DeleteFunc(all, func(r upstream.Release) bool { return !asked[r.Name] }), nil
}

func sourceFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("source", upstream.Kubernetes, "work on this `source` (see kubecarry upstream list)")
}

// findSource replaces what the user typed with the source's name. With shared set, it may name a folder of shared patches.
func findSource(k kit.Kit, typed *string, shared bool) (err error) {
	if _, err := upstream.List(k.Upstream); err != nil {
		return err
	}
	if *typed, err = k.SourceName(*typed, shared); err != nil {
		return usageError{err}
	}
	return nil
}

// versionOf checks a source's version on the command line.
func versionOf(source, text string) (string, error) {
	parse := upstream.ParseModuleVersion
	if source == upstream.Kubernetes {
		parse = upstream.ParseVersion
	}
	version, err := parse(text)
	if err != nil {
		return "", usageError{err}
	}
	return version, nil
}
