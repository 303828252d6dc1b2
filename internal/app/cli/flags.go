package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/upstream"
)

// The flags that several commands share.

func releaseFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("release", "", "the Kubernetes `minor` version, such as 1.37")
}

func outFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("out", "out", "the `folder` that holds built releases")
}

func cloudFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSlice("cloud", nil, "add the controller manager of this `cloud`: aws, openstack")
}

func componentFlag(cmd *cobra.Command, verb string) *[]string {
	return cmd.Flags().StringSlice("component", nil, verb+" this `component`, instead of the default ones (see kubecarry upstream list --components)")
}

// chooseComponents takes a name that means nothing for a mistake of usage.
func chooseComponents(kit pipeline.Kit, release upstream.Release, names, clouds []string) ([]build.Component, error) {
	components, err := kit.Choose(release, names, clouds)
	if err != nil && !errors.As(err, new(*build.UnpinnedError)) {
		err = usageError{err}
	}
	return components, err
}

func signingKeyFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("key", "", "sign with this cosign `key`: a file, env://VARIABLE or a KMS URI (default: a key that kubecarry makes for you on first use)")
}

func caFileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("ca-file", "", "also trust the certificates in this PEM `file` for the registry")
}

func openKit(cmd *cobra.Command) (pipeline.Kit, error) {
	kit, err := pipeline.OpenKit(cmd.Flag("kit").Value.String())
	if kit.Finished {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: an edit of %s was interrupted, and is now complete\n", kit.Title())
	}
	return kit, err
}

// openRelease opens the command's kit and finds a release in it.
func openRelease(cmd *cobra.Command, name string) (pipeline.Kit, upstream.Release, error) {
	kit, err := openKit(cmd)
	if err != nil {
		return kit, upstream.Release{}, err
	}
	release, err := upstream.Find(kit.Upstream, name)
	if errors.As(err, new(*upstream.UnknownReleaseError)) {
		err = usageError{err}
	}
	return kit, release, err
}

// openReleaseFor is openRelease for a command that may name components. Then a kit of one release needs no --release.
func openReleaseFor(cmd *cobra.Command, name string, components []string) (pipeline.Kit, upstream.Release, error) {
	kit, release, err := openRelease(cmd, name)
	if unknown, is := errors.AsType[*upstream.UnknownReleaseError](err); is && name == "" && len(components) > 0 && len(unknown.Known) == 1 {
		return kit, unknown.Known[0], nil
	}
	return kit, release, err
}

// withBuilder runs work with a builder that shows its progress.
func withBuilder[T any](cmd *cobra.Command, caFile string, work func(pipeline.Builder) (T, error)) (T, error) {
	return withProgress(cmd, func(report progress.Func) (result T, err error) {
		cache, err := pipeline.CacheDir()
		if err != nil {
			return result, err
		}
		return work(pipeline.Builder{Cache: cache, CAFile: caFile, Progress: report, Keyring: keyring(cmd, report)})
	})
}

// one accepts exactly one argument, and says what it is when it is missing.
func one(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return usagef("give %s", what)
		}
		return nil
	}
}
