package evidence

import (
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

func startRegistry(t *testing.T) string {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (f *fixture) push(prefix string) string {
	return ok(images.Registry{AllowRevoked: true}.Push(f.t.Context(), f.Release, images.Prefix(prefix)))[0].Image
}

func (f *fixture) expect(gate Gate, target, text string) {
	f.t.Helper()
	_, err := f.check(gate, target)
	expect(f.t, err, text)
}

func TestEachKeyMustHaveSignedAndAFileOfKeysMeansAnyOne(t *testing.T) {
	f, prefix := newFixture(t), startRegistry(t)
	first, second := f.Key.PublicKey, otherKey().PublicKey
	image := f.push(prefix)
	for _, keys := range [][]sign.PublicKey{{first, second}, {second, first}, {second}} {
		f.expect(Gate{Keys: keys}, image, "made with another key")
	}
	f.expect(Gate{Keys: []sign.PublicKey{}}, image, "no key")

	file := filepath.Join(t.TempDir(), "keys.pub")
	for _, text := range []string{
		string(first.PEM) + string(second.PEM),
		strings.ReplaceAll("\uFEFF# the old key\n"+string(second.PEM)+"\n# the new key\n"+string(first.PEM), "\n", "\r\n"),
	} {
		must(os.WriteFile(file, []byte(text), 0o666))
		f.expect(Gate{Keys: []sign.PublicKey{ok(sign.LoadPublicKey(t.Context(), file))}}, image, "")
	}
	must(os.WriteFile(file, slices.Concat(first.PEM[:60], []byte("\n"), second.PEM), 0o666))
	_, err := sign.LoadPublicKey(t.Context(), file)
	expect(t, err, "entry 1 of "+file+" is not a public key")

	f.Key = otherKey()
	f.build()
	f.push(prefix)
	f.expect(Gate{Keys: []sign.PublicKey{first, second}}, image, "")
}

func TestOneSignersPassDoesNotEndAnothersFailure(t *testing.T) {
	f, prefix := newFixture(t), startRegistry(t)
	first, second := f.Key.PublicKey, otherKey().PublicKey
	f.push(prefix)
	f.Key = otherKey()
	f.build()
	f.passEverything()
	image := f.push(prefix)
	f.expect(Gate{Keys: []sign.PublicKey{first, second}, Require: RequireAll, Platform: amd64}, image, "")

	f.verify(row("quota", false))
	f.push(prefix)
	f.Key = sharedKey()
	f.build()
	f.passEverything()
	f.push(prefix)
	f.expect(Gate{Keys: []sign.PublicKey{first}}, image, "")
	f.expect(Gate{Keys: []sign.PublicKey{first, second}}, image, "the proof fails on patched")
}

func TestAnImageMustBeWhatItsNameAndTagSay(t *testing.T) {
	f, prefix := newFixture(t), startRegistry(t)
	image, digest := f.push(prefix), "@"+f.Release.Images[0].Digest
	repository := prefix + "/" + build.APIServer
	for _, tag := range []string{"v1.99.0_carry.2", "v1.99.1", "approved"} {
		must(crane.Tag(image, tag))
	}
	for _, other := range []string{build.Scheduler, "mirror"} {
		must(crane.CopyRepository(repository, prefix+"/other/"+other))
	}
	for target, want := range map[string]string{
		repository + digest:                              "",
		repository + ":v1.99.0_carry.1":                  "",
		repository + ":approved":                         "",
		prefix + "/other/mirror:v1.99.0_carry.1":         "",
		repository + ":v1.99.0_carry.2":                  "signed as kube-apiserver v1.99.0+carry.1, not as kube-apiserver v1.99.0+carry.2",
		repository + ":v1.99.0_carry.2" + digest:         "someone has given it another tag",
		repository + ":v1.99.1":                          "someone has given it another tag",
		prefix + "/other/kube-scheduler:v1.99.0_carry.1": "not as kube-scheduler",
	} {
		f.expect(Gate{}, target, want)
	}
}

func TestAFailureIsFoundHoweverItsFolderIsNamed(t *testing.T) {
	f, elsewhere := newFixture(t), t.TempDir()
	f.verify(row("quota", false))
	const failure = "the proof fails on patched"
	image, links := f.Release.ImageDir(build.APIServer), map[string]string{}
	for name, to := range map[string]string{"release": f.Release.Dir, "images": filepath.Dir(image), "image": image} {
		links[name] = filepath.Join(elsewhere, name+"-link")
		must(os.Symlink(to, links[name]))
	}
	for _, target := range []string{links["release"], filepath.Join(links["images"], build.APIServer), links["image"], links["image"] + "/"} {
		f.expect(Gate{}, target, failure)
	}
	t.Chdir(links["image"])
	f.expect(Gate{}, ".", failure)

	// Nor have the files beside the image any say.
	must(os.WriteFile(filepath.Join(f.Release.Dir, images.PublicKeyFile), otherKey().PEM, 0o666))
	f.expect(Gate{}, f.Release.Dir, failure)
	must(os.WriteFile(filepath.Join(f.Release.Dir, images.ReleaseFile), []byte("{"), 0o666))
	f.expect(Gate{}, image, failure)

	evidence := filepath.Join(f.Release.Dir, images.EvidenceDir)
	must(errors.Join(os.RemoveAll(evidence), os.Symlink(filepath.Join(elsewhere, "unmounted"), evidence)))
	f.expect(Gate{}, image, "cannot read the evidence")
}

func TestADamagedAttestationIsNotTakenForAnotherKeys(t *testing.T) {
	f, prefix := newFixture(t), startRegistry(t)
	f.verify(row("quota", false))
	copied := t.TempDir()
	must(ok(images.Registry{}.Open(t.Context(), f.push(prefix)))[0].Write(copied))
	f.expect(Gate{}, copied, "the proof fails on patched")
	envelope := ok(os.ReadFile(ok(filepath.Glob(filepath.Join(f.Release.Dir, images.EvidenceDir, "*.json")))[0]))
	for _, blob := range ok(filepath.Glob(filepath.Join(copied, "blobs", "sha256", "*"))) {
		if slices.Equal(ok(os.ReadFile(blob)), envelope) {
			must(os.Truncate(blob, 100))
		}
	}
	f.expect(Gate{}, copied, "damaged or was changed")
}

func TestLevelsAndTheOverride(t *testing.T) {
	f := newFixture(t)
	image := f.Release.ImageDir(build.APIServer)
	onlyVerify, all := Gate{Require: RequireVerify, Platform: amd64}, Gate{Require: RequireAll, Platform: amd64}
	f.expect(Gate{}, image, "")
	f.expect(onlyVerify, image, "no signed results of verify")
	f.verify(row("quota", true), row("affinity", true))
	f.unitTests()
	f.expect(onlyVerify, image, "")
	f.expect(Gate{Require: RequireVerify}, image, "no signed results of verify on linux/arm64")
	f.expect(all, image, "no signed results of conformance")

	f.conformance("c", notRun, notRun, regression)
	for _, gate := range []Gate{{}, onlyVerify, all} {
		f.expect(gate, image, "have failed their tests")
	}
	onlyVerify.AllowFailed, all.AllowFailed = true, true
	f.expect(onlyVerify, image, "")
	f.expect(all, image, "only part of the conformance suite")
}

func TestConformanceNeedsTheReleasesOwnCount(t *testing.T) {
	all := func(n int, outcome conformance.Outcome) []conformance.Outcome {
		return slices.Repeat([]conformance.Outcome{outcome}, n)
	}
	for want, outcomes := range map[string][]conformance.Outcome{
		"": all(461, passed),
		"the run had 461 tests, and this release": all(460, passed),
		"229 of 462 tests did not run":            append(all(232, passed), all(229, notRun)...),
		"460 of 462 tests did not run or failed":  append(all(1, passed), all(460, conformance.Limit)...),
	} {
		f := newFixtureOf(t, "v1.37.3+carry.1")
		f.verify(row("quota", true), row("affinity", true))
		f.unitTests()
		f.conformance("", outcomes...)
		expect(t, f.of(build.APIServer).suffices(amd64), want)
		expect(t, f.gate(), "") // incomplete is not failed
	}
}

func TestPackagesThatEndAlikeKeepTheirOwnResults(t *testing.T) {
	f := newFixture(t)
	unit := func(name, importPath string, passed bool) verify.Row {
		return verify.Row{
			Scenario: "unit:kubernetes/" + name, Kind: verify.Unit, Claim: "the unit tests of " + importPath + " pass with the patches",
			Stock: verify.Outcome{Skipped: true}, Patched: verify.Outcome{Passed: passed},
		}
	}
	f.verify(unit("core/v1", "k8s.io/api/core/v1", false), unit("core/v1", "k8s.io/kubernetes/pkg/apis/core/v1", true))
	expect(t, f.gate(), "unit tests fail")
	f.unitTests()
	f.verify(unit("k8s.io/api/core/v1", "k8s.io/api/core/v1", true))
	expect(t, f.gate(), "")
}

func TestAFailureThatIsNotSignedStandsUntilThatTestPasses(t *testing.T) {
	f := newFixture(t)
	f.passEverything()
	comparison := func(seed int64, patched float64) verify.Row {
		return verify.Row{Scenario: "churn", Kind: scenario.Comparison, Stock: verify.Outcome{Passed: true}, Patched: verify.Outcome{Passed: patched == 0},
			Rounds: []verify.Round{{Seed: seed, Measures: []verify.Compared{{Name: "lost", Patched: patched}}}}}
	}
	unsigned := func(rows ...verify.Row) {
		known := append(slices.Clip(known), scenario.Scenario{Name: "churn", Kind: scenario.Comparison})
		must(ok(VerifyOutcomes(f.Release, Verified{Platform: amd64, Known: known, Rows: rows})).Store())
	}
	unsigned(row("quota", false), row("not-carried", false))
	unsigned(row("affinity", true))
	expect(t, f.of(build.Scheduler).suffices(amd64), "quota on linux/amd64: the proof fails on patched: the fault is not fixed (from a run that was not signed)")
	f.expect(Gate{}, f.Release.ImageDir(build.AWSController), "")
	f.expect(Gate{AllowFailed: true}, f.Release.Dir, "")
	f.expect(Gate{AllowFailed: true, Shipping: true}, f.Release.Dir, "give --key the key that signed the images")
	unsigned(row("quota", true))
	expect(t, f.gate(), "")

	unsigned(comparison(1, 5))
	unsigned(comparison(2, 0))
	expect(t, f.gate(), "--seed 1")
	unsigned(comparison(1, 0))
	expect(t, f.gate(), "")

	must(ConformanceOutcomes(f.Release, f.report("", passed, regression), amd64).Store())
	signed := ConformanceOutcomes(f.Release, f.report("", passed, conformance.Limit), amd64)
	must(errors.Join(signed.Store(), signed.Forget()))
	expect(t, f.gate(), "fails on patched: test b")
	must(ConformanceOutcomes(f.Release, f.report("b", notRun, passed), amd64).Store())
	expect(t, f.gate(), "")

	// On a full disk, the file gets its name and no text.
	must(StartOutcomes(f.Release, f.report(""), false).Store())
	for _, file := range ok(filepath.Glob(filepath.Join(f.Release.Dir, images.EvidenceDir, "*.txt"))) {
		must(os.Truncate(file, 0))
	}
	expect(t, f.gate(), "unsigned-failure-")
	must(StartOutcomes(f.Release, f.report(""), true).Store())
	expect(t, f.of(build.APIServer).suffices(amd64), "")
}
