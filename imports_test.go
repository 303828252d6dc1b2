package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
)

const module = "github.com/kubecarry/kubecarry/"

// stages are in the order in which data flows. A package may import its own stage and earlier ones.
var stages = [][]string{
	{".github", "internal/child", "internal/disk", "internal/escape", "internal/format", "internal/git", "internal/gofile", "internal/gotool",
		"internal/progress", "internal/spelling", "internal/tarfile", "internal/textfile"},
	{"upstream"},
	{"patches", "internal/stage/patch"},
	{"build", "internal/stage/build"},
	{"images", "internal/stage/images"},
	{"internal/stage/audit"},
	{"internal/doctor"},
	{"verify", "internal/stage/verify"},
	{"internal/app/node"},
	{"internal/app/rollout"},
	{"internal/app/evidence", "internal/app/report", "internal/app/kit", "internal/app/cache"},
	{"internal/app/pipeline"},
	{"internal/app/cli"},
	{"e2e"},
}

func stageOf(t *testing.T, pkg string) int {
	stage := slices.IndexFunc(stages, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", module+folder+"/") })
	})
	if stage < 0 {
		t.Fatalf("%s belongs to no stage", pkg)
	}
	return stage
}

func TestImportsFlowFromEarlierStages(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		for _, imported := range words[1:] {
			if strings.HasPrefix(words[0], module) && strings.HasPrefix(imported, module) {
				checked++
				if stageOf(t, imported) > stageOf(t, words[0]) {
					t.Errorf("%s imports %s, of a later stage", words[0], imported)
				}
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no imports")
	}
}

// A replace line breaks `go install`, and k8s.io/kubernetes cannot be required without them.
func TestTheModuleCanBeInstalled(t *testing.T) {
	text, err := os.ReadFile("go.mod")
	if err != nil {
		t.Fatal(err)
	}
	file, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		t.Fatal(err)
	}
	if len(file.Replace) > 0 {
		t.Error("go.mod has a replace line")
	}
	if slices.ContainsFunc(file.Require, func(r *modfile.Require) bool { return r.Mod.Path == "k8s.io/kubernetes" }) {
		t.Error("go.mod requires k8s.io/kubernetes")
	}
}
