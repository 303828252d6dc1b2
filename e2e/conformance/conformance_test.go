//go:build slow

package conformance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/verify/assemble"
	"github.com/kubecarry/kubecarry/verify/cluster"
	"github.com/kubecarry/kubecarry/verify/cluster/clustertest"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/testimages"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// user has a kit and an out folder of their own, and shares the cache.
type user struct {
	*testing.T
	kit, out string
	node     *cluster.Node // whose network they are in, if any
}

func newUser(t *testing.T) user {
	if os.Getenv("KUBECARRY_NODE") == "" {
		t.Skip("needs a kubelet: run it with scripts/slow-go-test.sh")
	}
	if err := cluster.Check(); err != nil {
		t.Skip(err)
	}
	u := user{T: t, kit: t.TempDir(), out: t.TempDir()}
	for _, folder := range []string{"upstream", "patches"} {
		ok(0, os.CopyFS(filepath.Join(u.kit, folder), os.DirFS("../../"+folder)))
	}
	return u
}

func (u user) command(args ...string) *exec.Cmd {
	tool := ok(filepath.Abs("../../bin/kubecarry"))
	args = append(args, "--kit", u.kit, "--out", u.out, "--release", "1.37")
	if u.node == nil {
		return exec.CommandContext(u.Context(), tool, args...)
	}
	cmd := u.node.NetworkCommand(u.Context(), tool, args...)
	cmd.Env = os.Environ()
	return cmd
}

// expect runs a command that must end with the code and say all the phrases, and returns its standard output.
func (u user) expect(cmd *exec.Cmd, code int, phrases ...string) []byte {
	u.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	said := stderr.String() + string(stdout)
	if cmd.ProcessState.ExitCode() != code {
		u.Fatalf("%s: %s, want exit status %d\n%s", cmd, cmd.ProcessState, code, said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			u.Fatalf("%s did not say %q\n%s", cmd, phrase, said)
		}
	}
	return stdout
}

func (u user) results() string { return filepath.Join(u.out, "1.37", "conformance") }

func TestABrokenSchedulerIsNamedAsOurRegression(t *testing.T) {
	u := newUser(t)
	series := filepath.Join(u.kit, "patches", "kubernetes", "series")
	const broken = "ignore-node-selectors.patch"
	ok(0, os.WriteFile(filepath.Join(filepath.Dir(series), broken), ok(os.ReadFile("testdata/"+broken)), 0o666))
	ok(0, os.WriteFile(series, append(ok(os.ReadFile(series)), broken+"\n"...), 0o666))

	said := u.expect(u.command("conformance", "--stand-ins", "--restart", "--focus", "NodeSelector is respected if not matching|LimitRange should list"), 1,
		"OUR REGRESSION, passes on stock: [sig-scheduling] SchedulerPredicates", "1 of 462 passed, 1 our regression, 460 not run")
	t.Logf("\n%s", said)
	u.expect(u.command("images", "push", "127.0.0.1:1/k8s"), 1, "NodeSelector is respected if not matching")
}

