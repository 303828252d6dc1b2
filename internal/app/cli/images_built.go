package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
)

// builtFlags name a built release.
type builtFlags struct {
	name, out *string
	stock     bool
	bundle    string
}

func (f *builtFlags) addStock(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.stock, "stock", false, "use the stock build, which has no patches")
}

func (f *builtFlags) addBundle(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.bundle, "from", "", "read the release from this `bundle`, instead of naming it with --release")
}

// with runs work on the release.
func (f *builtFlags) with(cmd *cobra.Command, work func(images.Release) error) error {
	if f.bundle != "" {
		if *f.name != "" || f.stock || cmd.Flag("out").Changed {
			return usagef("a bundle holds one release: with --from, leave out --release, --out and --stock")
		}
		return images.WithBundle(cmd.Context(), f.bundle, work)
	}
	_, release, err := openRelease(cmd, *f.name)
	if err != nil {
		return err
	}
	built, err := images.ReadRelease(pipeline.OutDir(*f.out, release.Name, f.stock))
	if errors.Is(err, fs.ErrNotExist) {
		words := []string{"build", "--release", release.Name}
		if f.stock {
			words = append(words, "--stock")
		}
		return fmt.Errorf("%w\nBuild it first: %s", err, pasteable(cmd, words...))
	}
	if err != nil {
		return err
	}
	from := ""
	switch dir := pipeline.BuiltFrom(built.Dir); dir {
	case "":
	case kit.BuiltIn:
		from = ", from the built-in kit"
	default:
		from = ", from the kit " + dir
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "using %s in %s%s\n", built.Version, built.Dir, from)
	return work(built)
}
