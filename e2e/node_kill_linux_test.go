//go:build slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// killAt sends the command SIGKILL at its nth step, and tells how many it has made.
// A step is the making of a file, its renaming into place, or the first call to the runtime after that.
func (v victim) killAt(nth int32, name string) (steps int32, killed bool) {
	fd := ok(unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK))
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	for _, folder := range []string{"manifests", "state", "state/backup"} {
		ok(unix.InotifyAddWatch(fd, filepath.Join(v.node.dir, folder), unix.IN_CREATE|unix.IN_MOVED_TO))
	}
	cmd := v.command(name)
	var count atomic.Int32
	var wrote atomic.Bool
	step := func() {
		if count.Add(1) == nth {
			_ = cmd.Process.Kill()
		}
	}
	v.node.with(func() {
		must(v.T, cmd.Start())
		v.node.called = func() {
			if wrote.Swap(false) {
				step()
			}
		}
	})
	go func() {
		buffer := make([]byte, 1<<16)
		for {
			size, err := events.Read(buffer)
			if err != nil {
				return
			}
			for at := 0; at < size; at += unix.SizeofInotifyEvent + int((*unix.InotifyEvent)(unsafe.Pointer(&buffer[at])).Len) {
				step()
				wrote.Store(true)
			}
		}
	}()
	_ = cmd.Wait()
	v.node.with(func() { v.node.called = nil })
	return count.Load(), !cmd.ProcessState.Exited()
}

func TestNodeRecoversFromAKillAtAnyStep(t *testing.T) {
	release := victimRelease(t)
	var mu sync.Mutex
	left, kills := map[string]int{}, 0
	var group sync.WaitGroup
	turns := make(chan struct{}, 16) // they mostly wait

	// sweep kills the command at each step from the first given, and returns the number of its steps.
	sweep := func(title, name string, first int32, before func(victim), after func(v victim, step int32)) int32 {
		rehearsal := newVictim(t, release)
		before(rehearsal)
		steps, _ := rehearsal.killAt(0, name)
		for step := first; step <= steps; step++ {
			group.Go(func() {
				turns <- struct{}{}
				defer func() { <-turns }()
				t.Run(fmt.Sprint(title, "/", step), func(t *testing.T) {
					v := newVictim(t, release)
					before(v)
					_, killed := v.killAt(step, name)
					state := fmt.Sprintf("%d swapped, pending %q", v.swapped(), v.pending())
					after(v, step)
					mu.Lock()
					defer mu.Unlock()
					if killed {
						left[state]++
						kills++
					}
				})
			})
		}
		return steps
	}
	steps := sweep("swap", "swap", 1, func(victim) {}, func(v victim, step int32) {
		if step%2 == 0 {
			v.run(0, "swap")
			v.checkEnd(3)
		}
		v.run(0, "rollback")
		v.checkEnd(0)
	})
	crashing := func(v victim) { v.node.with(func() { v.node.manners["kube-scheduler:v1.37.3_carry"] = "crashes" }) }
	sweep("undo", "swap", steps-8, crashing, func(v victim, step int32) {
		if step%2 == 0 {
			v.run(1, "swap")
		} else {
			v.run(0, "rollback")
		}
		v.checkEnd(0)
	})
	sweep("rollback", "rollback", 1, func(v victim) { v.run(0, "swap") }, func(v victim, step int32) {
		if step%2 == 0 {
			v.run(0, "swap")
			v.checkEnd(3)
		}
		v.run(0, "rollback")
		v.checkEnd(0)
	})
	group.Wait()

	t.Logf("%d kills left: %v", kills, left)
	if kills < 50 {
		t.Errorf("only %d kills hit", kills)
	}
	for swapped := range 4 {
		for _, action := range []string{"swap", "rollback"} {
			if state := fmt.Sprintf("%d swapped, pending %q", swapped, action); left[state] == 0 {
				t.Errorf("no kill left %s", state)
			}
		}
	}
}
