package report

import (
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify/conformance"
)

func request(t *testing.T, r Request, image evidence.Image, want, not []string) {
	t.Helper()
	html, err := r.HTML([]evidence.Image{image}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range want {
		if !strings.Contains(string(html), text) {
			t.Errorf("the page lacks %q", text)
		}
	}
	for _, text := range not {
		if strings.Contains(string(html), text) {
			t.Errorf("the page has %q", text)
		}
	}
}

func TestOnlyTheSignedTextIsShownAndItStaysText(t *testing.T) {
	p, err := patches.Parse("kubernetes/a.patch", []byte("Subject: A\n\n<script>why\n--- /dev/null\n+++ b/a.go\n@@ -0,0 +1 @@\n+</span></pre><img>\u202e\n"))
	if err != nil {
		t.Fatal(err)
	}
	image := sample("a", conformance.Report{})
	image.Patches = []patches.Patch{{Name: "a", SHA256: p.SHA256}}
	request(t, Request{Texts: map[string]patches.Patch{p.SHA256: p}}, image, []string{"&lt;script&gt;why", `&lt;img&gt;\u202e`}, []string{"<script", "<img", "\u202e"})
	image.Patches[0].SHA256 = "other"
	request(t, Request{Texts: map[string]patches.Patch{"other": p}}, image, []string{"are not shown"}, []string{"gt;why"})
}

func TestPatchesComeInOrderAndThoseSeenBeforeAreFolded(t *testing.T) {
	image, texts := sample("a", conformance.Report{}), map[string]patches.Patch{}
	for _, name := range []string{"first", "second"} {
		p, err := patches.Parse("kubernetes/"+name+".patch", []byte("--- /dev/null\n+++ b/"+name+".go\n@@ -0,0 +1 @@\n+a\n"))
		if err != nil {
			t.Fatal(err)
		}
		image.Applied, texts[p.SHA256] = append(image.Applied, p), p
	}
	earlier := image
	earlier.Digest, earlier.Patches, image.Patches = "other", image.Applied[:1], []patches.Patch{image.Applied[1], image.Applied[0]}
	request(t, Request{Texts: texts, Earlier: []evidence.Image{earlier}}, image, []string{
		"open them.</p>\n<h3>first", "<details><summary><code>first.go", "<details open><summary><code>second.go", "The version is the same, but"}, nil)
}

func TestTheCommandsFollowTheEvidence(t *testing.T) {
	image := sample("a", conformance.Report{Tests: []conformance.Test{{Outcome: conformance.Passed}}})
	image.Patches[0].OffSwitch = "A=$(reboot)"
	request(t, Request{}, image, []string{"--key cosign.pub --component kube-apiserver --require-evidence\n", "node set &#39;A=$(reboot)&#39;"}, nil)
	image.Evidence.Conformance = nil
	request(t, Request{}, image, []string{"--require-evidence=verify"}, nil)
	image.Evidence.Proofs[0].UnitTests = false
	request(t, Request{}, image, []string{"node swap"}, []string{"--require-evidence"})
	image.Evidence.Proofs[0].Results[0].Patched.Passed = false
	request(t, Request{}, image, []string{"node rollback"}, []string{"node swap", "images push"})
}