func TestTheClusterOfAKubeconfigIsTestedAfterAskingAndAKilledRunGoesOn(t *testing.T) {
	u := newUser(t)
	u.expect(u.command("build"), 0)
	u.node = clustertest.StartPatched(t).Nodes[0]
	// The ConfigMap's test takes over 20 s, which leaves time to kill the run after its first result.
	args := []string{"conformance", "--kubeconfig", u.node.Path(cluster.Kubeconfig), "--test-images", cluster.Registry, "--parallel", "2",
		"--focus", "ResourceQuota should (be able to update|create a ResourceQuota and capture the life of a (pod|service|configMap))"}

	declined := u.command(args...)
	declined.Stdin = strings.NewReader("n\n")
	u.expect(declined, 1, "https://192.0.2.1:6443, v1.37.3+carry.2, 1 nodes", "the suite was not run, because you did not confirm it")

	killed := u.command(append(args, "--restart")...)
	killed.Stdin = strings.NewReader("Y\r\n")
	progress := bufio.NewScanner(ok(killed.StderrPipe()))
	ok(0, killed.Start())
	for progress.Scan() && !strings.Contains(progress.Text(), "0 of 4 tests") {
		t.Log(progress.Text())
	}
	// A log shows progress only now and then, but the journal is written with the first result.
	journal := filepath.Join(ok(pipeline.CacheDir()), "conformance", "1.37-existing-focused", "results", "journal.json")
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(journal); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	ok(0, killed.Process.Kill())
	_ = killed.Wait()

	var report conformance.Report
	ok(0, json.Unmarshal(u.expect(u.command(append(args, "--yes", "-o", "json")...), 0,
		"continuing the run that was interrupted", "signed the results as evidence"), &report))
	running := []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	if report.Count(conformance.Passed) != 4 || !slices.Equal(slices.Sorted(maps.Keys(report.Images)), running) || report.Conformant() {
		t.Errorf("got %s on %v", report.Summary(), report.Images)
	}
	passes := func(file, mark string) int {
		return bytes.Count(ok(os.ReadFile(filepath.Join(u.results(), file))), []byte(mark))
	}
	if logged, listed := passes(conformance.LogFile, "\n• ["), passes(conformance.JUnitFile, `classname="Kubernetes e2e suite" status="passed"`)-
		passes(conformance.JUnitFile, `<testcase name="[Synchronized`)-passes(conformance.JUnitFile, `<testcase name="[Report`); logged != 4 || listed != 4 {
		t.Errorf("the log has %d tests and the JUnit file %d, want each of the 4 once", logged, listed)
	}
}

func TestTestImagesComeFromAMirror(t *testing.T) {
	u := newUser(t)
	var programs cluster.Programs
	ok(0, json.Unmarshal([]byte(os.Getenv("KUBECARRY_NODE")), &programs))
	idle := ok(assemble.Program("/pause", programs.Pause))

	// The mirror has one small image, under whatever name it is asked for.
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	var filled atomic.Bool
	var agnhost atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, _, isManifest := strings.Cut(r.URL.Path, "/manifests/"); isManifest && filled.Load() {
			if r.URL.Path = "/v2/any/manifests/image"; name == "/v2/k8s/e2e-test-images/agnhost" {
				agnhost.Add(1)
			}
		}
		store.ServeHTTP(w, r)
	}))
	defer mirror.Close()
	host := mirror.Listener.Addr().String()
	args := []string{"conformance", "--restart", "--test-images", host + "/k8s", "--focus", "Pods should get a host IP"}
	u.expect(u.command(args...), 1, "pulling "+host+"/k8s/", "--stand-ins")

	ok(0, crane.Push(idle, host+"/any:image"))
	filled.Store(true)
	u.expect(u.command(args...), 0, "1 of 462 passed")
	if report := ok(conformance.ReadReport(u.results())); report.StandIns || agnhost.Load() == 0 {
		t.Errorf("got %q after %d pulls of agnhost", report.Summary(), agnhost.Load())
	}
}

func TestTheClusterRunsOnOurEtcdCoreDNSAndKubeProxy(t *testing.T) {
	u := newUser(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	base, name := ok(testimages.ProxyBase(t.Context())), server.Listener.Addr().String()+"/nft"
	ok(0, crane.Push(base, name))
	components := slices.Concat(conformance.ControlPlane, []string{"etcd", "coredns", "kube-proxy"})
	u.expect(u.command("build", "--component", strings.Join(components, ","), "--base", name+"@"+ok(base.Digest()).String()), 0)

	var report conformance.Report
	ok(0, json.Unmarshal(u.expect(u.command("conformance", "--stand-ins", "--restart", "-o", "json", "--focus",
		`ResourceQuota|LimitRange|SchedulerPredicates.*(NodeSelector|resource limits)|SchedulerPreemption.*basic preemption|\[sig-network\] (DNS|Services) `),
		0, "signed the results as evidence"), &report))
	t.Logf("%s, in %.0f s", report.Summary(), report.Seconds)
	// The run has waited for the pods to show these digests.
	if len(report.Images) != len(components) || report.Count(conformance.Passed) < 30 {
		t.Errorf("it ran on %v", report.Images)
	}
}
