package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify/assemble"
)

const (
	carry1 = stockVersion + "+carry.1"
	carry2 = stockVersion + "+carry.2" // only its scheduler has another patch
)

// workstation has a registry with two revisions and an agent's image, and a kubeconfig of simulated clusters.
type workstation struct {
	*testing.T
	dir, prefix string
	offers      map[string]string
	clusters    []*fakeCluster
}

func newWorkstation(t *testing.T, clusters int) *workstation {
	t.Parallel()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	w := &workstation{T: t, dir: t.TempDir(), prefix: strings.TrimPrefix(server.URL, "http://") + "/k8s", offers: map[string]string{}}
	must(t, os.WriteFile(filepath.Join(w.dir, "cosign.pub"), nodeKey().PEM, 0o600))
	w.push("v1.0.0", "kubecarry", "")
	for _, component := range swap.Components {
		w.push(carry1, component, "first")
		w.push(carry2, component, map[bool]string{true: "second", false: "first"}[component == build.Scheduler])
	}
	config := api.NewConfig()
	for i := range clusters {
		c, name := newFakeCluster(t, w.offers), fmt.Sprintf("c%02d", i+1)
		w.clusters = append(w.clusters, c)
		config.Clusters[name], config.Contexts[name], config.CurrentContext = &api.Cluster{Server: c.server.URL}, &api.Context{Cluster: name}, "c01"
	}
	must(t, clientcmd.WriteToFile(*config, filepath.Join(w.dir, "kubeconfig")))
	return w
}

func (w *workstation) push(version, component, patch string) {
	image := ok(assemble.Image(v1.Config{Labels: map[string]string{images.LabelComponent: component, images.LabelVersion: version}},
		ok(assemble.Files{"/base": {}}.Layer()), ok(assemble.Files{"/program": {Text: component + version}}.Layer())))
	index := mutate.AppendManifests(mutate.IndexMediaType(empty.Index, types.OCIImageIndex),
		mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: ok(image.ConfigFile()).Platform()}})
	about := attest.Image{Component: component, Version: version, Digests: ok(images.Digests(index))}
	provenance := ok(attest.Provenance(about, attest.Inputs{
		Recipe: attest.Recipe{Toolchain: "go1.26.8"}, Sources: []attest.Source{{Name: "kubernetes", Version: stockVersion}},
		Patches: []patches.Patch{{Name: patch, Risk: "some"}},
	}))
	sbom := provenance
	sbom.PredicateType, sbom.Predicate = attest.SBOMType, json.RawMessage("{}")
	signed := ok(images.Sign(w.Context(), index, about, []attest.Statement{sbom, provenance}, nodeKey()))
	release := images.Release{Dir: w.TempDir(), Images: []images.Reference{{Component: component, Tag: signed.Tag, Digest: signed.Digest.String()}}}
	must(w.T, errors.Join(signed.Write(release.ImageDir(component)), os.WriteFile(filepath.Join(release.Dir, images.PublicKeyFile), nodeKey().PEM, 0o600)))
	w.offers[version+" "+component] = ok(images.Registry{}.Push(w.Context(), release, images.Prefix(w.prefix)))[0].Image
}

func (w *workstation) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "kubecarry", append([]string{"cluster"}, args...)...)
	cmd.Dir, cmd.Env = w.dir, []string{"KUBECONFIG=kubeconfig", "HOME=" + w.dir}
	return cmd
}

func (w *workstation) run(code int, pattern string, args ...string) string {
	w.Helper()
	cmd := w.command(w.Context(), args...)
	said, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code || !regexp.MustCompile("(?s)"+pattern).Match(said) {
		w.Fatalf("%v: got exit %d, want %d and %q in:\n%s", args, got, code, pattern, said)
	}
	return string(said)
}

func (w *workstation) swap(version string, more ...string) []string {
	return append([]string{"swap", "--from=" + w.prefix, "--key=cosign.pub", "--agent-image=" + w.prefix + "/kubecarry:v1.0.0", "--version=" + version, "--soak=1ms"}, more...)
}

func (w *workstation) check(c *fakeCluster, versions string, made int) {
	w.Helper()
	if c.versions() != versions || len(c.made()) != made {
		w.Fatalf("the cluster runs %s and has %v, want %s and %d objects", c.versions(), c.made(), versions, made)
	}
}

