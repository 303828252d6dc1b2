package images

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/evidencedir"
	"github.com/kubecarry/kubecarry/internal/stage/images/referrer"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
)

// publisher adds signatures and attestations to those that a repository has.
type publisher struct {
	session
	repository name.Repository
	// keys are those that we know. What one of them has claimed there before is not added again.
	keys []sign.PublicKey
}

// publish stores all that is attached to the image. Wherever it breaks off, a signature of the index has not arrived
// without the failures and revocations that came with it.
func (p publisher) publish(ctx context.Context, image Signed) error {
	index, err := partial.Descriptor(image.Index)
	if err != nil {
		return err
	}
	manifest, err := image.Index.IndexManifest()
	if err != nil {
		return err
	}
	for _, subject := range append(slices.Clone(manifest.Manifests), *index) {
		if err := p.publishFor(ctx, image, subject); err != nil {
			return err
		}
	}
	return nil
}

func (p publisher) publishFor(ctx context.Context, image Signed, subject v1.Descriptor) error {
	envelopes, err := image.attached.list(attachmentTag(subject.Digest, attestations))
	if err != nil {
		return err
	}
	signed, err := image.attached.list(attachmentTag(subject.Digest, signatures))
	if err != nil {
		return err
	}
	envelopes = withoutOldVEX(envelopes)
	envelopes = slices.Concat(filter(envelopes, isStatement), filter(envelopes, isSignature))
	if subject.Digest == image.Digest {
		if _, err := p.store(ctx, subject.Digest, revocations, filter(envelopes, isRevocation)); err != nil {
			return err
		}
	}
	tagged, err := p.store(ctx, subject.Digest, attestations, envelopes)
	if err != nil {
		return err
	}
	if _, err := p.store(ctx, subject.Digest, signatures, signed); err != nil {
		return err
	}
	err = p.refer(ctx, subject, tagged)
	if registry.IsRejected(err) {
		p.noteOnce("%s does not allow changes to the referrers of an image (%v). kubecarry does not need them, but cosign v3 may not see what was added",
			p.repository.Registry, err)
		return nil
	}
	return err
}

func filter(list []oci.Signature, keep func(oci.Signature) bool) []oci.Signature {
	return slices.DeleteFunc(slices.Clone(list), func(s oci.Signature) bool { return !keep(s) })
}

func isSignature(envelope oci.Signature) bool { return typeOf(envelope) == sign.SignatureType }
func isStatement(envelope oci.Signature) bool { return !isSignature(envelope) }

