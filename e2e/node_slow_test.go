//go:build slow

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/verify/assemble"
	"github.com/kubecarry/kubecarry/verify/cluster"
)

// With -v it prints each component's downtime.
func TestNodeSwapAndRollback(t *testing.T) { swapAndRollBack(startRealNode(t)) }

func TestNodeOnContainerd2(t *testing.T) {
	useContainerd2(t)
	n := startRealNode(t)
	n.run(0, `(?s)Server:\s+Version: +v?2\.`, "ctr", "version")
	swapAndRollBack(n)
}

func swapAndRollBack(n realNode) {
	t := n.TB
	original, stock := n.manifests(), n.release.Sources[0].Version
	built := []string{"--release=" + n.release.Release, "--out=" + filepath.Dir(n.release.Dir)}

	stopRegistry := n.startRegistry()
	from := []string{"--from=" + realRegistry + "/k8s", "--ca-file=" + realCA}
	n.run(0, "", append([]string{"kubecarry", "images", "push", realRegistry + "/k8s", from[1]}, built...)...)
	n.swapAll(from...)
	n.run(0, `(?s)patched +healthy(.*patched +healthy +\d+ +this node){2}.*KUBECARRY_QUOTA_STARTUP +kube-controller-manager`, "kubecarry", "node", "status")
	n.run(0, `(?s)(unchanged.*){3}`, append([]string{"kubecarry", "node", "swap", n.key()}, from...)...)
	n.run(0, `(?s)(io.cri-containerd.pinned=pinned.*){6}`, "ctr", "--namespace=k8s.io", "images", "list")
	stopRegistry()

	// Stock must start with off-switches that it has never heard of, and the edits must outlive the rollback.
	// Without leases, the second round is a minute shorter.
	for file, name := range map[string]string{"kube-scheduler.yaml": "ANTI_AFFINITY_NAMESPACE", "kube-controller-manager.yaml": "QUOTA_STARTUP"} {
		edit := strings.NewReplacer("--leader-elect=true", "--leader-elect=false",
			"    image: ", "    env: [{name: KUBECARRY_"+name+", value: 'off'}]\n    image: ")
		must(t, n.node.WriteFile(cluster.Manifests+"/"+file, edit.Replace(n.manifests()[file])))
		original[file] = edit.Replace(original[file])
	}
	rollBack := func() {
		n.run(0, `(?s)(rolled back.*){3}`, "kubecarry", "node", "rollback", "--settle=3s")
		n.checkManifests(original)
		n.checkVersion(stock)
		n.run(0, `(?s)(stock +healthy.*){3}(turned off in.*){2}`, "kubecarry", "node", "status")
	}
	rollBack()
	if list := n.run(0, "", "ctr", "--namespace=k8s.io", "images", "list"); regexp.MustCompile(`kube-.*pinned=pinned`).MatchString(list) {
		t.Errorf("images are still pinned:\n%s", list)
	}

	n.removeImages(realRegistry)
	n.run(0, "", append([]string{"kubecarry", "images", "bundle", "/var/lib/bundle.tar"}, built...)...)
	n.swapAll("--from=/var/lib/bundle.tar")
	rollBack()
	n.checkScheduling()
}

// variant signs the real images again under a revision, with some of them broken. It returns the flags that name it.
func (n realNode) variant(revision string, broken map[string]v1.Image) []string {
	dir := n.TempDir()
	all := map[string]v1.Image{}
	for _, component := range swap.Components {
		index := ok(images.ReadLayout(n.release.ImageDir(component))).Index
		if all[component] = broken[component]; all[component] == nil {
			all[component] = ok(index.Image(ok(index.IndexManifest()).Manifests[0].Digest))
		}
	}
	must(n.TB, signRelease(dir, n.release.Sources[0].Version+"+"+revision, runtime.GOARCH, all))
	return []string{"node", "swap", "--from=" + dir, "--key=" + dir + "/cosign.pub", "--settle=3s"}
}

// brokenImages returns a function that makes an image of testdata/broken, with the component's real binary beside it.
func (n realNode) brokenImages() func(component string, env ...string) map[string]v1.Image {
	program := filepath.Join(n.TempDir(), "broken")
	compile := exec.Command("go", "build", "-o", program, "./testdata/broken")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	must(n.TB, compile.Run())
	return func(component string, env ...string) map[string]v1.Image {
		files := assemble.Files{"/usr/local/bin/" + component: {From: program}}
		if component != build.APIServer {
			files["/real"] = assemble.File{From: filepath.Join(n.release.Dir, "bin", "linux-"+runtime.GOARCH, component)}
		}
		return map[string]v1.Image{component: ok(assemble.Image(v1.Config{Env: env}, ok(files.Layer())))}
	}
}

func kubecarry(args []string, more ...string) []string {
	return append(append([]string{"kubecarry"}, args...), more...)
}

func (n realNode) checkBack(original map[string]string) {
	n.Helper()
	n.checkManifests(original)
	n.checkVersion(n.release.Sources[0].Version)
	n.awaitHealth()
	n.run(0, `(?s)(stock +healthy.*){3}`, "kubecarry", "node", "status")
}

