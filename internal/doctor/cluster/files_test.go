package cluster

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"time"
)

const (
	nodeList = `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "x"}}]}` + "\n"
	podList  = `{"kind": "PodList", "apiVersion": "v1", "items": ` + untyped + "}\n"
	noPods   = `{"kind": "PodList", "apiVersion": "v1", "items": null}` + "\n"
	// The log has what would pass for objects and marks, and does not end its last line.
	podLog = "==== START logs for container c of pod n/a ====\n" + podA + "\n\x00==== END logs for container d of pod n/a ====\n" +
		"{ bye==== END logs for container c of pod n/a ====\n"
)

type tree map[string]string

func (files tree) fs() fstest.MapFS {
	all := fstest.MapFS{}
	for name, content := range files {
		all[name] = &fstest.MapFile{Data: []byte(content), Mode: 0o600}
	}
	return all
}

func (files tree) save(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, files.fs()); err != nil {
		t.Fatal(err)
	}
	return dir
}

func packed[W io.Closer](open func(io.Writer) W, write func(W) error) string {
	var b bytes.Buffer
	w := open(&b)
	if err := errors.Join(write(w), w.Close()); err != nil {
		panic(err)
	}
	return b.String()
}

func (files tree) tar() string {
	return packed(tar.NewWriter, func(w *tar.Writer) error { return w.AddFS(files.fs()) })
}

func (files tree) zip() string {
	return packed(zip.NewWriter, func(w *zip.Writer) error { return w.AddFS(files.fs()) })
}

func gzipped(text string) string {
	return packed(gzip.NewWriter, func(w *gzip.Writer) error { _, err := io.WriteString(w, text); return err })
}

var bundle = tree{
	"cluster-resources/nodes.json":                       nodeList,
	"cluster-resources/pods/n.json":                      podList,
	"cluster-resources/groups.json":                      `[{"name": "apps", "versions": []}]`,
	"cluster-resources/custom-resource-definitions.json": `{"metadata": {}, "items": [{"spec": {"names": {"kind": "Node"}}}]}`,
	"cluster-resources/pods-errors.json":                 `["forbidden"]`,
	"cluster-info/cluster_version.json":                  `{"info": {"gitVersion": "v1.36.2"}}`,
	"version.yaml":                                       "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\nspec: {}\n",
}

func TestDumpsAsPeopleHaveThem(t *testing.T) {
	for name, files := range map[string]tree{
		"cluster-info dump --output-directory": {"nodes.json": nodeList, "n/pods.json": podList, "n/a/logs.txt": podLog},
		"cluster-info dump > file":             {"dump.txt": nodeList + noPods + podLog + podList + podLog},
		"the same from Windows":                {"dump.txt": strings.ReplaceAll(nodeList+podLog+podList, "\n", "\r\n")},
		"the same as YAML":                     {"dump.yaml": "---\n" + nodeList + podLog + "---\n" + podList},
		"gzip":                                 {"dump.json.gz": gzipped(nodeList + podList)},
		"support bundle":                       bundle,
		"must-gather": {
			"timestamp": "2026-03-01 12:00:00 +0000 UTC", "event-filter.html": "<html>" + podA, "._pods.yaml": "\x00\x05",
			"cluster-scoped-resources/core/nodes/x.yaml": "---\napiVersion: v1\nkind: Node\nmetadata:\n  name: x\n",
			"namespaces/n/core/pods.yaml":                "---\n" + podList,
			"namespaces/n/pods/a/a.yaml":                 "---\n" + podA,
			"namespaces/n/pods/a/c/c/logs/current.log":   strings.Replace(podA, `"a"`, `"logged"`, 1),
			"audit_logs/audit.log.gz":                    "not even gzip",
		},
	} {
		folder := files.save(t)
		archives := tree{"a.tar": files.tar(), "a.tgz": gzipped(files.tar()), "a.zip": files.zip(), "in/b.tar.gz": gzipped(files.tar())}.save(t)
		dumps := map[string]Dump{"a folder": {Paths: []string{folder}}, "a pipe": {Paths: []string{"-"}, Stdin: strings.NewReader(gzipped(files.tar()))}}
		for _, path := range []string{"a.tar", "a.tgz", "a.zip", "in"} {
			dumps[path] = Dump{Paths: []string{filepath.Join(archives, path)}}
		}
		if name != "must-gather" {
			var glob Dump
			for path := range files {
				glob.Paths = append(glob.Paths, filepath.Join(folder, path))
			}
			dumps["each file by name"] = glob
		}
		for form, dump := range dumps {
			if s, err := dump.Read(t.Context()); err != nil {
				t.Errorf("%s, as %s: %v", name, form, err)
			} else if len(s.Pods) != 2 || len(s.Nodes) != 1 || len(s.Withheld()) > 0 {
				t.Errorf("%s, as %s: %d pods, %d nodes, withheld %v", name, form, len(s.Pods), len(s.Nodes), s.Withheld())
			}
		}
	}
	s, err := Dump{Paths: []string{bundle.save(t)}}.Read(t.Context())
	if err != nil || s.Version != "v1.36.2" || len(s.Skipped) != 3 {
		t.Errorf("got version %q, skipped %v, %v", s.Version, s.Skipped, err)
	}
}

