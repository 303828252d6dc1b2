package swap

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestProbesOfAManifest(t *testing.T) {
	for container, want := range map[string]string{
		`command: [kube-apiserver], ports: [{name: p, containerPort: 7443}],
		 readinessProbe: {httpGet: {host: "2001:db8::1", port: p, path: /readyz, scheme: HTTPS}},
		 livenessProbe: {httpGet: {port: 3990, path: healthz}}, startupProbe: {httpGet: {port: 3990, path: /healthz}}`: "https://[2001:db8::1]:7443/readyz http://localhost:3990/healthz",
		`command: [kube-apiserver, --bind-address=0.0.0.0], livenessProbe: {tcpSocket: {port: 6443}}`: "https://localhost:6443/readyz",
		`command: [kube-apiserver, --secure-port, "443", --bind-address=192.0.2.1]`:                   "https://192.0.2.1:443/readyz",
	} {
		node := Node{Manifests: t.TempDir()}
		text := "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, " + container + "}]}"
		if err := os.WriteFile(filepath.Join(node.Manifests, "pod"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := node.find("kube-apiserver")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, p := range probesOf(m) {
			got = append(got, p.url)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestOnlyAGuessedProbeMayBeUnauthorized(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer server.Close()
	for _, guessed := range []bool{true, false} {
		if err := (probe{url: server.URL, guessed: guessed}).ask(t.Context()); (err == nil) != guessed {
			t.Errorf("guessed: %t, got %v", guessed, err)
		}
	}
}
