package evidence

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/progress"
)

var thirdKey = sync.OnceValue(newKey)

// newFixtureOfOne lists only its API server.
func newFixtureOfOne(t *testing.T) *fixture {
	f := newFixture(t)
	f.Release.Images = f.Release.Images[:1]
	must(f.Release.Write())
	return f
}

type change func(context.Context, images.Signed) (images.Addition, error)

func cosignature(key sign.Key) change {
	return func(ctx context.Context, s images.Signed) (images.Addition, error) { return s.Cosign(ctx, key) }
}

func rotation(old, key sign.Key) change {
	return func(ctx context.Context, s images.Signed) (images.Addition, error) {
		return s.Rotate(ctx, old.PublicKey, key)
	}
}

func revocation(key sign.Key) change {
	return func(ctx context.Context, s images.Signed) (images.Addition, error) {
		return s.Revoke(ctx, key, "it leaks")
	}
}

// add makes the change to the fixture's own folder, or to an image in a registry.
func (f *fixture) add(target string, change change) {
	for _, image := range ok(images.Registry{}.Open(f.t.Context(), target)) {
		if addition := ok(change(f.t.Context(), image)); target == f.Release.Dir {
			must(f.Release.Add(addition))
		} else {
			must(images.Registry{}.Add(f.t.Context(), addition))
		}
	}
}

// copies are the folder, and each place that its images come to by way of the one before.
func (f *fixture) copies() []string {
	ctx, first, second := f.t.Context(), filepath.Join(f.t.TempDir(), "first.tar"), filepath.Join(f.t.TempDir(), "second.tar")
	must(f.Release.Bundle(ctx, first))
	image := ok(images.Registry{}.Push(ctx, ok(images.Unbundle(ctx, first, f.t.TempDir())), images.Prefix(startRegistry(f.t))))[0].Image
	must(ok(images.Registry{}.Download(ctx, ok(images.Registry{}.Open(ctx, image)), f.Key.PublicKey, f.t.TempDir())).Bundle(ctx, second))
	return []string{f.Release.Dir, first, image, second}
}

func trusting(keys ...sign.Key) (gate Gate) {
	for _, key := range keys {
		gate.Keys = append(gate.Keys, key.PublicKey)
	}
	return gate
}

func TestASecondSignatureTravelsAndVouchesForNothingElse(t *testing.T) {
	f := newFixtureOfOne(t)
	f.expect(trusting(f.Key, otherKey()), f.Release.Dir, "made with another key")
	f.add(f.Release.Dir, cosignature(otherKey()))
	for _, target := range f.copies() {
		f.expect(trusting(f.Key, otherKey()), target, "")
		f.expect(trusting(otherKey()), target, "attested no SBOM")
	}
	f.build()
	f.expect(trusting(f.Key, otherKey()), f.Release.ImageDir(build.APIServer), "")
}

func TestARotationCarriesOnlyWhatTheOldKeySaidOfThatImage(t *testing.T) {
	f := newFixtureOfOne(t)
	old, rotated := f.Key, trusting(otherKey())
	rotated.Require, rotated.Platform = RequireAll, amd64

	// Evidence by a stranger, and the old key's evidence of another image, put where this image's belongs.
	elsewhere, prefix := newFixtureOfOne(t), startRegistry(t)
	elsewhere.passEverything()
	f.Key = thirdKey()
	f.passEverything()
	f.Key = old
	image := f.push(prefix)
	tag := func(image string) string {
		named, digest, _ := strings.Cut(image, "@")
		return named[:strings.LastIndex(named, ":")+1] + strings.Replace(digest, ":", "-", 1) + ".att"
	}
	must(crane.Copy(tag(elsewhere.push(prefix+"/elsewhere")), tag(image)+".1"))
	f.add(image, rotation(old, otherKey()))
	f.expect(rotated, image, "no signed results of verify")
	signed := ok(images.Registry{}.Open(t.Context(), image))[0]
	if got := len(ok(signed.Unverified(attest.SBOMType))); got != 3 {
		t.Errorf("there are %d SBOMs, want this image's by two keys, and the other image's", got)
	}

	f.passEverything()
	f.add(f.Release.Dir, rotation(old, otherKey()))
	files := ok(os.ReadDir(filepath.Join(f.Release.Dir, images.EvidenceDir)))
	f.add(f.Release.Dir, rotation(old, otherKey()))
	if again := ok(os.ReadDir(filepath.Join(f.Release.Dir, images.EvidenceDir))); len(again) != len(files) {
		t.Errorf("a second rotation made %d files of %d", len(again), len(files))
	}
	for _, target := range f.copies() {
		f.expect(rotated, target, "")
	}

	f.verify(row("quota", false))
	f.add(f.Release.Dir, rotation(old, otherKey()))
	f.expect(rotated, f.Release.Dir, "the proof fails on patched")
	f.add(f.Release.Dir, revocation(old))
	f.add(f.Release.Dir, rotation(old, otherKey()))
	f.expect(rotated, f.Release.Dir, "was revoked")
}