// store adds ours to what is under the digest's tags of that kind, and returns all that it has seen or put there.
func (p publisher) store(ctx context.Context, digest v1.Hash, kind string, ours []oci.Signature) ([]oci.Signature, error) {
	if len(ours) == 0 {
		return nil, nil
	}
	there, err := p.stored(p.repository, digest, kind)
	if err != nil {
		return nil, err
	}
	tag, all := attachmentTag(digest, kind), there.all()
	if ours = p.missing(ctx, digest, ours, p.withoutOldProvenance(ctx, digest, all)); len(ours) == 0 {
		return all, nil
	}
	all = append(all, ours...)
	if kind != revocations {
		kept := there.first
		for _, key := range p.keys {
			made := madeBy(ctx, key, digest)
			kept = makeRoom(kept, made, filter(ours, made))
		}
		why := "is full"
		if len(kept)+len(ours) <= maxAttached {
			if err := p.write(tag, append(kept, ours...)); !there.exists || !registry.IsRejected(err) {
				return all, err
			}
			why = "cannot be replaced, as where tags are immutable"
		}
		p.noteOnce("a %s tag in %s %s, so what is new goes under tags of its own. cosign v2, podman and a kubecarry as old as the carry.1 images do not read those",
			kind, p.repository.Registry, why)
	}
	for part := range slices.Chunk(ours, maxAttached) {
		there.numbered++
		if err := p.write(numbered(tag, there.numbered), part); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (p publisher) write(tag string, list []oci.Signature) error {
	image, err := attachment(list)
	if err != nil {
		return err
	}
	return remote.Write(p.repository.Tag(tag), image, p.Options...)
}

func madeBy(ctx context.Context, key sign.PublicKey, digest v1.Hash) func(oci.Signature) bool {
	return func(s oci.Signature) bool { return key.Check(ctx, s, digest) == nil }
}

func (p publisher) missing(ctx context.Context, digest v1.Hash, ours, theirs []oci.Signature) []oci.Signature {
	ours = without(ours, theirs)
	for _, key := range p.keys {
		made := madeBy(ctx, key, digest)
		ours = slices.DeleteFunc(ours, func(s oci.Signature) bool { return indexOfClaim(theirs, s, made) >= 0 && made(s) })
	}
	return ours
}

// withoutOldProvenance keeps only each key's last provenance, which is the one that readers believe. So an earlier one
// is added again when the kit has gone back to it.
func (p publisher) withoutOldProvenance(ctx context.Context, digest v1.Hash, list []oci.Signature) []oci.Signature {
	for _, key := range p.keys {
		list = withLastProvenance(list, func(s oci.Signature) bool { return isProvenance(s) && madeBy(ctx, key, digest)(s) })
	}
	return list
}

func isProvenance(envelope oci.Signature) bool { return typeOf(envelope) == attest.ProvenanceType }

// withLastProvenance drops all but the last of those that match.
func withLastProvenance(list []oci.Signature, match func(oci.Signature) bool) []oci.Signature {
	left := len(filter(list, match))
	return filter(list, func(s oci.Signature) bool {
		if !match(s) {
			return true
		}
		left--
		return left == 0
	})
}

// indexOfClaim finds one in the list that is trusted, and says just what like does.
func indexOfClaim(list []oci.Signature, like oci.Signature, trusted func(oci.Signature) bool) int {
	claim, err := sign.Claim(like)
	if err != nil {
		return -1
	}
	return slices.IndexFunc(list, func(s oci.Signature) bool {
		other, err := sign.Claim(s)
		return err == nil && bytes.Equal(claim, other) && trusted(s)
	})
}

// refer makes a referrer of each envelope that is under the tags, whoever signed it: cosign v3 does not look at tags
// once an image has any referrer.
func (p publisher) refer(ctx context.Context, subject v1.Descriptor, tagged []oci.Signature) error {
	if len(tagged) == 0 {
		return nil
	}
	listed, err := p.Referrers(p.repository.Digest(subject.Digest.String()))
	if err != nil {
		return err
	}
	referring, err := referrer.Read(p.Client, p.repository, listed, tagged)
	if err != nil {
		return err
	}
	var theirs []oci.Signature
	for _, envelope := range referring {
		theirs = append(theirs, envelope.Signature)
	}
	adding := p.missing(ctx, subject.Digest, withoutOldVEX(filter(tagged, func(s oci.Signature) bool { return sign.IsAttestation(s) && typeOf(s) != "" })), theirs)
	var add []registry.Artifact
	for _, envelope := range adding {
		artifact, err := referrer.Artifact(subject, envelope, typeOf(envelope))
		if err != nil {
			return err
		}
		add = append(add, artifact)
	}
	var remove []v1.Hash
	for _, key := range p.keys {
		made := madeBy(ctx, key, subject.Digest)
		if !slices.ContainsFunc(filter(adding, isOurVEX), made) {
			continue
		}
		for _, envelope := range referring {
			if isOurVEX(envelope.Signature) && made(envelope.Signature) {
				remove = append(remove, envelope.Manifest)
			}
		}
	}
	if len(add) == 0 {
		return nil
	}
	return p.ChangeReferrers(listed, add, remove)
}

// maxEarlier bounds a key's attestations of one type under cosign's tag. Each run of verify makes another, and past
// maxAttached no tool would verify the image.
const maxEarlier = 10

// makeRoom drops from there the oldest that are mine, if their type is among those being added.
// No earlier VEX document of kubecarry's stays, because a scanner may believe any of them. Those of other tools all do.
func makeRoom(there []oci.Signature, mine func(oci.Signature) bool, adding []oci.Signature) []oci.Signature {
	seen := map[string]int{}
	for _, envelope := range adding {
		if kind := typeOf(envelope); kind != "" {
			seen[kind] = 0
		}
	}
	there = slices.Clone(there)
	for i := len(there) - 1; i >= 0; i-- {
		kind := typeOf(there[i])
		if n, added := seen[kind]; added && mine(there[i]) {
			drop := n >= maxEarlier
			if seen[kind]++; kind == attest.VEXType {
				drop = isOurVEX(there[i])
			}
			if drop {
				there = slices.Delete(there, i, i+1)
			}
		}
	}
	return there
}

// vexTime is when kubecarry wrote the VEX document in the envelope, if it holds one.
func vexTime(envelope oci.Signature) (written time.Time, is bool) {
	var document struct {
		Tooling   string
		Timestamp time.Time
	}
	statement, _ := evidencedir.StatementOf(envelope)
	is = statement.PredicateType == attest.VEXType && json.Unmarshal(statement.Predicate, &document) == nil && document.Tooling == attest.VEXTooling
	return document.Timestamp, is
}

func isOurVEX(envelope oci.Signature) bool {
	_, is := vexTime(envelope)
	return is
}

// withoutOldVEX keeps only the newest of kubecarry's VEX documents.
func withoutOldVEX(envelopes []oci.Signature) []oci.Signature {
	var newest time.Time
	for _, envelope := range envelopes {
		if written, is := vexTime(envelope); is && written.After(newest) {
			newest = written
		}
	}
	return filter(envelopes, func(envelope oci.Signature) bool {
		written, is := vexTime(envelope)
		return !is || written.Equal(newest)
	})
}
