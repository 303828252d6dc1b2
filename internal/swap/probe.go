package swap

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/staticpod"
)

// prober asks as the kubelet does: with no proxy, no credentials and no check of the certificate.
var prober = &http.Client{
	Timeout:       3 * time.Second,
	Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// probe is a question to a health port.
type probe struct {
	url     string
	headers []corev1.HTTPHeader
	guessed bool // not the manifest's, so the component may well want credentials for it
}

// probesOf gives the manifest's own HTTP probes, or else the component's usual one.
func probesOf(m staticpod.Manifest) (probes []probe) {
	host, securePort := servingAddress(m)
	c := m.Container()
	for _, p := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
		if p == nil || p.HTTPGet == nil {
			continue
		}
		get, port := p.HTTPGet, p.HTTPGet.Port.String()
		if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port }); i >= 0 {
			port = strconv.Itoa(int(c.Ports[i].ContainerPort))
		}
		url := fmt.Sprintf("%s://%s/%s", strings.ToLower(cmp.Or(string(get.Scheme), "http")),
			net.JoinHostPort(cmp.Or(get.Host, host), port), strings.TrimPrefix(get.Path, "/"))
		if !slices.ContainsFunc(probes, func(p probe) bool { return p.url == url }) {
			probes = append(probes, probe{url: url, headers: get.HTTPHeaders})
		}
	}
	if len(probes) > 0 {
		return probes
	}
	path := "/healthz"
	if m.Component == build.APIServer {
		path = "/readyz"
	}
	return []probe{{url: "https://" + net.JoinHostPort(host, securePort) + path, guessed: true}}
}

func servingAddress(m staticpod.Manifest) (host, port string) {
	host = m.Flag("bind-address")
	if ip := net.ParseIP(host); ip == nil || ip.IsUnspecified() {
		host = "localhost"
	}
	usual := map[string]string{build.APIServer: "6443", build.ControllerManager: "10257", build.Scheduler: "10259"}
	return host, cmp.Or(m.Flag("secure-port"), usual[m.Component])
}

func checkHealth(ctx context.Context, m staticpod.Manifest) error {
	for _, p := range probesOf(m) {
		if err := p.ask(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p probe) ask(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return err
	}
	for _, header := range p.headers {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	response, err := prober.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	code := response.StatusCode
	if code < http.StatusBadRequest || p.guessed && (code == http.StatusUnauthorized || code == http.StatusForbidden) {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16)) // it only adds detail
	var failed string
	for line := range strings.Lines(string(body)) {
		if check, found := strings.CutPrefix(line, "[-]"); found {
			name, _, _ := strings.Cut(strings.TrimSpace(check), " ")
			failed += ", " + printable(name) + " failed"
		}
	}
	return fmt.Errorf("%s answers %d%s", p.url, code, failed)
}
