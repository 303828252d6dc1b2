package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

// victim is the real command on a fakeNode, which has a signed release's images already.
type victim struct {
	*testing.T
	node    *fakeNode
	release images.Release
}

func victimRelease(t *testing.T) images.Release {
	dir := t.TempDir()
	must(t, signRelease(dir, "v1.37.3+carry.1", runtime.GOARCH, nil))
	return ok(images.ReadRelease(dir))
}

func newVictim(t *testing.T, release images.Release) victim {
	v := victim{t, ok(startFakeNode(t.TempDir())), release}
	t.Cleanup(v.node.stop)
	must(t, os.MkdirAll(filepath.Join(v.node.dir, "state", "backup"), 0o700))
	v.node.with(func() {
		for _, image := range release.Images {
			v.node.images[string(swap.LoadedPrefix)+"/"+image.String()] = true
		}
	})
	return v
}

func (v victim) command(name string, more ...string) *exec.Cmd {
	args := append([]string{"node", name}, v.node.flags()...)
	if name != "status" {
		args = append(args, "--settle=0s")
	}
	if name == "swap" {
		args = append(args, "--from="+v.release.Dir, "--key="+filepath.Join(v.release.Dir, images.PublicKeyFile), "--kubelet-config="+os.DevNull)
	}
	return exec.Command("kubecarry", append(args, more...)...)
}

func (v victim) run(code int, name string, more ...string) string {
	v.Helper()
	cmd := v.command(name, more...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		v.Fatalf("%s: %s, want exit %d:\n%s", name, cmd.ProcessState, code, out)
	}
	return string(out)
}

// swapped counts the manifests that name our image. It fails if one is missing, partial or doubled.
func (v victim) swapped() (count int) {
	v.Helper()
	if seen := ok(filepath.Glob(filepath.Join(v.node.dir, "manifests", "[^.]*"))); len(seen) != len(swap.Components) {
		v.Fatalf("the kubelet sees %v", seen)
	}
	for _, image := range v.release.Images {
		read := func(folder string) string {
			return string(ok(os.ReadFile(filepath.Join(v.node.dir, folder, image.Component+".yaml"))))
		}
		switch got, old := read("manifests"), read("original"); got {
		case old:
		case strings.Replace(old, fmt.Sprintf(fakeStock, image.Component), string(swap.LoadedPrefix)+"/"+image.String(), 1):
			count++
		default:
			v.Fatalf("the manifest of %s is neither the old one nor the new:\n%s", image.Component, got)
		}
	}
	return count
}

func (v victim) pending() string {
	var journal struct{ Pending struct{ Action string } }
	if text, err := os.ReadFile(filepath.Join(v.node.dir, "state", "journal.json")); err == nil {
		must(v.T, json.Unmarshal(text, &journal))
	}
	return journal.Pending.Action
}

// checkEnd wants the node at rest, with nothing lying about.
func (v victim) checkEnd(swapped int) {
	v.Helper()
	litter := slices.Concat(ok(filepath.Glob(v.node.dir+"/*/.*")), ok(filepath.Glob(v.node.dir+"/state/*/.*")))
	if got := v.swapped(); got != swapped || v.pending() != "" || len(litter) > 0 {
		v.Fatalf("%d manifests are swapped, want %d; pending: %q; litter: %v", got, swapped, v.pending(), litter)
	}
}

// waiting starts a swap, and returns when it has changed the first manifest, which the kubelet leaves be until release.
func (v victim) waiting() (cmd *exec.Cmd, terminal *os.File, release func()) {
	v.node.with(func() { v.node.halted = true })
	terminal, w, err := os.Pipe()
	must(v.T, err)
	cmd = v.command("swap")
	cmd.Stdout, cmd.Stderr = w, w
	must(v.T, cmd.Start())
	w.Close()
	v.Cleanup(func() { _, _ = cmd.Process.Kill(), terminal.Close() })
	for lines := bufio.NewScanner(terminal); lines.Scan() && !strings.HasPrefix(lines.Text(), "waiting for kube-apiserver"); {
	}
	if v.swapped() != 1 {
		v.Fatal("the swap did not begin")
	}
	return cmd, terminal, func() { v.node.with(func() { v.node.halted = false }) }
}

func TestCtrlCPutsTheManifestsBack(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	cmd, terminal, _ := v.waiting()
	must(t, cmd.Process.Signal(os.Interrupt))
	said := string(ok(io.ReadAll(terminal)))
	if err := cmd.Wait(); err == nil || !strings.Contains(said, "every manifest is back") {
		t.Errorf("got %v:\n%s", err, said)
	}
	v.checkEnd(0)
}

func TestASwapKeepsOthersOutAndOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	cmd, terminal, release := v.waiting()
	for name, want := range map[string]string{"swap": "another kubecarry", "rollback": "another kubecarry", "status": "a swap has been under way"} {
		if said := v.run(1, name); !strings.Contains(said, want) {
			t.Errorf("%s says:\n%s", name, said)
		}
	}
	must(t, errors.Join(terminal.Close(), cmd.Process.Signal(syscall.SIGHUP)))
	release()
	_ = cmd.Wait() // it cannot print its result
	v.checkEnd(3)
}

func TestAKilledSwapGivesWayToAnotherOrToAnUpgrade(t *testing.T) {
	t.Parallel()
	killed := func() victim {
		v := newVictim(t, victimRelease(t))
		cmd, _, release := v.waiting()
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		// An old container that is being stopped still answers, and would exit in the middle of the next command.
		var old *fakeContainer
		v.node.with(func() { old = v.node.last("kube-apiserver") })
		release()
		v.awaitNode(func() bool { return v.node.last("kube-apiserver") != old })
		return v
	}
	v := killed()
	if said := v.run(1, "swap", "--version=v1.37.3+carry.9"); !strings.Contains(said, "is unfinished") {
		t.Errorf("a swap that cannot start does not tell of the one that was killed:\n%s", said)
	}
	v.run(0, "swap", "--component=kube-scheduler")
	v.checkEnd(1)

	v = killed()
	const upgrade = "stock.invalid/kube-apiserver:v1.37.4"
	v.setImage("kube-apiserver", upgrade)
	v.node.with(func() { v.node.images[upgrade] = true })
	v.awaitNode(func() bool { return v.node.last("kube-apiserver").image == upgrade })
	said := v.run(0, "rollback")
	if text := ok(os.ReadFile(filepath.Join(v.node.dir, "manifests", "kube-apiserver.yaml"))); !strings.Contains(string(text), upgrade) || !strings.Contains(said, "so it was left as it is") {
		t.Errorf("the rollback went over an upgrade:\n%s", said)
	}
}

func TestTheNextCommandRemovesWhatAKilledWriteLeft(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	for _, name := range []string{".journal.json123", ".journal-back.json123", "backup/.kube-apiserver.yaml123"} {
		must(t, os.WriteFile(filepath.Join(v.node.dir, "state", name), nil, 0o600))
	}
	v.run(0, "rollback")
	v.checkEnd(0)
}
