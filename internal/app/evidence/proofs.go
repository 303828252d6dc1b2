package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Proofs is the predicate of VerifyType: the latest result of each scenario on the images of one source, which are
// the control plane's or one cloud's.
type Proofs struct {
	Format    int               `json:"format"`
	Platform  build.Platform    `json:"platform"`
	Images    map[string]string `json:"images"`    // the index digest of each component
	Required  []string          `json:"required"`  // every scenario but those about a patch that the images do not carry
	UnitTests bool              `json:"unitTests"` // they have run, and are among the results
	Results   []Result          `json:"results"`

	UnitTestsAt time.Time `json:"unitTestsAt,omitzero"` // when they last ran, even at an earlier Commit

	Commit     string            `json:"commit,omitempty"`     // of the source with its patches, whose messages and tests are in no digest
	Scripts    map[string]string `json:"scripts,omitempty"`    // the hash of each of the kit's own scenarios
	Unaffected []string          `json:"unaffected,omitempty"` // what verify --changed has left out. It is required all the same
}

// Result is a row of verify.
type Result struct {
	verify.Row
	Verdict verify.Verdict `json:"verdict"` // for policies; kubecarry judges the row again
	Time    time.Time      `json:"time"`
}

// OK reports whether the row shows what its kind promises.
func (r Result) OK() bool {
	verdict, _ := r.Judge()
	return verdict == verify.OK
}

// Unproven reports whether the row stands for a patch that nothing tests.
func (r Result) Unproven() bool { return r.Kind == verify.NoTests }

// Excused reports whether the result is the failure of a proof whose patch the images do not carry.
func (p Proofs) Excused(r Result) bool {
	return r.Kind == scenario.Proof && !r.OK() && !slices.Contains(p.Required, r.Scenario)
}

// Failed lists the results that speak against the images.
func (p Proofs) Failed() []Result {
	return slices.DeleteFunc(slices.Clone(p.Results), func(r Result) bool { return !p.failed(r) })
}

func (p Proofs) failed(r Result) bool { return !r.OK() && !r.Unproven() && !p.Excused(r) }

func (p Proofs) describe(r Result) string {
	_, problem := r.Judge()
	return fmt.Sprintf("%s on %s: %s", r.Scenario, p.Platform, firstLine(problem))
}

// Missing lists what a full run has, and no run has had.
func (p Proofs) Missing() []string {
	missing := slices.DeleteFunc(slices.Clone(p.Required), func(name string) bool { return p.find(name) >= 0 })
	if !p.UnitTests {
		missing = append(missing, curated.UnitTests)
	}
	return missing
}

// Ran counts the scenarios that ran the component's binary.
func (p Proofs) Ran(component string) int {
	return count(p.Results, func(r Result) bool { return slices.Contains(r.Ran, component) })
}

// Summary is the results in a line.
func (p Proofs) Summary() string {
	excused, unproven := count(p.Results, p.Excused), count(p.Results, Result.Unproven)
	line := fmt.Sprintf("%d of %d checks passed", count(p.Results, Result.OK), len(p.Results)-excused-unproven)
	if missing := p.Missing(); len(missing) > 0 {
		line = fmt.Sprintf("partial, %s, %d not run", line, len(missing))
		if n := count(missing, func(name string) bool { return slices.Contains(p.Unaffected, name) }); n > 0 {
			line += fmt.Sprintf(" (verify --changed left out %d, which the patches cannot affect)", n)
		}
	}
	if unproven > 0 {
		line += fmt.Sprintf(", %d unproven", unproven)
	}
	if excused > 0 {
		line += fmt.Sprintf(", besides %d failed proofs of patches that it does not carry", excused)
	}
	return line
}

func (p Proofs) find(name string) int {
	return slices.IndexFunc(p.Results, func(r Result) bool { return identity(r.Row) == name })
}

// identity tells one test from another. The name of a package's unit tests is short for the table, and in older
// evidence two packages may share one; its claim has the whole import path.
func identity(row verify.Row) string {
	if row.Kind == verify.Unit && row.Claim != "" {
		return row.Claim
	}
	return row.Scenario
}

// take adds a result. Only an earlier result of the same scenario gives way to it, and in a comparison, only its
// rounds of the same seeds: a seed that passes does not make up for one that failed.
func (p *Proofs) take(result Result) {
	i := p.find(identity(result.Row))
	if i < 0 {
		p.Results = append(p.Results, result)
		return
	}
	result.Row = result.After(p.Results[i].Row)
	result.Verdict, _ = result.Judge()
	p.Results[i] = result
}

// mergeProofs joins the attestations of each platform. A registry has one for each push.
func mergeProofs(all []Proofs) []Proofs {
	merged := []Proofs{}
	for _, p := range all {
		i := slices.IndexFunc(merged, func(m Proofs) bool { return m.Platform == p.Platform })
		if i < 0 {
			i, merged = len(merged), append(merged, Proofs{Format: evidenceFormat, Platform: p.Platform, Images: p.Images, Commit: p.Commit, Scripts: map[string]string{}})
		}
		m := &merged[i]
		m.UnitTests = m.UnitTests || p.UnitTests
		if p.UnitTestsAt.After(m.UnitTestsAt) {
			m.UnitTestsAt = p.UnitTestsAt
		}
		m.Unaffected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.Unaffected, p.Unaffected))))
		for name, hash := range p.Scripts {
			m.Scripts[name] = cmp.Or(m.Scripts[name], hash)
		}
		for _, name := range p.Required {
			if !slices.Contains(m.Required, name) {
				m.Required = append(m.Required, name)
			}
		}
		for _, result := range p.Results {
			if at := m.find(identity(result.Row)); at < 0 || result.Time.After(m.Results[at].Time) {
				m.take(result)
			}
		}
	}
	return merged
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
