package pack

import (
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubecarry/kubecarry/images/attest"
)

// Programs makes an index whose images each hold one static program, as their entrypoint, and nothing else.
func Programs(component, version string, programs []attest.Executable) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, program := range programs {
		config := &v1.ConfigFile{OS: "linux", Architecture: program.Platform.Arch(), RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
			Entrypoint: []string{program.Name},
			Env:        []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin", "HOME=/root"},
			Labels:     map[string]string{LabelComponent: component, LabelVersion: version},
		}}
		layer, err := newLayer(files{program.Name[1:]: {mode: 0o755, from: program.Path}})
		if err != nil {
			return nil, err
		}
		image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
		if err == nil {
			image, err = mutate.AppendLayers(image, layer)
		}
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: runnable{image}, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}
