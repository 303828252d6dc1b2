package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/zip"
)

// writeProxy lays testdata/modules out as a module proxy, and returns the modules' lines for a go.sum.
func writeProxy(t *testing.T, proxy string) (sums string) {
	t.Helper()
	archives, err := filepath.Glob("testdata/modules/*.txtar")
	must(t, err)
	for _, name := range archives {
		path, version, _ := strings.Cut(strings.TrimSuffix(filepath.Base(name), ".txtar"), "@")
		m := module.Version{Path: strings.ReplaceAll(path, "_", "/"), Version: version}
		archive, err := txtar.ParseFile(name)
		must(t, err)
		files := t.TempDir()
		must(t, txtar.Write(archive, files))
		var zipped bytes.Buffer
		must(t, zip.CreateFromDir(&zipped, m, files))

		stem, goMod := filepath.Join(proxy, m.Path, "@v", version), archive.Files[0].Data
		write(t, stem+".zip", zipped.String())
		write(t, stem+".mod", string(goMod))
		write(t, stem+".info", fmt.Sprintf(`{"Version": %q}`, version))

		zipHash, err := dirhash.HashZip(stem+".zip", dirhash.Hash1)
		must(t, err)
		modHash, err := dirhash.Hash1([]string{"go.mod"}, func(string) (io.ReadCloser, error) { return os.Open(stem + ".mod") })
		must(t, err)
		sums += fmt.Sprintf("%[1]s %[2]s %[3]s\n%[1]s %[2]s/go.mod %[4]s\n", m.Path, version, zipHash, modHash)
	}
	return sums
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