func TestARevocationTravelsAndCountsForWhoeverTrustsItsKey(t *testing.T) {
	f := newFixtureOfOne(t)
	f.add(f.Release.Dir, revocation(otherKey()))
	either := Gate{Keys: []sign.PublicKey{sign.AnyOf(f.Key.PublicKey, otherKey().PublicKey)}, AllowFailed: true}
	for _, target := range append(f.copies(), f.Release.ImageDir(build.APIServer)) {
		f.expect(either, target, "was revoked on 20")
		f.expect(Gate{}, target, "")
	}
	f.build()
	f.expect(either, f.Release.ImageDir(build.APIServer), ": it leaks")

	file := ok(filepath.Glob(filepath.Join(f.Release.Dir, images.EvidenceDir, "revoked-*")))[0]
	text := string(ok(os.ReadFile(file)))
	must(os.WriteFile(file, []byte("\uFEFF"+strings.ReplaceAll(text, ",", ",\r\n  ")+"\r\n"), 0o666))
	f.expect(either, f.Release.ImageDir(build.APIServer), ": it leaks")
	must(os.WriteFile(file, []byte(strings.Replace(text, `"sig":"M`, `"sig":"N`, 1)), 0o666))
	f.expect(either, f.Release.ImageDir(build.APIServer), "It held a revocation")
}

func TestALaterRevisionBringsTheNewsOfAnEarlierOne(t *testing.T) {
	f, site := newFixtureOfOne(t), startRegistry(t)
	earlier, digest := f.push(site), ok(f.indexes[build.APIServer].Digest())
	f.add(f.Release.Dir, revocation(f.Key))
	f.version, f.indexes[build.APIServer] = "v1.99.0+carry.2", nil
	f.build()
	f.Release.Images = f.Release.Images[:1]
	must(f.Release.Write())

	bundle := ok(images.Unbundle(t.Context(), f.copies()[3], t.TempDir()))
	if found := ok(bundle.Revocations(t.Context(), digest, f.Key.PublicKey)); len(found) != 1 {
		t.Errorf("the bundle has these revocations of the earlier revision: %v", found)
	}
	_, err := bundle.Revocations(t.Context(), digest, otherKey().PublicKey)
	expect(t, err, "holds neither that image nor a revocation")
	f.expect(Gate{}, earlier, "")
	f.expect(Gate{}, ok(images.Registry{}.Push(t.Context(), bundle, images.Prefix(site)))[0].Image, "")
	f.expect(Gate{}, earlier, "was revoked")
}

func TestARevocationOfALaterFormatStillRevokes(t *testing.T) {
	f := newFixtureOfOne(t)
	about := []attest.Image{{Digests: ok(images.Digests(f.indexes[build.APIServer]))}}
	must(f.Release.Attest(t.Context(), "a", ok(attest.About(about, strings.Replace(images.RevocationType, "v1", "v2", 1), []int{})), f.Key))
	f.expect(Gate{}, f.Release.Dir, "cannot read")
}

func TestAKeysEvidenceIsNotItsSignature(t *testing.T) {
	f, prefix := newFixtureOfOne(t), startRegistry(t)
	first := f.Key
	f.Key = otherKey()
	f.passEverything()
	image := f.push(prefix)
	repository := prefix + "/" + build.APIServer + ":"
	for _, tag := range slices.DeleteFunc(ok(crane.ListTags(prefix+"/"+build.APIServer)), func(tag string) bool { return !strings.HasSuffix(tag, ".att") }) {
		must(crane.Copy(repository+tag, repository+strings.TrimSuffix(tag, ".att")+".sig.1"))
	}
	f.expect(trusting(first), image, "")
	f.expect(trusting(first, otherKey()), image, "made with another key")
}

func TestAFailureThatAnotherKeySignedIsMentioned(t *testing.T) {
	f := newFixtureOfOne(t)
	f.passEverything()
	f.add(f.Release.Dir, rotation(f.Key, otherKey()))
	gate, warned := trusting(otherKey()), false
	gate.Progress = func(e progress.Event) { warned = warned || strings.Contains(e.Note, "a failure of verify") }
	if f.expect(gate, f.Release.Dir, ""); warned {
		t.Error("it warns of images that have passed")
	}
	f.verify(row("quota", false))
	if f.expect(gate, f.Release.Dir, ""); !warned {
		t.Error("it does not mention the old key's failure")
	}
}
