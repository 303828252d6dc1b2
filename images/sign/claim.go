package sign

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/cosign"
	"github.com/sigstore/cosign/v2/pkg/oci"
	"github.com/sigstore/cosign/v2/pkg/oci/static"
	"github.com/sigstore/cosign/v2/pkg/types"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/dsse"
	"github.com/sigstore/sigstore/pkg/signature/options"
	"github.com/sigstore/sigstore/pkg/signature/payload"
)

// SignatureType is the predicate type of the statement with which cosign v3 signs an image. It says nothing more.
const SignatureType = "https://sigstore.dev/cosign/sign/v1"

// Sign signs an image's digest under a name: REPOSITORY:TAG or, while the registry is not known, only the component.
func (k Key) Sign(ctx context.Context, name string, digest v1.Hash) (oci.Signature, error) {
	claim, err := json.Marshal(payload.SimpleContainerImage{Critical: payload.Critical{
		Identity: payload.Identity{DockerReference: name},
		Image:    payload.Image{DockerManifestDigest: digest.String()},
		Type:     payload.CosignSignatureType,
	}})
	if err != nil {
		return nil, err
	}
	signed, err := k.signer.SignMessage(bytes.NewReader(claim), options.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("signing %s: %w", name, err)
	}
	return static.NewSignature(claim, base64.StdEncoding.EncodeToString(signed))
}

// Attest signs an in-toto statement.
func (k Key) Attest(ctx context.Context, predicateType string, statement []byte) (oci.Signature, error) {
	signer := dsse.WrapSigner(k.signer, types.IntotoPayloadType)
	envelope, err := signer.SignMessage(bytes.NewReader(statement), options.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("signing an attestation: %w", err)
	}
	return attestation(envelope, predicateType)
}

// ParseAttestation takes the envelope of an attestation, as its Payload gives it. It checks no signature.
func ParseAttestation(envelope []byte) (oci.Signature, error) {
	var outer struct{ Payload []byte }
	var statement struct{ PredicateType string }
	if err := json.Unmarshal(envelope, &outer); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(outer.Payload, &statement); err != nil || statement.PredicateType == "" {
		return nil, errors.New("it holds no in-toto statement")
	}
	return attestation(envelope, statement.PredicateType)
}

func attestation(envelope []byte, predicateType string) (oci.Signature, error) {
	return static.NewAttestation(envelope,
		static.WithLayerMediaType(types.DssePayloadType),
		static.WithAnnotations(map[string]string{"predicateType": predicateType}))
}

// Check fails unless this key made the signature or attestation, about this very digest.
func (k PublicKey) Check(ctx context.Context, signed oci.Signature, digest v1.Hash) error {
	err := errors.New("there is no key")
	for _, key := range k.keys {
		if err = checkWith(ctx, key.Verifier, signed, digest); err == nil {
			break
		}
	}
	return err
}

func checkWith(ctx context.Context, verifier signature.Verifier, signed oci.Signature, digest v1.Hash) (err error) {
	// Without a claim verifier, cosign accepts a signature that was made for any image.
	check := &cosign.CheckOpts{SigVerifier: verifier, IgnoreTlog: true, Offline: true}
	if IsAttestation(signed) {
		check.ClaimVerifier = cosign.IntotoSubjectClaimVerifier
		_, err = cosign.VerifyBlobAttestation(ctx, signed, digest, check)
	} else {
		check.ClaimVerifier = cosign.SimpleClaimVerifier
		_, err = cosign.VerifyImageSignature(ctx, signed, digest, check)
	}
	return err
}

// Claim is what a signature or attestation says, which unlike the signature is the same each time. It checks nothing.
func Claim(signed oci.Signature) ([]byte, error) {
	content, err := signed.Payload()
	if err != nil || !IsAttestation(signed) {
		return content, err
	}
	var envelope struct {
		Payload []byte `json:"payload"`
	}
	err = json.Unmarshal(content, &envelope)
	return envelope.Payload, err
}

// IsAttestation reports whether signed is a DSSE envelope, and not a signature in the form of cosign v2.
func IsAttestation(signed oci.Signature) bool {
	kind, _ := signed.MediaType()
	return kind == types.DssePayloadType
}