const rolledBack = `(?s:.*)The swap was rolled back\. `

func TestNodeReportsNoSuccessOverAFailure(t *testing.T) {
	n := startRealNode(t)
	original, broken := n.manifests(), n.brokenImages()
	const only = "--component=" + build.ControllerManager

	n.subtest("a controller manager that crashes 15 s after leading", func(n realNode) {
		args := n.variant("bad.1", broken(build.ControllerManager, "CRASH_AFTER_LEADING=15s"))
		n.run(1, `kube-controller-manager exited after it had been healthy(?s:.*)panic: a bad patch`+rolledBack,
			kubecarry(args, only, "--settle="+swap.DefaultSettle.String())...)
		n.checkBack(original)
	})
	n.subtest("a controller manager that never leads", func(n realNode) {
		// It cannot make a lease in this namespace, and so tries for ever.
		args := n.variant("bad.2", broken(build.ControllerManager, "ADD_FLAG=--leader-elect-resource-namespace=missing"))
		n.run(1, `kube-controller-manager runs, but has not taken its lease in \S+ no other node is the leader either`+rolledBack, kubecarry(args, only)...)
		n.checkBack(original)
	})
	n.subtest("a switch", func(n realNode) {
		n.run(0, "", kubecarry(n.variant("good.1", nil), only)...)
		n.run(0, "kube-controller-manager +KUBECARRY_QUOTA_CHARGES +default +off", "kubecarry", "node", "set", "KUBECARRY_QUOTA_CHARGES=0", "--settle=3s")
		n.run(0, "", "sh", "-c", `grep -qz '^KUBECARRY_QUOTA_CHARGES=off$' /proc/$(pidof kube-controller-manager)/environ`)

		// With no log to go by, the lease tells who leads.
		n.run(0, "", "sh", "-c", `truncate -s 0 /var/log/pods/kube-system_kube-controller-manager*/*/*.log`)
		n.run(0, "(?s)patched +healthy +0 +this node.*quota-fix +off", "kubecarry", "node", "status")
		n.run(0, "", "kubecarry", "node", "rollback", "--settle=3s")
		n.run(0, "", "kubecarry", "node", "set", "KUBECARRY_QUOTA_CHARGES=", "--settle=3s")
		n.checkBack(original)
	})
	n.subtest("a standby", func(n realNode) {
		const file = "kube-scheduler.yaml"
		release := n.holdLease(build.Scheduler, "elsewhere")
		// A new pod, so that the old leader's exit is not on its record.
		must(n.TB, n.node.WriteFile(cluster.Manifests+"/"+file, strings.Replace(original[file], "    image: ", "    env: [{name: KUBECARRY_X, value: x}]\n    image: ", 1)))
		n.await("the status of a lone node", func(ctx context.Context) bool {
			out, err := n.node.Run(ctx, "kubecarry", "node", "status")
			return err != nil && strings.Contains(out, "elsewhere holds it, though the cluster has one control-plane node")
		})
		nodes := n.cluster.Client.CoreV1().Nodes()
		ok(nodes.Create(n.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "elsewhere"}}, metav1.CreateOptions{}))
		n.run(0, "kube-scheduler is a standby, because elsewhere is the leader", kubecarry(n.variant("good.2", nil), "--component="+build.Scheduler)...)
		n.run(0, "kube-scheduler .* patched +healthy +0 +elsewhere", "kubecarry", "node", "status")
		release()
		must(n.TB, nodes.Delete(n.Context(), "elsewhere", metav1.DeleteOptions{}))
		n.run(0, "", "kubecarry", "node", "rollback", "--settle=3s")
		n.run(0, "", "kubecarry", "node", "set", "KUBECARRY_X=", "--settle=3s")
		original[file] = strings.Replace(original[file], "    image: ", "    env: []\n    image: ", 1)
		n.checkBack(original)
	})
	n.subtest("an API server that crashes while the disk is full", func(n realNode) {
		disk := n.moveToSmallDisk()
		said, code := n.runOnFullDisk(disk, "waiting for kube-apiserver", append(n.variant("bad.3", broken(build.APIServer)), "--state-dir="+disk+"/state")...)
		if n.Log(said); code != 1 || !regexp.MustCompile(`no space left on device(?s:.*)crashed 3 times`+rolledBack).MatchString(said) {
			n.Fatalf("got exit %d", code)
		}
		n.checkBack(original)
		n.run(0, "", "kubecarry", "node", "status", "--state-dir="+disk+"/state")
		n.checkScheduling()
	})
}

