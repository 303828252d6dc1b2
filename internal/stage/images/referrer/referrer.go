// Package referrer keeps DSSE envelopes in a registry as cosign v3 does: each in a Sigstore bundle that refers to the image.
package referrer

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/pack"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
)

const (
	anyBundleType = "application/vnd.dev.sigstore.bundle"
	bundleType    = anyBundleType + ".v0.3+json"
	emptyType     = "application/vnd.oci.empty.v1+json"

	// envelopeAnnotation spares the download of an envelope that has come under a tag already.
	envelopeAnnotation = "com.github.kubecarry.envelope"

	// maxBundle is cosign's own limit on an attestation.
	maxBundle = 128 << 20
)

// Envelope is an attestation, and the manifest that holds it.
type Envelope struct {
	oci.Signature
	Manifest v1.Hash
}

// Read fetches the envelopes among the referrers. It checks no signature. One that is listed and cannot be
// read is an error, since it may record a failure, unless it has been deleted. It does not download those that are known.
func Read(client registry.Client, repository name.Repository, there registry.Referrers, known []oci.Signature) (all []Envelope, err error) {
	byDigest := map[string]oci.Signature{}
	for _, envelope := range known {
		if text, err := envelope.Payload(); err == nil {
			byDigest[pack.DigestOf(text).String()] = envelope
		}
	}
	for _, d := range there.List {
		if envelope, found := byDigest[d.Annotations[envelopeAnnotation]]; found {
			all = append(all, Envelope{envelope, d.Digest})
			continue
		}
		// Some clients and registries give the type of the configuration, or none.
		if !d.MediaType.IsImage() || !strings.HasPrefix(d.ArtifactType, anyBundleType) && d.ArtifactType != emptyType && d.ArtifactType != "" {
			continue
		}
		envelopes, err := download(client, repository.Digest(d.Digest.String()))
		if err != nil && !there.Outlives(err) {
			return nil, fmt.Errorf("its referrer %s: %w", d.Digest, err)
		}
		for _, envelope := range envelopes {
			all = append(all, Envelope{envelope, d.Digest})
		}
	}
	return all, nil
}

func download(client registry.Client, ref name.Digest) (all []oci.Signature, err error) {
	image, err := remote.Image(ref, client.Options...)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	for _, d := range manifest.Layers {
		if !strings.HasPrefix(string(d.MediaType), anyBundleType) {
			continue
		}
		text, err := readLayer(image, d)
		if err != nil {
			return nil, err
		}
		// These are the bytes that were stored. If they hold no statement, then nobody has stated anything by them.
		var bundle struct{ DSSEEnvelope json.RawMessage }
		if json.Unmarshal(text, &bundle) != nil {
			continue
		}
		if envelope, err := sign.ParseAttestation(bundle.DSSEEnvelope); err == nil {
			all = append(all, envelope)
		}
	}
	return all, nil
}

// readLayer leaves the check of the digest and the size to the library.
func readLayer(image v1.Image, d v1.Descriptor) ([]byte, error) {
	if d.Size < 0 || d.Size > maxBundle {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxBundle>>20)
	}
	layer, err := image.LayerByDigest(d.Digest)
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// Artifact wraps an envelope for the image that subject describes. It holds no time, so a push that is run again
// makes the same manifest, and leaves no stray one behind.
func Artifact(subject v1.Descriptor, envelope oci.Signature, predicateType string) (registry.Artifact, error) {
	text, err := envelope.Payload()
	if err != nil {
		return registry.Artifact{}, err
	}
	bundle, err := json.Marshal(map[string]any{
		"mediaType":            bundleType,
		"verificationMaterial": map[string]any{"publicKey": map[string]string{}}, // whoever verifies brings the key
		"dsseEnvelope":         json.RawMessage(text),
	})
	if err != nil {
		return registry.Artifact{}, err
	}
	empty := []byte("{}")
	describe := func(kind types.MediaType, content []byte) v1.Descriptor {
		return v1.Descriptor{MediaType: kind, Digest: pack.DigestOf(content), Size: int64(len(content))}
	}
	return registry.Artifact{
		Blobs: []v1.Layer{static.NewLayer(empty, emptyType), static.NewLayer(bundle, bundleType)},
		Manifest: v1.Manifest{
			SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: bundleType,
			Config:  describe(emptyType, empty),
			Layers:  []v1.Descriptor{describe(bundleType, bundle)},
			Subject: &v1.Descriptor{MediaType: subject.MediaType, Digest: subject.Digest, Size: subject.Size},
			Annotations: map[string]string{
				envelopeAnnotation:                  pack.DigestOf(text).String(),
				"dev.sigstore.bundle.content":       "dsse-envelope",
				"dev.sigstore.bundle.predicateType": predicateType,
			},
		},
	}, nil
}
