package swap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/patches"
)

// KubeadmRequest asks for the files with which kubeadm writes our images into the manifests itself.
type KubeadmRequest struct {
	Source        // its Version is the one that kubeadm will install
	Out    string // the folder that holds a folder for each version
	NoPull bool   // leave the runtime alone
}

// KubeadmPatches is a folder for kubeadm's --patches.
type KubeadmPatches struct {
	Dir      string          `json:"dir"`
	Version  string          `json:"version"`
	Upstream string          `json:"kubernetesVersion"`
	Images   []string        `json:"images"`
	Patches  []patches.Patch `json:"patches"`
}

// The container's name is kubeadm's. %q is a YAML string for all that an image's name may hold.
const kubeadmPatch = `# Written by kubecarry for Kubernetes %s. With any other version, kubeadm would still run this image.
spec:
  containers:
  - name: %s
    image: %q
`

// KubeadmPatches verifies the images, gets them onto the node, and writes a patch file for each.
// Each version has its own folder: one that stayed in kubeadm's configuration would pin an old version for ever,
// and kubespray empties its own of files that it did not write.
func (n Node) KubeadmPatches(ctx context.Context, request KubeadmRequest) (result KubeadmPatches, err error) {
	var running Version // only to choose among the labels of several kits
	if m, err := n.find(request.Components[0]); err == nil {
		running = versionOf(m.Image())
	}
	err = request.with(ctx, running, func(o offer) error {
		dir, err := filepath.Abs(filepath.Join(request.Out, images.Tag(o.version.String())))
		if err != nil {
			return err
		}
		result = KubeadmPatches{Dir: dir, Version: o.version.String(), Upstream: o.version.upstream, Patches: o.patches}
		for _, t := range o.targets {
			result.Images = append(result.Images, t.image())
		}
		if !request.NoPull {
			if err := n.stage(ctx, o, result.Images); err != nil {
				return err
			}
		}
		return writeKubeadmPatches(dir, o)
	})
	return result, err
}

// stage gets the images onto the node, since kubeadm pulls only the stock ones and the kubelet may have no credentials.
func (n Node) stage(ctx context.Context, o offer, references []string) error {
	s, err := n.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.connect(ctx); err != nil {
		return fmt.Errorf("%w\nTo write the files only, add --no-pull.", err)
	}
	if err := s.fetch(ctx, o); err != nil {
		return err
	}
	s.journal.Staged = references
	return s.keep(ctx)
}

// writeKubeadmPatches leaves other files in the folder alone: kubeadm takes only one, so the user's go there too.
func writeKubeadmPatches(dir string, o offer) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, component := range Components {
		// kubeadm applies files in the order of their names, and an underscore sorts after the usual digits.
		file := filepath.Join(dir, component+"_kubecarry+strategic.yaml")
		var err error
		if i := slices.IndexFunc(o.targets, func(t target) bool { return t.component == component }); i >= 0 {
			err = writeFile(file, fmt.Appendf(nil, kubeadmPatch, o.version.upstream, component, o.targets[i].image()))
		} else if err = os.Remove(file); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
