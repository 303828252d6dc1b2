// Package evidence binds the results of verify and conformance to image digests, as signed attestations,
// and judges what those say of an image.
package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
)

// The predicate types, for cosign's --type.
const (
	VerifyType      = "https://github.com/kubecarry/kubecarry/verify/v1"
	ConformanceType = "https://github.com/kubecarry/kubecarry/conformance/v1"
)

const format = 1

// Evidence is what one key has attested about the tests of one image.
type Evidence struct {
	Component   string   `json:"-"`
	Proofs      []Proofs `json:"verify"`      // one for each platform
	Conformance Runs     `json:"conformance"` // oldest first
}

// Read gives the evidence that key signed for this very image. Any other is passed over.
// It does not check the image itself: Signed.Verify does.
func Read(ctx context.Context, image images.Signed, key sign.PublicKey) (Evidence, error) {
	origin, err := image.Origin()
	if err != nil {
		return Evidence{}, err
	}
	proofs, err1 := predicates[Proofs](ctx, key, VerifyType, image)
	suites, err2 := predicates[suite](ctx, key, ConformanceType, image)
	if err := errors.Join(err1, err2); err != nil {
		return Evidence{}, err
	}
	return Evidence{Component: origin.Component, Proofs: mergeProofs(proofs), Conformance: mergeRuns(suites)}, nil
}

// Require reads the image's evidence, and fails unless that suffices for the platform.
func Require(ctx context.Context, image images.Signed, key sign.PublicKey, platform build.Platform) (Evidence, error) {
	e, err := Read(ctx, image, key)
	if err != nil {
		return e, err
	}
	return e, e.Suffices(platform)
}

func predicates[T any](ctx context.Context, key sign.PublicKey, predicateType string, from ...images.Signed) ([]T, error) {
	var all []T
	for _, image := range from {
		statements, err := image.Attested(ctx, key, predicateType)
		if err != nil {
			return nil, err
		}
		for _, statement := range statements {
			var header struct{ Format int }
			var predicate T
			err := errors.Join(json.Unmarshal(statement.Predicate, &header), json.Unmarshal(statement.Predicate, &predicate))
			switch {
			case header.Format > format:
				return nil, fmt.Errorf("the evidence of %s has format %d, newer than this kubecarry reads (%d)\nUpgrade kubecarry.",
					image.Name, header.Format, format)
			case err != nil || header.Format != format:
				return nil, fmt.Errorf("%s has an attestation of type %s that kubecarry did not write", image.Name, predicateType)
			}
			all = append(all, predicate)
		}
	}
	return all, nil
}

// Failures lists the failed scenarios and the conformance regressions that no later run has put right.
func (e Evidence) Failures() []string {
	var failures []string
	for _, p := range e.Proofs {
		for _, result := range p.Failed() {
			_, problem := result.Judge()
			failures = append(failures, fmt.Sprintf("%s on %s: %s", result.Scenario, p.Platform, firstLine(problem)))
		}
	}
	for _, name := range e.Conformance.Regressions() {
		failures = append(failures, "a conformance test passes on stock and fails on patched: "+name)
	}
	return failures
}

// Suffices fails, with the cause, unless nothing has failed and the platform's image has been through all of
// verify and, for the control plane, through the conformance suite.
func (e Evidence) Suffices(platform build.Platform) error {
	if lacks := append(e.Failures(), e.gaps(platform)...); len(lacks) > 0 {
		return fmt.Errorf("the evidence for %s does not suffice:%s\n"+
			"Where it was built, run `kubecarry verify` and `kubecarry conformance` with the signing key, then push or bundle it again.",
			e.Component, list(lacks))
	}
	return nil
}

// gaps lists what has not been shown for the platform.
func (e Evidence) gaps(platform build.Platform) (gaps []string) {
	if i := slices.IndexFunc(e.Proofs, func(p Proofs) bool { return p.Platform == platform }); i < 0 {
		gaps = append(gaps, "no signed results of verify on "+string(platform))
	} else if missing := e.Proofs[i].Missing(); len(missing) > 0 {
		gaps = append(gaps, fmt.Sprintf("verify on %s has not run %s", platform, some(missing)))
	}
	if controlPlane, _ := build.Select(nil, nil); !slices.ContainsFunc(controlPlane, func(c build.Component) bool { return c.Name == e.Component }) {
		return gaps // the suite has no test of a cloud controller
	}
	runs := e.Conformance.on(platform)
	switch unexplained := runs.Unexplained(); {
	case len(runs) == 0:
		gaps = append(gaps, "no signed results of conformance on "+string(platform))
	case len(unexplained) > 0:
		gaps = append(gaps, fmt.Sprintf("%d conformance tests failed on %s, and were not run on stock", len(unexplained), platform))
	case !slices.ContainsFunc(runs, Run.Whole):
		gaps = append(gaps, "only part of the conformance suite has passed on "+string(platform))
	}
	return gaps
}

// Lines is the evidence for a person.
func (e Evidence) Lines() []string {
	var lines []string
	for _, p := range e.Proofs {
		lines = append(lines, fmt.Sprintf("verify on %s: %s; %d ran this image", p.Platform, p.Summary(), p.Ran(e.Component)))
	}
	for _, run := range e.Conformance {
		lines = append(lines, fmt.Sprintf("conformance on %s: %s", run.Where(), run.Summary()))
	}
	if len(lines) == 0 {
		return []string{"no evidence: this key has signed no results of verify or conformance for it"}
	}
	for _, failure := range e.Failures() {
		lines = append(lines, "FAILED "+failure)
	}
	return lines
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func list(items []string) string { return "\n  " + strings.Join(items, "\n  ") }

func some(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}
