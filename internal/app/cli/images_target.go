package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

// revisionFlags choose images under a REGISTRY/PREFIX.
type revisionFlags struct {
	version    string
	components []string
	exact      bool // the command changes the images, so it does not guess which
}

func addRevisionFlags(cmd *cobra.Command, exact bool) *revisionFlags {
	f := &revisionFlags{exact: exact}
	usage := "with REGISTRY/PREFIX, choose this `version`, such as v1.37.3+carry.2"
	if !exact {
		usage += "; v1.37.3 alone means its newest revision that is not revoked (default: the newest version)"
	}
	cmd.Flags().StringVar(&f.version, "version", "", usage)
	cmd.Flags().StringSliceVar(&f.components, "component", nil,
		"with REGISTRY/PREFIX, choose this `component`; write NAME:TAG if it has a version of its own (default: "+strings.Join(swap.Components, ",")+")")
	return f
}

// checkUnused refuses the flags where they would choose nothing.
func (f *revisionFlags) checkUnused(target string) error {
	if f.version != "" || f.components != nil {
		return usagef("--version and --component choose among the images under a REGISTRY/PREFIX, and %s is not one", target)
	}
	return nil
}

// with runs work, which applies the gate, on the images that target names.
func (f *revisionFlags) with(ctx context.Context, registry images.Registry, target string, work func([]images.Signed) error) (err error) {
	prefix, is := images.AsPrefix(target)
	if !is {
		if err := f.checkUnused(target); err != nil {
			return err
		}
		return registry.With(ctx, target, work)
	}
	var asked swap.Version
	if f.version != "" {
		if asked, err = swap.ParseVersion(f.version); err != nil {
			return usageError{err}
		}
	}
	var components []string
	for _, component := range f.components {
		if name, tag, tagged := strings.Cut(strings.TrimSpace(component), ":"); tagged {
			component = strings.ToLower(name) + ":" + images.Tag(tag)
		} else {
			component = strings.ToLower(name)
		}
		if !slices.Contains(components, component) {
			components = append(components, component)
		}
	}
	if len(components) == 0 {
		components = swap.Components
	}
	use := func(version swap.Version) error {
		var all []images.Signed
		for _, component := range components {
			name, tag, tagged := strings.Cut(component, ":")
			if !tagged {
				tag = images.Tag(version.String())
			}
			image, err := registry.Fetch(ctx, prefix, name, tag)
			if err != nil {
				return err
			}
			image.InRelease = true // the name is the one that a push gave it
			all = append(all, image)
		}
		return work(all)
	}
	untagged := slices.DeleteFunc(slices.Clone(components), func(c string) bool { return strings.Contains(c, ":") })
	switch {
	case len(untagged) == 0:
		return use(asked)
	case f.exact && !asked.Patched():
		return usagef("say which revision under %s you mean, such as --version v1.37.3+carry.2", prefix)
	}
	_, err = swap.UseRevision(ctx, registry, prefix, untagged, asked, nil, use)
	return err
}

func isFolder(target string) bool {
	info, err := os.Stat(target)
	return err == nil && info.IsDir()
}
