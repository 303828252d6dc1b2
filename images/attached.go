package images

import (
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/sigstore/cosign/v2/pkg/oci"
	"github.com/sigstore/cosign/v2/pkg/oci/empty"
	"github.com/sigstore/cosign/v2/pkg/oci/mutate"
	"github.com/sigstore/cosign/v2/pkg/oci/signature"
	cosignstatic "github.com/sigstore/cosign/v2/pkg/oci/static"

	"github.com/kubecarry/kubecarry/internal/stage/images/evidencedir"
	"github.com/kubecarry/kubecarry/internal/stage/images/pack"
)

// The endings of the tags under which cosign keeps what belongs to a digest.
const (
	signatures   = ".sig"
	attestations = ".att"
)

func attachmentTag(digest v1.Hash, kind string) string {
	return digest.Algorithm + "-" + digest.Hex + kind
}

// attachments hold signatures and attestations by attachmentTag. Each list is read once, when it is first needed.
type attachments map[string]func() ([]oci.Signature, error)

func (a attachments) list(tag string) ([]oci.Signature, error) {
	if a[tag] == nil {
		return nil, nil
	}
	list, err := a[tag]()
	return slices.Clone(list), err
}

// addFrom adds what read will give, but for what is there already.
func (a attachments) addFrom(tag string, read func() ([]oci.Signature, error)) {
	earlier := attachments{tag: a[tag]}
	a[tag] = sync.OnceValues(func() ([]oci.Signature, error) {
		list, err := earlier.list(tag)
		if err != nil {
			return nil, err
		}
		more, err := read()
		// Of its own copies, the last keeps its place: a provenance that is pushed again is the latest again.
		more = slices.Clone(more)
		slices.Reverse(more)
		more = without(more, list)
		slices.Reverse(more)
		return append(list, more...), err
	})
}

func (a attachments) add(tag string, more ...oci.Signature) {
	a.addFrom(tag, func() ([]oci.Signature, error) { return more, nil })
}

// without drops the copies from list: of each other, and of those in others.
func without(list, others []oci.Signature) []oci.Signature {
	seen := map[string]bool{}
	for _, s := range others {
		seen[identity(s)] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(s oci.Signature) bool {
		id := identity(s)
		copied := seen[id]
		seen[id] = true
		return copied
	})
}

// identity is the same for copies of one signature or attestation, which is in memory. It has all that a check depends
// on, so that a spoilt copy cannot take the place of a good one.
func identity(s oci.Signature) string {
	content, _ := s.Payload()
	kind, _ := s.MediaType()
	annotations, _ := s.Annotations()
	return fmt.Sprint(pack.DigestOf(content), " ", kind, " ", annotations[cosignstatic.SignatureAnnotationKey])
}

// typeOf is the predicate type that an envelope claims, or "".
func typeOf(envelope oci.Signature) string {
	statement, _ := evidencedir.StatementOf(envelope)
	return statement.PredicateType
}

// attachment holds signatures or attestations as cosign does: as the layers of an image.
func attachment(list []oci.Signature) (v1.Image, error) {
	return mutate.AppendSignatures(empty.Signatures(), false, list...)
}

// maxAttached is cosign's own limit on the signatures, or attestations, under one tag.
const maxAttached = 100

// listAttached undoes attachment.
//
// It reads every entry whole, or fails. So whoever goes on to find that one is not theirs has seen its true bytes,
// and cannot take a recorded failure that did not arrive for another key's.
func listAttached(image v1.Image) ([]oci.Signature, error) {
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Layers) > maxAttached {
		return nil, fmt.Errorf("it has %d signatures or attestations, and the limit is %d", len(manifest.Layers), maxAttached)
	}
	var list []oci.Signature
	for _, descriptor := range manifest.Layers {
		layer, err := image.LayerByDigest(descriptor.Digest)
		if err != nil {
			return nil, err
		}
		content, err := signature.New(layer, descriptor).Payload()
		if err != nil {
			return nil, err
		}
		if err := checkBytes("signature or attestation", descriptor.Digest, func() ([]byte, error) { return content, nil }); err != nil {
			return nil, err
		}
		list = append(list, signature.New(static.NewLayer(content, descriptor.MediaType), descriptor))
	}
	return list, nil
}
