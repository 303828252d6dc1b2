//go:build slow

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/kubecarry/kubecarry/images"
)

// TestInstall installs the last commit. The modules that it requires come from the module cache: go mod download.
func TestInstall(t *testing.T) {
	m := module.Version{Path: "github.com/kubecarry/kubecarry", Version: "v0.0.1"}
	dir := t.TempDir()
	run := func(t *testing.T, env []string, program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	clone, proxy := filepath.Join(dir, "clone"), filepath.Join(dir, "proxy")
	run(t, nil, "git", "clone", "--quiet", "--no-tags", ok(filepath.Abs("..")), clone)
	run(t, nil, "git", "-C", clone, "tag", m.Version)
	var zipped bytes.Buffer
	must(t, zip.CreateFromVCS(&zipped, m, clone, m.Version, ""))
	versions := filepath.Join(proxy, m.Path, "@v")
	write(t, filepath.Join(versions, "list"), m.Version+"\n")
	write(t, filepath.Join(versions, m.Version+".zip"), zipped.String())
	write(t, filepath.Join(versions, m.Version+".info"), `{"Version": "`+m.Version+`"}`)
	write(t, filepath.Join(versions, m.Version+".mod"), string(ok(os.ReadFile(filepath.Join(clone, "go.mod")))))

	required := "file://" + filepath.Join(run(t, nil, "go", "env", "GOMODCACHE"), "cache", "download")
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
		run(t, env, "go", "install", m.String())
	}
	t.Run("made-up", func(t *testing.T) { runScripts(t, "testdata/install", []string{"INSTALLED=" + dir}) })

	t.Run("1.37", func(t *testing.T) {
		built := os.Getenv("KUBECARRY_BUILT")
		if built == "" {
			t.Skip("needs a built release: run it with scripts/slow-go-test.sh")
		}
		want := ok(images.ReadRelease(built)).Images
		config := []string{"GOENV=" + run(t, nil, "go", "env", "GOENV"), "XDG_CONFIG_HOME=" + filepath.Join(dir, "config")}
		for _, way := range []string{"zip", "git"} {
			home := filepath.Join(dir, way)
			run(t, append(config, "KUBECARRY_CACHE="+filepath.Join(home, "cache")), filepath.Join(home, "kubecarry"), "build", "--release", "1.37", "--out", home)
			got := ok(images.ReadRelease(filepath.Join(home, "1.37"))).Images
			if len(got) != 3 || slices.ContainsFunc(got, func(image images.Reference) bool { return !slices.Contains(want, image) }) {
				t.Errorf("installed from %s: got %v, but the clone built %v", way, got, want)
			}
			t.Log(way, got)
		}
	})
}
