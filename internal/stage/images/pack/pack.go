// Package pack makes the image of a component from its binaries. The same binaries always give the same bytes.
package pack

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/upstream"
)

// Labels of every image. They are signed with it, which a tag is not.
const (
	LabelComponent = "org.opencontainers.image.title"
	LabelVersion   = "org.opencontainers.image.version" // v1.37.3+carry.1, or v1.37.3 for stock
)

// Contents is what goes into a component's image for one platform.
type Contents struct {
	Binary build.Binary
	Runner build.Binary // if NeedsRunner
	Base   v1.Image     // if not nil, its layers take the place of our system files

	TimeZones string // the release of IANA's database, if any. A Base has its own
	Keep      string // if set, a file that keeps the binary's layer, so that it is not compressed again
}

// CheckTimeZones fails unless kubecarry has that release of the time zone database. "" asks for none.
func CheckTimeZones(version string) error {
	if version == "" {
		return nil
	}
	_, err := timeZoneFiles(version)
	return err
}

// Data lists what the image holds besides programs, for its SBOM.
func (c Contents) Data() []attest.Data {
	if c.Base != nil || c.TimeZones == "" {
		return nil
	}
	return []attest.Data{{Name: "tzdata", Version: c.TimeZones}}
}

// Index makes the index of one component, with an image for each platform, labelled with version.
func Index(version string, platforms []Contents) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, contents := range platforms {
		config := contents.config(version)
		image, err := contents.image(config)
		if err != nil {
			return nil, fmt.Errorf("packing %s: %w", contents.Binary.Component.Name, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        runnable{image},
			Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	return index, nil
}

// runnable keeps an artifactType out of the image's entry in the index. skopeo 1.9 drops that
// field as it copies, and the index then has another digest, and no signature.
type runnable struct{ v1.Image }

func (runnable) ArtifactType() (string, error) { return "", nil }

// Executables lists the programs in the image, for its SBOM.
func (c Contents) Executables() []attest.Executable {
	described := c.Binary.Component.Describe().Image
	executables := []attest.Executable{{Name: described.Path, Binary: c.Binary}}
	if described.NeedsRunner() {
		executables = append(executables, attest.Executable{Name: upstream.RunnerPath, Binary: c.Runner})
	}
	return executables
}

func (c Contents) config(version string) *v1.ConfigFile {
	component, tree := c.Binary.Component.Describe(), c.Binary.Tree
	labels := map[string]string{
		LabelComponent:                      component.Name,
		LabelVersion:                        version,
		"org.opencontainers.image.created":  tree.Source.Date.Format(time.RFC3339),
		"org.opencontainers.image.licenses": tree.Source.Describe().Licence,
		"org.opencontainers.image.revision": cmp.Or(c.Binary.Stamp, tree.Commit),
		"org.opencontainers.image.source":   tree.Source.Describe().Repository,
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return &v1.ConfigFile{
		OS:           "linux",
		Architecture: c.Binary.Platform.Arch(),
		Created:      v1.Time{Time: tree.Source.Date},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       cmp.Or(component.Image.User, "0"),
			WorkingDir: "/",
			Entrypoint: component.Image.Entrypoint,
			Cmd:        component.Image.Command,
			Env: []string{
				"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
				"SSL_CERT_FILE=/" + rootsPath,
			},
			Labels: labels,
		},
	}
}

// image puts what changes least at the bottom, so that a new revision is one layer to pull.
func (c Contents) image(config *v1.ConfigFile) (v1.Image, error) {
	tree, described := c.Binary.Tree, c.Binary.Component.Describe().Image
	licences, err := licenceFiles(tree.Source.Name, tree.Dir)
	if err != nil {
		return nil, err
	}
	var layers []v1.Layer
	var contents []files
	if c.Base == nil {
		contents = append(contents, systemFiles())
		if c.TimeZones != "" {
			zones, err := timeZoneFiles(c.TimeZones)
			if err != nil {
				return nil, err
			}
			contents = append(contents, zones)
		}
	} else if layers, err = c.Base.Layers(); err != nil {
		return nil, err
	}
	if described.NeedsRunner() {
		contents = append(contents, files{upstream.RunnerPath[1:]: {mode: 0o755, from: c.Runner.Path}})
	}
	binary := file{mode: 0o755, from: c.Binary.Path}
	if described.BindsLowPorts {
		binary.capability = netBindService
	}
	for _, entries := range append(contents, licences) {
		layer, err := newLayer(entries)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	program, err := keptLayer(files{described.Path[1:]: binary}, c.Keep)
	if err != nil {
		return nil, err
	}
	layers = append(layers, program)

	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	if image, err = mutate.ConfigFile(image, config); err != nil {
		return nil, err
	}
	var additions []mutate.Addendum
	for _, layer := range layers {
		addition := mutate.Addendum{Layer: layer, History: v1.History{Created: config.Created, CreatedBy: "kubecarry"}}
		if kind, _ := layer.MediaType(); kind == types.DockerLayer { // the same bytes, but tools refuse a mix of names
			addition.MediaType = types.OCILayer
		}
		additions = append(additions, addition)
	}
	return mutate.Append(image, additions...)
}
