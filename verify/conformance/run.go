package conformance

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kubecarry/kubecarry/internal/progress"
)

// Run is a run of the suite, wherever that is.
type Run struct {
	Suite    Suite
	Dir      string // a folder of its own, by its absolute path, which a later run goes on from
	Parallel int
	Restart  bool // forget a run that was interrupted
	Progress progress.Func
}

// Results is the folder that a finished run leaves its report and logs in.
func (r Run) Results() string { return filepath.Join(r.Dir, "results") }

// target is a cluster, as the suite reaches it.
type target struct {
	command    func(ctx context.Context, name string, args ...string) *exec.Cmd
	kubeconfig string
	env        []string
}

// begin opens the journal of the run that will give this report. More names what else the results depend on.
func (r Run) begin(report Report, more ...any) (*journal, error) {
	j, err := openJournal(r.Results(), append(more, report, r.Suite.Focus, r.Suite.Binary), r.Restart)
	if err == nil && len(j.Results[firstTry]) > 0 {
		r.Progress.Note("continuing the run that was interrupted after %d tests; --restart starts from the beginning", len(j.Results[firstTry]))
	}
	return j, err
}

// finish accounts for every test. The next run begins anew.
func (r Run) finish(j *journal, report Report, excluded map[string]string) (Report, error) {
	report.Format, report.Focus, report.Seconds = reportFormat, r.Suite.Focus, j.Seconds
	for _, name := range r.Suite.Tests {
		test := j.verdict(name)
		if test.Outcome == "" {
			test = Test{Name: name, Outcome: NotRun, Cause: cmp.Or(excluded[name], OutsideFocus)}
		}
		report.Tests = append(report.Tests, test)
	}
	if err := completeJUnit(filepath.Join(j.dir, JUnitFile), j.Results[firstTry]); err != nil {
		return report, err
	}
	if err := report.Write(j.dir); err != nil {
		return report, err
	}
	return report, os.RemoveAll(j.file())
}

// OutsideFocus is the cause of a test that was not asked for.
const OutsideFocus = "outside the focus"

func without(tests []string, excluded map[string]string) []string {
	return slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return excluded[name] != "" })
}
