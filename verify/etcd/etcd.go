// Package etcd builds the etcd that scenarios run on, from its pinned module. Distributions ship one that is too old.
package etcd

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/internal/progress"
)

const mainPackage = "go.etcd.io/etcd/server/v3"

// etcd's own go.mod replaces its sibling modules with folders that its zip lacks, so a module of ours requires it.
var (
	//go:embed etcd.mod
	goMod []byte
	//go:embed etcd.sum
	goSum []byte
)

// Dir is the cache's folder for the pinned etcd.
func Dir(cache string) string {
	pins := sha256.Sum256(slices.Concat(goMod, goSum))
	return filepath.Join(cache, "tools", fmt.Sprintf("etcd-%x", pins[:6]))
}

// Build returns the path of etcd in the cache, compiling it first if need be.
func Build(ctx context.Context, toolchain, cache string, report progress.Func) (string, error) {
	folder, err := disk.Lock(ctx, Dir(cache), report)
	if err != nil {
		return "", err
	}
	defer folder.Unlock()
	if !folder.Exists() {
		report.Stage("compiling etcd")
		if err := folder.Replace(func(dir string) error { return compile(ctx, toolchain, dir) }); err != nil {
			return "", fmt.Errorf("building etcd: %w", err)
		}
	}
	return filepath.Join(folder.Path, "etcd"), nil
}

func compile(ctx context.Context, toolchain, dir string) error {
	tool, err := gotool.Find(ctx, toolchain)
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o666),
		os.WriteFile(filepath.Join(dir, "go.sum"), goSum, 0o666),
	); err != nil {
		return err
	}
	// The build's flags let it share the standard library, and more, with Kubernetes in the Go cache.
	args := slices.Concat([]string{"build", "-o", "etcd", "-buildvcs=false", "-ldflags=" + build.Strip}, build.Flags())
	_, err = build.ForPlatform(tool, build.Host).Run(ctx, dir, append(args, mainPackage)...)
	return err
}
