// Package attest writes what is attested about an image: an SPDX SBOM and SLSA provenance, as in-toto statements.
// Neither holds the time of the build, so the same build says the same thing.
package attest

import (
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The predicate types, which cosign calls spdxjson and slsaprovenance1.
const (
	SBOMType       = "https://spdx.dev/Document"
	ProvenanceType = "https://slsa.dev/provenance/v1"
)

// VEXType is the predicate type that cosign calls openvex.
const VEXType = "https://openvex.dev/ns"

// VEXTooling is the tooling field of the OpenVEX documents that kubecarry writes.
const VEXTooling = "kubecarry"

// Statement is an in-toto statement.
type Statement struct {
	Type          string          `json:"_type"`
	Subjects      []subject       `json:"subject"`
	PredicateType string          `json:"predicateType"`
	Predicate     json.RawMessage `json:"predicate"`
}

type subject struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

// Image names what a statement is about: a component's index, then the image of each platform.
type Image struct {
	Component string
	Version   string
	Digests   []v1.Hash
}

func (image Image) statement(predicateType string, predicate []byte) Statement {
	s := Statement{Type: "https://in-toto.io/Statement/v1", PredicateType: predicateType, Predicate: predicate}
	for _, digest := range image.Digests {
		s.Subjects = append(s.Subjects, subject{image.Component, map[string]string{digest.Algorithm: digest.Hex}})
	}
	return s
}

// About states one predicate about several images.
func About(images []Image, predicateType string, predicate any) (Statement, error) {
	text, err := json.Marshal(predicate)
	s := Image{}.statement(predicateType, text)
	for _, image := range images {
		s.Subjects = append(s.Subjects, image.statement(predicateType, nil).Subjects...)
	}
	return s, err
}

// IsAbout reports whether the digest is among the statement's subjects.
func (s Statement) IsAbout(digest v1.Hash) bool {
	return slices.ContainsFunc(s.Subjects, func(subject subject) bool { return subject.Digest[digest.Algorithm] == digest.Hex })
}

// Names reports whether the statement is about some image of the component.
func (s Statement) Names(component string) bool {
	return slices.ContainsFunc(s.Subjects, func(subject subject) bool { return subject.Name == component })
}
