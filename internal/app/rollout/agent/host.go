package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// HostRoot is where an agent's pod mounts the node's root folder.
const HostRoot = "/host"

// Enter makes the node's root folder this process's own, so that all is where it would be for `kubecarry node` in a shell.
// It returns the pod's credentials, with no server.
func Enter() (*rest.Config, error) {
	account, err := os.OpenRoot("/var/run/secrets/kubernetes.io/serviceaccount")
	if err != nil {
		return nil, fmt.Errorf("this command is for the pods that `kubecarry cluster` starts: %w", err)
	}
	config := &rest.Config{Proxy: http.ProxyURL(nil)}
	if config.CAData, err = account.ReadFile("ca.crt"); err != nil {
		return nil, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return withToken{account, next} })
	if err := errors.Join(syscall.Chroot(HostRoot), os.Chdir("/")); err != nil {
		return nil, fmt.Errorf("cannot enter the node's root folder: %w", err)
	}
	return config, nil
}

// withToken reads the token each time: the kubelet replaces it, in a folder that no path leads to any more.
type withToken struct {
	account *os.Root
	next    http.RoundTripper
}

func (w withToken) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := w.account.ReadFile("token")
	if err != nil {
		return nil, err
	}
	return transport.NewBearerAuthRoundTripper(strings.TrimSpace(string(token)), w.next).RoundTrip(request)
}

// Host is the Machine that this process runs on.
type Host struct {
	node    swap.Node
	prepare func(context.Context, swap.Node) (swap.Prepared, error)
	servers []string // the first is the node's own
	clients []rest.Interface
}

// NewHost also gives a client that uses any of the API servers.
func NewHost(node swap.Node, prepare func(context.Context, swap.Node) (swap.Prepared, error), config *rest.Config, servers []string) (*Host, *shared.Connection, error) {
	h := &Host{node: node, prepare: prepare, servers: servers}
	var last *shared.Connection
	for _, address := range append(slices.Clone(servers), servers[len(servers)-1]) {
		var err error
		if last, err = shared.Connect(shared.Direct(config, address)); err != nil {
			return nil, nil, err
		}
		h.clients = append(h.clients, last.Discovery().RESTClient())
	}
	return h, last, last.AddServers(servers...)
}

// Prepare implements Machine.
func (h *Host) Prepare(ctx context.Context, report progress.Func) (swap.Prepared, error) {
	node := h.node
	node.Progress = report
	return h.prepare(ctx, node)
}

// PutBack implements Machine.
func (h *Host) PutBack(ctx context.Context, changes []swap.Change, report progress.Func) ([]swap.Step, error) {
	node := h.node
	node.Progress = report
	return node.PutBack(ctx, changes)
}

// Glance implements Machine.
func (h *Host) Glance(ctx context.Context) ([]swap.Running, error) { return h.node.Glance(ctx) }

// CheckOthers implements Machine.
func (h *Host) CheckOthers(ctx context.Context) error {
	for i := 1; i < len(h.servers); i++ {
		if err := h.clients[i].Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return fmt.Errorf("%s is not ready: %.200s", h.servers[i], err.Error())
		}
	}
	return nil
}

// Requests implements Machine.
func (h *Host) Requests(ctx context.Context) (shared.Requests, error) {
	body, err := h.clients[0].Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return shared.Requests{}, fmt.Errorf("cannot read the metrics of its API server: %w", err)
	}
	return countRequests(body)
}

func countRequests(metrics []byte) (requests shared.Requests, err error) {
	const name = "apiserver_request_total"
	var wanted bytes.Buffer // the rest is megabytes
	for line := range bytes.Lines(metrics) {
		if bytes.HasPrefix(line, []byte(name+"{")) {
			wanted.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil || families[name] == nil {
		return requests, errors.Join(errors.New("the metrics of its API server have no "+name), err)
	}
	for _, series := range families[name].GetMetric() {
		count := series.GetUntyped().GetValue()
		requests.All += count
		for _, label := range series.GetLabel() {
			if label.GetName() == "code" && strings.HasPrefix(label.GetValue(), "5") {
				requests.Failed += count
			}
		}
	}
	return requests, nil
}
