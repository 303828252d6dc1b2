package images

import (
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/internal/stage/images/referrer"
)

// A registry keeps what belongs to a digest under cosign's tag. What cannot go there, because tags are immutable or the
// tag is full, goes under TAG.1, TAG.2 and so on, each of which is written once. Attestations are referrers too.
//
// Revocations also have numbered tags of their own. Nothing rewrites those, so no push can race with one and lose it.
const revocations = ".revoked"

// maxNumbered bounds the numbered tags of one tag.
const maxNumbered = 500

func numbered(tag string, n int) string { return fmt.Sprintf("%s.%d", tag, n) }

// stored is what a registry has under a tag and its numbered tags.
type stored struct {
	first    []oci.Signature
	exists   bool // the tag itself
	later    []oci.Signature
	numbered int
}

func (s stored) all() []oci.Signature { return slices.Concat(s.first, s.later) }

func (s session) stored(repository name.Repository, digest v1.Hash, kind string) (there stored, err error) {
	tag := attachmentTag(digest, kind)
	if kind != revocations {
		if there.first, there.exists, err = s.underTag(repository.Tag(tag)); err != nil {
			return there, err
		}
	}
	for ; there.numbered < maxNumbered; there.numbered++ {
		list, exists, err := s.underTag(repository.Tag(numbered(tag, there.numbered+1)))
		if err != nil || !exists {
			return there, err
		}
		there.later = append(there.later, list...)
	}
	return there, fmt.Errorf("%s has reached the limit of %d numbered tags", repository.Tag(tag), maxNumbered)
}

func (s session) underTag(tag name.Tag) (list []oci.Signature, exists bool, err error) {
	found, err := s.Find(tag)
	if err != nil || found == nil {
		return nil, false, err
	}
	image, err := found.Image()
	if err == nil {
		list, err = listAttached(image)
	}
	return list, true, err
}

// attachments are those of the digests in a repository, however they are kept.
func (s session) attachments(repository name.Repository, digests ...v1.Hash) attachments {
	attached := attachments{}
	for _, digest := range digests {
		attached.addFrom(attachmentTag(digest, signatures), func() ([]oci.Signature, error) {
			there, err := s.stored(repository, digest, signatures)
			return there.all(), err
		})
		attached.addFrom(attachmentTag(digest, attestations), func() ([]oci.Signature, error) { return s.envelopes(repository, digest) })
	}
	return attached
}

func (s session) envelopes(repository name.Repository, digest v1.Hash) (all []oci.Signature, err error) {
	for _, kind := range []string{attestations, revocations} {
		there, err := s.stored(repository, digest, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, there.all()...)
	}
	listed, err := s.Referrers(repository.Digest(digest.String()))
	if err != nil {
		return nil, err
	}
	referring, err := referrer.Read(s.Client, repository, listed, all)
	var more []oci.Signature
	for _, envelope := range referring {
		more = append(more, envelope.Signature)
	}
	// The last provenance is believed, and what a tag no longer holds is older.
	return append(without(more, all), all...), err
}
