//go:build slow

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/verify/cluster"
)

// With -v it prints its figures, on lines that begin with "figures:".
func TestClusterSwapAndRollback(t *testing.T) {
	c := startRealCluster(t)
	c.watchServers()
	var printed string
	failures := c.underLoad("cluster swap", func() {
		printed = c.run(0, `(?s)making node-\d the leader.*watching the canary node-\d for`, c.swap(c.release.Version)...)
	})
	c.checkVersions(c.release.Version, swap.Components...)
	c.run(0, `(?s)(\+carry\.\d+ +healthy.*){9}kube-scheduler .* anti-affinity-namespace`, "cluster", "status")

	wayBack := strings.Fields(regexp.MustCompile(`cluster rollback .*`).FindString(printed))
	failures = append(failures, c.underLoad("cluster rollback", func() { c.run(0, "", append(wayBack, "--settle=3s")...) })...)
	c.checkVersions(c.release.Sources[0].Version, swap.Components...)
	c.checkBack()
	if len(failures) > 0 {
		t.Errorf("requests failed:\n%s", strings.Join(failures, "\n"))
	}
}

// The figures to hold those of TestClusterSwapAndRollback against: each node's manifests are edited, and the next node
// waits until the kubelet reports the three pods ready.
func TestClusterSwapByEditingManifests(t *testing.T) {
	c := startRealCluster(t)
	edit := func(node *cluster.Node, original map[string]string) {
		references := map[string]string{}
		for _, component := range swap.Components {
			image := c.release.Images[slices.IndexFunc(c.release.Images, func(r images.Reference) bool { return r.Component == component })]
			references[component] = realPrefix + "/" + image.String()
			hidden := cluster.Manifests + "/." + component
			must(t, node.WriteFile(hidden, regexp.MustCompile(`image: .*`).ReplaceAllString(original[component+".yaml"], "image: "+references[component])))
			must(t, os.Rename(node.Path(hidden), node.Path(cluster.Manifests+"/"+component+".yaml")))
		}
		for _, component := range swap.Components {
			c.on(node).await(component, func(ctx context.Context) bool {
				pod, err := c.Client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, component+"-"+node.Name, metav1.GetOptions{})
				return err == nil && pod.Spec.Containers[0].Image == references[component] &&
					len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
			})
		}
	}
	t.Log(c.underLoad("editing the manifests", func() {
		for i, node := range c.Nodes {
			edit(node, c.original[i])
		}
		c.awaitStatus()
	}))
	c.checkVersions(c.release.Version, swap.Components...)
}

const rolledBackOn = `(?s:.*)The rollout was rolled back\. These nodes are restored and healthy: `

func TestClusterSwapRollsBackBadLeaders(t *testing.T) {
	c := startRealCluster(t)
	c.watchServers()
	c.subtest("a controller manager that crashes only when it leads", func(c realCluster) {
		args := c.broken("bad.1", build.ControllerManager, "CRASH_AFTER_LEADING=10s")
		c.run(1, `kube-controller-manager on node-\d has exited since its change(?s:.*)panic: a bad patch`+rolledBackOn, append(args, "--work-timeout=30s")...)
		c.checkBack()
	})
	c.subtest("a controller manager that leads and does nothing", func(c realCluster) {
		args := c.broken("bad.2", build.ControllerManager, "ADD_FLAG=--controllers=-serviceaccount-controller,-deployment-controller,"+
			"-replicaset-controller,-job-controller,-namespace-controller,-garbage-collector-controller")
		c.run(1, `as the canary, the controller manager does no work`+rolledBackOn, append(args, "--work-timeout=30s")...)
		c.checkBack()
	})
}

// Here the workstation talks to the canary's own API server, with no load balancer.
func TestClusterSwapRollsBackWhenTheSecondNodeFails(t *testing.T) {
	c := startRealCluster(t)
	c.watchServers()
	nodes := c.order(c.swap(c.release.Version))
	c.checkBack() // after a dry run
	direct := regexp.MustCompile(`server: .*`).ReplaceAll(ok(os.ReadFile(c.kubeconfig)), []byte("server: https://"+nodes[0].Address+":6443"))
	c.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(c.kubeconfig, direct, 0o600))

	args := c.broken("bad.1", build.APIServer, "CRASH_ON_HOST="+nodes[1].Name)
	c.run(1, "on "+nodes[1].Name+`, kube-apiserver crashed 3 times(?s:.*)panic: a bad patch`+rolledBackOn+nodes[0].Name+", "+nodes[1].Name+`\.`,
		append(args, "--drain=5s", "--soak=5s")...)
	c.checkBack()
}

func TestClusterSwapSurvivesKills(t *testing.T) {
	c := startRealCluster(t)
	args := c.swap(c.release.Version, "--component="+build.Scheduler, "--soak=5s")
	for _, step := range []string{
		"starting an agent", `node-\d: pulling`, "checking that the controllers work", `node-\d: waiting for kube-scheduler`, `making node-\d the leader`,
		`watching the canary node-\d`, "keeping the change", `changing node-\d`, "^checking the control plane as a whole", "removing the agents",
	} {
		c.killAt(step, args...)
	}
	refused := false
	code, said, _ := c.start(func(line string) bool {
		if strings.Contains(line, "starting an agent") {
			c.run(1, `root@\S+ \(\w+\) holds the Lease kube-system/kubecarry-rollout`, "cluster", "rollback", "--key="+c.keys)
			refused = true
		}
		return false
	}, args...)
	if code != 0 || !refused || !strings.Contains(said, "no node was changed") {
		t.Fatalf("got exit %d; the second operator was refused: %t", code, refused)
	}
	c.checkVersions(c.release.Version, build.Scheduler)
	c.checkClean()
}

