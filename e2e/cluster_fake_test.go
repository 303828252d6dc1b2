package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/agent"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
)

const (
	stockVersion = "v1.37.3"
	systemPods   = "/api/v1/namespaces/kube-system/pods/"
)

// fakeCluster is an API that stores any object by its path, and runs the real agent over made-up nodes.
type fakeCluster struct {
	t      *testing.T
	server *httptest.Server
	offers map[string]string // images, by "VERSION COMPONENT"

	mu       sync.Mutex
	nodes    []*fakeMachine
	leader   string
	objects  map[string]map[string]any
	version  int
	agents   map[string]func() // each stops one, by its pod's name
	running  sync.WaitGroup
	restarts []string // of components, as "NODE COMPONENT VERSION"
	twoDown  bool
	orders   corev1.Container // of the last agent

	denied     string        // a resource that the operator may not use
	unpullable bool          // the agents' image
	silent     chan struct{} // if not nil, no request is answered before it closes
}

// fakeMachine is a control-plane node. Its cluster's lock guards it.
type fakeMachine struct {
	cluster    *fakeCluster
	name, arch string
	file       string
	notReady   bool
	noPods     bool
	images     map[string]string
	history    [][]swap.Change
	containers map[string]int
	problems   map[string]string
	requests   shared.Requests
	mine       string // the scheduler's switch KUBECARRY_MINE

	onChange  func(context.Context) error // after the manifests have changed
	onPutBack func() error
	failing   bool // once patched, a fifth of its API server's requests fail
}

func newFakeCluster(t *testing.T, offers map[string]string) *fakeCluster {
	c := &fakeCluster{t: t, offers: offers, leader: "cp-1", objects: map[string]map[string]any{}, agents: map[string]func(){}}
	dir := t.TempDir()
	for _, name := range []string{"cp-1", "cp-2", "cp-3"} {
		m := &fakeMachine{cluster: c, name: name, arch: build.Host.Arch(), file: filepath.Join(dir, name),
			images: map[string]string{}, containers: map[string]int{}, problems: map[string]string{}}
		for _, component := range swap.Components {
			m.images[component] = "registry.k8s.io/" + component + ":" + stockVersion
		}
		c.nodes = append(c.nodes, m)
	}
	c.server = httptest.NewServer(c)
	t.Cleanup(func() {
		c.with(func() {
			for _, stop := range c.agents {
				stop()
			}
		})
		c.running.Wait()
		c.server.Close()
		if c.twoDown {
			t.Error("an API server was restarted while another was down")
		}
	})
	return c
}

func (c *fakeCluster) with(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	work()
}

func (c *fakeCluster) put(at string, object any) {
	c.objects[at] = ok(runtime.DefaultUnstructuredConverter.ToUnstructured(object))
}

// show writes what kubelets and leaders would.
func (c *fakeCluster) show() {
	for i, m := range c.nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}}}
		node.Status.NodeInfo.OperatingSystem, node.Status.NodeInfo.Architecture = "linux", m.arch
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("127.0.0.%d", i+1)}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		if m.notReady {
			node.Status.Conditions[0].Status, node.Status.Conditions[0].Message = corev1.ConditionUnknown, "Kubelet stopped posting node status."
		}
		if c.put("/api/v1/nodes/"+m.name, node); m.noPods {
			continue
		}
		for component, image := range m.images {
			var env []corev1.EnvVar
			if component == build.Scheduler && m.mine != "" {
				env = append(env, corev1.EnvVar{Name: "KUBECARRY_MINE", Value: m.mine})
			}
			c.put(systemPods+component+"-"+m.name, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: component + "-" + m.name, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: ""}},
				Spec:       corev1.PodSpec{NodeName: m.name, Containers: []corev1.Container{{Name: component, Image: image, Env: env}}},
				Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
					{Name: component, Ready: m.problems[component] == "", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
				}},
			})
		}
	}
	for _, component := range swap.Components[1:] {
		c.put("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/"+component,
			&coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new(c.leader + "_1"), RenewTime: new(metav1.NowMicro())}})
	}
}

func text(object map[string]any, fields ...string) string {
	found, _, _ := unstructured.NestedString(object, fields...)
	return found
}

