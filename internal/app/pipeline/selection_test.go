package pipeline

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

func TestWhatAChangeCanAffect(t *testing.T) {
	sample := []string{"own", "quota-limit", "anti-affinity-room", "doctor-scale-down", "ordinary-cluster", "aws-other-types"}
	all := append(curated.Scenarios(), scenario.Scenario{Name: "own"})
	imported := func(controllers []string) (folders []string, _ error) {
		for _, name := range append([]string{"util/node"}, controllers...) {
			folders = append(folders, controllersFolder+name)
		}
		return folders, nil
	}
	manager := func(files ...string) change {
		return change{components: []string{build.ControllerManager}, controllers: onlyControllers(files)}
	}
	const everyController = "own quota-limit doctor-scale-down ordinary-cluster"
	for _, c := range []struct {
		change
		want string
	}{
		{change{components: []string{"kubelet"}}, ""},
		{change{proofs: []string{"quota-limit"}}, "quota-limit"},
		{change{components: []string{build.APIServer}}, strings.Join(sample, " ")},
		{change{components: []string{build.Scheduler}}, "own anti-affinity-room doctor-scale-down ordinary-cluster"},
		{change{clouds: []string{"aws"}}, "aws-other-types"},
		{manager("pkg/controller/job/job.go", "test/e2e/job.go", "cmd/a_test.go"), "own ordinary-cluster"},
		{manager("pkg/controller/deployment/sync.go"), "own doctor-scale-down ordinary-cluster"},
		{manager("pkg/controller/util/node/node.go"), everyController},
		{manager("pkg/controller/controller_utils.go"), everyController},
		{manager("pkg/controller/job/job.go", "go.work"), everyController},
	} {
		got := slices.DeleteFunc(slices.Clone(sample), func(name string) bool {
			is, err := affected(all[slices.IndexFunc(all, func(s scenario.Scenario) bool { return s.Name == name })], []change{c.change}, imported)
			return !is || err != nil
		})
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v affects %v, want %s", c.change, got, c.want)
		}
	}
}

func TestStockRunsAgainUnlessAllIsTheSame(t *testing.T) {
	dir, stockRuns, fixed := t.TempDir(), 0, true
	proof := scenario.Scenario{Name: "fault", Kind: scenario.Proof, Busy: true, Run: func(_ context.Context, env *scenario.Env) (scenario.Result, error) {
		if env.Binary("tool") == "old" {
			stockRuns++
		}
		return scenario.Result{Passed: fixed && env.Binary("tool") == "new", Measured: env.Binary("tool")}, nil
	}}
	expect := func(what, digest string, reused bool) {
		t.Helper()
		kept, err := newStockResults(dir, Prepared{Stock: images.Release{Images: []images.Reference{{Component: build.APIServer, Digest: digest}}}})
		if err != nil {
			t.Fatal(err)
		}
		all, before := []scenario.Scenario{proof}, stockRuns
		rows, err := verify.Run(t.Context(), all, verify.Options{
			Stock: controlplane.Binaries{"tool": "old"}, Patched: controlplane.Binaries{"tool": "new"}, Logs: t.TempDir(), StockResults: kept.find(all)})
		if err != nil || kept.keep(all, rows) != nil {
			t.Fatal(err)
		}
		if stock := rows[0].Stock; (stockRuns == before) != reused || strings.Contains(stock.String(), "reused") != reused || stock.Measured != "old" {
			t.Errorf("%s: stock ran %d times and gave %s, want reused %t", what, stockRuns-before, stock, reused)
		}
	}
	expect("at first", "a", false)
	expect("again", "a", true)
	expect("another image", "b", false)
	proof.SHA256 = "edited"
	expect("another script", "a", false)
	fixed = false
	expect("patched fails", "a", true)
	expect("after a failure", "a", false)
	expect("after a failure on both sides", "a", false)
}
