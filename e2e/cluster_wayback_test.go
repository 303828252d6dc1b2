package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// advised gives the last rollback that a command has printed, as a shell would split it.
func (w *workstation) advised(said string) []string {
	w.Helper()
	all := regexp.MustCompile(`kubecarry cluster (rollback .*)`).FindAllStringSubmatch(said, -1)
	if all == nil {
		w.Fatalf("no rollback is advised in:\n%s", said)
	}
	return strings.Fields(strings.ReplaceAll(all[len(all)-1][1], "'", ""))
}

// interrupt presses Ctrl-C while the cluster's second node changes.
func (w *workstation) interrupt(c *fakeCluster, args ...string) string {
	reached, goOn := make(chan struct{}), make(chan struct{})
	c.with(func() { c.nodes[2].onChange = func(context.Context) error { close(reached); <-goOn; return nil } })
	cmd := w.command(w.Context(), args...)
	var said strings.Builder
	cmd.Stdout, cmd.Stderr = &said, &said
	must(w.T, cmd.Start())
	<-reached
	must(w.T, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	close(goOn)
	return said.String()
}

func TestAnAdvisedRollbackIsForTheSameCluster(t *testing.T) {
	w := newWorkstation(t, 2)
	said := w.interrupt(w.clusters[1], w.swap(carry1, "--soak=0", "--kubeconfig=kubeconfig", "--context=c01", "--context=c02")...)
	said, _, _ = strings.Cut(said, "To undo this, run:") // which is that of c01
	for _, flag := range []string{"--context=c02", "--kubeconfig=kubeconfig", "--key=cosign.pub"} {
		if !slices.Contains(w.advised(said), flag) {
			t.Errorf("%v lacks %s", w.advised(said), flag)
		}
	}
	w.run(0, "Context: c02", w.advised(w.run(1, "Context: c02", "status", "--context=c02"))...)
	w.check(w.clusters[0], carry1, 1)
	w.check(w.clusters[1], stockVersion, 0)
}

func TestAStoppedRollbackGoesNoFurtherAndHidesNoSickServer(t *testing.T) {
	w := newWorkstation(t, 1)
	c := w.clusters[0]
	w.run(0, "", w.swap(carry1, "--soak=0")...)
	w.run(0, "", w.swap(carry2, "--soak=0", "--restart-all")...)
	last := c.nodes[0]
	c.with(func() {
		last.onPutBack = func() error {
			last.problems[build.APIServer] = "it has exited"
			return errors.New("the manifests are back, but kube-apiserver is not healthy")
		}
	})
	rest := w.advised(w.run(1, "The rollback has stopped", "rollback", "--key=cosign.pub"))
	w.run(1, "kube-apiserver on cp-1 is not healthy", append(rest, "--timeout=5s")...)
	c.with(func() { clear(last.problems) })
	w.run(0, "no node was changed", rest...)
	w.check(c, carry1, 1)
}

func TestARollbackOfAVersionGoesPastAnUnfinishedSwap(t *testing.T) {
	w := newWorkstation(t, 1)
	w.run(0, "", w.swap(carry1, "--soak=0")...)
	w.interrupt(w.clusters[0], w.swap(carry2, "--soak=0")...)
	w.run(0, `cp-2 +kube-scheduler +\S+carry.2 .*cp-2 +kube-apiserver`, "rollback", "--key=cosign.pub", "--version="+carry1, "--force")
	w.check(w.clusters[0], stockVersion, 0)
	if args := w.clusters[0].orders.Args; !slices.Contains(args, "--force") {
		t.Errorf("the agents got %v, with no --force", args)
	}
}

func TestTheWayBackNamesOnlyTheSwappedComponents(t *testing.T) {
	w := newWorkstation(t, 1)
	w.run(0, "", w.swap(carry1, "--soak=0", "--component="+build.APIServer)...)
	w.run(0, "", w.advised(w.run(0, "", w.swap(carry1, "--soak=0", "--component="+build.Scheduler)...))...)
	w.run(0, `kube-apiserver +v1.37.3\+carry.1 +healthy.*kube-scheduler +v1.37.3 +healthy`, "status")
	if args := w.clusters[0].orders.Args; !slices.Contains(args, "--component="+build.Scheduler) {
		t.Errorf("the agents got %v, with no --component", args)
	}
}

func TestTheWayBackNamesClustersOfAnEarlierRun(t *testing.T) {
	w := newWorkstation(t, 2)
	w.run(0, "", w.swap(carry1, "--soak=0")...)
	w.run(0, "", w.advised(w.run(0, "", w.swap(carry1, "--soak=0", "--context=c01", "--context=c02")...))...)
	w.check(w.clusters[0], stockVersion, 0)
	w.check(w.clusters[1], stockVersion, 0)
}

func TestTheWayBackOfASetNamesClustersOfAnEarlierRun(t *testing.T) {
	w := newWorkstation(t, 2)
	both, last := []string{"--context=c01", "--context=c02"}, w.clusters[1]
	w.run(0, "", w.swap(carry1, append(both, "--soak=0")...)...)
	set := append([]string{"set", "KUBECARRY_MINE=off", "--key=cosign.pub", "--soak=0", "--timeout=30s"}, both...)
	last.with(func() { last.nodes[0].notReady = true })
	w.run(1, `To undo this, run:\n[^\n]* --context=c01\n`, set...)
	last.with(func() { last.nodes[0].notReady = false })
	_, way, _ := strings.Cut(w.run(0, `To undo this, run:\n[^\n]* --context=c01 --context=c02\n$`, set...), "kubecarry cluster ")
	w.run(0, "", append(strings.Fields(strings.ReplaceAll(way, "'", "")), "--soak=0")...)
	for _, c := range w.clusters {
		c.with(func() {
			if i := slices.IndexFunc(c.nodes, func(m *fakeMachine) bool { return m.mine != "" }); i >= 0 {
				t.Errorf("the switch is still set on %s", c.nodes[i].name)
			}
		})
	}
}

func TestADeadNodeBlocksNoWayBack(t *testing.T) {
	w := newWorkstation(t, 2)
	c, both := w.clusters[0], []string{"--context=c01", "--context=c02"}
	w.run(0, "", w.swap(carry1, append(both, "--soak=0")...)...)
	c.with(func() { c.nodes[1].notReady, c.nodes[2].notReady = true, true })
	rollback := []string{"rollback", "--key=cosign.pub", "--all"}
	w.run(1, "only 1 of 3 .* not a quorum", append(rollback, "--skip-node=cp-2,cp-3")...)
	c.with(func() { c.nodes[1].notReady = false })
	w.run(1, "c01: the node cp-3 is not ready.*repair that node.*cluster rollback --help", append(rollback, both...)...)
	w.check(w.clusters[1], stockVersion, 0)
	w.run(0, "cp-3 is skipped", "set", "KUBECARRY_QUOTA_RETRY=off", "--key=cosign.pub", "--soak=0", "--skip-node=cp-3")
	w.run(0, "cp-2 is ready, so it is not skipped", append(rollback, "--skip-node=cp-2,cp-3")...)
	w.check(c, stockVersion+" "+carry1, 1)
	c.with(func() { c.nodes[2].notReady = false })
	w.run(0, "", rollback...)
	w.check(c, stockVersion, 0)
}

func TestAnUnhealthyServerMayBeCuredFirst(t *testing.T) {
	w := newWorkstation(t, 1)
	c := w.clusters[0]
	sick := c.nodes[2]
	sick.problems[build.APIServer] = "it has exited"
	sick.onChange = func(context.Context) error { c.with(func() { clear(sick.problems) }); return nil }
	w.run(0, "changing cp-3.*changing cp-2", w.swap(carry1, "--soak=0", "--allow-unhealthy")...)
	w.check(c, carry1, 1)
}

func TestAFleetAllowsDowntimeOnlyWithOneNode(t *testing.T) {
	w := newWorkstation(t, 2)
	w.clusters[0].nodes = w.clusters[0].nodes[:1]
	c := w.clusters[1]
	second := c.nodes[2]
	second.onChange = func(context.Context) error {
		c.with(func() { second.problems[build.APIServer] = "it has exited" })
		return errors.New("kube-apiserver is not healthy")
	}
	second.onPutBack = func() error { return errors.New("the kubelet has not started its container") }
	w.run(1, "cp-2 could not be restored: its API server was not restarted", w.swap(carry1, "--soak=0", "--context=c01", "--context=c02", "--allow-downtime")...)
	w.check(w.clusters[0], carry1, 1)
}

func TestAnOutageRollsBackOnlyIfTheNodesHadItToo(t *testing.T) {
	for name, everyone := range map[string]bool{"the workstation's": false, "the cluster's": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t, 1)
			c := w.clusters[0]
			var began atomic.Int64
			link := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				if time.Since(time.Unix(0, began.Load())) < shared.Outage+4*time.Second {
					rw.WriteHeader(http.StatusBadGateway)
					return
				}
				c.ServeHTTP(rw, r)
				c.with(func() {
					if c.leader == "cp-2" && r.Method == http.MethodPost && r.URL.Path == "/api/v1/namespaces" { // the canary's piece of work
						began.CompareAndSwap(0, time.Now().UnixNano())
					}
				})
			}))
			file := filepath.Join(w.dir, "kubeconfig")
			config := ok(clientcmd.LoadFromFile(file))
			config.Clusters["c01"].Server = link.URL
			must(t, clientcmd.WriteToFile(*config, file))
			t.Cleanup(link.Close)
			if args := w.swap(carry1, "--work-timeout=1s"); everyone {
				t.Cleanup(c.server.Close)
				c.server = link
				w.run(1, `the API was down.*These nodes are restored and healthy: cp-2\.`, args...)
				w.check(c, stockVersion, 0)
			} else {
				w.run(0, "but the nodes could, so the rollout continues", args...)
				w.check(c, carry1, 1)
			}
		})
	}
}
