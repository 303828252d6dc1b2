package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/verify/conformance"
)

const passed, regression, notRun = conformance.Passed, conformance.Regression, conformance.NotRun

// expect checks that err holds the text, or for "" that there is none.
func expect(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || (err != nil && !strings.Contains(err.Error(), text)) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestPartialRunsAddUpAndDoNotPassForAFullOne(t *testing.T) {
	f := newFixture(t)
	expect(t, f.of(build.APIServer).suffices(amd64), "no signed results of verify")
	f.verify(row("quota", true))
	expect(t, f.of(build.APIServer).suffices(amd64), "has not run affinity, unit-tests")
	expect(t, f.of(build.Scheduler).suffices(amd64), "no signed results of verify")
	f.verify(row("affinity", true))
	f.unitTests()
	expect(t, f.of(build.Scheduler).suffices(amd64), "no signed results of conformance")
	f.conformance("a|b", passed, passed, notRun)
	expect(t, f.of(build.Scheduler).suffices(amd64), "only part of the conformance suite")
	f.conformance("", passed, notRun, notRun)
	expect(t, f.of(build.Scheduler).suffices(amd64), "only part of the conformance suite")
	f.conformance("", passed, passed, conformance.Failed)
	expect(t, f.of(build.Scheduler).suffices(amd64), "were not run on stock")
	f.conformance("", passed, passed, conformance.Limit)
	expect(t, f.of(build.Scheduler).suffices(amd64), `1 of 4 tests did not run or failed on stock too, such as "test c"`)
	expect(t, f.gate(), "")
	f.conformance("c", notRun, notRun, passed)
	expect(t, f.of(build.Scheduler).suffices(amd64), "")
	f.conformance("a", passed, notRun, notRun)
	expect(t, f.of(build.APIServer).suffices(amd64), "")
}

func TestAFailureStandsUntilThatTestPasses(t *testing.T) {
	f := newFixture(t)
	f.passEverything()
	f.verify(row("quota", false))
	f.verify(row("affinity", true))
	expect(t, f.gate(), "quota on linux/amd64: the proof fails on patched")
	expect(t, f.of(build.APIServer).suffices(amd64), "the proof fails on patched")
	f.verify(row("quota", true))
	expect(t, f.gate(), "")

	f.conformance("", passed, passed, regression)
	f.conformance("a", passed, notRun, notRun)
	f.conformance("", passed, passed, conformance.Failed)
	f.conformance("", passed, passed, conformance.Limit)
	expect(t, f.gate(), "fails on patched: test c")
	f.conformance("c", notRun, notRun, passed)
	expect(t, f.gate(), "")
	expect(t, f.of(build.APIServer).suffices(amd64), "")
}

func TestTheProofOfAPatchThatIsLeftOutMayFail(t *testing.T) {
	f := newFixture(t)
	f.passEverything()
	f.verify(row("not-carried", false))
	expect(t, f.gate(), "")
	if got := f.of(build.APIServer).evidence().Lines()[0]; !strings.Contains(got, "2 of 2 checks passed, besides 1 failed") {
		t.Error(got)
	}
}

func TestWhatDidNotRunGetsNoClaim(t *testing.T) {
	f := newFixture(t)
	f.passEverything()
	expect(t, f.of(build.APIServer).suffices(arm64), "no signed results of verify on linux/arm64")
	if e := f.of(build.AWSController).evidence(); len(e.Proofs)+len(e.Conformance) > 0 {
		t.Errorf("the cloud image has %v", e.Lines())
	}
	image := ok(f.Release.Open())[0]
	digests := ok(images.Digests(image.Index))
	for _, kind := range []string{VerifyType, ConformanceType} {
		if s := ok(image.Attested(t.Context(), f.Key.PublicKey, kind))[0]; !s.IsAbout(digests[1]) || s.IsAbout(digests[2]) {
			t.Errorf("%s is about %v, want amd64 and not arm64 of %v", kind, s.Subjects, digests)
		}
	}

	f.verify(row("aws-leak", true))
	f.unitTests("aws")
	expect(t, f.of(build.AWSController).suffices(amd64), "")
	f.verify(row("aws-leak", false))
	expect(t, f.of(build.APIServer).suffices(amd64), "")

	elsewhere := conformance.Report{Images: map[string]string{build.APIServer: digests[1].String()}}
	if got := ok(f.RecordConformance(t.Context(), elsewhere, amd64)); got != nil {
		t.Errorf("a run on other images was recorded for %v", got)
	}
}

func TestEvidenceOfAnotherDigestOrKeyIsNotUsed(t *testing.T) {
	f := newFixture(t)
	f.passEverything()
	first, key := f.indexes[build.APIServer], f.Key
	bundledFiles := func() int {
		file := filepath.Join(t.TempDir(), "bundle.tar")
		must(f.Release.Bundle(t.Context(), file))
		return len(ok(filepath.Glob(filepath.Join(ok(images.Unbundle(t.Context(), file, t.TempDir())).Dir, images.EvidenceDir, "*"))))
	}

	f.Key = otherKey()
	f.build()
	expect(t, f.of(build.APIServer).suffices(amd64), "no signed results of verify")
	if n := bundledFiles(); n != 2 { // a node may trust that key too, and must then see its failures
		t.Errorf("the bundle has %d files of the older key, want those of verify and conformance", n)
	}

	f.Key, f.indexes[build.APIServer] = key, nil
	f.build()
	expect(t, f.of(build.APIServer).suffices(amd64), "no signed results of verify")
	f.verify(row("quota", true))
	expect(t, f.of(build.APIServer).suffices(amd64), "has not run affinity")

	f.indexes[build.APIServer] = first
	f.build()
	expect(t, f.of(build.APIServer).suffices(amd64), "")
}

func TestEvidenceThatCannotBeReadIsAnError(t *testing.T) {
	f := newFixture(t)
	about := attest.Image{Digests: ok(images.Digests(f.indexes[build.APIServer]))}
	must(f.Release.Attest(t.Context(), "a", ok(attest.About([]attest.Image{about}, VerifyType, map[string]any{"format": 2, "results": 1})), f.Key))
	expect(t, f.gate(), "Upgrade kubecarry")
	must(os.Truncate(filepath.Join(f.Release.Dir, images.EvidenceDir, "a.json"), 100))
	expect(t, f.gate(), "a.json is damaged")
}

func TestEachPushAddsItsEvidenceWithinALimit(t *testing.T) {
	f, prefix := newFixture(t), startRegistry(t)
	push := func() place {
		return place{f, ok(images.Registry{}.Push(t.Context(), f.Release, images.Prefix(prefix)))[0].Image}
	}
	expect(t, push().suffices(amd64), "no signed results")
	f.passEverything()
	expect(t, push().suffices(amd64), "")

	// As from another machine, which has run one scenario.
	must(os.RemoveAll(filepath.Join(f.Release.Dir, images.EvidenceDir)))
	f.verify(row("quota", true))
	expect(t, push().suffices(amd64), "")

	for range 12 {
		f.verify(row("quota", true))
		push()
	}
	attached := prefix + "/" + build.APIServer + ":" + strings.Replace(f.Release.Images[0].Digest, ":", "-", 1) + ".att"
	if got, want := len(ok(ok(crane.Pull(attached)).Layers())), 4+11; got != want {
		t.Errorf("there are %d attestations, want the signature, the SBOM, the provenance, conformance and 11 of verify", got)
	}
}
