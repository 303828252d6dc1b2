package images

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/pack"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
)

// Addition is what one key adds to an image that has been built, for Release.Add or Registry.Add.
type Addition struct {
	image Signed // with only what is added attached to it
	key   sign.PublicKey
}

func (s Signed) addition(key sign.Key) Addition {
	s.attached = attachments{}
	return Addition{s, key.PublicKey}
}

// Cosign signs the index and each of its images. In a registry, it signs them under the name that they have there.
// It checks nothing: the caller has verified the image.
func (s Signed) Cosign(ctx context.Context, key sign.Key) (Addition, error) {
	origin, err := s.Origin()
	if err != nil {
		return Addition{}, err
	}
	name := origin.Component
	if s.repository != nil {
		name = s.repository.Tag(Tag(origin.Version)).String()
	}
	addition := s.addition(key)
	return addition, s.signInto(ctx, addition.image.attached, key, origin.Component, name)
}

// signInto signs in both of cosign's forms: that of v2, which podman reads too, and that of v3.
// It leaves out what the key has signed before.
func (s Signed) signInto(ctx context.Context, into attachments, key sign.Key, component, name string) error {
	digests, err := Digests(s.Index)
	if err != nil {
		return s.readFailure(err)
	}
	statement, err := attest.About([]attest.Image{{Component: component, Digests: digests}}, sign.SignatureType, struct{}{})
	if err != nil {
		return err
	}
	envelope, err := attestWith(ctx, key, statement)
	if err != nil {
		return err
	}
	for _, digest := range digests {
		signed, err := key.Sign(ctx, name, digest)
		if err != nil {
			return err
		}
		for kind, made := range map[string]oci.Signature{signatures: signed, attestations: envelope} {
			tag := attachmentTag(digest, kind)
			there, err := s.attached.list(tag)
			if err != nil {
				return s.readFailure(err)
			}
			// One that is there is added again, so that a second run finishes what a first has left half stored.
			if i := indexOfClaim(there, made, madeBy(ctx, key.PublicKey, digest)); i >= 0 {
				made = there[i]
			}
			into.add(tag, made)
		}
	}
	return nil
}

// Rotate is Cosign, and also signs again each statement that the old key made about each of the image's digests,
// word for word: the SBOM, the latest provenance and the evidence, failures included. It takes no other statement.
func (s Signed) Rotate(ctx context.Context, old sign.PublicKey, key sign.Key) (Addition, error) {
	addition, err := s.Cosign(ctx, key)
	if err != nil {
		return Addition{}, err
	}
	digests, err := Digests(s.Index)
	if err != nil {
		return Addition{}, s.readFailure(err)
	}
	var made []oci.Signature // a statement is about several digests, and is signed once
	for _, digest := range digests {
		tag := attachmentTag(digest, attestations)
		there, err := s.attached.list(tag)
		if err != nil {
			return Addition{}, s.readFailure(err)
		}
		statements := filter(filter(there, madeBy(ctx, old, digest)), isStatement)
		own := filter(filter(there, isProvenance), madeBy(ctx, key.PublicKey, digest))
		if len(own) > 0 && indexOfClaim(statements, own[len(own)-1], isProvenance) < 0 { // it has built since an earlier rotation
			statements = slices.DeleteFunc(statements, isProvenance)
		}
		for _, envelope := range withoutOldVEX(withLastProvenance(statements, isProvenance)) {
			if !sign.IsAttestation(envelope) {
				continue
			}
			known := slices.Concat(made, there)
			if i := indexOfClaim(known, envelope, madeBy(ctx, key.PublicKey, digest)); i >= 0 {
				addition.image.attached.add(tag, known[i])
				continue
			}
			statement, err := sign.Claim(envelope)
			if err != nil {
				return Addition{}, fmt.Errorf("%s has an attestation by %s that cannot be read: %w", s.Name, old.Name, err)
			}
			again, err := key.Attest(ctx, typeOf(envelope), statement)
			if err != nil {
				return Addition{}, err
			}
			made = append(made, again)
			addition.image.attached.add(tag, again)
		}
	}
	return addition, ctx.Err() // a check that was cut short may have passed over a failure
}

// Add stores an addition to an image that came from a registry, beside it.
func (r Registry) Add(ctx context.Context, addition Addition) error {
	repository := addition.image.repository
	if repository == nil {
		return fmt.Errorf("%s is not in a registry", addition.image.Name)
	}
	connection, err := r.open(ctx)
	if err != nil {
		return err
	}
	err = publisher{connection, *repository, addition.key.Each()}.publish(ctx, addition.image)
	return registry.Explain(err, repository.Registry)
}

// Holds reports whether the addition is to one of the release's images.
func (r Release) Holds(addition Addition) bool { return r.indexOf(addition) >= 0 }

func (r Release) indexOf(addition Addition) int {
	return slices.IndexFunc(r.Images, func(image Reference) bool { return image.Digest == addition.image.Digest.String() })
}

// Add stores an addition to one of the release's images. The caller holds the lock of its folder.
// What a build would make again goes into the image's layout. The rest goes with the evidence, and so outlives a rebuild.
func (r Release) Add(addition Addition) error {
	i := r.indexOf(addition)
	if i < 0 {
		return fmt.Errorf("%s is not an image of %s", addition.image.Name, r.Dir)
	}
	dir := r.ImageDir(r.Images[i].Component)
	image, err := ReadLayout(dir)
	if err != nil {
		return err
	}
	var evidence []oci.Signature
	changed := false
	for tag := range addition.image.attached {
		list, err := addition.image.attached.list(tag)
		if err != nil {
			return err
		}
		for _, added := range list {
			if kind := typeOf(added); sign.IsAttestation(added) && kind != attest.SBOMType && kind != attest.ProvenanceType {
				evidence = append(evidence, added)
			} else {
				image.attached.add(tag, added)
				changed = true
			}
		}
	}
	// A signature comes after any failure.
	if err := r.keep(slices.Concat(filter(evidence, isStatement), filter(evidence, isSignature))); err != nil || !changed {
		return err
	}
	return image.writeEntries(dir)
}

// keep stores those envelopes with the evidence that are not there yet.
func (r Release) keep(envelopes []oci.Signature) error {
	stored, err := r.readEvidence()
	if err != nil {
		return err
	}
	var there []oci.Signature
	for _, envelope := range stored {
		there = append(there, envelope.Signature)
	}
	for _, envelope := range without(envelopes, there) {
		if err := r.evidence().Store(fileName(envelope), envelope); err != nil {
			return err
		}
	}
	return nil
}

// revokedFile begins the name of a revocation's file.
const revokedFile = "revoked-"

// fileName ends in a hash of the envelope, which an editor's white space does not change.
func fileName(envelope oci.Signature) string {
	kind := "carried-"
	if isRevocation(envelope) {
		kind = revokedFile
	} else if isSignature(envelope) {
		kind = "signed-"
	}
	text, _ := envelope.Payload() // it is in memory
	return fmt.Sprintf("%s%.16s", kind, pack.DigestOf(bytes.Join(bytes.Fields(text), nil)).Hex)
}

// SetPublicKey makes key the release's own, once it has signed all that a build signs.
func (r Release) SetPublicKey(ctx context.Context, key sign.PublicKey) error {
	all, err := r.Open()
	if err != nil {
		return err
	}
	for _, image := range all {
		image.skipLayers = true
		if _, err := image.Verify(ctx, key); err != nil {
			return err
		}
	}
	return renameio.WriteFile(filepath.Join(r.Dir, PublicKeyFile), key.PEM, 0o666, renameio.WithTempDir(r.Dir))
}
