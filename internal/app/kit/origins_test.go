package kit

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/upstream"
)

// newKit copies the built-in kit, and then writes the files into it.
func newKit(t *testing.T, n New, files map[string][]byte) (Kit, []upstream.Release) {
	t.Helper()
	n.Dir, n.Label, n.Releases = t.TempDir(), "acme", builtIn()
	n, err := Curated.Copy(t.Context(), n)
	for name, text := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(n.Dir, "patches", "kubernetes", name), text, 0o666)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	k, err := Open(n.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return k, n.Releases
}

func TestANewKitRecordsEveryPatchAndIsCurrent(t *testing.T) {
	k, releases := newKit(t, New{}, nil)
	records, err := origin.Read(os.DirFS(k.Dir))
	if err != nil {
		t.Fatal(err)
	}
	h, err := k.holding(releases)
	if err != nil || len(records) != len(h.offered) || len(h.held) != len(h.offered) {
		t.Errorf("%d records and %d held of %d patches: %v", len(records), len(h.held), len(h.offered), err)
	}
	if warnings := k.Outdated(releases); warnings != nil {
		t.Error(warnings)
	}
}

func TestThePatchesOfTheFirstReleaseAreKnownWithoutARecord(t *testing.T) {
	first, err := origin.First()
	if err != nil {
		t.Fatal(err)
	}
	p, _ := first[origin.Index(first, "quota-refusal")].For("1.37")
	changed := append(bytes.Clone(p.Text()), "diff --git a/A b/A\nnew file mode 100644\n--- /dev/null\n+++ b/A\n@@ -0,0 +1 @@\n+a\n"...)
	for _, c := range []struct {
		name     string
		text     []byte
		outdated bool
	}{
		{"quota-refusal", p.Text(), true},
		{"renamed", p.Text(), true},
		{"quota-refusal", bytes.ReplaceAll(p.Text(), []byte("\n"), []byte("\r\n")), true},
		{"quota-refusal", changed, true},
		{"renamed", changed, false},
		{"quota-refusal", []byte("Subject: Mine\n--- /dev/null\n+++ b/A\n@@ -0,0 +1 @@\n+a\n"), false},
	} {
		k, releases := newKit(t, New{Empty: true}, map[string][]byte{"series": []byte(c.name + ".patch\n"), c.name + ".patch": c.text})
		if got := strings.Join(k.Outdated(releases), "\n"); strings.Contains(got, "a newer version of "+c.name) != c.outdated || !c.outdated && got != "" {
			t.Errorf("%s, of %d bytes: got %q, want outdated %t", c.name, len(c.text), got, c.outdated)
		}
	}
}
