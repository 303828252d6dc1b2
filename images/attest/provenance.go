package attest

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	slsa "github.com/in-toto/attestation/go/predicates/provenance/v1"
	intoto "github.com/in-toto/attestation/go/v1"
	"golang.org/x/mod/module"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

const (
	builderID = "https://github.com/kubecarry/kubecarry"
	buildType = builderID + "/build/v1" // the format version of the parameters
)

// Recipe is what the user chose for a build. With the kit and kubecarry itself, it decides every digest.
type Recipe struct {
	Release      string            `json:"release"`
	Stock        bool              `json:"stock"`
	Revision     upstream.Revision `json:"revision,omitempty"` // none for stock
	PlainVersion bool              `json:"plainVersion"`
	Toolchain    string            `json:"toolchain"`
	Platforms    []build.Platform  `json:"platforms"`
	Base         string            `json:"base,omitempty"`
	TimeZones    string            `json:"timeZones,omitempty"` // the release of IANA's database in the images; none with Base

	ComponentStamps bool `json:"componentStamps,omitempty"` // each binary reports a commit of its own: see Inputs.Stamps

	SourceRevisions map[string]upstream.Revision `json:"sourceRevisions,omitempty"` // in place of Revision, by source
}

// WithRevision gives every source the same revision.
func (r Recipe) WithRevision(revision upstream.Revision) Recipe {
	r.Revision, r.SourceRevisions = revision, nil
	return r
}

// Version is what a build of the source is called: v1.37.3+carry.1.
// A -suffix would be a pre-release, which fails the kubeVersion checks of Helm charts.
func (r Recipe) Version(source upstream.Source) string {
	if r.Stock {
		return source.Version
	}
	return source.Version + "+" + string(cmp.Or(r.SourceRevisions[source.Name], r.Revision))
}

// Source records a source as it was built.
type Source struct {
	Name    string `json:"name"`
	Module  string `json:"module"`
	Version string `json:"version"`
	Hash    string `json:"hash"`   // of the module, as in go.sum
	Lock    string `json:"lock"`   // upstream.Source.Digest
	Commit  string `json:"commit"` // of the work tree, with the patches
}

// Component records how a component was described, with the stamps of its source.
type Component struct {
	upstream.Component
	Source string `json:"source"`
}

// Component finds one of those that were built. An older kubecarry recorded none, and knew only those of format 1.
func (in Inputs) Component(name string) (build.Component, bool) {
	for _, c := range in.Components {
		if c.Name == name {
			return build.ComponentOf(c.Source, c.Component), c.Check() == nil && upstream.CheckName(c.Source) == nil
		}
	}
	described, source, found := upstream.Format1().Component(name)
	return build.ComponentOf(source.Name, described), found
}

// SourceOf records a source, with no commit yet.
func SourceOf(source upstream.Source) Source {
	hash := source.Hash(module.Version{Path: source.Module, Version: source.Version})
	return Source{Name: source.Name, Module: source.Module, Version: source.Version, Hash: hash, Lock: source.Digest()}
}

// The kinds of kit. A kit's path is never attested: it is true only of the builder's machine.
const (
	KitBuiltIn = "built-in" // the one embedded in that version of kubecarry
	KitFolder  = "folder"
)

// Inputs is all that went into a build.
type Inputs struct {
	Recipe
	Tool    string          `json:"kubecarry"`     // its version
	Kit     string          `json:"kit,omitempty"` // KitBuiltIn or KitFolder; none from an older kubecarry
	Sources []Source        `json:"sources"`
	Patches []patches.Patch `json:"patches"` // for one image, only those that change its programs

	// Components are as the lock described them. See Component.
	Components []Component `json:"components,omitempty"`
	// Stamps are the commits that the binaries report, if the recipe has ComponentStamps. If not, they report their source's.
	Stamps []Stamp `json:"stamps,omitempty"`
	// Applied are all the patches of an image's work tree, in order. Nil stands for Patches.
	// As read from provenance, each has only its name, file and hash.
	Applied []patches.Patch `json:"-"`

	Builder Builder `json:"builder,omitzero"` // only in provenance
}

// Stamp is the commit that one binary reports. It changes only with what that binary is compiled from.
type Stamp struct {
	Component string         `json:"component"`
	Platform  build.Platform `json:"platform"`
	Commit    string         `json:"commit"`
}

// Builder says where a build ran, and from what. It changes no digest. Any part of it may be unknown.
type Builder struct {
	ID            string `json:"id,omitempty"`  // such as the URL of a workflow
	Run           string `json:"run,omitempty"` // such as the URL of one run of it
	KitRepository string `json:"kitRepository,omitempty"`
	KitCommit     string `json:"kitCommit,omitempty"`
	KitModified   bool   `json:"kitModified,omitempty"` // the kit's files were not those of the commit
}

// kitDependency is the name of the kit among the resolved dependencies.
const kitDependency = "kit"

type externalParameters struct {
	Component string `json:"component"`
	Recipe
}

