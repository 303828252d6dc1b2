package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"github.com/kubecarry/kubecarry/internal/stage/verify/kwok"
	"github.com/kubecarry/kubecarry/verify/etcd"
)

type workflowFile struct {
	Env  map[string]string
	Jobs map[string]struct {
		Env      map[string]string
		Strategy struct{ Matrix struct{ Include string } }
		Steps    []struct {
			ID, Uses, Run, If string
			Env, With         map[string]string
		}
	}
}

var expression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)

// workflow KIT FILE JOB runs a job of a kit's workflow in a copy of the kit, with an empty KUBECARRY_CACHE.
// The script's variables hold what GitHub would: vars.NAME, secrets.NAME, and list for the matrix, which a job may set.
// Artifacts are in artifacts/.
func workflow(ts *testscript.TestScript, neg bool, args []string) {
	var file workflowFile
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(filepath.Join(args[0], ".github", "workflows", args[1]))), &file))
	matrix := []map[string]string{nil}
	if file.Jobs[args[2]].Strategy.Matrix.Include != "" {
		ts.Check(json.Unmarshal([]byte(ts.Getenv("list")), &matrix))
	}
	var err error
	for i := 0; i < len(matrix) && err == nil; i++ {
		err = runJob(ts, args[0], file, args[2], matrix[i])
	}
	if (err != nil) != neg {
		ts.Fatalf("the job %s ended with: %v", args[2], err)
	}
}

func runJob(ts *testscript.TestScript, kit string, file workflowFile, job string, matrix map[string]string) error {
	temp := ok(os.MkdirTemp(ts.MkAbs("."), job))
	workspace, cache := filepath.Join(temp, "workspace"), filepath.Join(temp, "cache")
	ts.Check(os.MkdirAll(etcd.Dir(cache), 0o777))
	ts.Check(os.MkdirAll(kwok.Dir(cache), 0o777))
	for _, dir := range ok(filepath.Glob(filepath.Join(ts.Getenv("KUBECARRY_CACHE"), "tools", "govulncheck-*"))) {
		ts.Check(os.Symlink(dir, filepath.Join(cache, "tools", filepath.Base(dir))))
	}
	expand := func(text string) string {
		return expression.ReplaceAllStringFunc(text, func(found string) string {
			switch name := expression.FindStringSubmatch(found)[1]; {
			case name == "github.job":
				return job
			case name == "runner.temp":
				return temp
			case strings.HasPrefix(name, "matrix."):
				return matrix[strings.TrimPrefix(name, "matrix.")]
			default:
				return ts.Getenv(name)
			}
		})
	}
	written := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(temp, name)) // a job need not write it
		return string(text)
	}
	var failure error
	built := false
	for _, step := range file.Jobs[job].Steps {
		runs := failure == nil && (step.If == "" || ts.Getenv(strings.TrimSuffix(step.If, " != ''")) != "")
		if step.If == "${{ !cancelled() && steps.build.outcome == 'success' }}" {
			runs = built
		}
		artifact := ts.MkAbs(filepath.Join("artifacts", expand(step.With["name"])))
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case !runs, action == "actions/setup-go":
		case action == "actions/checkout":
			ts.Check(os.CopyFS(workspace, os.DirFS(ts.MkAbs(kit))))
		case action == "actions/download-artifact":
			ts.Check(os.CopyFS(filepath.Join(workspace, step.With["path"]), os.DirFS(artifact)))
		case action == "actions/upload-artifact":
			ts.Check(os.MkdirAll(artifact, 0o777))
			for _, name := range strings.Fields(step.With["path"]) {
				ts.Check(os.Rename(filepath.Join(workspace, name), filepath.Join(artifact, name)))
			}
		case action != "":
			ts.Fatalf("there is no stand-in for %s", action)
		default:
			cmd := exec.Command("bash", "-eo", "pipefail", "-c", step.Run)
			cmd.Dir, cmd.Stdout, cmd.Stderr = workspace, ts.Stdout(), ts.Stderr()
			cmd.Env = []string{"RUNNER_TEMP=" + temp, "GITHUB_PATH=" + temp + "/path", "GITHUB_OUTPUT=" + temp + "/output",
				"KUBECARRY_CACHE=" + cache, "PATH=" + strings.ReplaceAll(written("path"), "\n", ":") + ts.Getenv("PATH")}
			for _, name := range strings.Fields("HOME XDG_CONFIG_HOME KUBECARRY_ONLY SSL_CERT_FILE GOCACHE GOMODCACHE GOPROXY GOSUMDB") {
				cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
			}
			for _, env := range []map[string]string{file.Env, file.Jobs[job].Env, step.Env} {
				for name, value := range env {
					cmd.Env = append(cmd.Env, name+"="+expand(value))
				}
			}
			if err := cmd.Run(); err != nil {
				failure = errors.Join(failure, fmt.Errorf("%w from: %s", err, step.Run))
			} else if step.ID == "build" {
				built = true
			}
		}
	}
	if name, value, found := strings.Cut(written("output"), "="); found {
		ts.Setenv(name, value)
	}
	return failure
}
