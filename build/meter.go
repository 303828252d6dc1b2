package build

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// A package costs about as much to compile as its source plus this many bytes: most of a small one's time
// goes to reading its imports.
const packageOverhead = 60 << 10

// meter turns the package names that `go build -v` prints into progress.
type meter struct {
	report      progress.Func
	subject     string
	waiting     map[string]int64 // the cost of each package not yet started
	total       int
	spent, left int64
}

// newMeter asks the go command which packages the Go cache lacks.
func newMeter(ctx context.Context, tool gotool.Go, dir string, packages []string, report progress.Func, subject string) (*meter, error) {
	m := &meter{report: report, subject: subject, waiting: map[string]int64{}}
	if report == nil {
		return m, nil
	}
	report.Stage("compiling %s", subject)
	// Unless it is asked for EmbedFiles, go list leaves them out of its hashes and calls half of the tree stale.
	list := []string{"list", "-e", "-deps", "-buildvcs=false", "-json=ImportPath,Name,Dir,GoFiles,EmbedFiles,Stale"}
	out, err := tool.Run(ctx, dir, slices.Concat(list, Flags(), packages)...)
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var pkg struct {
			ImportPath, Name, Dir string
			GoFiles               []string
			Stale                 bool
		}
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		// A main package is always stale, as nothing is installed, but compiles in no time.
		if pkg.Stale && pkg.Name != "main" {
			m.waiting[pkg.ImportPath] = packageOverhead + size(pkg.Dir, pkg.GoFiles)
			m.left += m.waiting[pkg.ImportPath]
		}
	}
	m.total = len(m.waiting)
	return m, nil
}

func size(dir string, files []string) (total int64) {
	for _, name := range files {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

// run runs `go build -v`. Its error holds what the command said besides package names.
func (m *meter) run(cmd *exec.Cmd) error {
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	start := time.Now()
	if m.total == 0 {
		m.report.Stage("linking %s", m.subject)
	}
	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if line := lines.Text(); strings.ContainsAny(line, " \t") {
			said.WriteString(line + "\n")
		} else {
			m.count(line, time.Since(start))
		}
	}
	_, _ = io.Copy(&said, stderr) // a line too long to scan must not block the command
	if err := cmd.Wait(); err != nil {
		return child.Failed(cmd, said.String(), err)
	}
	return nil
}

func (m *meter) count(pkg string, elapsed time.Duration) {
	cost, expected := m.waiting[pkg]
	if !expected {
		return
	}
	delete(m.waiting, pkg)
	m.spent, m.left = m.spent+cost, m.left-cost
	event := progress.Event{Stage: "compiling " + m.subject, Done: m.total - len(m.waiting), Total: m.total, Unit: "packages"}
	if elapsed > 5*time.Second && m.spent > m.left/50 { // the first few say little
		event.Left = time.Duration(float64(elapsed) * float64(m.left) / float64(m.spent))
	}
	m.report.Send(event)
	if len(m.waiting) == 0 {
		m.report.Stage("linking %s", m.subject)
	}
}
