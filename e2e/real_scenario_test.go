//go:build slow

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/verify"
)

func TestRealKitProvesTheWorkedExample(t *testing.T) {
	o, example := newOperator(t, "--release", "1.37"), ok(filepath.Abs("../examples/own-patch"))
	must(t, os.CopyFS(o.path("acme/scenarios"), os.DirFS(filepath.Join(example, "scenarios"))))
	o.kubecarry("patches", "add", filepath.Join(example, "root-ca-label.patch"))

	o.kubecarry("verify", "--release", "1.37", "--build-only", "root-ca-label")
	prove := func(flags ...string) string {
		return o.run(ok(filepath.Abs("../scripts/isolated.sh")), append([]string{"kubecarry", "verify", "--kit", "acme", "--release", "1.37", "root-ca-label"}, flags...)...)
	}

	table := prove("--fresh")
	page := string(ok(os.ReadFile("../docs/scenarios.md")))
	if row := strings.Split(table, "\n")[1]; !strings.Contains(page, row) {
		t.Errorf("the page does not show this row:\n%s", table)
	}
	var rows []verify.Row
	must(t, json.Unmarshal([]byte(prove("-o", "json")), &rows))
	again := rows[0]
	if again.Stock.Reused.IsZero() || !again.Patched.Reused.IsZero() || again.SHA256 == "" {
		t.Errorf("a second run gave %+v", again)
	}
	if signed := o.run("kubecarry", "images", "verify", "out/1.37", "--key", "out/1.37/cosign.pub", "-o", "json"); !strings.Contains(signed, again.SHA256) {
		t.Error("the evidence lacks the hash of the script")
	}
}
