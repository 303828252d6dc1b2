package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/evidencedir"
)

func (r Release) evidence() evidencedir.Dir {
	return evidencedir.Dir(filepath.Join(r.Dir, EvidenceDir))
}

// Attest signs a statement and stores it under name, in place of any that had the name.
// From then on, Open attaches it to the images that it is about.
func (r Release) Attest(ctx context.Context, name string, statement attest.Statement, key sign.Key) error {
	envelope, err := attestWith(ctx, key, statement)
	if err != nil {
		return err
	}
	return r.evidence().Store(name, envelope)
}

// Attested returns the statements of a type that key made about this very index.
func (s Signed) Attested(ctx context.Context, key sign.PublicKey, predicateType string) ([]attest.Statement, error) {
	statements, err := s.statements(predicateType, func(envelope oci.Signature) bool { return key.Check(ctx, envelope, s.Digest) == nil })
	return statements, cmp.Or(err, ctx.Err()) // a check that was cut short has refused nothing
}

// Unverified returns the statements of a type that are attached to the index, whoever made them.
func (s Signed) Unverified(predicateType string) ([]attest.Statement, error) {
	return s.statements(predicateType, func(oci.Signature) bool { return true })
}

func (s Signed) statements(predicateType string, trusted func(oci.Signature) bool) ([]attest.Statement, error) {
	envelopes, err := s.attached.list(attachmentTag(s.Digest, attestations))
	if err != nil {
		return nil, s.readFailure(err)
	}
	var statements []attest.Statement
	for _, envelope := range envelopes {
		statement, err := evidencedir.StatementOf(envelope)
		if err == nil && statement.PredicateType == predicateType && trusted(envelope) {
			statements = append(statements, statement)
		}
	}
	return statements, nil
}

var hashedFile = regexp.MustCompile(`^(revoked|carried)-[0-9a-f]{16}`)

// readEvidence adds the way out to the error about a damaged file.
func (r Release) readEvidence() ([]evidencedir.Envelope, error) {
	all, err := r.evidence().Envelopes()
	for _, stored := range all {
		// Otherwise a revocation with one byte changed would pass for another key's.
		if hashed := hashedFile.FindString(stored.File); hashed != "" && hashed != fileName(stored.Signature) {
			err = &evidencedir.DamageError{File: stored.File, Err: errors.New("its content does not have the hash in its name")}
		}
	}
	damage, damaged := errors.AsType[*evidencedir.DamageError](err)
	switch {
	case damaged && r.bundle != "":
		return nil, fmt.Errorf("%s in %s is damaged: %w\nCopy the bundle again.", path.Join(EvidenceDir, damage.File), r.bundle, damage.Err)
	case damaged && strings.HasPrefix(damage.File, revokedFile):
		return nil, fmt.Errorf("%s is damaged: %w\nIt held a revocation. Restore it, or delete it and revoke those images again.",
			filepath.Join(r.Dir, EvidenceDir, damage.File), damage.Err)
	case damaged:
		return nil, fmt.Errorf("%s is damaged: %w\nDelete it, and run its tests again.", filepath.Join(r.Dir, EvidenceDir, damage.File), damage.Err)
	}
	return all, err
}

// attachEvidence attaches what any key has attested about the images. It lists the files that travel with them: those,
// and every revocation, so that a site learns of those of earlier builds.
func (r Release) attachEvidence(images ...Signed) (names []string, err error) {
	stored, err := r.readEvidence()
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	for _, s := range stored {
		if isRevocation(s.Signature) {
			names = append(names, path.Join(EvidenceDir, s.File))
		}
	}
	for _, image := range images {
		digests, err := Digests(image.Index)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", image.Name, err)
		}
		for _, digest := range digests {
			for _, s := range stored {
				if s.Statement.IsAbout(digest) && !r.isOfOtherBuild(s.Statement, image) {
					image.attached.add(attachmentTag(digest, attestations), s.Signature)
					names = append(names, path.Join(EvidenceDir, s.File))
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// isOfOtherBuild reports whether the statement is about the image beside other images of its source than the release has.
// An image that an edit leaves unchanged must inherit neither the passes nor the failures of the code that was edited.
func (r Release) isOfOtherBuild(statement attest.Statement, image Signed) bool {
	sourceOf := func(ref Reference) string {
		c, _ := r.Component(ref.Component) // reading the release has checked it
		return c.Source
	}
	own := slices.IndexFunc(r.Images, func(ref Reference) bool { return ref.Digest == image.Digest.String() })
	return own >= 0 && slices.ContainsFunc(r.Images, func(other Reference) bool {
		digest, err := v1.NewHash(other.Digest)
		return err == nil && sourceOf(other) == sourceOf(r.Images[own]) && statement.Names(other.Component) && !statement.IsAbout(digest)
	})
}

// AddUnsignedFailure records that the image has failed a test. From then on, Open lists it in UnsignedFailures.
func (r Release) AddUnsignedFailure(image Reference, test, description string) error {
	return r.evidence().AddFailure(image.Digest, test, description)
}

// RemoveUnsignedFailure undoes AddUnsignedFailure, if that was called.
func (r Release) RemoveUnsignedFailure(image Reference, test string) error {
	return r.evidence().RemoveFailure(image.Digest, test)
}

func (r Release) attachUnsigned(image *Signed) error {
	failures, err := r.evidence().Failures(image.Digest.String())
	image.UnsignedFailures = slices.Compact(slices.Sorted(slices.Values(append(image.UnsignedFailures, failures...))))
	return err
}
