package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubecarry/kubecarry/internal/app/cli"
	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/stage/verify/kwok"
	"github.com/kubecarry/kubecarry/verify/etcd"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"kubecarry":             runKubecarry,
		"pass-scenarios":        passScenarios,
		"sigstore-kms-file-kms": kmsPlugin,
	})
}

// runKubecarry takes its curated patches from the kit $CURATED, if a script names one: the real ones do not fit the
// made-up Kubernetes.
func runKubecarry() {
	if dir := os.Getenv("CURATED"); dir != "" {
		kit.Curated = ok(kit.Open(dir))
	}
	os.Exit(cli.Main(os.Args[1:]))
}

func TestScripts(t *testing.T) {
	runScripts(t, "testdata/script", nil)
}

func runScripts(t *testing.T, dir string, env []string) {
	world := newWorld(t)
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			vars, err := world.enter(e.WorkDir)
			e.Vars = append(append(e.Vars, vars...), env...)
			e.Setenv("TUF_MIRROR", "http://127.0.0.1:1") // or cosign v2 asks a public host for its trust root
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"etcd":        cachedEtcd,
			"exits":       exits,
			"govulncheck": world.govulncheck,
			"inspect":     inspect,
			"keypair":     keypair,
			"move":        move,
			"page":        page,
			"registry":    registryCommand,
			"serve":       serve,
			"snapshot":    snapshot,
			"replace":     replace,
			"tamper":      tamper,
			"windows":     windows,
			"workflow":    workflow,
		},
	})
}

// world is the made-up Kubernetes, and a kit that pins it.
type world struct {
	proxy, kit string
	tools      string // a cache that the scripts share
	goEnv      map[string]string
}

func newWorld(t *testing.T) world {
	t.Helper()
	w := world{proxy: t.TempDir(), kit: t.TempDir(), tools: t.TempDir(), goEnv: map[string]string{}}
	names := []string{"GOCACHE", "GOROOT", "GOVERSION"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	must(t, err)
	for i, value := range strings.SplitN(strings.TrimSpace(string(out)), "\n", len(names)) {
		w.goEnv[names[i]] = value
	}
	writeKit(t, w.kit, w.toolchain(), writeProxy(t, w.proxy))
	return w
}

func (w world) toolchain() string { return strings.Fields(w.goEnv["GOVERSION"])[0] }

// enter copies the kit into dir, and returns an environment in which only the Go cache is shared.
func (w world) enter(dir string) ([]string, error) {
	self, err := exec.LookPath("kubecarry")
	if err != nil {
		return nil, err
	}
	// Otherwise the go command starts a process that outlives it, and writes here while the test's folder is being removed.
	noTelemetry := fstest.MapFS{"home/config/go/telemetry/mode": {Data: []byte("off")}}
	if err := os.CopyFS(dir, noTelemetry); err != nil {
		return nil, err
	}
	return []string{
		"HOME=" + filepath.Join(dir, "home"),
		"XDG_CONFIG_HOME=" + filepath.Join(dir, "home", "config"),
		"KUBECARRY_CACHE=" + filepath.Join(dir, "cache"),
		"KUBECARRY_ONLY=" + filepath.Dir(self), // a PATH with no go and no git
		"PATH=" + filepath.Join(w.goEnv["GOROOT"], "bin") + ":" + os.Getenv("PATH"),
		"GIT_AUTHOR_NAME=user", "GIT_AUTHOR_EMAIL=user@example.com", "GIT_COMMITTER_NAME=user", "GIT_COMMITTER_EMAIL=user@example.com",
		"FIXES=" + ok(filepath.Abs("testdata/fixes")),
		"KUBECARRY_VULNDB=" + ok(filepath.Abs("testdata/advisories")),
		"REPOSITORY=" + ok(filepath.Abs("..")),
		"GOARCH=" + runtime.GOARCH,
		"GOCACHE=" + w.goEnv["GOCACHE"],
		"GOROOT=" + w.goEnv["GOROOT"],
		"GOMODCACHE=" + filepath.Join(dir, "modules"),
		"GOPROXY=file://" + w.proxy,
		"GOSUMDB=off",
	}, os.CopyFS(filepath.Join(dir, "kit"), os.DirFS(w.kit))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exits CODE PROGRAM ARG... runs a program that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	var failure *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &failure) || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// replace FILE OLD NEW edits a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, args[1], args[2], 1)), 0o666))
}

// windows FILE... saves files again with a byte order mark, CRLF and no last line end.
func windows(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		text := "\uFEFF" + strings.ReplaceAll(strings.TrimSuffix(ts.ReadFile(name), "\n"), "\n", "\r\n")
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o666))
	}
}

// etcd puts empty folders for etcd and kwok in the cache, for scripts that start no control plane.
func cachedEtcd(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(os.MkdirAll(etcd.Dir(ts.Getenv("KUBECARRY_CACHE")), 0o777))
	ts.Check(os.MkdirAll(kwok.Dir(ts.Getenv("KUBECARRY_CACHE")), 0o777))
}
