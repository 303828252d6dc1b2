package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

func (v victim) setImage(component, image string) {
	file := filepath.Join(v.node.dir, "manifests", component+".yaml")
	must(v.T, os.WriteFile(file, imageLine.ReplaceAll(ok(os.ReadFile(file)), []byte("    image: "+image)), 0o600))
}

// awaitNode waits until a condition holds of the simulated node.
func (v victim) awaitNode(holds func() bool) {
	v.Helper()
	for deadline, held := time.Now().Add(time.Minute), false; !held; time.Sleep(fakeTick) {
		if v.node.with(func() { held = holds() }); time.Now().After(deadline) {
			v.Fatal("the node did not get there")
		}
	}
}

func TestStatusIsNotFooledByACrashLoop(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	v.node.with(func() { v.node.manners["kube-apiserver"], v.node.last("kube-apiserver").manners = "falls", "falls" })
	v.awaitNode(func() bool { return v.node.last("kube-apiserver").restarts > 0 })
	for range 3 {
		var status swap.Status
		out, err := v.command("status", "-o=json").Output()
		must(t, json.Unmarshal(out, &status))
		if c := status.Components[0]; err == nil || c.Health != "unhealthy" || c.Restarts == 0 {
			t.Fatalf("got %v:\n%s", err, out)
		}
	}

	// A loop that is too slow to wait for.
	v.node.with(func() {
		v.node.manners["kube-apiserver"] = ""
		last := v.node.last("kube-apiserver")
		last.created, last.exited = time.Now().Add(-3*time.Minute), time.Now()
		for _, c := range v.node.containers {
			if c != last && c.component == last.component {
				c.created = c.created.Add(-time.Hour)
			}
		}
	})
	v.awaitNode(func() bool { return v.node.last("kube-apiserver").exited.IsZero() })
	if said := v.run(1, "status"); !strings.Contains(said, "kube-apiserver is not healthy: it may be in a crash loop") {
		t.Error(said)
	}
}

func TestASwapTellsOfAnImageThatSomethingElsePutIn(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	cmd, terminal, release := v.waiting()
	v.setImage("kube-apiserver", "missing.invalid/kube-apiserver:v1.37.3")
	release()
	said := string(ok(io.ReadAll(terminal)))
	const want = "the node could not be restored: something else has changed the image in"
	if err := cmd.Wait(); err == nil || !strings.Contains(said, want) || !strings.Contains(said, "but kube-apiserver is not healthy") {
		t.Errorf("got %v:\n%s", err, said)
	}
}

func TestCtrlCDoesNotWaitForARuntimeThatHangs(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	cmd, terminal, _ := v.waiting()
	v.node.with(func() { // which holds up every call
		must(t, cmd.Process.Signal(os.Interrupt))
		_, _ = io.Copy(io.Discard, terminal)
		_ = cmd.Wait()
	})
	v.checkEnd(0)
}

// The first release wrote this journal: a swap of all three, then one of the scheduler that was killed.
func TestAJournalOfTheFirstReleaseOpens(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	text := strings.ReplaceAll(string(ok(os.ReadFile("testdata/journal-1.json"))), "/etc/kubernetes", v.node.dir)
	must(t, os.WriteFile(filepath.Join(v.node.dir, "state", "journal.json"), []byte(text), 0o600))
	type entry struct{ Changes []swap.Change }
	var journal struct {
		Swaps   []entry
		Pending entry
	}
	must(t, json.Unmarshal([]byte(text), &journal))
	for _, c := range append(journal.Swaps[0].Changes, journal.Pending.Changes...) {
		v.node.with(func() { v.node.images[c.To] = true })
		v.setImage(c.Component, c.To)
		v.awaitNode(func() bool { return v.node.last(c.Component).image == c.To })
	}
	expect := func(want string, code int, name string, more ...string) {
		t.Helper()
		if said := v.run(code, name, more...); !strings.Contains(said, want) {
			t.Fatalf("%s %v does not say %q:\n%s", name, more, want, said)
		}
	}
	expect("did not finish", 1, "status")
	expect("Roll it back first", 1, "set", "KUBECARRY_MINE=off")
	expect("+    image: "+fmt.Sprintf(fakeStock, "kube-scheduler"), 0, "rollback", "--dry-run", "--all")
	expect("kube-scheduler  rolled back  "+journal.Pending.Changes[0].From, 0, "rollback")
	expect("are not on record", 1, "set", "KUBECARRY_MINE=off")
	expect("cannot check whether kube-scheduler has", 0, "set", "KUBECARRY_MINE=off", "--component=kube-scheduler", "--dry-run")
	v.run(0, "rollback")
	v.checkEnd(0)
}
