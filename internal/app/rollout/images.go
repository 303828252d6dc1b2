package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/patches"
)

// AgentComponent is the name of kubecarry's own image.
const AgentComponent = "kubecarry"

// Images are the images of a command. A fleet shares them, so each is verified once, and "the newest" means one thing.
type Images struct {
	// Source gives a swap's images, with the gate for a platform.
	Source func(build.Platform) swap.Source
	// Check is the gate for an image that needs no evidence. It is nil if the user gave no key.
	Check    func(context.Context, images.Signed) (images.Origin, error)
	Registry images.Registry
	Agent    string // its image; if empty, the one on the cluster's record

	mu     sync.Mutex
	offers map[string][]swap.Verified
	opened map[string]checked
}

type checked struct {
	images.Signed
	origin images.Origin
}

// verify chooses and verifies the images for each platform of the nodes.
func (i *Images) verify(ctx context.Context, nodes []node, version swap.Version, components []string, report progress.Func) (offer []swap.Verified, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	var running swap.Version
	if m, found := nodes[0].components[build.APIServer]; found {
		running = swap.VersionOf(m.Image())
	}
	for _, n := range nodes {
		source := i.Source(n.platform())
		if source.Registry.Progress = report; version.Patched() {
			source.Version, source.Components = version, components
		}
		if offer != nil {
			if err := checkPlatforms(nodes, offer[0].Signed); err != nil {
				return nil, err
			}
			source.Version = swap.VersionOf(offer[0].Image)
		}
		key := fmt.Sprint(n.platform(), cmp.Or(source.Version, running), source.Components)
		if offer = i.offers[key]; offer != nil {
			continue
		}
		if offer, err = source.Verify(ctx, running); err != nil {
			if strings.Contains(err.Error(), "this machine is") {
				return nil, errors.New(strings.Replace(err.Error(), "this machine is", "the node "+n.Name+" is", 1))
			}
			return nil, err
		}
		if i.offers == nil {
			i.offers = map[string][]swap.Verified{}
		}
		i.offers[key], i.offers[fmt.Sprint(n.platform(), swap.VersionOf(offer[0].Image), source.Components)] = offer, offer
	}
	return offer, nil
}

func checkPlatforms(nodes []node, image images.Signed) error {
	built, err := image.Platforms()
	if err != nil || !slices.ContainsFunc(nodes, func(n node) bool { return !slices.Contains(built, n.platform()) }) {
		return err
	}
	var all []string
	for _, n := range nodes {
		all = append(all, fmt.Sprintf("%s is %s", n.Name, n.platform()))
	}
	return fmt.Errorf("%s is built for %v, but %s\nMake it for every architecture of the control plane.", image.Name, built, strings.Join(all, ", "))
}

// open verifies an image by its whole reference.
func (i *Images) open(ctx context.Context, reference string) (checked, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if image, found := i.opened[reference]; found {
		return image, nil
	}
	all, err := i.Registry.Open(ctx, reference)
	if err != nil {
		return checked{}, err
	}
	image := checked{Signed: all[0]}
	if image.origin, err = i.Check(ctx, image.Signed); err != nil {
		return checked{}, err
	}
	if i.opened == nil {
		i.opened = map[string]checked{}
	}
	i.opened[reference] = image
	return image, nil
}

// agent names the agents' image by its digest. It will run as root on the control plane, so it is either verified or the
// very digest that the user has typed.
func (i *Images) agent(ctx context.Context, record shared.Record, nodes []node, report progress.Func) (string, error) {
	reference := cmp.Or(i.Agent, record.AgentImage)
	switch {
	case i.Check == nil:
		return i.Agent, nil
	case reference == "":
		return "", errors.New("this cluster has no record of a swap, so the agents' image is not known\nName it with --agent-image.")
	}
	report.Stage("checking %s", reference)
	image, err := i.open(ctx, reference)
	if err != nil && i.Agent == "" {
		return "", fmt.Errorf("the agents' image: %w\nIf you trust its digest, give --agent-image %s and no --key: that needs no registry.", err, reference)
	}
	if err != nil {
		return "", fmt.Errorf("the agents' image: %w\n`kubecarry cluster push-agent` makes it, and --agent-image names another.", err)
	}
	if image.origin.Component != AgentComponent {
		return "", fmt.Errorf("%s is signed as %s, not as %s\nGive --agent-image what `kubecarry cluster push-agent` prints.", reference, image.origin.Component, AgentComponent)
	}
	name, _, _ := strings.Cut(reference, "@")
	return name + "@" + image.Digest.String(), checkPlatforms(nodes, image.Signed)
}

