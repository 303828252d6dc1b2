// Package compile runs the go command on a work tree, always with the same flags, so that every run shares the Go cache.
package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/patches"
)

// RunnerPackage is the program that upstream's images call /go-runner.
const RunnerPackage = "k8s.io/component-base/logs/kube-log-runner"

// Job is one run of `go build`.
type Job struct {
	Tree     patches.Applied
	Arch     string   // GOARCH; the system is always Linux
	Flags    []string // besides those of the tree
	Packages []string
	Output   string // the name of the one package's binary, if not the one that the go command gives it

	// Inputs, if set, stands for the tree's commit: the result is kept for as long as it stays the same, and it is the
	// revision in the binary's build info.
	Inputs Inputs
}

const record = "command.txt"

func (b Job) command() string {
	return fmt.Sprintln(cmp.Or(b.Inputs.Commit, b.Tree.Commit), FlagsFor(b.Tree.Tree), b.Flags, b.Packages) + b.Output
}

func (b Job) folder(name string) string { return b.Tree.Scratch(name + "-" + b.Arch) }

// Done reports whether the folder holds the result of this very command.
func (b Job) Done(name string) bool {
	last, err := os.ReadFile(filepath.Join(b.folder(name), record))
	return err == nil && string(last) == b.command()
}

// Into builds into a folder beside the tree, unless the job is Done.
// The folder starts empty, because the go command would take a half-written binary for an up-to-date one.
func (b Job) Into(ctx context.Context, name string, report progress.Func) (string, error) {
	out, err := disk.Lock(ctx, b.folder(name), report)
	if err != nil {
		return "", err
	}
	defer out.Unlock()
	if b.Done(name) {
		return out.Path, nil
	}
	return out.Path, out.Replace(func(dir string) error {
		if err := b.run(ctx, dir, report, "build", "-o", dir+"/"+b.Output); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, record), []byte(b.command()), 0o666)
	})
}

// FillCache compiles the packages into the Go cache, and links nothing.
func (b Job) FillCache(ctx context.Context, report progress.Func) error {
	dir := b.folder("compiling")
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return b.run(ctx, dir, report, "list", "-export", "-buildvcs=false")
}

func (b Job) run(ctx context.Context, dir string, report progress.Func, command ...string) error {
	// The go command leaves gigabytes of temporary files behind when it is killed. Here they go with dir.
	temporary := filepath.Join(dir, "tmp")
	if err := os.Mkdir(temporary, 0o777); err != nil {
		return err
	}
	tool := ForArch(b.Tree.Go, b.Arch).With("GOTMPDIR=" + temporary).With(b.Inputs.env...)
	subject := fmt.Sprintf("%s %s for linux/%s", b.Tree.Source.Name, b.Tree.Source.Version, b.Arch)
	meter := meter{report: report, subject: subject, forecast: func() map[string]int64 { return uncached(ctx, tool, b.Tree.Tree, b.Packages) }}
	args := slices.Concat(command, []string{"-v"}, FlagsFor(b.Tree.Tree), b.Flags, b.Packages)
	if err := meter.run(tool.Command(ctx, b.Tree.Dir, args...)); err != nil {
		return fmt.Errorf("compiling %s %s: %w\nThe source, with its patches, is in %s", b.Tree.Source.Name, b.Tree.Source.Version, err, b.Tree.Dir)
	}
	return nil
}
