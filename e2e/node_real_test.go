//go:build slow

package e2e

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/verify/cluster"
	"github.com/kubecarry/kubecarry/verify/cluster/clustertest"
	"github.com/kubecarry/kubecarry/verify/workload"
)

// realNode is an operator at the one node of a real cluster, which starts on stock.
type realNode struct {
	testing.TB
	cluster *cluster.Cluster
	node    *cluster.Node
	release images.Release
}

func startRealNode(t testing.TB) realNode {
	release := realRelease(t)
	c := clustertest.Start(t)
	n := realNode{t, c, c.Nodes[0], release}
	must(t, os.Symlink(ok(exec.LookPath("kubecarry")), n.node.Path("/usr/local/bin/kubecarry")))
	return n
}

// useContainerd2 has the test's nodes run the pinned containerd 2, which it builds on first use.
func useContainerd2(t *testing.T) {
	folders := ok(cluster.BuildContainerd2(t.Context(), realRelease(t).Toolchain, ok(pipeline.CacheDir()), nil))
	t.Setenv("PATH", strings.Join(append(folders, os.Getenv("PATH")), ":"))
}

func (n realNode) subtest(name string, test func(realNode)) {
	if !n.TB.(*testing.T).Run(name, func(t *testing.T) { test(realNode{t, n.cluster, n.node, n.release}) }) {
		n.FailNow() // the node is in no known state
	}
}

func (n realNode) key() string { return "--key=" + filepath.Join(n.release.Dir, images.PublicKeyFile) }

// run runs a command on the node, which must end with the code and say what the pattern matches. It returns stdout.
func (n realNode) run(code int, pattern string, args ...string) string {
	n.Helper()
	var stdout, stderr strings.Builder
	cmd, began := n.node.Command(n.Context(), args[0], args[1:]...), time.Now()
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run()
	said := stderr.String() + stdout.String()
	if got := cmd.ProcessState.ExitCode(); got != code || !regexp.MustCompile(pattern).MatchString(said) {
		n.Fatalf("%v: got exit %d, want %d and %q in:\n%s", args, got, code, pattern, said)
	}
	if code != 0 {
		n.Log(said)
	}
	n.Logf("%s: %s", time.Since(began).Round(100*time.Millisecond), strings.Join(args, " "))
	return stdout.String()
}

// killAt runs kubecarry until it prints the line, and kills it.
func (n realNode) killAt(line string, args ...string) {
	n.Helper()
	ctx, kill := context.WithCancel(n.Context())
	defer kill()
	cmd := n.node.Command(ctx, "kubecarry", args...)
	lines := bufio.NewScanner(ok(cmd.StderrPipe()))
	must(n.TB, cmd.Start())
	for lines.Scan() && !strings.Contains(lines.Text(), line) {
	}
	kill()
	if _ = cmd.Wait(); cmd.ProcessState.Exited() {
		n.Fatalf("%v ended before it said %q: %s", args, line, lines.Text())
	}
}

// moveToSmallDisk puts the manifests on a small tmpfs, and returns its path. The kubelet never sees an empty folder.
func (n realNode) moveToSmallDisk() string {
	const disk = "/run/small"
	n.run(0, "", "sh", "-ec", `mkdir $0; mount -t tmpfs -o size=256k tmpfs $0; cp -a $1 $0/manifests; mount --bind $0/manifests $1`, disk, cluster.Manifests)
	return disk
}

// runOnFullDisk runs kubecarry, and from the moment that it prints the line keeps the disk full. It returns what it said.
func (n realNode) runOnFullDisk(disk, line string, args ...string) (said string, code int) {
	cmd := n.node.Command(n.Context(), "kubecarry", args...)
	lines := bufio.NewScanner(ok(cmd.StderrPipe()))
	must(n.TB, cmd.Start())
	ctx, stop := context.WithCancel(n.Context())
	var filling sync.WaitGroup
	filler := ok(os.Create(n.node.Path(disk + "/filler")))
	for lines.Scan() {
		if said += lines.Text() + "\n"; strings.Contains(lines.Text(), line) {
			filling.Go(func() {
				for ctx.Err() == nil {
					if _, err := filler.Write(make([]byte, 4096)); err != nil {
						time.Sleep(time.Millisecond)
					}
				}
			})
		}
	}
	_ = cmd.Wait()
	stop()
	filling.Wait()
	must(n.TB, filler.Close())
	return said, cmd.ProcessState.ExitCode()
}

// holdLease takes a component's lease and renews it, as the component would on another host.
func (n realNode) holdLease(component, host string) (release func()) {
	ctx, stop := context.WithCancel(n.Context())
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			patch := fmt.Appendf(nil, `{"spec": {"holderIdentity": "%s_1", "renewTime": %s}}`, host, ok(metav1.NowMicro().MarshalJSON()))
			_, _ = n.cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(ctx, component, types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}()
	return stop
}

// manifests reads the whole folder, dot-files included.
func (n realNode) manifests() map[string]string {
	files := map[string]string{}
	for _, entry := range ok(os.ReadDir(n.node.Path(cluster.Manifests))) {
		files[entry.Name()] = string(ok(os.ReadFile(n.node.Path(path.Join(cluster.Manifests, entry.Name())))))
	}
	return files
}

func (n realNode) checkManifests(want map[string]string) {
	n.Helper()
	if diff := cmp.Diff(want, n.manifests()); diff != "" {
		n.Fatalf("the manifests differ:\n%s", diff)
	}
}

