//go:build slow

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/verify/cluster"
)

// The page is run on the last commit, with three real nodes. With -v it prints the whole output of each step.
func TestWalkthrough(t *testing.T) {
	c, dir := startStockCluster(t), t.TempDir()
	places := strings.NewReplacer("https://github.com/kubecarry/kubecarry", ok(filepath.Abs(".."))+" kubecarry", "registry.example.com", cluster.Registry)
	goEnv := strings.TrimSpace(string(ok(exec.Command("go", "env", "GOENV").Output())))
	env := append(os.Environ(), "KUBECONFIG="+c.kubeconfig, "XDG_CONFIG_HOME="+t.TempDir(), "GOENV="+goEnv)

	var printed []byte
	for _, block := range fenced.FindAllStringSubmatch(string(ok(os.ReadFile("../docs/walkthrough.md"))), -1) {
		text := places.Replace(block[2])
		if block[1] == "text" {
			if !shownAs(text).Match(printed) {
				t.Errorf("the output is not as the page shows it:\n%s", text)
			}
			continue
		}
		cmd := c.Nodes[0].NetworkCommand(t.Context(), "sh", "-ec", text)
		cmd.Dir, cmd.Env = dir, env
		var err error
		printed, err = cmd.CombinedOutput()
		t.Logf("$ %s%s", text, printed)
		must(t, err)
		if _, folder, moved := strings.Cut(text, "\ncd "); moved {
			dir = filepath.Join(dir, strings.TrimSpace(folder))
		}
		if strings.Contains(text, "cluster swap") {
			c.checkVersions(c.release.Version, swap.Components...)
		}
	}
	c.checkVersions(c.release.Sources[0].Version, swap.Components...)
	c.checkBack()
}

// shownAs matches the output that a page shows. "..." stands for anything, and so does a number that is no part of a version.
func shownAs(text string) *regexp.Regexp {
	pieces := regexp.MustCompile(`v\d+\.\d+\.\d+\S*carry\.\d+|v\d+\.\d+\.\d+|\s*\.\.\.\s*|\s+|\d+(\.\d+)?|.`)
	return regexp.MustCompile("(?s)" + pieces.ReplaceAllStringFunc(text, func(piece string) string {
		switch trimmed := strings.TrimSpace(piece); {
		case trimmed == "...":
			return ".*"
		case trimmed == "":
			return `\s+`
		case '0' <= piece[0] && piece[0] <= '9':
			return `[\d.]+`
		}
		return regexp.QuoteMeta(piece)
	}))
}
