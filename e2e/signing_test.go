//go:build slow

package e2e

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/stage/images/kmsclient"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry/registrytest"
)

// TestSigning signs and publishes the made-up Kubernetes with real registries, KMSs and verifiers.
func TestSigning(t *testing.T) {
	for _, program := range []string{"zot", "moto-python", "vault", "skopeo-sigstore", "kubecarry-released", "cosign2", "cosign3"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("needs %s on PATH: scripts/install-tools.sh and scripts/install-signing-tools.sh put it in bin/tools", program)
		}
	}
	if online() {
		t.Fatal("cosign and the KMS clients may try public hosts, so run this with no network: scripts/isolated.sh")
	}
	cache := ok(pipeline.CacheDir())
	for _, scheme := range []string{"awskms", "hashivault"} {
		ok(kmsclient.Open(t.Context(), scheme+"://", cache, nil))
	}
	// The script starts zot on 5000.
	zot := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:5000"})
	for port, habit := range map[string]registrytest.Habit{
		"5001": registrytest.Quay(), "5002": registrytest.Artifactory, "5003": registrytest.Immutable, "5004": registrytest.ECR,
	} {
		server := &http.Server{Addr: "127.0.0.1:" + port, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !habit(zot, w, r) {
				zot.ServeHTTP(w, r)
			}
		})}
		go func() { _ = server.ListenAndServe() }() // the script fails if it is not there
		t.Cleanup(func() { server.Close() })
	}
	runScripts(t, "testdata/signing", []string{"TOOLS=" + filepath.Join(cache, "tools")})
}

// Nothing here can stand in for Google's KMS or Azure's.
func TestEachKMSClientCompiles(t *testing.T) {
	for _, scheme := range []string{"awskms", "azurekms", "gcpkms", "hashivault"} {
		if _, err := kmsclient.Open(t.Context(), scheme+"://", ok(pipeline.CacheDir()), nil); err != nil {
			t.Error(err)
		}
	}
}