func (c *fakeCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body map[string]any
	_ = json.NewDecoder(r.Body).Decode(&body) // a GET has none
	var silent chan struct{}
	if c.with(func() { silent = c.silent }); silent != nil {
		<-silent
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	answer, reason := c.serve(r, body)
	w.Header().Set("Content-Type", "application/json")
	if reason != "" {
		code := map[bool]int{true: http.StatusNotFound, false: http.StatusConflict}[reason == metav1.StatusReasonNotFound]
		w.WriteHeader(code)
		answer = metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Reason: reason, Code: int32(code), Message: string(reason)}
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may be gone
}

func (c *fakeCluster) serve(r *http.Request, body map[string]any) (any, metav1.StatusReason) {
	at, kind := r.URL.Path, path.Base(r.URL.Path)
	if kind == "selfsubjectaccessreviews" {
		return map[string]any{"status": map[string]any{"allowed": c.denied == "" || text(body, "spec", "resourceAttributes", "resource") != c.denied}}, ""
	}
	if strings.Contains(at, "/nodes") || strings.Contains(at, "/leases/kube-") || kind == "pods" {
		c.show()
	}
	if r.Method == http.MethodPost {
		at += "/" + text(body, "metadata", "name")
	}
	stored := c.objects[at]
	switch {
	case r.Method == http.MethodGet && slices.Contains([]string{"nodes", "pods", "namespaces", "endpointslices"}, kind):
		return c.list(r), ""
	case r.Method == http.MethodPost && stored != nil:
		return nil, metav1.StatusReasonAlreadyExists
	case r.Method != http.MethodPost && stored == nil:
		return nil, metav1.StatusReasonNotFound
	case r.Method == http.MethodGet:
		return stored, ""
	}
	if version := cmp.Or(text(body, "metadata", "resourceVersion"), text(body, "preconditions", "resourceVersion")); version != "" && version != text(stored, "metadata", "resourceVersion") {
		return nil, metav1.StatusReasonConflict
	}
	if r.Method == http.MethodDelete {
		if stop := c.agents[kind]; stop != nil {
			stop()
		}
		maps.DeleteFunc(c.objects, func(key string, _ map[string]any) bool {
			return key == at || strings.Contains(key, "/namespaces/"+kind+"/")
		})
		return map[string]any{}, ""
	}
	c.version++
	_ = unstructured.SetNestedField(body, strconv.Itoa(c.version), "metadata", "resourceVersion")
	if c.objects[at] = body; r.Method == http.MethodPost {
		c.react(kind, at, body)
	}
	return body, ""
}

func (c *fakeCluster) list(r *http.Request) any {
	items, selector := []any{}, ok(labels.Parse(r.FormValue("labelSelector")))
	node, byNode := strings.CutPrefix(r.FormValue("fieldSelector"), "spec.nodeName=")
	for key, object := range c.objects {
		if path.Dir(key) == r.URL.Path && selector.Matches(labels.Set((&unstructured.Unstructured{Object: object}).GetLabels())) &&
			(!byNode || text(object, "spec", "nodeName") == node) {
			items = append(items, object)
		}
	}
	return map[string]any{"items": items}
}

// react does what the controllers, the scheduler and the kubelets would with a new object.
func (c *fakeCluster) react(kind, at string, object map[string]any) {
	switch kind {
	case "namespaces":
		c.put(at+"/serviceaccounts/default", &corev1.ServiceAccount{})
	case "deployments":
		c.put("/api/v1/namespaces/"+strings.Split(at, "/")[5]+"/pods/work", &corev1.Pod{ObjectMeta: shared.Meta("work"), Spec: corev1.PodSpec{NodeName: "cp-1"}})
	case "validatingadmissionpolicies":
		_, rest, _ := strings.Cut(fmt.Sprint(object), `startsWith("`)
		c.leader, _, _ = strings.Cut(rest, "_")
	case "pods":
		var pod corev1.Pod
		must(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object, &pod))
		if !c.unpullable {
			c.startAgent(pod)
			return
		}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "401"}}}}
		c.put(at, &pod)
	}
}

func (c *fakeCluster) startAgent(pod corev1.Pod) {
	c.orders = pod.Spec.Containers[0]
	flags := map[string]string{}
	for _, arg := range pod.Spec.Containers[0].Args {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = cmp.Or(value, "none")
	}
	m := c.nodes[slices.IndexFunc(c.nodes, func(m *fakeMachine) bool { return m.name == pod.Spec.NodeName })]
	a := &agent.Agent{
		Rollout: flags["--rollout"], Kind: shared.Kind(flags["--kind"]), DryRun: flags["--dry-run"] != "", Node: m.name, Host: m.name,
		Machine: fakeWork{m, flags}, Client: ok(shared.Connect(&rest.Config{Host: c.server.URL})), File: m.file,
		Patience: agent.DefaultPatience, PeerWait: time.Second, Interval: 100 * time.Millisecond,
	}
	ctx, stop := context.WithCancel(context.Background())
	c.agents[pod.Name] = stop
	c.running.Go(func() {
		if err := a.Run(ctx); err != nil {
			c.t.Error(err)
		}
	})
}

// fakeWork is a node as an agent with these flags sees it.
type fakeWork struct {
	*fakeMachine
	flags map[string]string
}