func (n realNode) await(what string, holds func(context.Context) bool) {
	n.Helper()
	must(n.TB, workload.Await(n.Context(), what, 3*time.Minute, func(ctx context.Context) (bool, error) { return holds(ctx), nil }))
}

func (n realNode) awaitHealth() {
	n.Helper()
	n.await("a healthy node", func(ctx context.Context) bool {
		out, _ := n.node.Run(ctx, "kubecarry", "node", "status", "-o=json")
		return strings.Count(out, `"healthy"`) == len(swap.Components)
	})
}

func (n realNode) checkVersion(want string) {
	n.Helper()
	if got := ok(n.cluster.Client.Discovery().ServerVersion()).GitVersion; got != want {
		n.Fatalf("/version says %s, want %s", got, want)
	}
}

// checkScheduling needs all three: the controller manager makes the pod, and the scheduler binds it.
func (n realNode) checkScheduling() {
	n.Helper()
	core, labels := n.cluster.Client.CoreV1(), map[string]string{"at": fmt.Sprint(time.Now().UnixNano())}
	_, err := core.ReplicationControllers("default").Create(n.Context(), &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "idle-"},
		Spec: corev1.ReplicationControllerSpec{Template: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "idle", Image: n.cluster.Pause}}},
		}},
	}, metav1.CreateOptions{})
	must(n.TB, err)
	n.await("a running pod", func(ctx context.Context) bool {
		pods, err := core.Pods("default").List(ctx, metav1.ListOptions{LabelSelector: "at=" + labels["at"], FieldSelector: "status.phase=Running"})
		return err == nil && len(pods.Items) > 0
	})
}

// swapAll swaps the three components to the real release, and prints how long each was down.
func (n realNode) swapAll(args ...string) {
	n.Helper()
	var plan swap.Plan
	out := n.run(0, "", append([]string{"kubecarry", "node", "swap", n.key(), "--settle=3s", "-o=json"}, args...)...)
	must(n.TB, json.Unmarshal([]byte(out), &plan))
	load, _, _ := strings.Cut(string(ok(os.ReadFile("/proc/loadavg"))), " ")
	for _, step := range plan.Steps {
		if !step.Changed || step.Downtime == 0 {
			n.Errorf("%s was not restarted: %+v", step.Component, step)
		}
		if step.Component != build.APIServer && step.Role != swap.Leader && strings.Contains(n.manifests()[step.Component+".yaml"], "--leader-elect=true") {
			n.Errorf("%s does not lead: %+v", step.Component, step)
		}
		n.Logf("downtime: %s %.1f s, leading after %.1f s (load average %s)", step.Component, step.Downtime, step.Leaderless, load)
	}
	n.checkVersion(n.release.Version)
	n.checkScheduling()
}

const (
	realRegistry = "127.0.0.1:5443"
	realCA       = "/etc/registry/ca.pem"
)

// startRegistry runs Debian's registry with TLS and a password. containerd gets its CA, and only the user the password.
func (n realNode) startRegistry() (stop func()) {
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	for name, text := range map[string]string{
		realCA:                   encode("CERTIFICATE", lender.Certificate().Raw),
		"/etc/registry/key.pem":  encode("PRIVATE KEY", ok(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))),
		"/etc/registry/htpasswd": "operator:" + string(ok(bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost))),
		"/etc/registry/config.yaml": `{version: 0.1, storage: {filesystem: {rootdirectory: /var/lib/registry}},
			auth: {htpasswd: {realm: test, path: /etc/registry/htpasswd}},
			http: {addr: "` + realRegistry + `", tls: {certificate: ` + realCA + `, key: /etc/registry/key.pem}}}`,
		"/etc/containerd/certs.d/" + realRegistry + "/hosts.toml": fmt.Sprintf("server = %q\n[host.%[1]q]\nca = %q\n", "https://"+realRegistry, realCA),
		"/run/.docker/config.json":                                `{"auths": {"` + realRegistry + `": {"username": "operator", "password": "secret"}}}`,
	} {
		must(n.TB, n.node.WriteFile(name, text))
	}
	ctx, cancel := context.WithCancel(n.Context())
	cmd := n.node.Command(ctx, "docker-registry", "serve", "/etc/registry/config.yaml")
	must(n.TB, cmd.Start())
	listening := func(ctx context.Context) bool {
		conn, err := n.node.Dial(ctx, "tcp", realRegistry)
		return err == nil && conn.Close() == nil
	}
	n.await("the registry", listening)
	return func() {
		cancel()
		_ = cmd.Wait()
		n.await("the registry to stop", func(ctx context.Context) bool { return !listening(ctx) })
	}
}

// removeImages removes the images that have the text in a name, by all their names, as garbage collection would.
func (n realNode) removeImages(text string) {
	ctr := []string{"ctr", "--namespace=k8s.io", "images"}
	list := n.run(0, regexp.QuoteMeta(text), append(ctr, "list")...)
	var digests, names []string
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); strings.Contains(fields[0], text) { // REF TYPE DIGEST ...
			digests = append(digests, fields[2])
		}
	}
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); slices.Contains(digests, fields[2]) {
			names = append(names, fields[0])
		}
	}
	n.run(0, "", slices.Concat(ctr, []string{"remove", "--sync"}, names)...)
}
