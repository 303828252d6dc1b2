package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/zip"
)

// writeProxy lays testdata/modules out as a module proxy, and returns the lines for a go.sum of those at its top.
// Each in unpinned/ is another version of one of them.
func writeProxy(t *testing.T, proxy string) (sums string) {
	t.Helper()
	pinned, versions := map[string][]txtar.File{}, map[string]string{}
	for _, name := range slices.Concat(ok(filepath.Glob("testdata/modules/*.txtar")), ok(filepath.Glob("testdata/modules/unpinned/*.txtar"))) {
		path, version, _ := strings.Cut(strings.TrimSuffix(filepath.Base(name), ".txtar"), "@")
		m := module.Version{Path: strings.ReplaceAll(path, "_", "/"), Version: version}
		files := ok(txtar.ParseFile(name)).Files
		if strings.Contains(name, "unpinned") {
			writeModule(t, proxy, m, slices.Concat(pinned[m.Path], files))
		} else {
			pinned[m.Path], sums = files, sums+writeModule(t, proxy, m, files)
		}
		versions[m.Path] += version + "\n"
		write(t, filepath.Join(proxy, m.Path, "@v", "list"), versions[m.Path])
	}
	return sums
}

func writeModule(t *testing.T, proxy string, m module.Version, files []txtar.File) (sums string) {
	t.Helper()
	dir := t.TempDir()
	for _, file := range files {
		if write(t, filepath.Join(dir, file.Name), string(file.Data)); len(file.Data) == 0 {
			must(t, os.Remove(filepath.Join(dir, file.Name)))
		}
	}
	var zipped bytes.Buffer
	must(t, zip.CreateFromDir(&zipped, m, dir))
	stem := filepath.Join(proxy, m.Path, "@v", m.Version)
	write(t, stem+".zip", zipped.String())
	write(t, stem+".mod", string(ok(os.ReadFile(filepath.Join(dir, "go.mod")))))
	write(t, stem+".info", fmt.Sprintf(`{"Version": %q, "Time": "2026-11-25T10:39:40Z"}`, m.Version))

	modHash := ok(dirhash.Hash1([]string{"go.mod"}, func(string) (io.ReadCloser, error) { return os.Open(stem + ".mod") }))
	return fmt.Sprintf("%[1]s %[2]s %[3]s\n%[1]s %[2]s/go.mod %[4]s\n", m.Path, m.Version, ok(dirhash.HashZip(stem+".zip", dirhash.Hash1)), modHash)
}

func writeKit(t *testing.T, kit, toolchain, sums string) {
	t.Helper()
	must(t, os.CopyFS(kit, os.DirFS("testdata/kit")))
	dir := filepath.Join(kit, "upstream", "1.37")
	write(t, filepath.Join(dir, "lock.yaml"), `format: 1
label: carry
revision: 1
toolchain: `+toolchain+`
sources:
  - {name: kubernetes, version: v1.37.3, date: 2026-11-25T10:39:40Z}
  - {name: cloud-provider-aws, version: v1.37.0, date: 2026-09-01T00:00:00Z}
  - {name: cloud-provider-openstack, version: v1.36.0, date: 2026-05-01T00:00:00Z}
`)
	for source, staging := range map[string]string{
		"kubernetes":               "k8s.io/component-base v0.37.3",
		"cloud-provider-aws":       "k8s.io/cloud-provider v0.37.0",
		"cloud-provider-openstack": "k8s.io/cloud-provider v0.37.0",
	} {
		write(t, filepath.Join(dir, source+".mod"), "require (\n\t"+staging+"\n)\n")
		write(t, filepath.Join(dir, source+".sum"), sums)
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o777))
	must(t, os.WriteFile(name, []byte(text), 0o666))
}
