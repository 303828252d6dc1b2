package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/upstream"
)

// Level says which evidence an image must have.
type Level int

// The levels. At each of them a recorded failure is refused.
const (
	RequireNothing Level = iota
	RequireVerify        // all of verify
	RequireAll           // and, for the control plane and its add-ons, the conformance suite
)

// Gate decides whether images may be used. Every command that takes images calls Check.
type Gate struct {
	Keys         []sign.PublicKey // each must have signed
	Require      Level
	Platform     build.Platform // that Require is about; if empty, each platform of the image
	AllowFailed  bool           // the user has overridden recorded failures
	AllowRevoked bool           // the images are not about to be run, and their revocation stays with them
	Shipping     bool           // the images are about to leave their folder, for a registry or a bundle
	Progress     progress.Func
}

// Image is a verified image with its evidence.
type Image struct {
	images.Origin
	Evidence Evidence `json:"evidence"`
	Gaps     []string `json:"gaps,omitempty"` // what the gate requires, and the evidence lacks
}

// Refusal is the error of images that are what they claim to be, but whose evidence has failed or does not suffice.
type Refusal struct{ error }

// Check checks that no image is revoked, the signatures and every byte of each, its name and tag against what is signed,
// and its evidence.
// With a Refusal it still returns the images, so that their evidence can be shown.
func (g Gate) Check(ctx context.Context, all []images.Signed) ([]Image, error) {
	if len(g.Keys) == 0 || len(all) == 0 {
		return nil, errors.New("there is no image to check, or no key to check it with")
	}
	if err := g.checkRevoked(ctx, all); err != nil {
		return nil, err
	}
	checked := make([]Image, len(all))
	for i, image := range all {
		g.Progress.Stage("checking %s", image.Name)
		var err error
		if checked[i], err = g.read(ctx, image); err != nil {
			return nil, err
		}
	}
	if err := g.judge(checked); err != nil {
		return checked, Refusal{err}
	}
	return checked, nil
}

// checkRevoked comes first, so that a revoked revision is known as such whatever else is wrong with it.
// Any one key revokes, even one in a file of several that has not signed the image.
func (g Gate) checkRevoked(ctx context.Context, all []images.Signed) error {
	for _, image := range all {
		signed, unverified, err := image.Revocations(ctx, sign.AnyOf(g.Keys...))
		switch {
		case err != nil:
			return err
		case len(signed) > 0 && g.AllowRevoked:
			g.Progress.Note("%s was %s", image.Name, signed[0])
		case len(signed) > 0 && g.Shipping:
			return fmt.Errorf("%w\nBuild a new revision, and ship that instead.",
				&images.RevokedError{Name: image.Name, Revocation: signed[0]})
		case len(signed) > 0:
			return fmt.Errorf("%w\nDo not run it. Use another revision.", &images.RevokedError{Name: image.Name, Revocation: signed[0]})
		case len(unverified) > 0:
			g.Progress.Note("%s has a revocation that none of your keys signed, so it does not count. It says: %s", image.Name, unverified[0])
		}
	}
	return nil
}

func (g Gate) read(ctx context.Context, signed images.Signed) (image Image, err error) {
	for _, key := range g.Keys {
		if err := signed.CheckSignature(ctx, key); err != nil {
			return image, err
		}
	}
	if image.Origin, err = signed.Verify(ctx, sign.AnyOf(g.Keys...)); err != nil {
		return image, err
	}
	if err := g.checkName(signed, image.Origin); err != nil {
		return image, err
	}
	platforms := []build.Platform{g.Platform}
	if g.Platform == "" {
		if platforms, err = signed.Platforms(); err != nil {
			return image, err
		}
	}

	// Each key's evidence is judged alone, so that one signer's pass cannot end another's failure.
	var byKey []Image
	for _, key := range g.Keys {
		if image.Evidence, err = readAs(ctx, signed, key, image.Origin); err != nil {
			return image, err
		}
		image.Gaps = nil
		for _, platform := range platforms {
			image.Gaps = append(image.Gaps, image.Evidence.gaps(platform, g.Require)...)
		}
		byKey = append(byKey, image)
	}
	image = slices.MaxFunc(byKey, func(a, b Image) int { return slices.Compare(a.weight(), b.weight()) })
	if len(image.Evidence.Failures()) == 0 {
		err = g.noteOthersFailures(signed, image.Origin)
	}
	return image, err
}

