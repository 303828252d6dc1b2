//go:build slow

package e2e

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/upstream"
)

// operator works on a kit of real releases, called acme, with the user's own caches and module proxy.
type operator struct {
	testing.TB
	dir string
	env []string
}

func online() bool {
	return slices.ContainsFunc(ok(net.Interfaces()), func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp })
}

// newOperator makes the kit with the flags of init.
func newOperator(tb testing.TB, flags ...string) operator {
	if !online() {
		tb.Skip("needs the module proxy: run it outside scripts/isolated.sh")
	}
	return newOfflineOperator(tb, flags...)
}

// newOfflineOperator is newOperator for work that needs only modules which have been fetched.
func newOfflineOperator(tb testing.TB, flags ...string) operator {
	o := operator{TB: tb, dir: tb.TempDir(), env: os.Environ()}
	// The signing key is made in a config folder of the test's own, and the go command's settings stay the user's.
	o.env = append(o.env, "GOENV="+strings.TrimSpace(o.run("go", "env", "GOENV")), "XDG_CONFIG_HOME="+o.path("config"))
	o.run("kubecarry", append([]string{"init", "acme"}, flags...)...)
	return o
}

func (o operator) path(name string) string { return filepath.Join(o.dir, name) }

func (o operator) read(name string) string { return string(ok(os.ReadFile(o.path(name)))) }

func (o operator) write(name, text string) {
	o.Helper()
	if err := os.WriteFile(o.path(name), []byte(text), 0o666); err != nil {
		o.Fatal(err)
	}
}

// exits runs a program that must end with code, and returns its standard output.
func (o operator) exits(code int, program string, args ...string) string {
	o.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(o.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = o.dir, o.env, &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		o.Fatalf("%s: got %v, want exit status %d\n%s%s", cmd, err, code, out, &stderr)
	}
	return string(out)
}

func (o operator) run(program string, args ...string) string {
	o.Helper()
	return o.exits(0, program, args...)
}

func (o operator) kubecarry(args ...string) string {
	o.Helper()
	return o.run("kubecarry", append(args, "--kit", "acme")...)
}

// answer runs a command that must end with code, and decodes its JSON.
func answer[T any](o operator, code int, args ...string) (value T) {
	o.Helper()
	if err := json.Unmarshal([]byte(o.exits(code, "kubecarry", append(args, "--kit", "acme", "-o", "json")...)), &value); err != nil {
		o.Fatal(err)
	}
	return value
}

func (o operator) check(code int, flags ...string) []kit.Row {
	o.Helper()
	return answer[[]kit.Row](o, code, append([]string{"patches", "check"}, flags...)...)
}

// served makes the work tree of a version of Kubernetes. Only its commits may be used: kubecarry moves its files.
func (o operator) served(version string) *upstream.Tree {
	tree := o.checkout(version)
	tree.Close()
	return tree
}

func (o operator) checkout(version string) *upstream.Tree {
	ctx, cache := o.Context(), ok(pipeline.CacheDir())
	tool := ok(gotool.Find(ctx, ok(upstream.Find(upstream.Curated, upstream.Minor(version))).Toolchain))
	return ok(upstream.Checkout(ctx, ok(upstream.Format1Source(upstream.Kubernetes).Resolve(ctx, tool, version, cache, nil)), tool, cache, nil))
}

// diff runs git diff from one release to another.
func (o operator) diff(older, newer *upstream.Tree, args ...string) string {
	o.Helper()
	o.env = append(slices.Clip(o.env), "GIT_ALTERNATE_OBJECT_DIRECTORIES="+newer.Path("objects"), "GIT_CONFIG_GLOBAL="+os.DevNull)
	return o.run("git", append([]string{"-C", older.Dir, "diff", older.Stock, newer.Stock}, args...)...)
}

// backport writes what a release changed in one package, but not in those below it, and returns the file's name.
func (o operator) backport(older, newer *upstream.Tree, pkg string) string {
	o.Helper()
	name := strings.ReplaceAll(pkg, "/", "-") + ".patch"
	o.write(name, o.diff(older, newer, "--binary", "--", ":(glob)"+pkg+"/*", ":!*/go.mod", ":!*/go.sum"))
	return name
}
