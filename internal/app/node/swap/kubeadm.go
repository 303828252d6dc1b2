package swap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
	"github.com/kubecarry/kubecarry/patches"
)

// KubeadmRequest asks for the files with which kubeadm writes our images into the manifests itself.
type KubeadmRequest struct {
	Source        // its Version is the one that kubeadm will install
	Out    string // the folder that holds a folder for each version
	NoPull bool   // leave the runtime alone

	Settings []Setting // on top of the switches in this node's manifests
}

// KubeadmPatches is a folder for kubeadm's --patches.
type KubeadmPatches struct {
	Dir      string          `json:"dir"`
	Version  string          `json:"version"`
	Upstream string          `json:"kubernetesVersion"`
	Images   []string        `json:"images"`
	Patches  []patches.Patch `json:"patches"`

	Switches map[string][]Switch `json:"switches,omitempty"` // that the files set, by component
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
		if result.Switches, err = n.switchesToKeep(o, request.Settings); err != nil {
			return err
		}
		if !request.NoPull {
			if err := n.checkKubelet(o); err != nil {
				return err
			}
			if err := n.stage(ctx, o, result.Images); err != nil {
				return err
			}
		}
		return writeKubeadmPatches(dir, o, result.Switches)
	})
	return result, err
}

// switchesToKeep gives the switches that the manifests set now, which kubeadm would drop, and the settings over them.
func (n Node) switchesToKeep(o offer, settings []Setting) (map[string][]Switch, error) {
	kept, used := map[string][]Switch{}, map[string]bool{}
	for _, t := range o.targets {
		all := t.switches()
		m, err := n.find(t.component)
		if missing, is := errors.AsType[*staticpod.NotFoundError](err); errors.Is(err, fs.ErrNotExist) || is && missing.Ignored == nil {
			n.Progress.Note("%s has no manifest in %s, so there are no switches to keep", t.component, n.Manifests)
		} else if err != nil {
			return nil, fmt.Errorf("cannot tell which switches to keep: %w", err)
		} else {
			all = switchesIn(m, all)
		}
		for _, s := range all {
			if i := slices.IndexFunc(settings, func(given Setting) bool { return strings.EqualFold(given.Name, s.Name) }); i >= 0 {
				if s.Value, err = s.valueFor(t.image(), settings[i].Value); err != nil {
					return nil, err
				}
				used[settings[i].Name] = true
			}
			if s.Mode = s.modeIn(t.image()); s.Value != "" {
				kept[t.component] = append(kept[t.component], s)
			}
		}
	}
	for _, setting := range settings {
		if !used[setting.Name] {
			return nil, fmt.Errorf("no image of %s has the switch %s\nCheck its spelling against the patch's page.", o.version, setting.Name)
		}
	}
	return kept, nil
}

// stage gets the images onto the node, since kubeadm pulls only the stock ones and the kubelet may have no credentials.
func (n Node) stage(ctx context.Context, o offer, references []string) error {
	s, err := n.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.connect(ctx); err != nil {
		return fmt.Errorf("%w\nThe images must be on this node before kubeadm runs. Run this on the node, as root, with its container runtime running.", err)
	}
	if err := s.fetch(ctx, o); err != nil {
		return err
	}
	s.journal.Staged = references
	s.journal.recordSwitches(o)
	return s.keep(ctx)
}

// writeKubeadmPatches leaves other files in the folder alone: kubeadm takes only one, so the user's go there too.
func writeKubeadmPatches(dir string, o offer, switches map[string][]Switch) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, component := range Components {
		// kubeadm applies files in the order of their names, and an underscore sorts after the usual digits.
		file := filepath.Join(dir, component+"_kubecarry+strategic.yaml")
		var err error
		if i := slices.IndexFunc(o.targets, func(t target) bool { return t.component == component }); i >= 0 {
			text := fmt.Appendf(nil, kubeadmPatch, o.version.upstream, component, o.targets[i].image())
			if len(switches[component]) > 0 {
				text = append(text, "    env:\n"...) // kubeadm merges the list by name
			}
			for _, s := range switches[component] {
				text = fmt.Appendf(text, "    - {name: %+q, value: %+q}\n", s.Name, s.Value)
			}
			err = writeFile(file, text)
		} else if err = os.Remove(file); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
