// Package report writes what is signed about a release as one HTML page: a change request.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify/conformance"
)

// Generator is in the head of every report.
const Generator = `<meta name="generator" content="kubecarry report, format 1">`

//go:embed report.html
var source string

//go:embed change.html
var changeSource string

var layout = template.Must(template.New("report").Funcs(template.FuncMap{
	"join": func(words []string) string { return strings.Join(words, ", ") },
	"tag":  images.Tag,
	"when": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") },
	"took": func(seconds float64) time.Duration { return time.Duration(seconds) * time.Second },
	"problem": func(r evidence.Result) string {
		_, problem := r.Judge()
		return problem
	},
	"names":  func(digests map[string]string) []string { return slices.Sorted(maps.Keys(digests)) },
	"plots":  plots,
	"causes": causes,
	"charts": charts,
}).Parse(source + strings.TrimSpace(changeSource)))

// page is what the template shows. All of it comes from signed statements, or has a hash that does.
type page struct {
	Images    []evidence.Image
	PublicKey string

	Failures, Gaps  []string
	Patches         []patch
	Since           *since
	RollOut, GoBack []step
	Proofs          []evidence.Proofs
	Runs            []run
	Advisories      advisories

	Generator                   template.HTML
	VerifyType, ConformanceType string
	BuiltInKit                  string
}

// run is a run of the conformance suite, and the images that it is evidence for.
type run struct {
	evidence.Run
	Components []string
}

// Request is what a report needs besides the images. All of it is optional.
type Request struct {
	Texts      map[string]patches.Patch // by hash
	Earlier    []evidence.Image         // verified images of the revision that these replace
	EarlierKey string                   // the file of the key that signed those, if it is another
	PushFlags  []string                 // that images push needs to find the release
	Registry   string                   // REGISTRY/PREFIX, for the commands
	Bundle     string                   // the file that the images are in, if not a built release
}

// HTML is the report of one or more images, which were verified with the public key.
func (r Request) HTML(verified []evidence.Image, publicKey []byte) ([]byte, error) {
	p := page{
		Images: verified, PublicKey: string(publicKey), Advisories: advisoriesOf(verified),
		Generator: Generator, VerifyType: evidence.VerifyType, ConformanceType: evidence.ConformanceType, BuiltInKit: attest.KitBuiltIn,
	}
	var all []evidence.Evidence
	var platforms []build.Platform
	for _, image := range verified {
		p.add(image)
		all, platforms = append(all, image.Evidence), image.Platforms
	}
	p.Failures, p.Gaps = evidence.Assess(all, platforms)
	p.Since = compare(r.Earlier, verified)
	for i, one := range p.Patches {
		p.Patches[i].read(r.Texts[one.SHA256])
		p.Patches[i].Unchanged = p.Since != nil && slices.Contains(p.Since.Unchanged, one.Name)
	}
	// Each diff is against the patches before it.
	var applied []string
	for _, image := range verified {
		for _, one := range image.Applied {
			applied = appendNew(applied, one.File)
		}
	}
	slices.SortStableFunc(p.Patches, func(a, b patch) int { return slices.Index(applied, a.File) - slices.Index(applied, b.File) })
	p.RollOut, p.GoBack = r.steps(verified)
	var out bytes.Buffer
	if err := layout.Execute(&out, p); err != nil {
		return nil, fmt.Errorf("writing the report: %w", err)
	}
	return out.Bytes(), nil
}

// add takes in what no earlier image had: those of the control plane share their patches and their evidence.
func (p *page) add(image evidence.Image) {
	for _, signed := range image.Patches {
		i := slices.IndexFunc(p.Patches, func(listed patch) bool { return listed.File == signed.File })
		if i < 0 {
			i, p.Patches = len(p.Patches), append(p.Patches, patch{Patch: signed})
		}
		p.Patches[i].Components = appendNew(p.Patches[i].Components, image.Component)
	}
	for _, proofs := range image.Evidence.Proofs {
		if !slices.ContainsFunc(p.Proofs, func(listed evidence.Proofs) bool {
			return listed.Platform == proofs.Platform && maps.Equal(listed.Images, proofs.Images)
		}) {
			p.Proofs = append(p.Proofs, proofs)
		}
	}
	for _, r := range image.Evidence.Conformance {
		i := slices.IndexFunc(p.Runs, func(listed run) bool { return listed.Time.Equal(r.Time) })
		if i < 0 {
			i, p.Runs = len(p.Runs), append(p.Runs, run{Run: r})
		}
		p.Runs[i].Components = append(p.Runs[i].Components, image.Component)
	}
}

// cause is the tests that did not pass for one reason.
type cause struct {
	Outcome string
	Bad     bool
	Text    string
	Tests   []string
}

// causes lists the worst first.
func causes(r run) []cause {
	var all []cause
	for _, kind := range []struct {
		outcome conformance.Outcome
		cause
	}{
		{conformance.Regression, cause{Outcome: "our regression", Bad: true}},
		{conformance.Failed, cause{Outcome: "failed", Bad: true}},
		{conformance.Limit, cause{Outcome: "failed on stock too"}},
		{conformance.NotRun, cause{Outcome: "not run"}},
	} {
		for _, test := range r.Tests {
			if test.Outcome != kind.outcome {
				continue
			}
			i := slices.IndexFunc(all, func(c cause) bool { return c.Outcome == kind.Outcome && c.Text == test.Cause })
			if i < 0 {
				kind.Text = test.Cause
				i, all = len(all), append(all, kind.cause)
			}
			all[i].Tests = append(all[i].Tests, test.Name)
		}
	}
	return all
}
