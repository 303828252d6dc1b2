package images

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/internal/stage/images/evidencedir"
)

const (
	anyRevocationType = "https://github.com/kubecarry/kubecarry/revocation/"
	// RevocationType is the predicate type of a Revocation.
	RevocationType = anyRevocationType + "v1"

	revocationFormat = 1
)

// Revocation withdraws an image for good. Its subjects are the index, and then the image of each platform.
type Revocation struct {
	Format  int       `json:"format"`
	Version string    `json:"version"`
	Reason  string    `json:"reason"`
	Time    time.Time `json:"time"`
}

func (r Revocation) String() string {
	if r.Reason == "" || r.Time.IsZero() {
		return "revoked, in a form whose reason this kubecarry cannot read"
	}
	return fmt.Sprintf("revoked on %s: %s", r.Time.UTC().Format(time.DateOnly), escape.Line(r.Reason))
}

// RevokedError says that a key which the user trusts has revoked an image.
type RevokedError struct {
	Name string // of the image
	Revocation
}

func (e *RevokedError) Error() string { return fmt.Sprintf("%s was %s", e.Name, e.Revocation) }

// isRevocation takes the formats of later versions too: whatever else they say, they revoke.
func isRevocation(envelope oci.Signature) bool {
	return strings.HasPrefix(typeOf(envelope), anyRevocationType)
}

// Revocations returns those that key has signed for this very index, and those that only claim to be about it.
func (s Signed) Revocations(ctx context.Context, key sign.PublicKey) (signed, unverified []Revocation, err error) {
	envelopes, err := s.attached.list(attachmentTag(s.Digest, attestations))
	if err != nil {
		return nil, nil, s.readFailure(err)
	}
	for _, envelope := range filter(envelopes, isRevocation) {
		var revocation Revocation
		statement, _ := evidencedir.StatementOf(envelope)    // isRevocation has read it
		_ = json.Unmarshal(statement.Predicate, &revocation) // it revokes, whether or not we can read why
		if key.Check(ctx, envelope, s.Digest) == nil {
			signed = append(signed, revocation)
		} else if statement.IsAbout(s.Digest) {
			unverified = append(unverified, revocation)
		}
	}
	return signed, unverified, ctx.Err() // a check that was cut short has found nothing
}

// Revoke makes an addition that revokes the image. If the key has done so before, it holds that revocation again.
func (s Signed) Revoke(ctx context.Context, key sign.Key, reason string) (Addition, error) {
	origin, err := s.Origin()
	if err != nil {
		return Addition{}, err
	}
	digests, err := Digests(s.Index)
	if err != nil {
		return Addition{}, s.readFailure(err)
	}
	envelopes, err := s.attached.list(attachmentTag(s.Digest, attestations))
	if err != nil {
		return Addition{}, s.readFailure(err)
	}
	made := filter(filter(envelopes, isRevocation), madeBy(ctx, key.PublicKey, s.Digest))
	if len(made) == 0 {
		revocation := Revocation{revocationFormat, origin.Version, reason, time.Now().UTC().Truncate(time.Second)}
		statement, err := attest.About([]attest.Image{{Component: origin.Component, Digests: digests}}, RevocationType, revocation)
		if err != nil {
			return Addition{}, err
		}
		envelope, err := attestWith(ctx, key, statement)
		if err != nil {
			return Addition{}, err
		}
		made = append(made, envelope)
	}
	addition := s.addition(key)
	for _, digest := range digests {
		addition.image.attached.add(attachmentTag(digest, attestations), made...)
	}
	return addition, nil
}

// revokedIndex is the component and the index that a revocation is about.
func revokedIndex(statement attest.Statement) (component string, digest v1.Hash, is bool) {
	if !strings.HasPrefix(statement.PredicateType, anyRevocationType) || len(statement.Subjects) == 0 {
		return "", v1.Hash{}, false
	}
	digest, err := v1.NewHash("sha256:" + statement.Subjects[0].Digest["sha256"])
	return statement.Subjects[0].Name, digest, err == nil
}

// Revocations returns those that key has signed for an index. A release keeps those of earlier builds too, but can say
// that there is none only of its own images.
func (r Release) Revocations(ctx context.Context, digest v1.Hash, key sign.PublicKey) ([]Revocation, error) {
	all, err := r.Open()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(all, func(s Signed) bool { return s.Digest == digest }); i >= 0 {
		return all[i].standing(ctx, key)
	}
	stored, err := r.readEvidence()
	if err != nil {
		return nil, err
	}
	image := Signed{Name: digest.String(), Digest: digest, attached: attachments{}}
	for _, envelope := range stored {
		image.attached.add(attachmentTag(digest, attestations), envelope.Signature)
	}
	signed, _, err := image.Revocations(ctx, key)
	if err == nil && len(signed) == 0 {
		err = fmt.Errorf("%s holds neither that image nor a revocation of it\nGive a bundle or a registry that has the image.", cmp.Or(r.bundle, r.Dir))
	}
	return signed, err
}

// Revocations returns those that key has signed for an index in a repository.
func (r Registry) Revocations(ctx context.Context, repository string, digest v1.Hash, key sign.PublicKey) ([]Revocation, error) {
	ref, err := name.NewDigest(repository+"@"+digest.String(), name.StrictValidation)
	if err != nil {
		return nil, err
	}
	image, err := r.pull(ctx, ref)
	if err != nil {
		return nil, err
	}
	return image.standing(ctx, key)
}

// standing finds no revocation only if the key has signed the image. A wrong key, or a copy of the image that has
// nothing attached, would never show one.
func (s Signed) standing(ctx context.Context, key sign.PublicKey) ([]Revocation, error) {
	signed, _, err := s.Revocations(ctx, key)
	if err == nil && len(signed) == 0 {
		err = s.CheckSignature(ctx, key)
	}
	return signed, err
}