func TestARolloutRefusesBeforeAnyChange(t *testing.T) {
	for want, spoil := range map[string]func(*fakeCluster){
		"looks like a managed control plane":               func(c *fakeCluster) { c.nodes = nil },
		"cp-1 shows no static pod for kube-apiserver.*k3s": func(c *fakeCluster) { c.nodes[0].noPods = true },
		"the node cp-3 is not ready: Kubelet stopped":      func(c *fakeCluster) { c.nodes[2].notReady = true },
		"is built for .* cp-2 is linux/riscv64":            func(c *fakeCluster) { c.nodes[1].arch = "riscv64" },
		"is built for .* cp-1 is linux/s390x":              func(c *fakeCluster) { c.nodes[0].arch = "s390x" },
		"lack these permissions: create deployments\n":     func(c *fakeCluster) { c.denied = "deployments" },
		"does not start: ErrImagePull: 401.*--pull-secret": func(c *fakeCluster) { c.unpullable = true },
		"only control-plane node.*Plan for that outage":    func(c *fakeCluster) { c.nodes = c.nodes[:1] },
		"etcd on cp-2 is not healthy: no quorum":           func(c *fakeCluster) { c.nodes[1].problems[swap.Etcd] = "no quorum" },
		"kube-scheduler on cp-1 is not.*Repair it first":   func(c *fakeCluster) { c.nodes[0].problems[build.Scheduler] = "it hangs" },
		"cp-1 found .* not the image that was verified here": func(c *fakeCluster) {
			c.offers = maps.Clone(c.offers)
			c.offers[carry1+" "+build.Scheduler] = c.offers[carry2+" "+build.Scheduler]
		},
		"has 4 API servers, but only 3 nodes": func(c *fakeCluster) {
			c.put("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes", &discoveryv1.EndpointSlice{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: "kubernetes"}}, Endpoints: make([]discoveryv1.Endpoint, 4),
			})
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorkstation(t, 1)
			c := w.clusters[0]
			spoil(c)
			if w.run(1, want, w.swap(carry1)...); len(c.restarts)+len(c.made()) > 0 {
				t.Errorf("it restarted %v, and left %v", c.restarts, c.made())
			}
		})
	}
}

func TestARolloutRefusesItsCommandLine(t *testing.T) {
	w := newWorkstation(t, 1)
	other := ok(filepath.Abs("testdata/released/cosign.pub"))
	w.run(1, "kube-apiserver.* does not verify", w.swap(carry1, "--key="+other)...)
	w.run(1, "is signed as kube-scheduler, not as kubecarry", w.swap(carry1, "--agent-image="+w.offers[carry1+" "+build.Scheduler])...)
	w.run(1, "the registry has no .*/kubecarry:.*push-agent", w.swap(carry1, "--agent-image=")...)
	w.run(1, "evidence for kube-apiserver is incomplete", w.swap(carry1, "--require-evidence")...)
	w.run(2, "their image must be trusted", "rollback", "--agent-image="+w.prefix+"/kubecarry:v1.0.0")
	w.run(2, "--from must be a registry", w.swap(carry1, "--from=.")...)
	w.run(2, "name is empty", w.swap(carry1, "--context=")...)
	w.run(1, `no context "c02"`, w.swap(carry1, "--context=c01", "--context=c02")...)
	w.run(1, "is not a kubecarry program", "push-agent", w.prefix, "--program="+other)
	w.run(0, "no node was changed", "rollback", "--key=cosign.pub")
	c := w.clusters[0]
	w.check(c, stockVersion, 0)
	c.with(func() { c.nodes[1].images[build.APIServer] = "registry.k8s.io/kube-apiserver:v1.37.2" })
	w.run(1, "cp-1 runs v1.37.3 and cp-2 runs v1.37.2", slices.DeleteFunc(w.swap(carry1), func(arg string) bool { return arg == "--version="+carry1 })...)
}

func TestARolloutRestartsOnlyWhatDiffers(t *testing.T) {
	w := newWorkstation(t, 1)
	c := w.clusters[0]
	w.run(0, `first +some.*one at a time: cp-2, cp-3, cp-1\.\ncp-2 is the canary.*== cp-1.*-registry.k8s.io/kube-scheduler.*To undo this, run:.*rollback --version=`, w.swap(carry1, "--dry-run")...)
	w.check(c, stockVersion, 0)
	w.run(0, "making cp-2 the leader", w.swap(carry1)...)
	w.run(0, "kube-apiserver stays as it is", w.swap(carry2, "--soak=0")...)
	if got, want := c.restarts[9:], []string{"cp-1 kube-scheduler " + carry2, "cp-3 kube-scheduler " + carry2, "cp-2 kube-scheduler " + carry2}; !slices.Equal(got, want) {
		t.Errorf("it restarted %v, want %v", got, want)
	}
	w.run(0, `cp-2 +kube-scheduler +v1.37.3\+carry.2 +healthy +0 +yes.*kube-scheduler +v1.37.3\+carry.2 +second`, "status")
	w.run(0, "no node was changed", w.swap(carry2)...)
	w.run(0, "", w.swap(carry2, "--restart-all", "--soak=0")...)
	w.check(c, carry2, 1)
}

