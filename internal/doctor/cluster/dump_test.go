package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	podA     = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "n"}, "spec": {"nodeName": "x"}}`
	podB     = `{"metadata": {"name": "b", "namespace": "n"}, "spec": {"nodeName": "y"}, "kind": "Pod", "apiVersion": "v1"}`
	foreign  = `{"apiVersion": "example.com/v1", "kind": "Pod", "metadata": {"name": "c"}, "spec": 7, "items": [{"x": 1}]}`
	jsonList = `{"apiVersion": "v1", "items": [` + podA + ",\n" + foreign + ",\n" + podB + `], "kind": "List"}` + "\n"
	untyped  = `[{"metadata": {"name": "a", "namespace": "n"}, "spec": {"nodeName": "x"}},` +
		` {"metadata": {"name": "b", "namespace": "n"}, "spec": {"nodeName": "y"}}]`
	yamlList = `apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      script: |
        ---
        items:
        - not an item
    name: a
    namespace: n1
  spec:
    nodeName: x
# a comment
- ` + podB + `
kind: List
`
)

func read(t *testing.T, files ...string) (*Snapshot, error) {
	t.Helper()
	var dump Dump
	for i, content := range files {
		path := filepath.Join(t.TempDir(), fmt.Sprint("dump", i))
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		dump.Paths = append(dump.Paths, path)
	}
	return dump.Read(t.Context())
}

func TestFormsOfADump(t *testing.T) {
	yaml := strings.Replace(yamlList, "n1", `"n"`, 1)
	forms := map[string][]string{
		"JSON list":              {jsonList},
		"JSON documents":         {podA + "\n" + foreign + podB},
		"JSON array":             {"[" + podA + "," + podB + "]"},
		"list of lists":          {`{"kind": "List", "items": [` + jsonList + `]}`},
		"the API's own list":     {`{"kind": "PodList", "apiVersion": "v1", "items": ` + untyped + `}`},
		"the same, keys sorted":  {`{"apiVersion": "v1", "items": ` + untyped + `, "kind": "PodList"}`},
		"YAML list":              {yaml},
		"YAML documents":         {"%YAML 1.2\n--- # first\n" + podA + "\n...\n---\n---\n" + podB + "\n---\n# end\n"},
		"files that overlap":     {podA, jsonList, yaml},
		"a file with empty list": {jsonList, "apiVersion: v1\nitems: []\nkind: List\n"},
	}
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
			return s
		}
	}
	savings := map[string]func(string) string{
		"plain":     func(s string) string { return s },
		"CRLF":      func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":       func(s string) string { return "\ufeff" + s },
		"UTF-16 LE": utf16(unicode.LittleEndian),
		"UTF-16 BE": utf16(unicode.BigEndian),
	}
	for form, files := range forms {
		for saving, save := range savings {
			var saved []string
			for _, file := range files {
				saved = append(saved, save(file))
			}
			s, err := read(t, saved...)
			if err != nil {
				t.Errorf("%s, %s: %v", form, saving, err)
			} else if len(s.Pods) != 2 || s.Pods[0].NodeName != "x" || s.Pods[1].NodeName != "y" {
				t.Errorf("%s, %s: got pods %+v", form, saving, s.Pods)
			}
		}
	}
}

func TestBadDumpsNameTheCause(t *testing.T) {
	for content, cause := range map[string]string{
		"":                      "is empty",
		"NAME READY\nweb 1/1\n": "neither a Kubernetes object nor a list",
		"\xfd7zXZ\x00":          "compressed",
		`{"name": "package"}`:   "has no kind",
		`{"kind": "List", "items": [{"metadata": {"name": "a"}}]}`: "has no kind",
		`{"kind": "Secret", "metadata": {"name": "a"}}`:            "no object of a kind that doctor checks",
		`{"kind": "Pod"}`:                            "has no metadata.name",
		strings.Replace(podA, `"x"`, "[1]", 1):       `pods "n/a"`,
		strings.TrimSuffix(yamlList, "kind: List\n"): "cut short",
		yamlList + yamlList:                          "put a line with --- between them",
		podA + "\n// note":                           "neither a Kubernetes object",
		"# x\n---\nkind: Pod\n\tname: x\n":           "line 4",
		`{"kind": "Pod", "spec":` + strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5) + "}": "depth",
		`{"items": [` + podA + ",\n\n]}":                          "near line 3",
		"[\n{\"kind\": \"Widget\", \"a\": 1, // note\n\"b\": 2}]": "near line 3",
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60q: got %v, want %q", content, err, cause)
		}
	}
}

func TestJSONCutAnywhereIsRefused(t *testing.T) {
	whole := strings.TrimSpace(jsonList)
	for n := 1; n < len(whole); n++ {
		if _, err := (Dump{Paths: []string{"-"}, Stdin: strings.NewReader(whole[:n])}).Read(t.Context()); err == nil {
			t.Errorf("accepted %s", whole[:n])
		}
	}
}

func TestLongYAMLListIsReadInParts(t *testing.T) {
	const pods = 150
	padding := strings.Repeat("x", partSize/pods+1000)
	for _, indent := range []string{"", "  "} {
		var items strings.Builder
		for i := range pods {
			fmt.Fprintf(&items, "%[1]s- kind: Pod\n%[1]s  metadata: {name: p%[2]d}\n%[1]s  pad:\n%[1]s  - %[3]s\n", indent, i, padding)
		}
		for _, list := range []string{"items:\n" + items.String() + "kind: List\n", "kind: List\nitems:\n" + items.String()} {
			if s, err := read(t, list); err != nil || len(s.Pods) != pods {
				t.Fatalf("indent %q: %v", indent, err)
			}
		}
		_, err := read(t, "items:\n"+items.String()+indent+"- a: b: c\nkind: List\n")
		if line := fmt.Sprint("line ", 4*pods+2); err == nil || !strings.Contains(err.Error(), line) {
			t.Errorf("got %v, want %s", err, line)
		}
	}
}

func TestOnlyATypedListShowsThatThereAreNone(t *testing.T) {
	s, err := read(t, podA, `{"kind": "List", "items": []}`, `{"kind": "PodDisruptionBudgetList", "apiVersion": "policy/v1", "items": []}`)
	if err != nil {
		t.Fatal(err)
	}
	if s.Missing(Budgets) != nil || s.Missing(Quotas) == nil {
		t.Errorf("budgets: %v; quotas: %v", s.Missing(Budgets), s.Missing(Quotas))
	}
}
