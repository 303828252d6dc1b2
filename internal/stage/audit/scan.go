// Package audit holds Go programs against a vulnerability database, with govulncheck as the engine.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"go/version"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/audit/govulncheck"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vulndb"
)

// Scanner is an engine and its database.
type Scanner struct {
	Engine   govulncheck.Program
	DB       *vulndb.DB
	Progress progress.Func
}

// Scan finds the advisories that match the programs.
func (s Scanner) Scan(ctx context.Context, programs []Program) (Report, error) {
	report := Report{Engine: "govulncheck " + govulncheck.Version, Databases: s.DB.Origins, Subjects: []Subject{}, Findings: []Finding{}}
	err := s.withDB(programs, func(db string) error {
		for i, p := range programs {
			if i == 0 || programs[i-1].Component != p.Component { // an image may hold several programs
				s.Progress.Stage("auditing %s", p.Component)
			}
			if err := s.scan(ctx, db, p, &report); err != nil {
				return fmt.Errorf("auditing %s: %w", p.Component, err)
			}
		}
		return nil
	})
	slices.Sort(report.Unchecked)
	report.Unchecked = slices.Compact(report.Unchecked)
	return report, err
}

func (s Scanner) withDB(programs []Program, work func(dir string) error) error {
	dir, err := os.MkdirTemp("", "kubecarry-vulndb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var modules []string
	for _, p := range programs {
		modules = append(modules, p.modulePaths()...)
	}
	if err := s.DB.Export(dir, modules); err != nil {
		return err
	}
	return work(dir)
}

func (p Program) modulePaths() []string {
	return slices.Concat([]string{vulndb.Stdlib}, slices.Sorted(maps.Keys(p.Modules)), slices.Sorted(maps.Keys(p.Forks)))
}

func (s Scanner) scan(ctx context.Context, db string, p Program, report *Report) error {
	binary := govulncheck.Binary{GoVersion: p.Go, GOOS: "linux", GOARCH: p.Arch, Symbols: s.symbolsOf(p)}
	for _, path := range p.modulePaths() {
		known := cmp.Or(p.Modules[path], p.Forks[path])
		switch {
		case path == vulndb.Stdlib && version.IsValid(p.Go):
		case known != "":
			binary.Modules = append(binary.Modules, govulncheck.Module{Path: path, Version: known})
		case len(s.DB.About(path)) > 0:
			report.Unchecked = append(report.Unchecked, path)
		}
	}
	found, err := s.Engine.ScanBinary(ctx, db, binary)
	if err != nil {
		return err
	}
	// An image's own program comes last.
	report.Subjects = slices.DeleteFunc(report.Subjects, func(subject Subject) bool { return subject.Component == p.Component })
	report.Subjects = append(report.Subjects, Subject{Component: p.Component, Go: p.Go, Modules: slices.Sorted(maps.Keys(p.Modules))})
	for _, f := range found {
		if f.Package == "" {
			advisory := s.DB.Advisory(f.Advisory)
			report.Add(Finding{
				Advisory: f.Advisory, Aliases: advisory.Aliases, Summary: advisory.Summary,
				Module: f.Module, Found: display(f.Module, f.Version), Fixed: display(f.Module, f.Fixed),
				Components: map[string]Code{p.Component: p.codeOf(f, found)},
			})
		}
	}
	return nil
}

// display gives the standard library's versions as Go's.
func display(module, v string) string {
	if module == vulndb.Stdlib && v != "" {
		return "go" + strings.TrimPrefix(v, "v")
	}
	return v
}

// symbolsOf gives govulncheck each function that some advisory names, and a stand-in for the rest of each package.
// With all of them, an advisory about a whole module would yield a finding for each of a hundred thousand functions.
func (s Scanner) symbolsOf(p Program) (symbols []govulncheck.Symbol) {
	for pkg := range p.Functions {
		symbols = append(symbols, govulncheck.Symbol{Package: pkg, Name: "_"})
	}
	for _, module := range p.modulePaths() {
		for _, advisory := range s.DB.About(module) {
			for _, affected := range advisory.Affected {
				for _, pkg := range affected.Code.Packages {
					for _, name := range pkg.Symbols {
						if slices.Contains(p.Functions[pkg.Path], name) {
							symbols = append(symbols, govulncheck.Symbol{Package: pkg.Path, Name: name})
						}
					}
				}
			}
		}
	}
	return symbols
}

// codeOf reads the findings about packages and functions that go with one about a module.
func (p Program) codeOf(match govulncheck.Finding, found []govulncheck.Finding) Code {
	if len(p.Functions) == 0 || p.Forks[match.Module] != "" {
		return Unknown
	}
	code := Absent
	for _, f := range found {
		switch {
		case f.Advisory != match.Advisory || f.Package == "" || !p.mayHold(match, f.Package, found):
		case !p.Built:
			return Imported
		case f.Function != "":
			return Linked
		default:
			code = NotLinked
		}
	}
	return code
}

// mayHold is false only if the package belongs to another module that the same advisory matches.
// For a binary, govulncheck names any module whose path the package's starts with.
func (p Program) mayHold(match govulncheck.Finding, pkg string, found []govulncheck.Finding) bool {
	owner := vulndb.Stdlib
	for dir := pkg; dir != "." && owner == vulndb.Stdlib; dir = path.Dir(dir) {
		if _, is := p.Modules[dir]; is {
			owner = dir
		}
	}
	return owner == match.Module || !slices.ContainsFunc(found, func(f govulncheck.Finding) bool {
		return f.Advisory == match.Advisory && f.Package == "" && f.Module == owner
	})
}