func TestNodeSurvivesBadImagesAndKills(t *testing.T) {
	n := startRealNode(t)
	original := n.manifests()
	broken := n.brokenImages()
	isBack := func(n realNode) { n.checkBack(original) }

	n.subtest("an API server that crashes", func(n realNode) {
		n.run(1, `kube-apiserver crashed 3 times(?s:.*)panic: a bad patch`+rolledBack, kubecarry(n.variant("bad.1", broken(build.APIServer)))...)
		isBack(n)
	})
	n.subtest("an API server that never serves", func(n realNode) {
		n.run(1, `kube-apiserver is not healthy after 45s(?s:.*)never sync`+rolledBack,
			kubecarry(n.variant("bad.2", broken(build.APIServer, "HANG=1")), "--timeout=45s")...)
		isBack(n)
	})
	n.subtest("a scheduler that crashes after two good images", func(n realNode) {
		n.run(1, `putting back kube-apiserver(?s:.*)kube-scheduler crashed 3 times`+rolledBack, kubecarry(n.variant("bad.3", broken(build.Scheduler)))...)
		isBack(n)
	})
	n.subtest("a kill that leaves the API server down", func(n realNode) {
		n.killAt("waiting for kube-apiserver", n.variant("bad.4", broken(build.APIServer))...)
		n.await("the crash", func(ctx context.Context) bool {
			out, _ := n.node.Run(ctx, "kubecarry", "node", "status")
			return strings.Contains(out, "kube-apiserver is not healthy: its container has exited")
		})
		n.run(1, "the swap that began at .* did not finish", "kubecarry", "node", "status")
		n.run(0, "kube-apiserver +rolled back", "kubecarry", "node", "rollback", "--settle=3s")
		isBack(n)
	})
	n.subtest("kills, and a swap on top of a swap", func(n realNode) {
		const only = "--component=kube-scheduler"
		first, second := append(n.variant("good.1", nil), only), append(n.variant("good.2", nil), only)
		for _, line := range []string{"loading", "swapping kube-scheduler", "waiting for kube-scheduler"} {
			n.killAt(line, first...)
		}
		n.run(0, "continuing the swap", kubecarry(first)...)
		once := n.manifests()
		n.run(0, "kube-scheduler +swapped", kubecarry(second)...)
		n.killAt("waiting for the old images", "node", "rollback")
		n.run(0, "did not finish", "kubecarry", "node", "rollback", "--settle=3s")
		n.checkManifests(once)

		n.removeImages(cluster.Registry + "/kube-scheduler")
		n.run(0, "pulling "+cluster.Registry, "kubecarry", "node", "rollback", "--settle=3s")
		isBack(n)
		n.checkScheduling()
	})
}

func TestNodeKubeadmKeepsOurImages(t *testing.T) {
	n := startRealNode(t)
	stock := n.release.Sources[0].Version
	source := []string{"--from=" + n.release.Dir, n.key()}
	out := n.run(0, "", append([]string{"kubecarry", "node", "kubeadm-patches", "--version=" + stock, "--set=KUBECARRY_QUOTA_STARTUP=off"}, source...)...)
	patches := "--patches=" + regexp.MustCompile(`kubeadm upgrade node --patches (\S+)`).FindStringSubmatch(out)[1]
	runsOurs := func() {
		t.Helper()
		for _, image := range n.release.Images {
			if text, found := n.manifests()[image.Component+".yaml"]; found && !strings.Contains(text, "image: "+string(swap.LoadedPrefix)+"/"+image.String()+"\n") {
				t.Fatalf("kubeadm did not write %s:\n%s", image, text)
			}
		}
		n.awaitHealth()
		n.checkVersion(n.release.Version)
		n.run(0, "turned off in kube-controller-manager: KUBECARRY_QUOTA_STARTUP", "kubecarry", "node", "status")
	}
	// The node has no systemd, and the cluster no add-ons.
	upgrade := []string{"kubeadm", "upgrade", "node", "--skip-phases=preflight,addon,kubelet-config,post-upgrade"}

	n.run(0, "", append([]string{"kubecarry", "node", "swap", "--settle=3s", "--component=kube-scheduler"}, source...)...)
	n.run(0, "", upgrade...)
	n.run(1, "kube-scheduler .* reverted", "kubecarry", "node", "status")

	n.run(0, "", append(upgrade, patches)...)
	runsOurs()
	n.run(0, "Cluster version: ", "kubeadm", "upgrade", "plan", stock, // which reads the tags
		"--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration")
	n.run(0, `(?s)(unchanged.*){3}`, append([]string{"kubecarry", "node", "swap"}, source...)...)

	for _, component := range swap.Components {
		must(t, os.Remove(n.node.Path(cluster.Manifests+"/"+component+".yaml")))
	}
	n.await("the API server to stop", func(ctx context.Context) bool {
		conn, err := n.node.Dial(ctx, "tcp", "127.0.0.1:6443")
		return err != nil || conn.Close() != nil
	})
	// kubeadm refuses --patches beside --config, so this takes the line that was printed for the file.
	line := regexp.MustCompile(`patches: \{.*\n`).FindString(out)
	config := strings.Replace(string(ok(os.ReadFile(n.node.Path(cluster.KubeadmConfig)))), "nodeRegistration:", line+"nodeRegistration:", 1)
	must(t, n.node.WriteFile(cluster.KubeadmConfig, config))
	n.run(0, "", "kubeadm", "init", "phase", "control-plane", "all", "--config="+cluster.KubeadmConfig)
	runsOurs()
	n.checkScheduling()
}
