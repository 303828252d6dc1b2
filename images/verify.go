package images

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/pack"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
)

// Verify opens the images that target names, as With does, and verifies each.
func (r Registry) Verify(ctx context.Context, target string, key sign.PublicKey) (origins []Origin, err error) {
	err = r.With(ctx, target, func(all []Signed) error {
		for _, image := range all {
			r.Progress.Stage("checking %s", image.Name)
			origin, err := image.Verify(ctx, key)
			if err != nil {
				return err
			}
			origins = append(origins, origin)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return origins, nil
}

// Verify checks that key signed the index, each of its images, an SBOM and provenance, and that every byte is
// what was signed. It returns what the image, now believed, says of itself.
func (s Signed) Verify(ctx context.Context, key sign.PublicKey) (Origin, error) {
	origin, err := s.verify(ctx, key)
	return origin, s.refusal(err)
}

// CheckSignature checks only that key signed the index, as a second signer does with `cosign sign`.
func (s Signed) CheckSignature(ctx context.Context, key sign.PublicKey) error {
	err := s.signedBy(ctx, key, s.Digest)
	if err != nil && !registry.IsReadError(err) && key.Name != "" {
		err = fmt.Errorf("%w; the key is %s", err, key.Name)
	}
	return s.refusal(err)
}

// refusal blames the image for err, unless it could not be read.
func (s Signed) refusal(err error) error {
	switch {
	case err == nil:
		return nil
	case registry.IsReadError(err):
		return s.readFailure(err)
	}
	return fmt.Errorf("%s does not verify: %w\nDo not run it. Check the key, or fetch or build the image again.", s.Name, err)
}

func (s Signed) verify(ctx context.Context, key sign.PublicKey) (Origin, error) {
	if err := checkBytes("index", s.Digest, s.Index.RawManifest); err != nil {
		return Origin{}, err
	}
	if err := s.signedBy(ctx, key, s.Digest); err != nil {
		return Origin{}, err
	}
	images, err := platformImages(s.Index)
	if err != nil {
		return Origin{}, err
	}
	for _, image := range images {
		if err = s.signedBy(ctx, key, image.descriptor.Digest); err == nil && s.skipLayers {
			_, err = checkManifest(image)
		} else if err == nil {
			err = checkBlobs(image)
		}
		if err != nil {
			return Origin{}, fmt.Errorf("%s: %w", image.platform, err)
		}
	}
	envelopes, err := s.trusted(ctx, key, s.Digest, attestations, sign.IsAttestation)
	if err != nil {
		return Origin{}, err
	}
	if !slices.ContainsFunc(envelopes, func(envelope oci.Signature) bool { return typeOf(envelope) == attest.SBOMType }) {
		return Origin{}, fmt.Errorf("this key has attested no SBOM for %s", s.Digest)
	}
	return s.origin(envelopes)
}

// signedBy takes a signature in either of cosign's forms. No other statement is one, wherever it is stored:
// it may be the key's word against the image.
func (s Signed) signedBy(ctx context.Context, key sign.PublicKey, digest v1.Hash) error {
	_, err := s.trusted(ctx, key, digest, signatures, func(signed oci.Signature) bool { return !sign.IsAttestation(signed) })
	if err == nil || registry.IsReadError(err) {
		return err
	}
	_, other := s.trusted(ctx, key, digest, attestations, func(signed oci.Signature) bool { return sign.IsAttestation(signed) && isSignature(signed) })
	if other == nil || registry.IsReadError(other) {
		return other
	}
	return err
}

// trusted returns those of the wanted signatures or attestations that key made for digest. There is at least one.
func (s Signed) trusted(ctx context.Context, key sign.PublicKey, digest v1.Hash, kind string, wanted func(oci.Signature) bool) ([]oci.Signature, error) {
	what := map[string]string{signatures: "signature", attestations: "attestation"}[kind]
	all, err := s.attached.list(attachmentTag(digest, kind))
	if err != nil {
		return nil, err
	}
	var good []oci.Signature
	refusal := fmt.Errorf("there is no %s for %s", what, digest)
	for _, signed := range filter(all, wanted) {
		if err := key.Check(ctx, signed, digest); err != nil {
			refusal = fmt.Errorf("the %s was made with another key or for another image (%w)", what, err)
		} else {
			good = append(good, signed)
		}
	}
	if len(good) == 0 {
		return nil, refusal
	}
	return good, nil
}

// checkBlobs hashes all that the image refers to. A signature covers only digests, and nothing
// makes a file in a layout match the digest that it is named for.
func checkBlobs(image platformImage) error {
	manifest, err := checkManifest(image)
	if err != nil {
		return err
	}
	for _, descriptor := range manifest.Layers {
		if err := checkLayer(image, descriptor.Digest); registry.IsReadError(err) {
			return err
		} else if err != nil {
			return fmt.Errorf("the layer %s is damaged or was changed: %w", descriptor.Digest, err)
		}
	}
	return nil
}

// checkManifest hashes the manifest and the configuration.
func checkManifest(image platformImage) (*v1.Manifest, error) {
	if err := checkBytes("manifest", image.descriptor.Digest, image.RawManifest); err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	return manifest, checkBytes("configuration", manifest.Config.Digest, image.RawConfigFile)
}

func checkLayer(image v1.Image, want v1.Hash) error {
	layer, err := image.LayerByDigest(want)
	if err != nil {
		return err
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	got, _, err := v1.SHA256(content)
	if err == nil && got != want {
		return fmt.Errorf("its bytes hash to %s", got)
	}
	return err
}

func checkBytes(what string, want v1.Hash, read func() ([]byte, error)) error {
	content, err := read()
	if err != nil {
		return err
	}
	if got := pack.DigestOf(content); got != want {
		return fmt.Errorf("the %s %s is damaged or was changed: its bytes hash to %s", what, want, got)
	}
	return nil
}