// noteOthersFailures tells of failures of verify that do not count, such as those that the old key signed after a rotation.
func (g Gate) noteOthersFailures(signed images.Signed, origin images.Origin) error {
	statements, err := signed.Unverified(VerifyType)
	var all []Proofs
	for _, statement := range statements {
		if p := (Proofs{}); json.Unmarshal(statement.Predicate, &p) == nil {
			all = append(all, p)
		}
	}
	all = atCommit(all, commitOf(origin.Inputs, origin.Component))
	if slices.ContainsFunc(mergeProofs(withLatestScripts(all)), func(p Proofs) bool { return len(p.Failed()) > 0 }) {
		g.Progress.Note("warning: %s has a failure of verify that none of your keys signed, so it does not count", signed.Name)
	}
	return err
}

// weight finds the evidence that decides among that of several keys: a failure, or else the most complete.
func (i Image) weight() []int {
	return []int{len(i.Evidence.Failures()), -len(i.Gaps), len(i.Evidence.Proofs) + len(i.Evidence.Conformance)}
}

var versionLike = regexp.MustCompile(`^[vV]?\d+\.\d+`)

// checkName holds the image's place against its signed labels. A signature binds only a digest, so anyone who may
// push can put an old signed image under a new tag, or in another component's repository.
func (g Gate) checkName(signed images.Signed, origin images.Origin) error {
	component, tag := origin.Component, images.Tag(origin.Version)
	if signed.InRelease || isWellKnown(signed.Component) {
		component = signed.Component
	} else if signed.Component != "" && signed.Component != component {
		g.Progress.Note("the repository is called %s; the image is signed as %s", signed.Component, component)
	}
	if versionLike.MatchString(signed.Tag) {
		tag = signed.Tag
	} else if signed.Tag != "" {
		g.Progress.Note("the tag %s names no version; the image is signed as %s", signed.Tag, origin.Version)
	}
	if component != origin.Component || tag != images.Tag(origin.Version) {
		return fmt.Errorf("%s is signed as %s %s, not as %s %s: someone has given it another tag\nDo not run it. Find out who changed the tag.",
			signed.Name, origin.Component, origin.Version, component, strings.Replace(tag, "_", "+", 1))
	}
	return nil
}

// isWellKnown reports whether the built-in kit has a component of that name.
func isWellKnown(name string) bool {
	releases, _ := upstream.List(upstream.Curated) // a test reads it
	return slices.ContainsFunc(releases, func(r upstream.Release) bool {
		_, _, found := r.Component(name)
		return found
	})
}

func (g Gate) judge(checked []Image) error {
	var all []Evidence
	var unsigned []string
	for _, image := range checked {
		all, unsigned = append(all, image.Evidence), append(unsigned, image.Evidence.Unsigned...)
	}
	switch failures, _ := Assess(all, nil); {
	case len(unsigned) > 0 && g.Shipping:
		// Only what is signed travels, so those who got the images would see an older pass and no failure.
		return fmt.Errorf("the images of %s have failed their tests:%s\n"+
			"Run those tests again, and give --key the key that signed the images.", checked[0].Version, list(failures))
	case len(failures) > 0 && !g.AllowFailed:
		return fmt.Errorf("the images of %s have failed their tests:%s\n"+
			"Fix the patch and build again or, if the machine was at fault, run those tests again.", checked[0].Version, list(failures))
	default:
		for _, failure := range failures {
			g.Progress.Note("continuing despite a recorded failure, as --allow-failed-evidence asks: %s", failure)
		}
	}

	commands := map[Level]string{RequireVerify: "`kubecarry verify`", RequireAll: "`kubecarry verify` and `kubecarry conformance`"}
	for _, image := range checked {
		if len(image.Gaps) > 0 {
			return fmt.Errorf("the evidence for %s is incomplete:%s\n"+
				"On the machine that built it, run %s with the signing key, then push or bundle it again.", image.Component, list(image.Gaps), commands[g.Require])
		}
	}
	if _, gaps := Assess(all, checked[0].Platforms); g.Shipping && !checked[0].Stock && len(gaps) > 0 {
		for _, gap := range gaps {
			g.Progress.Note("missing evidence for %s", gap)
		}
		g.Progress.Note("a swap with `--require-evidence` will refuse these images. Run the missing tests, and then run this command again")
	}
	return nil
}

// CheckRelease is Check for a built release, which the key that came with it must have signed too.
func (g Gate) CheckRelease(ctx context.Context, release images.Release) ([]Image, sign.PublicKey, error) {
	key, err := release.PublicKey(ctx)
	if err != nil {
		return nil, key, err
	}
	all, err := release.Open()
	if err != nil {
		return nil, key, err
	}
	g.Keys = append(slices.Clip(g.Keys), key)
	checked, err := g.Check(ctx, all)
	return checked, key, err
}