func TestClusterSwapSurvivesAStoppedKubelet(t *testing.T) {
	c := startRealCluster(t)
	c.watchServers()
	args := c.swap(c.release.Version, "--component="+build.APIServer, "--soak=0", "--drain=5s", "--timeout=90s")
	second := c.order(args)[1]
	c.killAt(second.Name+": ending the old kube-apiserver", args...)
	c.StopKubelet(second)
	c.on(second).await("the node to put its manifest back by itself", func(context.Context) bool {
		return c.on(second).manifests()["kube-apiserver.yaml"] == c.original[slices.Index(c.Nodes, second)]["kube-apiserver.yaml"]
	})
	c.run(1, "has been unfinished since", "cluster", "status")
	must(t, c.StartKubelet(second))
	c.run(1, "on "+second.Name+", kube-apiserver is not healthy after 1m30s"+rolledBackOn, args...)
	c.checkBack()
}

func TestClusterSwapRefusesAndSets(t *testing.T) {
	c := startRealCluster(t)
	args := c.swap(c.release.Version, "--component="+build.Scheduler, "--soak=1s", "--operator-timeout=15s")
	c.subtest("pod security", func(c realCluster) {
		enforce := func(level string) {
			ok(c.Client.CoreV1().Namespaces().Patch(c.Context(), metav1.NamespaceSystem, types.MergePatchType,
				[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": `+level+`}}}`), metav1.PatchOptions{}))
			time.Sleep(time.Second)
		}
		enforce(`"baseline"`)
		c.run(1, `(?s)refuses the agent's pod.*violates PodSecurity.*No node was changed`, args...)
		enforce("null")
		c.checkBack()
	})
	c.subtest("permissions", func(c realCluster) {
		text := ok(c.Nodes[0].Run(c.Context(), "kubeadm", "kubeconfig", "user", "--config", cluster.KubeadmConfig, "--client-name", "operator"))
		c.kubeconfig = filepath.Join(filepath.Dir(c.keys), "operator.conf")
		must(c.T, os.WriteFile(c.kubeconfig, []byte(text), 0o600))
		c.run(1, `you lack these permissions: .*create pods in kube-system`, args...)
		c.grant("operator")
	})
	// From here on the operator has only what examples/cluster-rbac.yaml grants.
	c.kubeconfig = filepath.Join(filepath.Dir(c.keys), "operator.conf")
	c.subtest("anti-affinity", func(c realCluster) {
		ok(c.Client.CoreV1().Pods("default").Create(c.Context(), lonerPod(c.Pause), metav1.CreateOptions{}))
		c.run(1, `(?s)pod/default/loner keeps away .*app=noisy.*label it kubecarry.io/cross-namespace-anti-affinity=allow`, args...)
	})
	// The registry wants neither, but the agents must be able to read both.
	ok(c.Client.CoreV1().Secrets(metav1.NamespaceSystem).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "login"}, Type: corev1.SecretTypeDockerConfigJson,
		StringData: map[string]string{corev1.DockerConfigJsonKey: `{"auths": {"` + cluster.Registry + `": {"username": "operator", "password": "secret"}}}`},
	}, metav1.CreateOptions{}))
	args = append(args, "--accept=anti-affinity-namespace", "--pull-secret=login", "--ca-file="+c.Nodes[0].Path("/etc/kubernetes/pki/ca.crt"))
	c.subtest("a canary that nobody watches", func(c realCluster) {
		c.killAt(`making node-\d the leader`, args...)
		for i, node := range c.Nodes {
			c.on(node).await("the canary to roll back", func(context.Context) bool {
				return c.on(node).manifests()["kube-scheduler.yaml"] == c.original[i]["kube-scheduler.yaml"]
			})
		}
		c.run(0, "rolled itself back while this command was not running, so it is changed again", args...)
		c.checkVersions(c.release.Version, build.Scheduler)
	})
	c.subtest("a switch", func(c realCluster) {
		set := []string{"cluster", "set", "KUBECARRY_ANTI_AFFINITY_NAMESPACE=off", "--key=" + c.keys, "--settle=3s", "--soak=0"}
		c.killAt("keeping the change", set...)
		c.run(0, "undoing `set", "cluster", "rollback", "--key="+c.keys, "--settle=3s")
		c.checkVersions(c.release.Version, build.Scheduler)
		for _, node := range c.Nodes {
			if strings.Contains(c.on(node).manifests()["kube-scheduler.yaml"], "KUBECARRY_") {
				c.Errorf("the switch is still set on %s", node.Name)
			}
		}
		c.run(0, "To undo this, run:\n.* cluster set KUBECARRY_ANTI_AFFINITY_NAMESPACE= ", set...)
		c.run(0, `(?s)(KUBECARRY_ANTI_AFFINITY_NAMESPACE=off.*){3}`, "cluster", "status")
		c.checkClean()
	})
}
