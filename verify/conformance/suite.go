package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/build/tools"
	"github.com/kubecarry/kubecarry/patches"
)

// Suite is upstream's, unmodified.
type Suite struct {
	Binary, Ginkgo, Kubectl string
	Tests                   []string // all of the conformance tests, sorted
	Focus                   string
	Chosen                  []string // by the focus
}

// BuildSuite compiles the suite from a stock tree.
func BuildSuite(ctx context.Context, stock patches.Applied, focus *regexp.Regexp, report progress.Func) (s Suite, err error) {
	if s.Tests, err = listTests(stock.Dir); err != nil {
		return s, err
	}
	if err := s.choose(focus); err != nil {
		return s, err
	}
	if s.Kubectl, err = BuildKubectl(ctx, stock, report); err != nil {
		return s, err
	}
	s.Ginkgo = filepath.Join(filepath.Dir(s.Kubectl), "ginkgo")
	s.Binary, err = tools.CompileTests(ctx, stock, "./test/e2e", report)
	return s, err
}

// BuildKubectl compiles kubectl from a stock tree, with the suite's runner beside it, and returns its path.
func BuildKubectl(ctx context.Context, stock patches.Applied, report progress.Func) (string, error) {
	dir, err := tools.CompilePrograms(ctx, stock, "suite", []string{"./cmd/kubectl", "github.com/onsi/ginkgo/v2/ginkgo"}, report)
	return filepath.Join(dir, "kubectl"), err
}

// listTests reads the list that the CNCF holds a submission against.
func listTests(tree string) ([]string, error) {
	text, err := os.ReadFile(filepath.Join(tree, "test/conformance/testdata/conformance.yaml"))
	if err != nil {
		return nil, err
	}
	var entries []struct{ Codename string }
	if err := yaml.Unmarshal(text, &entries); err != nil {
		return nil, fmt.Errorf("upstream's list of conformance tests: %w", err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Codename)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *Suite) choose(focus *regexp.Regexp) error {
	s.Chosen = slices.DeleteFunc(slices.Clone(s.Tests), func(name string) bool { return !focus.MatchString(name) })
	if len(s.Chosen) == 0 {
		return fmt.Errorf("the focus %s finds none of the %d conformance tests\n"+
			`It is a regular expression over names such as "[sig-apps] Job should ...", so write a bracket as \[.`, focus, len(s.Tests))
	}
	if len(s.Chosen) < len(s.Tests) {
		s.Focus = focus.String()
	}
	return nil
}