func TestLogsAreDroppedHoweverTheBytesArrive(t *testing.T) {
	long := strings.Replace(podLog, "bye", strings.Repeat("x", readBuffer-20), 1)
	for _, log := range []string{podLog, long} {
		in := iotest.OneByteReader(strings.NewReader(nodeList + log + podList + "?"))
		if _, err := (Dump{Paths: []string{"-"}, Stdin: in}).Read(t.Context()); err == nil || !strings.Contains(err.Error(), "neither a Kubernetes object") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := read(t, nodeList+podLog[:60]); !errors.Is(err, errLogCutShort) {
		t.Errorf("got %v", err)
	}
	if _, err := read(t, nodeList+podLog+"{,"); err == nil || !strings.Contains(err.Error(), "line 6") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedFileInAFolderMakesItsKindUnknown(t *testing.T) {
	for name, damaged := range map[string]string{
		"b/pods.json": podList[:len(podList)/2], "c/pods.json": podList[:60], "d/pods.yaml": "items:\n- kind: Pod\n  metadata: {name: [\n",
	} {
		s, err := Dump{Paths: []string{tree{"nodes.json": nodeList, "a/pods.json": podList, name: damaged}.save(t)}, Complete: true}.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if why := fmt.Sprint(s.Missing(Pods)); !strings.Contains(why, filepath.FromSlash(name)) || len(s.Pods) > 0 || len(s.Withheld()) != 1 {
			t.Errorf("%s: %d pods, missing: %s", name, len(s.Pods), why)
		}
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	whole, deep := gzipped(bundle.tar()), podList
	for range maxLayers + 1 {
		deep = gzipped(deep)
	}
	padded := nodeList + strings.Repeat(" ", 1<<20)
	for name, c := range map[string]struct{ content, says string }{
		"cut short":         {whole[:len(whole)/2], "cut short"},
		"without its end":   {whole[:len(whole)-4], "cut short"},
		"a wrong checksum":  {whole[:len(whole)-8] + "\x00\x00\x00\x00" + whole[len(whole)-4:], "checksum"},
		"too deep":          {deep, "layers deep"},
		"too large":         {gzipped(padded), "over the limit of 16 GiB"},
		"too large, in tar": {gzipped(tree{"a.log": padded}.tar()), "over the limit"},
		"too large, in zip": {tree{"a.json": padded}.zip(), "over the limit"},
		"nothing of use":    {tree{"README": "hello"}.tar(), "no object of a kind"},
	} {
		path := filepath.Join(tree{"dump": c.content}.save(t), "dump")
		if _, err := (Dump{Paths: []string{path}}).read(t.Context(), 1<<19); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want %q", name, err, c.says)
		}
	}
}

func TestADumpOfSomeNamespacesIsPartial(t *testing.T) {
	system := strings.ReplaceAll(podList, `"n"`, `"kube-system"`)
	for name, c := range map[string]struct {
		text    string
		partial bool
	}{
		"cluster-info dump":                  {system + noPods, true},
		"with --all-namespaces":              {noPods + noPods + noPods + system + podList, false},
		"a namespace whose pods are missing": {noPods + noPods + noPods + system + `{"kind": "Namespace", "metadata": {"name": "n"}}`, true},
		"the API's list of all pods":         {strings.Replace(podList, `"n"`, `"m"`, 1), false},
		"kubectl get":                        {jsonList, false},
	} {
		if s, err := read(t, c.text); err != nil || (s.Partial != nil) != c.partial {
			t.Errorf("%s: partial is %v, %v", name, s.Partial, err)
		}
	}
}

func TestACopiedDumpIsDatedByItsContent(t *testing.T) {
	node := `{"kind": "Node", "metadata": {"name": "x"}, "status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`
	for age, copied := range map[time.Duration]bool{time.Minute: false, 48 * time.Hour: true} {
		beat := time.Now().Add(-age).Truncate(time.Second)
		if s, err := read(t, fmt.Sprintf(node, beat.Format(time.RFC3339))); err != nil || s.Time.Equal(beat) != copied {
			t.Errorf("a heartbeat %s old gives the time %s, %v", age, s.Time, err)
		}
	}
}
