package evidence

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/sigstore/cosign/v2/pkg/cosign"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

const amd64, arm64 = build.Platform("linux/amd64"), build.Platform("linux/arm64")

var known = []scenario.Scenario{
	{Name: "quota", Kind: scenario.Proof},
	{Name: "affinity", Kind: scenario.Guard},
	{Name: "not-carried", Kind: scenario.Proof},
	{Name: "aws-leak", Kind: scenario.Proof, Cloud: "aws"},
}

func ok[T any](value T, err error) T {
	must(err)
	return value
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func newKey() sign.Key {
	pair := ok(cosign.GenerateKeyPair(func(bool) ([]byte, error) { return []byte(os.Getenv("COSIGN_PASSWORD")), nil }))
	must(os.Setenv("TEST_KEY", string(pair.PrivateBytes)))
	return ok(sign.LoadKey(context.Background(), "env://TEST_KEY"))
}

// A key's encryption is slow by design.
var sharedKey = sync.OnceValue(newKey)

// fixture is a built release of three made-up images on two platforms.
type fixture struct {
	Recorder
	t       *testing.T
	indexes map[string]v1.ImageIndex
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, indexes: map[string]v1.ImageIndex{}}
	f.Key, f.Release.Dir = sharedKey(), t.TempDir()
	f.build()
	return f
}

// build signs the indexes, and makes new ones for those that are missing.
func (f *fixture) build() {
	f.Release = images.Release{Dir: f.Release.Dir, Version: "v1.37.3+carry.1", Inputs: attest.Inputs{
		Recipe:  attest.Recipe{Platforms: []build.Platform{amd64, arm64}},
		Patches: []patches.Patch{{Proofs: []string{"quota", "aws-leak"}}},
	}}
	for _, name := range []string{build.APIServer, build.Scheduler, build.AWSController} {
		if f.indexes[name] == nil {
			f.indexes[name] = empty.Index
			for _, platform := range f.Release.Platforms {
				f.indexes[name] = mutate.AppendManifests(f.indexes[name], mutate.IndexAddendum{
					Add:        ok(mutate.Config(ok(random.Image(10, 1)), v1.Config{Labels: map[string]string{images.LabelComponent: name}})),
					Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: platform.Arch()}},
				})
			}
		}
		about := attest.Image{Component: name, Version: f.Release.Version, Digests: ok(images.Digests(f.indexes[name]))}
		statements := []attest.Statement{ok(attest.About([]attest.Image{about}, attest.SBOMType, nil)), ok(attest.Provenance(about, f.Release.Inputs))}
		signed := ok(images.Sign(f.t.Context(), f.indexes[name], about, statements, f.Key))
		must(signed.Write(f.Release.ImageDir(name)))
		f.Release.Images = append(f.Release.Images, images.Reference{Component: name, Tag: signed.Tag, Digest: signed.Digest.String()})
	}
	must(f.Release.Write())
	must(os.WriteFile(filepath.Join(f.Release.Dir, images.PublicKeyFile), f.Key.PEM, 0o666))
}

func row(name string, passed bool) verify.Row {
	r := verify.Row{Scenario: name, Kind: scenario.Proof, Patched: verify.Outcome{Passed: passed}, Ran: []string{build.APIServer}}
	switch name {
	case "affinity":
		r.Kind, r.Stock.Passed, r.Ran = scenario.Guard, true, append(r.Ran, build.Scheduler)
	case "aws-leak":
		r.Ran = append(r.Ran, build.AWSController)
	}
	return r
}

func (f *fixture) verify(rows ...verify.Row) {
	must(f.RecordVerify(f.t.Context(), Verified{Platform: amd64, Known: known, Rows: rows}))
}

func (f *fixture) unitTests(clouds ...string) {
	must(f.RecordVerify(f.t.Context(), Verified{Platform: amd64, Known: known, UnitTested: ok(build.Select(nil, clouds))}))
}

// conformance records a run in which the control plane was seen, with a test for each outcome.
func (f *fixture) conformance(focus string, outcomes ...conformance.Outcome) {
	report := conformance.Report{Focus: focus, Images: map[string]string{}}
	for _, image := range f.Release.Images[:2] {
		report.Images[image.Component] = image.Digest
	}
	for i, outcome := range outcomes {
		report.Tests = append(report.Tests, conformance.Test{Name: "test " + string(rune('a'+i)), Outcome: outcome})
	}
	ok(f.RecordConformance(f.t.Context(), report, amd64))
}

func (f *fixture) passEverything() {
	f.verify(row("quota", true), row("affinity", true))
	f.unitTests()
	f.conformance("", conformance.Passed, conformance.Passed, conformance.Limit)
}

func (f *fixture) read(target string) Evidence {
	return ok(Read(f.t.Context(), ok(images.Registry{}.Open(f.t.Context(), target))[0], f.Key.PublicKey))
}

func (f *fixture) of(component string) Evidence { return f.read(f.Release.ImageDir(component)) }

func (f *fixture) gate() error { return Gate(f.t.Context(), f.Release, nil) }