type internalParameters struct {
	Kit     string          `json:"kit,omitempty"`
	Sources []Source        `json:"sources"`
	Patches []patches.Patch `json:"patches"`

	Components []Component `json:"components,omitempty"`
	Stamps     []Stamp     `json:"stamps,omitempty"`
}

// Provenance states how the image was made.
func Provenance(image Image, in Inputs) (Statement, error) {
	external, err1 := toStruct(externalParameters{image.Component, in.Recipe})
	internal, err2 := toStruct(internalParameters{in.Kit, in.Sources, in.Patches, in.Components, in.Stamps})
	if err := errors.Join(err1, err2); err != nil {
		return Statement{}, err
	}
	definition := &slsa.BuildDefinition{BuildType: buildType, ExternalParameters: external, InternalParameters: internal}
	for _, s := range in.Sources {
		definition.ResolvedDependencies = append(definition.ResolvedDependencies, &intoto.ResourceDescriptor{
			Name: s.Name, Uri: goPackageURL(s.Module, s.Version), Digest: map[string]string{"dirHash": dirHash(s.Hash)},
		})
	}
	if in.Applied == nil {
		in.Applied = in.Patches
	}
	for _, p := range in.Applied {
		definition.ResolvedDependencies = append(definition.ResolvedDependencies, &intoto.ResourceDescriptor{
			Name: p.File, Digest: map[string]string{"sha256": p.SHA256},
		})
	}
	if b := in.Builder; b.KitCommit != "" {
		definition.ResolvedDependencies = append(definition.ResolvedDependencies, &intoto.ResourceDescriptor{
			Name: kitDependency, Uri: b.KitRepository, Digest: map[string]string{"gitCommit": b.KitCommit},
			Annotations: &structpb.Struct{Fields: map[string]*structpb.Value{"modified": structpb.NewBoolValue(b.KitModified)}},
		})
	}
	details := &slsa.RunDetails{Builder: &slsa.Builder{
		Id: cmp.Or(in.Builder.ID, builderID), Version: map[string]string{"kubecarry": in.Tool, "go": in.Toolchain},
	}}
	if in.Builder.Run != "" {
		details.Metadata = &slsa.BuildMetadata{InvocationId: in.Builder.Run}
	}
	predicate, err := protojson.Marshal(&slsa.Provenance{BuildDefinition: definition, RunDetails: details})
	return image.statement(ProvenanceType, predicate), err
}

// Inputs reads back what Provenance wrote.
func (s Statement) Inputs() (Inputs, error) {
	var predicate struct {
		BuildDefinition struct {
			BuildType            string
			ExternalParameters   externalParameters
			InternalParameters   internalParameters
			ResolvedDependencies []struct {
				Name, URI   string
				Digest      map[string]string
				Annotations struct{ Modified bool }
			}
		}
		RunDetails struct {
			Builder struct {
				ID      string
				Version map[string]string
			}
			Metadata struct{ InvocationID string }
		}
	}
	if err := json.Unmarshal(s.Predicate, &predicate); err != nil {
		return Inputs{}, fmt.Errorf("its provenance is damaged: %w", err)
	}
	definition := predicate.BuildDefinition
	if definition.BuildType != buildType {
		return Inputs{}, fmt.Errorf("its provenance has the build type %q: another tool made it, or a newer kubecarry", definition.BuildType)
	}
	var applied []patches.Patch
	builder := Builder{Run: predicate.RunDetails.Metadata.InvocationID}
	if id := predicate.RunDetails.Builder.ID; id != builderID {
		builder.ID = id
	}
	for _, d := range definition.ResolvedDependencies {
		if commit := d.Digest["gitCommit"]; d.Name == kitDependency && commit != "" {
			builder.KitRepository, builder.KitCommit, builder.KitModified = d.URI, commit, d.Annotations.Modified
		}
		if strings.HasPrefix(d.Name, "patches/") {
			applied = append(applied, patches.Patch{Name: strings.TrimSuffix(path.Base(d.Name), path.Ext(d.Name)), File: d.Name, SHA256: d.Digest["sha256"]})
		}
	}
	return Inputs{
		Kit:     definition.InternalParameters.Kit,
		Applied: applied,
		Recipe:  definition.ExternalParameters.Recipe,
		Tool:    predicate.RunDetails.Builder.Version["kubecarry"],
		Sources: definition.InternalParameters.Sources,
		Patches: definition.InternalParameters.Patches,

		Components: definition.InternalParameters.Components,
		Stamps:     definition.InternalParameters.Stamps,
		Builder:    builder,
	}, nil
}

func toStruct(value any) (*structpb.Struct, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	result := &structpb.Struct{}
	return result, protojson.Unmarshal(text, result)
}

// dirHash spells a go.sum hash as in-toto does: in hexadecimal, with no prefix.
func dirHash(h1 string) string {
	sum, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(h1, "h1:")) // it has matched the module's own
	return hex.EncodeToString(sum)
}
