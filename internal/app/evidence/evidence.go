// Package evidence binds the results of verify, conformance and audit to image digests, as signed attestations,
// and judges what those say of an image.
package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/format"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vex"
)

// The predicate types, for cosign's --type.
const (
	VerifyType      = "https://github.com/kubecarry/kubecarry/verify/v1"
	ConformanceType = "https://github.com/kubecarry/kubecarry/conformance/v1"
	AuditType       = "https://github.com/kubecarry/kubecarry/audit/v1"
)

const evidenceFormat = 1

// Evidence is what one key has attested about the tests of one image.
type Evidence struct {
	Component   string        `json:"-"`
	Version     string        `json:"-"`
	Patched     bool          `json:"-"`           // a patch changes the image
	Proofs      []Proofs      `json:"verify"`      // one for each platform
	Conformance Runs          `json:"conformance"` // oldest first
	Audit       *Audit        `json:"audit,omitempty"`
	VEX         *vex.Document `json:"vex,omitempty"`

	Unsigned []string `json:"unsignedFailures,omitempty"` // no key's word, but the folder's that the image is in
}

// readAs gives the evidence that key signed for this very image, which has verified. Any other is passed over.
func readAs(ctx context.Context, image images.Signed, key sign.PublicKey, origin images.Origin) (Evidence, error) {
	proofs, err := predicates[Proofs](ctx, key, VerifyType, image)
	if err != nil {
		return Evidence{}, err
	}
	suites, err := predicates[suite](ctx, key, ConformanceType, image)
	if err != nil {
		return Evidence{}, err
	}
	proofs = atCommit(proofs, commitOf(origin.Inputs, origin.Component))
	e := Evidence{
		Component: origin.Component, Version: origin.Version, Patched: len(origin.Patches) > 0,
		Proofs: mergeProofs(withLatestScripts(proofs)), Conformance: mergeRuns(suites), Unsigned: image.UnsignedFailures,
	}
	err = e.readAudit(ctx, image, key)
	return e, err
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
			if err := format.CheckNotNewer("the evidence of "+image.Name, header.Format, evidenceFormat); err != nil {
				return nil, err
			}
			if err != nil || header.Format != evidenceFormat {
				return nil, fmt.Errorf("%s has an attestation of type %s that kubecarry did not write", image.Name, predicateType)
			}
			all = append(all, predicate)
		}
	}
	return all, nil
}

// Lines is the evidence for a person.
func (e Evidence) Lines() []string {
	var lines []string
	for _, p := range e.Proofs {
		lines = append(lines, fmt.Sprintf("verify on %s: %s; %d of the checks exercised this image", p.Platform, p.Summary(), p.Ran(e.Component)))
	}
	for _, run := range e.Conformance {
		lines = append(lines, fmt.Sprintf("conformance on %s: %s", run.Where(), run.Summary()))
	}
	if len(lines) == 0 {
		lines = []string{"no evidence: this key has signed no results of verify or conformance for this image"}
	}
	if e.Audit != nil {
		lines = append(lines, e.Audit.summary())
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