func (m fakeWork) Prepare(context.Context, progress.Func) (prepared swap.Prepared, _ error) {
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	var changes []swap.Change
	for component := range strings.SplitSeq(m.flags["--component"], ",") {
		if to := m.cluster.offers[m.flags["--version"]+" "+component]; to != "" && to != m.images[component] {
			changes = append(changes, swap.Change{Component: component, From: m.images[component], To: to})
		}
	}
	if m.flags["--kind"] == "rollback" && len(m.history) > 0 {
		changes = slices.DeleteFunc(swap.Reversed(m.history[len(m.history)-1]), func(c swap.Change) bool {
			return m.flags["--version"] != "" && m.flags["--version"] != swap.VersionOf(c.From).String()
		})
	}
	if to, given := m.flags["KUBECARRY_MINE"]; given && strings.TrimPrefix(to, "none") != m.mine {
		image := m.images[build.Scheduler]
		changes = []swap.Change{{Component: build.Scheduler, From: image, To: image,
			Switches: []swap.SwitchChange{{Name: "KUBECARRY_MINE", From: m.mine, To: strings.TrimPrefix(to, "none")}}}}
	}
	for _, c := range changes {
		prepared.Steps = append(prepared.Steps, swap.Step{Change: c, Changed: true, Diff: "-" + c.From + "\n+" + c.To + "\n"})
	}
	prepared.Run = func(ctx context.Context) ([]swap.Step, error) {
		if m.flags["--kind"] == "rollback" {
			return m.PutBack(ctx, changes, nil)
		}
		var then func(context.Context) error
		if m.cluster.with(func() { m.apply(changes); m.history, then = append(m.history, changes), m.onChange }); then != nil {
			return prepared.Steps, then(ctx)
		}
		return prepared.Steps, nil
	}
	return prepared, nil
}

func (m *fakeMachine) apply(changes []swap.Change) {
	for _, c := range changes {
		for _, s := range c.Switches {
			m.mine = s.To
		}
		if m.images[c.Component] == c.To {
			continue
		}
		if c.Component == build.APIServer && m.problems[c.Component] == "" && m.others() != nil {
			m.cluster.twoDown = true
		}
		m.images[c.Component] = c.To
		m.containers[c.Component]++
		m.cluster.restarts = append(m.cluster.restarts, fmt.Sprint(m.name, " ", c.Component, " ", swap.VersionOf(c.To)))
	}
}

func (m *fakeMachine) PutBack(_ context.Context, changes []swap.Change, _ progress.Func) (steps []swap.Step, _ error) {
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	if last := len(m.history) - 1; last >= 0 && swap.SameChanges(swap.Reversed(m.history[last]), changes) {
		m.history = m.history[:last]
	}
	if m.apply(changes); m.onPutBack != nil {
		return nil, m.onPutBack()
	}
	for _, c := range changes {
		delete(m.problems, c.Component)
		steps = append(steps, swap.Step{Change: c, Changed: true})
	}
	return steps, nil
}

func (m *fakeMachine) Glance(context.Context) (all []swap.Running, _ error) {
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	for i, component := range append(slices.Clone(swap.Components), swap.Etcd) {
		all = append(all, swap.Running{Component: component, Image: m.images[component], Container: strconv.Itoa(m.containers[component]), Problem: m.problems[component]})
		if i == 1 || i == 2 {
			all[i].Lease = &swap.Lease{Namespace: "kube-system", Name: component, Duration: 15 * time.Second}
		}
	}
	return all, nil
}

func (m *fakeMachine) others() error {
	for _, other := range m.cluster.nodes {
		if other != m && other.problems[build.APIServer] != "" {
			return errors.New(other.name + " is not ready")
		}
	}
	return nil
}

func (m *fakeMachine) CheckOthers(context.Context) (err error) {
	m.cluster.with(func() { err = m.others() })
	return err
}

func (m *fakeMachine) Requests(context.Context) (shared.Requests, error) {
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	if m.requests.All += 100; m.failing && len(m.history) > 0 {
		m.requests.Failed += 20
	}
	return m.requests, nil
}

// versions gives each version that some component runs.
func (c *fakeCluster) versions() string {
	all := map[string]bool{}
	c.with(func() {
		for _, m := range c.nodes {
			for _, image := range m.images {
				all[swap.VersionOf(image).String()] = true
			}
		}
	})
	return strings.Join(slices.Sorted(maps.Keys(all)), " ")
}

// made lists what rollouts have made and not removed.
func (c *fakeCluster) made() (paths []string) {
	c.with(func() {
		for key, object := range c.objects {
			if ok(labels.Parse(shared.Selector)).Matches(labels.Set((&unstructured.Unstructured{Object: object}).GetLabels())) {
				paths = append(paths, key)
			}
		}
	})
	return paths
}
