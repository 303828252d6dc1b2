package uses

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/stage/build/compile"
	"github.com/kubecarry/kubecarry/patches"
)

// Imported lists folders of the tree's main module: the given ones, and those whose packages they import, however indirectly.
func Imported(ctx context.Context, tree patches.Applied, arch string, folders []string) (imported []string, err error) {
	args := slices.Concat([]string{"list", "-e", "-deps", "-buildvcs=false"}, compile.FlagsFor(tree.Tree))
	for _, folder := range folders {
		args = append(args, tree.Source.Module+"/"+folder)
	}
	out, err := compile.ForArch(tree.Go, arch).Run(ctx, tree.Dir, args...)
	if err != nil {
		return nil, fmt.Errorf("listing the packages of %s %s: %w", tree.Source.Name, tree.Source.Version, err)
	}
	for importPath := range strings.FieldsSeq(string(out)) {
		if folder, own := strings.CutPrefix(importPath, tree.Source.Module+"/"); own {
			imported = append(imported, folder)
		}
	}
	return imported, nil
}