// chooseImages verifies a swap's images, and names the components that are to have theirs.
func (r *run) chooseImages(ctx context.Context) (offer []swap.Verified, components []string, err error) {
	upstream := func(n node) string {
		version, _, _ := strings.Cut(swap.VersionOf(n.components[build.APIServer].Image()).String(), "+")
		return version
	}
	for _, n := range r.nodes {
		if first := r.nodes[0]; upstream(n) != upstream(first) && r.Images.Source(n.platform()).Version == (swap.Version{}) {
			return nil, nil, fmt.Errorf("%s runs %s and %s runs %s, as in an unfinished upgrade\nFinish that first, or name the version for all with --version.",
				first.Name, upstream(first), n.Name, upstream(n))
		}
	}
	if offer, err = r.Images.verify(ctx, r.nodes, swap.Version{}, nil, r.progress); err != nil {
		return nil, nil, err
	}
	r.describe(offer)
	for _, image := range offer {
		if r.RestartAll || !r.runsAlike(ctx, image) {
			components = append(components, image.Component)
		} else {
			r.progress.Note("%s stays as it is, and keeps its version: its patches, modules, Go and base layers are the same in %s", image.Component, r.result.Version)
		}
	}
	if slices.ContainsFunc(r.nodes, func(n node) bool { return n.platform() != r.nodes[0].platform() }) {
		r.progress.Note("the nodes are of several architectures, and the canary's trial covers only its own")
	}
	return offer, components, nil
}

func (r *run) describe(offer []swap.Verified) {
	r.result.Version = swap.VersionOf(offer[0].Image).String()
	r.progress.Note("%s is signed by your key", r.result.Version)
	for _, image := range offer {
		for _, patch := range image.Patches {
			if !slices.ContainsFunc(r.result.Patches, func(p patches.Patch) bool { return p.Name == patch.Name }) {
				r.result.Patches = append(r.result.Patches, patch)
				if !r.DryRun { // which prints them with its plan
					r.progress.Note("patch %s, risk: %s", patch.Name, cmp.Or(patch.Risk, "not stated"))
				}
			}
		}
	}
}

// runsAlike reports whether every node runs another image that differs from this one only in its revision.
// One that does not pass the gate any more, or cannot be read, is to be replaced.
func (r *run) runsAlike(ctx context.Context, image swap.Verified) bool {
	running := r.nodes[0].components[image.Component].Image()
	if !swap.VersionOf(running).Patched() || running == image.Image ||
		slices.ContainsFunc(r.nodes, func(n node) bool { return buildOf(n.components[image.Component].Image()) != buildOf(running) }) {
		return false
	}
	// Not under the manifest's name, which may be of a registry that the user has not named.
	repository := image.Image[:strings.LastIndex(strings.TrimSuffix(image.Image, "@"+buildOf(image.Image)), ":")]
	old, err := r.Images.open(ctx, repository+"@"+buildOf(running))
	if err != nil {
		return false
	}
	offered, err := r.Images.open(ctx, image.Image)
	if err != nil {
		return false
	}
	before, known := ingredientsOf(old)
	after, _ := ingredientsOf(offered)
	return known && reflect.DeepEqual(before, after)
}

// ingredientsOf lists all that decides how an image behaves. Its last layer is the program, which holds the revision.
func ingredientsOf(image checked) (all []any, known bool) {
	in := image.origin
	all = []any{in.Component, in.Toolchain, in.Base, in.TimeZones, in.PlainVersion, in.Components}
	for _, source := range in.Sources {
		all = append(all, source.Module, source.Version, source.Hash, source.Lock)
	}
	for _, patch := range in.Patches {
		all = append(all, patch.Name, patch.SHA256)
	}
	index, err := image.Index.IndexManifest()
	if err != nil {
		return nil, false
	}
	for _, descriptor := range index.Manifests {
		platform, err := image.Index.Image(descriptor.Digest)
		if err != nil {
			return nil, false
		}
		config, err := platform.ConfigFile()
		if err != nil || len(config.RootFS.DiffIDs) == 0 {
			return nil, false
		}
		config.Config.Labels = nil
		all = append(all, config.Architecture, config.Config, config.RootFS.DiffIDs[:len(config.RootFS.DiffIDs)-1])
	}
	return all, len(in.Sources) > 0 && in.Toolchain != ""
}

// verifyAgain puts an unfinished rollout's images through the gate, since they may have been revoked meanwhile.
// Its way back needs only the agents'.
func (r *run) verifyAgain(ctx context.Context, plan shared.Plan, record shared.Record) (err error) {
	if r.agentImage, err = r.Images.agent(ctx, record, r.nodes, r.progress); err != nil || r.Kind != shared.Swap || plan.Phase != shared.Rolling {
		return err
	}
	version, err := swap.ParseVersion(plan.Version)
	if err != nil {
		return err
	}
	offer, err := r.Images.verify(ctx, r.nodes, version, plan.Components, r.progress)
	if err == nil {
		r.describe(offer)
	}
	return err
}
