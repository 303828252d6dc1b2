//go:build linux

package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/stage/build/compile"
)

// builder is one way from a kit's source to the control plane's three components.
type builder struct {
	name string
	home string // its caches and results
	// prepare does what is not timed, and returns the command that is.
	prepare func(ctx context.Context, kit string) (*exec.Cmd, error)
	env     []string
	pulled  map[string]bool    // the blobs that a node has from its earlier results
	images  []images.Reference // of its last result
}

func (b *builder) out() string { return filepath.Join(b.home, "out") }

func (b *builder) time(ctx context.Context, name, kit string) (row, error) {
	if err := os.MkdirAll(b.home, 0o777); err != nil {
		return row{}, err
	}
	cmd, err := b.prepare(ctx, kit)
	if err != nil {
		return row{}, err
	}
	cmd.Env = append(append(os.Environ(), "GOCACHE="+filepath.Join(b.home, "go"), "GOCACHEPROG=", "GOFLAGS= "), b.env...)
	r := row{step: name, builder: b.name}
	if r.cost, err = measure(cmd); err != nil {
		return r, fmt.Errorf("%s, %s: %w", b.name, name, err)
	}
	fmt.Fprintf(os.Stderr, "%s, %s: %.1f s, %.1f s of CPU\n", b.name, name, r.wall.Seconds(), r.cpu.Seconds())
	r.changed = b.newDigests()
	r.pull, err = b.newBytes()
	return r, err
}

// newDigests counts the images that differ from the last result's. It is -1 for the peers, which write no release.json.
func (b *builder) newDigests() int {
	release, err := images.ReadRelease(filepath.Join(b.out(), "1.37"))
	if err != nil {
		return -1
	}
	last := b.images
	b.images = release.Images
	return len(slices.DeleteFunc(slices.Clone(b.images), func(image images.Reference) bool { return slices.Contains(last, image) }))
}

// newBytes adds up the blobs of the OCI layouts that no earlier result had. It is -1 if there is no layout.
func (b *builder) newBytes() (total int64, err error) {
	if _, err := os.Stat(b.out()); err != nil {
		return -1, nil //nolint:nilerr // upstream's build makes only binaries
	}
	if b.pulled == nil {
		b.pulled = map[string]bool{}
	}
	err = filepath.WalkDir(b.out(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Base(filepath.Dir(path)) != "sha256" || b.pulled[entry.Name()] {
			return err
		}
		b.pulled[entry.Name()] = true
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}

func kubecarry(dir, name string) *builder {
	b := &builder{name: name, home: filepath.Join(dir, "builders", name)}
	b.env = []string{"KUBECARRY_CACHE=" + filepath.Join(b.home, "cache"), "XDG_CONFIG_HOME=" + filepath.Join(b.home, "config")}
	b.prepare = func(ctx context.Context, kit string) (*exec.Cmd, error) {
		return child.Command(ctx, "kubecarry", "build", "--kit", kit, "--release", "1.37", "--out", b.out()), nil
	}
	return b
}

var packages = []string{"cmd/kube-apiserver", "cmd/kube-controller-manager", "cmd/kube-scheduler"}

func upstreamBuild(dir string, env []string) *builder {
	b := &builder{name: "upstream", home: filepath.Join(dir, "builders", "upstream"), env: env}
	b.prepare = func(ctx context.Context, kit string) (*exec.Cmd, error) {
		src, version, err := checkOut(ctx, b.home, kit)
		if err != nil {
			return nil, err
		}
		// A module's zip has lost the executable bits.
		if _, err := child.Output(child.Command(ctx, "find", filepath.Join(src, "hack"), "-name", "*.sh", "-exec", "chmod", "+x", "{}", "+")); err != nil {
			return nil, err
		}
		return child.Command(ctx, "make", "-C", src, "-f", "build/root/Makefile", "WHAT="+strings.Join(packages, " "),
			"FORCE_HOST_GO=1", "GOFLAGS=-tags="+compile.OwnHTTP2, "KUBE_GIT_VERSION="+version), nil
	}
	return b
}

func ko(dir, base string, env []string) *builder {
	b := &builder{name: "ko", home: filepath.Join(dir, "builders", "ko")}
	config := filepath.Join(b.home, "ko.yaml")
	b.env = []string{"KO_CONFIG_PATH=" + config, "KOCACHE=" + filepath.Join(b.home, "cache"), "KO_DOCKER_REPO=" + filepath.Dir(base)}
	// ko's defaultFlags do not reach the go command.
	b.env = slices.Concat(b.env, env, []string{"GOFLAGS=-tags=" + strings.Join(append(compile.Tags(), compile.OwnHTTP2), ",")})
	b.prepare = func(ctx context.Context, kit string) (*exec.Cmd, error) {
		src, version, err := checkOut(ctx, b.home, kit)
		if err != nil {
			return nil, err
		}
		settings := fmt.Sprintf("defaultBaseImage: %s\ndefaultLdflags: [%q]\n", base, "-s -w -X k8s.io/component-base/version.gitVersion="+version)
		cmd := child.Command(ctx, "ko", "build", "--push=false", "--oci-layout-path", b.out())
		for _, pkg := range packages {
			cmd.Args = append(cmd.Args, "./"+pkg)
		}
		cmd.Dir = src
		return cmd, os.WriteFile(config, []byte(settings), 0o666)
	}
	return b
}

// checkOut moves a peer's clone to the kit's patched source, as its user would: files that are the same stay untouched.
func checkOut(ctx context.Context, home, kit string) (src, version string, err error) {
	src = filepath.Join(home, "src")
	for _, args := range [][]string{
		{"init", "--quiet", src},
		{"-C", src, "config", "core.fileMode", "false"},
		{"-C", src, "fetch", "--quiet", filepath.Join(kit+"-work", "1.37", "kubernetes"), "HEAD"},
		{"-C", src, "checkout", "--quiet", "--force", "--detach", "FETCH_HEAD"},
	} {
		if _, err := child.Output(child.Command(ctx, "git", args...)); err != nil {
			return "", "", err
		}
	}
	version, err = pinned(kit)
	return src, version, err
}
