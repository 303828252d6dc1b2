//go:build slow

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/verify/assemble"
	"github.com/kubecarry/kubecarry/verify/cluster"
	"github.com/kubecarry/kubecarry/verify/cluster/clustertest"
)

const realPrefix = cluster.Registry + "/k8s"

// realCluster is an operator at a workstation, whose kubeconfig names haproxy in front of three nodes on stock.
type realCluster struct {
	*testing.T
	*cluster.Cluster
	release    images.Release
	tool       string
	keys       string // a file with every key that signs something here
	kubeconfig string
	original   []map[string]string // each node's manifests
}

// startStockCluster leaves the registry empty.
func startStockCluster(t *testing.T) realCluster {
	c := realCluster{T: t, release: realRelease(t), tool: os.Getenv("KUBECARRY_TOOL")}
	if c.tool == "" {
		t.Skip("needs a static kubecarry: run it with scripts/slow-go-test.sh")
	}
	c.Cluster = clustertest.StartThree(t)
	c.keys, c.kubeconfig = filepath.Join(t.TempDir(), "keys.pub"), c.Nodes[0].Path(cluster.Kubeconfig)
	for _, node := range c.Nodes {
		c.original = append(c.original, c.on(node).manifests())
	}
	c.awaitStatus()
	return c
}

// startRealCluster also pushes the release and the agent.
func startRealCluster(t *testing.T) realCluster {
	c := startStockCluster(t)
	private, pair := filepath.Join(filepath.Dir(c.keys), "cosign.key"), ok(cosign.GenerateKeyPair(func(bool) ([]byte, error) { return nil, nil }))
	must(t, os.WriteFile(private, pair.PrivateBytes, 0o600))
	must(t, os.WriteFile(c.keys, fmt.Appendf(nil, "%s%s%s", pair.PublicBytes, nodeKey().PEM, ok(c.release.PublicKey(t.Context())).PEM), 0o600))
	c.run(0, "/kubecarry:.*@sha256:", "cluster", "push-agent", realPrefix, "--key="+private)
	c.push(c.release.Dir)
	return c
}

func (c realCluster) on(node *cluster.Node) realNode {
	return realNode{c.T, c.Cluster, node, c.release}
}

func (c realCluster) subtest(name string, test func(realCluster)) {
	if !c.Run(name, func(t *testing.T) { inner := c; inner.T = t; test(inner) }) {
		c.FailNow() // the cluster is in no known state
	}
}

func (c realCluster) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := c.Nodes[0].NetworkCommand(ctx, c.tool, args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.kubeconfig, "HOME="+filepath.Dir(c.keys))
	return cmd
}

// start runs kubecarry, and tells hear each line of its progress. To return true kills it.
func (c realCluster) start(hear func(line string) bool, args ...string) (code int, said, stdout string) {
	ctx, kill := context.WithCancel(c.Context())
	defer kill()
	var out strings.Builder
	cmd, began := c.command(ctx, args...), time.Now()
	cmd.Stdout = &out
	lines := bufio.NewScanner(ok(cmd.StderrPipe()))
	must(c.T, cmd.Start())
	c.Logf("$ kubecarry %s", strings.Join(args, " "))
	for lines.Scan() {
		said += lines.Text() + "\n"
		if c.Logf("%4.0f s  %.300s", time.Since(began).Seconds(), lines.Text()); hear != nil && hear(lines.Text()) {
			kill()
		}
	}
	_ = cmd.Wait()
	c.Logf("%4.0f s  exit %d\n%.3000s", time.Since(began).Seconds(), cmd.ProcessState.ExitCode(), out.String())
	return cmd.ProcessState.ExitCode(), said + out.String(), out.String()
}

// run runs kubecarry, which must end with the code and say what the pattern matches. It returns stdout.
func (c realCluster) run(code int, pattern string, args ...string) string {
	c.Helper()
	got, said, stdout := c.start(nil, args...)
	if got != code || !regexp.MustCompile(pattern).MatchString(said) {
		c.Fatalf("got exit %d, want %d and %q", got, code, pattern)
	}
	return stdout
}

// killAt runs kubecarry until it prints a line that the pattern matches, and kills it.
func (c realCluster) killAt(pattern string, args ...string) {
	c.Helper()
	if code, _, _ := c.start(regexp.MustCompile(pattern).MatchString, args...); code != -1 {
		c.Fatalf("it ended before it said %q", pattern)
	}
}

func (c realCluster) push(dir string) {
	c.run(0, "", "images", "push", realPrefix, "--release="+filepath.Base(dir), "--out="+filepath.Dir(dir))
}

// swap is the command for a version.
func (c realCluster) swap(version string, more ...string) []string {
	return append([]string{"cluster", "swap", "--from=" + realPrefix, "--key=" + c.keys, "--version=" + version, "--settle=3s", "--soak=20s"}, more...)
}

// broken pushes a revision in which the component is testdata/broken, and gives the command that swaps it in.
func (c realCluster) broken(revision, component string, env ...string) []string {
	dir, all := filepath.Join(c.TempDir(), c.release.Release), map[string]v1.Image{}
	compile := exec.Command("go", "build", "-o", dir+"-broken", "./testdata/broken")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	must(c.T, compile.Run())
	all[component] = ok(assemble.Image(v1.Config{Env: env}, ok(assemble.Files{
		"/usr/local/bin/" + component: {From: dir + "-broken"},
		"/real":                       {From: filepath.Join(c.release.Dir, "bin", "linux-"+runtime.GOARCH, component)},
	}.Layer())))
	version := c.release.Sources[0].Version + "+" + revision
	must(c.T, signRelease(dir, version, runtime.GOARCH, all))
	c.push(dir)
	return c.swap(version, "--component="+component)
}

