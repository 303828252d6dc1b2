package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sigstore/cosign/v2/pkg/cosign"
	corev1 "k8s.io/api/core/v1"
)

// second runs `kubecarry images` with a second team's key, which it makes if need be.
func (w *workstation) second(args ...string) {
	w.Helper()
	if _, err := os.Stat(filepath.Join(w.dir, "second.key")); err != nil {
		pair := ok(cosign.GenerateKeyPair(func(bool) ([]byte, error) { return nil, nil }))
		must(w.T, errors.Join(
			os.WriteFile(filepath.Join(w.dir, "second.key"), pair.PrivateBytes, 0o600), os.WriteFile(filepath.Join(w.dir, "second.pub"), pair.PublicBytes, 0o600)))
	}
	cmd := exec.CommandContext(w.Context(), "kubecarry", slices.Concat([]string{"images"}, args, []string{"--key=second.key", "--signed-by=cosign.pub"})...)
	cmd.Dir, cmd.Env = w.dir, []string{"HOME=" + w.dir}
	if said, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%v: %v\n%s", args, err, said)
	}
}

func TestARolloutWantsEachKeyAndNoRevocation(t *testing.T) {
	w := newWorkstation(t, 1)
	c := w.clusters[0]
	both := func(version string, more ...string) []string {
		return w.swap(version, append(more, "--key=second.pub", "--soak=0")...)
	}
	w.second("sign", w.prefix, "--version="+carry2)
	w.run(1, "kube-apiserver.* does not verify.*the key is second.pub", both(carry1)...)
	w.run(1, "the agents' image.*the key is second.pub", both(carry2)...)
	w.second("sign", w.prefix, "--version="+carry1)
	w.second("sign", w.prefix+"/kubecarry:v1.0.0")

	w.run(0, "", both(carry2, "--hosts-dir=/etc/containerd/certs.d")...)
	w.check(c, carry2, 1)
	c.with(func() {
		for name, file := range map[string]string{"KUBECARRY_KEY_1": "cosign.pub", "KUBECARRY_KEY_2": "second.pub"} {
			key := corev1.EnvVar{Name: name, Value: string(ok(os.ReadFile(filepath.Join(w.dir, file))))}
			if !slices.Contains(c.orders.Args, "--key=env://"+name) || !slices.Contains(c.orders.Env, key) {
				t.Errorf("an agent does not get %s: %v", file, c.orders.Args)
			}
		}
		if !slices.Contains(c.orders.Args, "--hosts-dir=/etc/containerd/certs.d") {
			t.Errorf("an agent does not get the node's mirrors: %v", c.orders.Args)
		}
	})
	w.run(0, "add --key cosign.pub", "status")
	w.run(0, `"revocation": "none"`, "status", "--key=second.pub", "-o=json")

	w.second("revoke", w.prefix, "--version="+carry2, "--reason=it leaks")
	w.run(1, `on cp-1, cp-2, cp-3, kube-apiserver runs v1.37.3\+carry.2, which was revoked on .*: it leaks`, "status", "--key=second.pub")
	w.run(1, "carry.2 was revoked", both(carry2, "--force", "--allow-failed-evidence")...)
	// The API server of carry.1 has the same patches, which is no reason to leave a revoked one.
	w.run(0, `skipping v1.37.3\+carry.2`, both(stockVersion)...)
	w.check(c, carry1, 1)
	w.run(0, "", "status", "--key=second.pub")
}