func TestARollbackLeavesNoMix(t *testing.T) {
	w := newWorkstation(t, 1)
	c := w.clusters[0]
	w.run(0, "", w.swap(carry1, "--soak=0")...)
	ahead := []swap.Change{{Component: build.Scheduler, From: w.offers[carry1+" "+build.Scheduler], To: w.offers[carry2+" "+build.Scheduler]}}
	c.with(func() { c.nodes[2].apply(ahead); c.nodes[2].history = append(c.nodes[2].history, ahead) })
	w.run(1, "kube-scheduler differs between the nodes", "status")
	w.run(0, "", "rollback", "--key=cosign.pub")
	w.check(c, carry1, 1)
	w.run(0, "no node was changed", "rollback", "--key=cosign.pub", "--version="+carry2)
	c.with(func() { c.nodes[0].history = nil })
	w.run(1, "would leave the control plane mixed", "rollback", "--key=cosign.pub")
	w.check(c, carry1, 1)
}

func TestAFailureRollsBackEveryNode(t *testing.T) {
	for want, spoil := range map[string]func(*fakeCluster){
		`API errors have risen on cp-2: 20 of 100 .* healthy: cp-2\.`: func(c *fakeCluster) { c.nodes[1].failing = true },
		`kube-scheduler on cp-2 has exited since its change.* healthy: cp-2, cp-3, cp-1\.`: func(c *fakeCluster) {
			c.nodes[0].onChange = func(context.Context) error { c.with(func() { c.nodes[1].containers[build.Scheduler]++ }); return nil }
		},
		// It must go back first, since the others may not restart before.
		`kube-apiserver on cp-2 is not healthy: it hangs.* healthy: cp-2, cp-3\.`: func(c *fakeCluster) {
			c.nodes[2].onChange = func(context.Context) error {
				c.with(func() { c.nodes[1].problems[build.APIServer] = "it hangs" })
				return nil
			}
		},
		`on cp-3, its agent was stopped in the middle of the change.* healthy: cp-2, cp-3\.`: func(c *fakeCluster) {
			c.nodes[2].onChange = func(ctx context.Context) error {
				c.with(func() {
					for name, stop := range c.agents {
						if text(c.objects[systemPods+name], "spec", "nodeName") == "cp-3" {
							delete(c.objects, systemPods+name)
							stop()
						}
					}
				})
				return ctx.Err()
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorkstation(t, 1)
			spoil(w.clusters[0])
			w.run(1, want, w.swap(carry1, "--timeout=10s")...)
			w.check(w.clusters[0], stockVersion, 0)
		})
	}
}

func TestARollbackThatFailsTakesNoSecondServerDown(t *testing.T) {
	w := newWorkstation(t, 1)
	c := w.clusters[0]
	second := c.nodes[2]
	second.onChange = func(context.Context) error {
		c.with(func() { second.problems[build.APIServer] = "it has exited" })
		return errors.New("kube-apiserver is not healthy")
	}
	second.onPutBack = func() error { return errors.New("the kubelet has not started its container") }
	w.run(1, "cp-3 could not be restored: the kubelet.*cp-2 could not be restored: its API server was not restarted.*NOT rolled back on every node", w.swap(carry1)...)
	w.run(1, "has been unfinished since .*: cp-2 is kept, cp-3 is stuck, cp-1 is prepared", "status")
	w.run(1, "a rollout is unfinished", w.swap(carry2)...)
	c.with(func() { second.onPutBack = nil })
	w.run(0, "undoing `swap", "rollback", "--key=cosign.pub")
	w.check(c, stockVersion, 0)
}

func TestAnInterruptedRolloutResumes(t *testing.T) {
	w := newWorkstation(t, 1)
	c := w.clusters[0]
	reached, goOn := make(chan struct{}), make(chan struct{})
	c.nodes[2].onChange = func(context.Context) error { close(reached); <-goOn; return nil }
	first := w.command(t.Context(), w.swap(carry1)...)
	must(t, first.Start())
	<-reached
	w.run(1, `\(\w+\) holds the Lease kube-system/kubecarry-rollout`, "rollback", "--key=cosign.pub")
	must(t, first.Process.Signal(os.Interrupt))
	if first.Wait() == nil {
		t.Error("an interrupted command reports success")
	}
	close(goOn)
	w.run(0, "continuing `swap", w.swap(carry1)...)
	if w.check(c, carry1, 1); len(c.restarts) != 9 {
		t.Errorf("it restarted %v", c.restarts)
	}
}