// order gives the nodes in the order in which the command would change them.
func (c realCluster) order(args []string) (nodes []*cluster.Node) {
	var printed struct {
		Clusters []struct{ Result rollout.Result }
	}
	must(c.T, json.Unmarshal([]byte(c.run(0, "", append(args, "--dry-run", "-o=json")...)), &printed))
	for _, planned := range printed.Clusters[0].Result.Nodes {
		for _, node := range c.Nodes {
			if node.Name == planned.Name {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

func (c realCluster) awaitStatus() {
	c.Helper()
	c.on(c.Nodes[0]).await("cluster status to exit 0", func(ctx context.Context) bool {
		time.Sleep(time.Second)
		return c.command(ctx, "cluster", "status").Run() == nil
	})
}

// checkBack wants every byte of every manifest as it was, and nothing of the rollout left.
func (c realCluster) checkBack() {
	c.Helper()
	for i, node := range c.Nodes {
		c.on(node).checkManifests(c.original[i])
	}
	c.awaitStatus()
	c.checkClean()
	if _, err := c.Client.CoreV1().ConfigMaps(shared.Namespace).Get(c.Context(), shared.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		c.Errorf("the ConfigMap is left on a cluster that runs stock (%v)", err)
	}
}

func (c realCluster) checkClean() {
	c.Helper()
	for _, path := range []string{
		"/api/v1/namespaces/kube-system/pods", "/api/v1/serviceaccounts", "/apis/coordination.k8s.io/v1/leases",
		"/apis/rbac.authorization.k8s.io/v1/roles", "/apis/rbac.authorization.k8s.io/v1/rolebindings",
		"/apis/rbac.authorization.k8s.io/v1/clusterroles", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
		"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies", "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
	} {
		var list metav1.PartialObjectMetadataList
		must(c.T, json.Unmarshal(ok(c.Client.Discovery().RESTClient().Get().AbsPath(path).Param("labelSelector", shared.Selector).DoRaw(c.Context())), &list))
		for _, left := range list.Items {
			c.Errorf("%s/%s is left", path, left.Name)
		}
	}
	c.on(c.Nodes[0]).await("the trial's namespaces to go", func(ctx context.Context) bool {
		list, err := c.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: shared.Selector})
		return err == nil && len(list.Items) == 0
	})
}

// direct is a client of one node's API server.
func (c realCluster) direct(node *cluster.Node) kubernetes.Interface {
	config := rest.CopyConfig(c.Config)
	config.Host, config.Timeout, config.QPS = "https://"+node.Address+":6443", 10*time.Second, -1
	return ok(kubernetes.NewForConfig(config))
}

func (c realCluster) checkVersions(want string, components ...string) {
	c.Helper()
	for _, node := range c.Nodes {
		for _, component := range components {
			if text := c.on(node).manifests()[component+".yaml"]; !strings.Contains(text, component+":"+images.Tag(want)) {
				c.Errorf("%s on %s is not %s", component, node.Name, want)
			}
		}
		if got := ok(c.direct(node).Discovery().ServerVersion()).GitVersion; len(components) == len(swap.Components) && got != want {
			c.Errorf("/version on %s says %s, want %s", node.Name, got, want)
		}
	}
}

// watchServers asks each API server five times a second whether it is ready. The test fails if two ever are not.
func (c realCluster) watchServers() {
	ctx, stop := context.WithCancel(c.Context())
	var group sync.WaitGroup
	var mu sync.Mutex
	down, most := map[string]error{}, 0
	for _, node := range c.Nodes {
		client := c.direct(node).Discovery().RESTClient()
		group.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
				err := client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
				mu.Lock()
				if delete(down, node.Name); err != nil && ctx.Err() == nil {
					down[node.Name] = err
				}
				if len(down) > most {
					if most = len(down); most > 1 {
						c.Errorf("two API servers are down: %v", down)
					}
				}
				mu.Unlock()
			}
		})
	}
	c.Cleanup(func() {
		stop()
		group.Wait()
		c.Logf("most API servers down at once: %d", most)
	})
}

// grant applies examples/cluster-rbac.yaml, and binds its roles to a user.
func (c realCluster) grant(user string) {
	ctx, rbac := c.Context(), c.Client.RbacV1()
	first, second, _ := strings.Cut(string(ok(os.ReadFile("../examples/cluster-rbac.yaml"))), "\n---\n")
	var everywhere rbacv1.ClusterRole
	var inSystem rbacv1.Role
	must(c.T, errors.Join(yaml.UnmarshalStrict([]byte(first), &everywhere), yaml.UnmarshalStrict([]byte(second), &inSystem)))
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	ok(rbac.ClusterRoles().Create(ctx, &everywhere, metav1.CreateOptions{}))
	ok(rbac.Roles(inSystem.Namespace).Create(ctx, &inSystem, metav1.CreateOptions{}))
	ok(rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user}, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: everywhere.Name},
	}, metav1.CreateOptions{}))
	ok(rbac.RoleBindings(inSystem.Namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user}, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: inSystem.Name},
	}, metav1.CreateOptions{}))
	time.Sleep(time.Second) // for every API server to read them
}
