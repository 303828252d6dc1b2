package registry

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

func hostsOf(t *testing.T, repository string, files map[string]string) ([]Host, error) {
	t.Helper()
	dir := t.TempDir()
	for file, text := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	parsed, err := name.NewRepository(repository)
	if err != nil {
		t.Fatal(err)
	}
	return Hosts(dir, parsed)
}

func TestHostsAreContainerds(t *testing.T) {
	const several = `server = "https://origin.example"
# [host."https://a.example"]
[host."https://z.example/"]
  capabilities = ["pull", "resolve"]
[host."https://blobs.example"]
  capabilities = ["pull"]
[host."a.example/v2/proxy"]
  override_path = true
[host."a.example/v2/proxy".header]
  x = "y"
`
	const mirror = `[host."http://m.example:5000"]`
	for _, c := range []struct{ repository, file, text, want string }{
		{"r.example/k8s/a", "r.example/hosts.toml", several, "z.example/k8s/a a.example/proxy/k8s/a origin.example/k8s/a"},
		{"r.example/k8s/a", "r.example/hosts.toml", "\uFEFF" + strings.ReplaceAll(several, "\n", "\r\n"), "z.example/k8s/a a.example/proxy/k8s/a origin.example/k8s/a"},
		{"r.example:444/k8s/a", "r.example_444_/hosts.toml", mirror, "m.example:5000/k8s/a r.example:444/k8s/a"},
		{"r.example:444/k8s/a", "r.example:444/hosts.toml", mirror, "m.example:5000/k8s/a r.example:444/k8s/a"},
		{"docker.io/k8s/a", "docker.io/hosts.toml", mirror, "m.example:5000/k8s/a index.docker.io/k8s/a"},
		{"r.example/k8s/a", "_default/hosts.toml", mirror, "m.example:5000/k8s/a r.example/k8s/a"},
		{"r.example/k8s/a", "other.example/hosts.toml", mirror, "r.example/k8s/a"},
		{"r.example/k8s/a", "r.example/hosts.toml", "\n[host", "hosts.toml: line 2"},
		{"r.example/k8s/a", "r.example/hosts.toml", `capabilities = ["pull"]`, "no host has the capability resolve"},
	} {
		hosts, err := hostsOf(t, c.repository, map[string]string{c.file: c.text})
		var got []string
		for _, host := range hosts {
			got = append(got, host.Repository.String())
		}
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && strings.Join(got, " ") != strings.ReplaceAll(c.want, "index.", "") && strings.Join(got, " ") != c.want {
			t.Errorf("%s in %s gives %v (%v), want %s", c.text, c.file, got, err, c.want)
		}
	}
}

func TestAMirrorIsAskedAsContainerdAsksIt(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"tags": ["%s %s %s"]}`, r.URL.Path, r.URL.Query().Get("ns"), r.Header.Get("X-Site"))
	}))
	defer server.Close()
	hosts, err := hostsOf(t, "registry.invalid/k8s/a", map[string]string{
		"_default/hosts.toml": fmt.Sprintf("[host.'%s/cache']\nca = 'ca.pem'\nheader = {x-site = ['north']}", server.URL),
		"_default/ca.pem":     string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	})
	if err != nil {
		t.Fatal(err)
	}
	client, err := Access{Host: hosts[0]}.NewClient(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const want = "/cache/v2/k8s/a/tags/list registry.invalid north"
	if tags, err := client.Tags(t.Context(), hosts[0].Repository); err != nil || len(tags) != 1 || tags[0] != want {
		t.Errorf("it asked for %q (%v), want %q", tags, err, want)
	}
}

func FuzzHosts(f *testing.F) {
	f.Add("server = 'a'\n[host.'b/v2/c']\noverride_path = true\nclient = [['a', 'b'], 'c']")
	f.Fuzz(func(t *testing.T, text string) {
		if hosts, err := parseHosts([]byte(text), Host{}); err == nil && len(hosts) == 0 {
			t.Error("there is neither a host nor an error")
		}
	})
}
