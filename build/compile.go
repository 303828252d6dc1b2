package build

import (
	"context"
	"path"
	"path/filepath"

	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/build/compile"
	"github.com/kubecarry/kubecarry/internal/stage/build/uses"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Binary is a compiled program. Its file stays valid until the tree is compiled again or closed.
type Binary struct {
	Component Component // none for the runner
	Platform  Platform
	Path      string
	Tree      patches.Applied
	Stamp     string // the commit that it reports, if that is not the tree's: see CompileEach
}

// Compile builds components of the tree's source, which will report version.
func Compile(ctx context.Context, tree patches.Applied, components []Component, platform Platform, version string, report progress.Func) ([]Binary, error) {
	job := func(more ...upstream.Stamp) compile.Job {
		return compile.Job{Tree: tree, Arch: platform.Arch(), Flags: []string{"-buildvcs=true", "-ldflags=" + compile.LinkerFlags(tree, version, more...)}}
	}
	folder := "patched"
	if len(tree.Series) == 0 {
		folder = "stock"
	}
	// One run of the go command links several at once, but with the same flags, and names each for its folder.
	together, alone := job(), func(c upstream.Component) bool { return len(c.Stamps) > 0 || c.Package != "./cmd/"+c.Name }
	for _, c := range components {
		if !alone(c.Describe()) {
			together.Packages = append(together.Packages, c.Describe().Package)
		}
	}
	var binaries []Binary
	for _, c := range components {
		own, into := together, folder
		if described := c.Describe(); alone(described) {
			own, into = job(described.Stamps...), folder+"."+c.Name
			own.Packages, own.Output = []string{described.Package}, c.Name
		}
		dir, err := own.Into(ctx, into, report)
		if err != nil {
			return nil, err
		}
		binaries = append(binaries, Binary{Component: c, Platform: platform, Path: filepath.Join(dir, c.Name), Tree: tree})
	}
	return binaries, nil
}

// CompileRunner builds /go-runner from the Kubernetes tree.
// It carries no version, so that its layer stays the same from one revision to the next.
func CompileRunner(ctx context.Context, tree patches.Applied, platform Platform) (Binary, error) {
	job := compile.Job{
		Tree:     tree,
		Arch:     platform.Arch(),
		Flags:    []string{"-buildvcs=false", "-ldflags=" + Strip},
		Packages: []string{compile.RunnerPackage},
	}
	if len(tree.Series) > 0 { // few patches change it
		inputs, err := inputsOf(ctx, tree, platform, uses.Runner)
		if err != nil {
			return Binary{}, err
		}
		job.Inputs = inputs[0]
	}
	dir, err := job.Into(ctx, "runner", nil)
	return Binary{Platform: platform, Path: filepath.Join(dir, path.Base(compile.RunnerPackage)), Tree: tree}, err
}
