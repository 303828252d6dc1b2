package report

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// sample has text in every place that a patch, a log or a cluster can fill.
func sample(text string, report conformance.Report) evidence.Image {
	series := &scenario.Series{Name: text, Samples: []scenario.Sample{{Value: 6, Want: 1}, {Seconds: 40, Value: 1, Want: 1}}}
	row := verify.Row{
		Scenario: text, Kind: scenario.Proof, Claim: text,
		Stock: verify.Outcome{Measured: text, Series: series}, Patched: verify.Outcome{Passed: true, Measured: text, Series: series},
	}
	image := evidence.Image{Evidence: evidence.Evidence{
		Component:   build.APIServer,
		Proofs:      []evidence.Proofs{{Platform: build.Host, Required: []string{text}, UnitTests: true, Results: []evidence.Result{{Row: row}}}},
		Conformance: evidence.Runs{{Report: report, Platform: build.Host, Time: time.Unix(1, 0)}},
	}}
	image.Component, image.Version, image.Platforms = build.APIServer, text, []build.Platform{build.Host}
	image.Patches = []patches.Patch{{Name: text, Subject: text, Risk: text, OffSwitch: text, Upstream: []string{text}}}
	return image
}

func render(t *testing.T, images ...evidence.Image) string {
	t.Helper()
	html, err := Request{}.HTML(images, nil)
	if err != nil {
		t.Fatal(err)
	}
	return string(html)
}

func TestTextStaysTextAndNothingIsLoaded(t *testing.T) {
	const text = `"></pre></svg></title><script src=x>&amp;`
	image := sample(text, conformance.Report{Cluster: text, Version: text, Focus: text,
		Tests: []conformance.Test{{Name: text, Outcome: conformance.Regression, Cause: text}}})
	image.Evidence.Proofs[0].Results[0].Patched.Error = text
	html := render(t, image)
	if found := regexp.MustCompile(`<script|<link|<img|<a |url\(|@import|"></pre>`).FindString(html); found != "" {
		t.Errorf("the page has %s", found)
	}
	for _, want := range []string{"<pre>could not run on patched: &#34;&gt;&lt;/pre&gt;", "&amp;amp;", "Do not run them", "our regression"} {
		if !strings.Contains(html, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestThePageClaimsNoMoreThanItsEvidence(t *testing.T) {
	passed := conformance.Test{Outcome: conformance.Passed}
	for name, c := range map[string]struct {
		report               conformance.Report
		conformant, complete bool
	}{
		"all passed": {conformance.Report{Tests: []conformance.Test{passed}}, true, true},
		"stand-ins":  {conformance.Report{Tests: []conformance.Test{passed}, StandIns: true}, false, true},
		"a limit":    {conformance.Report{Tests: []conformance.Test{passed, passed, {Outcome: conformance.Limit, Name: "b"}}}, false, false},
		"a slice":    {conformance.Report{Tests: []conformance.Test{passed, {Outcome: conformance.NotRun}}, Focus: "a"}, false, false},
		"no test":    {conformance.Report{}, false, false},
	} {
		html := strings.ToLower(render(t, sample("a", c.report), sample("a", c.report)))
		if strings.Contains(html, "conformant") != c.conformant || strings.Contains(html, "evidence is complete") != c.complete {
			t.Errorf("%s: want conformant %v and complete %v in\n%s", name, c.conformant, c.complete, html)
		}
		if n := strings.Count(html, "<figure>"); n != 1 {
			t.Errorf("%s: two images that share a result have %d plots", name, n)
		}
	}
}

func TestTheCommandToReproduceNamesTheKit(t *testing.T) {
	for kit, want := range map[string]string{attest.KitBuiltIn: "--kit built-in", attest.KitFolder: `--kit "$KIT"`, "": `--kit "$KIT"`} {
		image := sample("a", conformance.Report{})
		if image.Kit = kit; !strings.Contains(render(t, image), "\nkubecarry images reproduce $IMAGE "+want+"</pre>") {
			t.Errorf("the page of the kit %q lacks %s", kit, want)
		}
	}
}

func TestBothSidesArePlottedOnOneScale(t *testing.T) {
	side := func(samples ...scenario.Sample) verify.Outcome {
		return verify.Outcome{Series: &scenario.Series{Samples: samples}}
	}
	stock := side(scenario.Sample{Value: 6, Want: 1}, scenario.Sample{Seconds: 75, Value: 6, Want: 1})
	p := newPlot(verify.Row{Stock: stock, Patched: side(scenario.Sample{Value: 6, Want: 1}, scenario.Sample{Seconds: 40, Value: 1, Want: 1})})
	if got, want := p.Panels[0].Value+" | "+p.Panels[1].Value, "0.0,0.0 281.2,0.0 | 0.0,0.0 150.0,75.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	p = newPlot(verify.Row{Stock: stock, Patched: side(scenario.Sample{Value: 205, Want: 200}, scenario.Sample{Seconds: 40, Value: 300, Want: 300})})
	if got, want := p.Panels[1].Value, "0.0,0.0 150.0,90.0"; got != want || !strings.Contains(p.Quantity, "above") {
		t.Errorf("a small excess gave %s as %q, want %s", got, p.Quantity, want)
	}
}
