//go:build slow

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

// TestInstall installs the last commit. The modules that it requires come from the module cache: go mod download.
func TestInstall(t *testing.T) {
	m := module.Version{Path: "github.com/kubecarry/kubecarry", Version: "v0.0.1"}
	dir := t.TempDir()
	run := func(env []string, program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	clone, proxy := filepath.Join(dir, "clone"), filepath.Join(dir, "proxy")
	run(nil, "git", "clone", "--quiet", "--no-tags", ok(filepath.Abs("..")), clone)
	run(nil, "git", "-C", clone, "tag", m.Version)
	var zipped bytes.Buffer
	must(t, zip.CreateFromVCS(&zipped, m, clone, m.Version, ""))
	versions := filepath.Join(proxy, m.Path, "@v")
	write(t, filepath.Join(versions, "list"), m.Version+"\n")
	write(t, filepath.Join(versions, m.Version+".zip"), zipped.String())
	write(t, filepath.Join(versions, m.Version+".info"), `{"Version": "`+m.Version+`"}`)
	write(t, filepath.Join(versions, m.Version+".mod"), string(ok(os.ReadFile(filepath.Join(clone, "go.mod")))))

	required := "file://" + filepath.Join(run(nil, "go", "env", "GOMODCACHE"), "cache", "download")
	for way, env := range map[string][]string{
		"zip": {"GOPROXY=file://" + proxy + "," + required, "GOPRIVATE="},
		"git": {
			"GOPROXY=" + required, "GOPRIVATE=" + m.Path, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + m.Path,
		},
	} {
		// Each way has its own module cache. With -trimpath they still share what is compiled.
		env = append(env, "GOBIN="+filepath.Join(dir, way), "GOMODCACHE="+filepath.Join(dir, way, "modules"), "GOSUMDB=off",
			"CGO_ENABLED=0", "GOFLAGS=-modcacherw -trimpath -gcflags=all=-dwarf=false")
		run(env, "go", "install", m.String())
	}
	runScripts(t, "testdata/install", []string{"INSTALLED=" + dir})
}
