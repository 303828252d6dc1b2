package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const doctorDump = "--from testdata/doctor/dump.yaml "

func runDoctor(t *testing.T, line string) (stdout, stderr string, code int) {
	t.Helper()
	// Whoever runs the tests may have a cluster of their own.
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("COLUMNS", "120")
	var out, errs strings.Builder
	cmd := doctorCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(strings.Fields(line))
	cmd.SetOut(&out)
	cmd.SetErr(&errs)
	code = exit(&errs, cmd, cmd.ExecuteContext(t.Context()))
	return out.String(), errs.String(), code
}

func TestDoctorOutput(t *testing.T) {
	for golden, c := range map[string]struct {
		line string
		code int
	}{
		"report.txt":   {doctorDump + "--complete-dump", 1},
		"budgets.yaml": {doctorDump + "--complete-dump --print-pdbs", 0},
	} {
		want, err := os.ReadFile("testdata/doctor/" + golden)
		if err != nil {
			t.Fatal(err)
		}
		got, stderr, code := runDoctor(t, c.line)
		if diff := cmp.Diff(string(want), got); diff != "" || code != c.code || stderr != "" {
			t.Errorf("doctor %s: exit %d, stderr %q, -want +got:\n%s", c.line, code, stderr, diff)
		}
	}
}

func TestDoctorJSON(t *testing.T) {
	stdout, _, _ := runDoctor(t, doctorDump+"-o json")
	var report map[string][]map[string]any
	if err := json.Unmarshal([]byte(stdout), &report); err != nil {
		t.Fatal(err)
	}
	first, skipped := report["findings"][0], report["notChecked"][0]
	got := fmt.Sprintln(first["check"], first["object"], first["node"], skipped["check"])
	explained := first["cause"] != nil && first["remedy"] != nil && first["severity"] == "warning" && skipped["why"] != nil
	if got != "scale-down pod/kube-system/kube-dns-1 idle scale-down\n" || !explained {
		t.Errorf("got %s", stdout)
	}
}

func TestDoctorExitCodes(t *testing.T) {
	for _, c := range []struct {
		line, says string
		code       int
	}{
		{doctorDump + "-n kube-system --autoscaler-version 1.33 --complete-dump", "scale-down: ok", 0},
		{doctorDump + "-n kube-system --skip-nodes-with-system-pods=false -o json", `"findings": []`, 0},
		{doctorDump + "--autoscaler-version 1.33 --saved-at 2026-01-05T09:30:00Z", "2026-01-05T10:00:00Z", 1},
		{doctorDump + "testdata/doctor/budgets.yaml", "Its budget kube-dns allows no disruption", 1},
		{doctorDump + "--print-pdbs", "--complete-dump --print-pdbs prints it", 0},
		{doctorDump + "--print-pdbs --complete-dump -o json", `"maxUnavailable": 1`, 0},
		{"--from testdata/doctor/budgets.yaml --print-pdbs", "not checked: the dump has no nodes", 1},
		{"--from testdata/doctor", "skipped 1 file with no Kubernetes objects: testdata/doctor/report.txt", 1},
		{doctorDump + "--complete-dump --check Anti-Affinity,load-balancer", "No findings.", 0},
		{doctorDump + "--check quotas", "choose from scale-down, quota", 2},
		{doctorDump + "--check quota --print-pdbs", "needs the scale-down check", 2},
		{"--from testdata/doctor/report.txt", "Save it again with: kubectl get", 1},
		{"", "no cluster is configured", 1},
		{"dump.yaml", "pass --from", 2},
		{doctorDump + "--context prod", "choose one", 2},
		{"--complete-dump", "needs --from", 2},
		{doctorDump + "-n ../x", "--namespace", 2},
		{doctorDump + "--autoscaler-version new", "not a version", 2},
		{doctorDump + "--scale-down-utilization-threshold 50", "from 0 to 1", 2},
	} {
		if stdout, stderr, code := runDoctor(t, c.line); code != c.code || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("doctor %s: want exit %d and %q, got exit %d:\n%s%s", c.line, c.code, c.says, code, stdout, stderr)
		}
	}
}

func TestDoctorUsesTheContext(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/expired/"):
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/limited/"):
			w.WriteHeader(http.StatusForbidden)
		default:
			fmt.Fprint(w, "{}")
		}
	}))
	defer server.Close()
	var clusters, contexts string
	for _, name := range []string{"empty", "expired", "limited"} {
		clusters += fmt.Sprintf("- {name: %[1]s, cluster: {server: '%[2]s/%[1]s'}}\n", name, server.URL)
		contexts += fmt.Sprintf("- {name: %[1]s, context: {cluster: %[1]s}}\n", name)
	}
	t.Chdir(t.TempDir())
	if err := os.WriteFile("config", []byte("current-context: empty\nclusters:\n"+clusters+"contexts:\n"+contexts), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		line, says string
		code       int
	}{
		{"", "scale-down: ok", 0},
		{"--context limited", "scale-down: not checked", 1},
		{"--context expired", "cannot read the cluster at " + server.URL, 1},
		{"--context absent", `"absent" does not exist`, 1},
	} {
		if stdout, stderr, code := runDoctor(t, "--kubeconfig config "+c.line); code != c.code || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("doctor %s: want exit %d and %q, got exit %d:\n%s%s", c.line, c.code, c.says, code, stdout, stderr)
		}
	}
}
