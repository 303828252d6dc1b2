package e2e

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// user runs kubecarry in a folder of their own.
type user struct {
	*testing.T
	dir string
	env []string
}

func newUser(t *testing.T) user {
	u := user{T: t, dir: t.TempDir()}
	u.env = ok(newWorld(t).enter(u.dir))
	t.Cleanup(func() { must(t, u.command("go", "clean", "-modcache").Run()) }) // its files are read-only
	return u
}

func (u user) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.dir, u.env, &bytes.Buffer{}, &bytes.Buffer{}
	return cmd
}

func (u user) start(args ...string) *exec.Cmd {
	u.Helper()
	cmd := u.command("kubecarry", append([]string{"build", "--kit=kit", "--release=1.37", "--component=kube-scheduler"}, args...)...)
	must(u.T, cmd.Start())
	return cmd
}

// finish returns the line that has the image's digest.
func (u user) finish(cmd *exec.Cmd) string {
	u.Helper()
	if err := cmd.Wait(); err != nil {
		u.Fatalf("%v: %v\n%s", cmd.Args, err, cmd.Stderr)
	}
	return strings.Split(cmd.Stdout.(*bytes.Buffer).String(), "\n")[1]
}

func (u user) verify(dir string) {
	u.Helper()
	cmd := u.command("kubecarry", "images", "verify", dir, "--key=home/config/kubecarry/cosign.pub")
	if err := cmd.Run(); err != nil {
		u.Fatalf("%s is not whole: %s", dir, cmd.Stderr)
	}
}

func TestBuildsAtOnceGetTheirOwnResults(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	first, same, stock, other := u.start(), u.start(), u.start("--stock"), u.start("--out=other")
	patched := u.finish(first)
	if u.finish(same) != patched || u.finish(other) != patched {
		t.Error("builds of the same inputs gave other digests")
	}
	together := u.finish(stock)
	for _, dir := range []string{"out/1.37", "out/1.37-stock", "other/1.37"} {
		u.verify(dir) // all with one key, though each found none
	}
	must(t, os.RemoveAll(filepath.Join(u.dir, "cache")))
	if alone := u.finish(u.start("--stock", "--out=alone")); alone != together {
		t.Errorf("stock beside patched is %s, but alone %s", together, alone)
	}
}

func TestAKilledBuildLeavesTheCacheAndTheLastResultWhole(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.finish(u.start("--stock")) // warms the Go cache, so that the time of the next one is typical
	must(t, os.RemoveAll(filepath.Join(u.dir, "cache")))
	began := time.Now()
	want := u.finish(u.start())
	whole := time.Since(began)

	const kills = 10
	random := rand.New(rand.NewPCG(1, 2))
	for i := range kills {
		must(t, os.RemoveAll(filepath.Join(u.dir, "cache")))
		victim := u.start("--revision=2")
		time.Sleep((time.Duration(i)*whole + time.Duration(random.Int64N(int64(whole)))) / kills)
		_ = victim.Process.Signal([]os.Signal{syscall.SIGKILL, syscall.SIGKILL, os.Interrupt}[i%3]) // it may have finished
		if err := victim.Wait(); err == nil {
			t.Logf("build %d finished first", i)
		}
		u.verify("out/1.37")
		must(t, os.Remove(filepath.Join(u.dir, "out/1.37/.inputs")))
		if got := u.finish(u.start()); got != want {
			t.Fatalf("after kill %d the build gave %s, want %s", i, got, want)
		}
	}
	if left := ok(filepath.Glob(filepath.Join(u.dir, "out", ".*.new"))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
