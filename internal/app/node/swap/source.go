package swap

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/patches"
)

// Components are those that run as static pods, in the order in which they are swapped.
var Components = []string{build.APIServer, build.ControllerManager, build.Scheduler}

// LoadedPrefix names images that come from a file. No such host can exist, so nothing is ever pulled from it.
const LoadedPrefix images.Prefix = "kubecarry.invalid"

// Source says which images to use, and whom to trust.
type Source struct {
	From       string // REGISTRY/PREFIX, a bundle, or a built release's folder
	Registry   images.Registry
	Components []string       // in the order of Components
	Version    Version        // if it has no revision, the newest; if zero, the node's own
	Prefix     images.Prefix  // what manifests call the images of a bundle or a folder
	Platform   build.Platform // of the node; if empty, this machine's

	// Gate decides whether the images may be used, and returns what each of them, now believed, says of itself.
	Gate func(context.Context, []images.Signed, progress.Func) ([]images.Origin, error)
}

// offer is a version's images, verified.
type offer struct {
	version Version
	targets []target
	patches []patches.Patch
	local   bool      // they must be loaded, not pulled
	revoked []Version // the newer revisions that were passed over
}

// target is the image that a component is to run.
type target struct {
	component  string
	repository string
	signed     images.Signed
	tag        string
	toolchain  string
	patches    []patches.Patch // that change this image
}

// image has the tag for kubeadm and for people, and the digest for the runtime.
func (t target) image() string { return t.repository + ":" + t.tag + "@" + t.signed.Digest.String() }

func notASource(from string) error {
	return fmt.Errorf("%s is not a file, a folder or a registry\n"+
		"Give a bundle, a folder such as out/1.37, or a registry and a path such as registry.example.com/k8s.", from)
}

// with runs work on the verified images. running is the version that the node has now.
func (s Source) with(ctx context.Context, running Version, work func(offer) error) error {
	fromRelease := func(release images.Release) error {
		o, err := s.fromRelease(ctx, release, running)
		if err != nil {
			return err
		}
		return work(o)
	}
	if images.IsBundle(s.From) {
		s.Registry.Progress.Stage("unpacking %s", s.From)
		return images.WithBundle(ctx, s.From, fromRelease)
	}
	if _, err := os.Stat(s.From); err == nil {
		release, err := images.ReadRelease(s.From)
		if err != nil {
			return err
		}
		return fromRelease(release)
	}
	prefix, is := images.AsPrefix(s.From)
	if !is {
		return notASource(s.From)
	}
	o, err := s.fromRegistry(ctx, prefix, running)
	if err != nil {
		return err
	}
	return work(o)
}

func (s Source) fromRelease(ctx context.Context, release images.Release, running Version) (offer, error) {
	all, err := release.Open()
	if err != nil {
		return offer{}, err
	}
	version, err := choose(s.From, []string{images.Tag(release.Version)}, s.Version, running)
	if err != nil {
		return offer{}, err
	}
	if version.String() != release.Version {
		return offer{}, fmt.Errorf("%s holds %s, not %s\nCheck --from and --version.", s.From, release.Version, version)
	}
	o, err := s.verify(ctx, s.Prefix, version, func(component string) (images.Signed, error) {
		i := slices.IndexFunc(release.Images, func(r images.Reference) bool { return r.Component == component })
		if i < 0 {
			return images.Signed{}, fmt.Errorf("%s has no %s\nBuild it, or leave it out with --component.", s.From, component)
		}
		return all[i], nil
	})
	o.local = true
	return o, err
}

func (s Source) fromRegistry(ctx context.Context, prefix images.Prefix, running Version) (o offer, err error) {
	s.Registry.SkipLayers = true // the runtime pulls them, by the digest that has been verified
	revoked, err := UseRevision(ctx, s.Registry, prefix, s.Components, s.Version, &running, func(version Version) (err error) {
		o, err = s.verify(ctx, prefix, version, func(component string) (images.Signed, error) {
			return s.Registry.Fetch(ctx, prefix, component, images.Tag(version.String()))
		})
		return err
	})
	o.revoked = revoked
	return o, err
}

func (s Source) verify(ctx context.Context, prefix images.Prefix, version Version, open func(string) (images.Signed, error)) (offer, error) {
	o := offer{version: version, patches: []patches.Patch{}}
	var all []images.Signed
	for _, component := range s.Components {
		s.Registry.Progress.Stage("opening %s %s", component, version)
		signed, err := open(component)
		if err != nil {
			return offer{}, err
		}
		// The gate holds these against what is signed, and they are what the manifests will say.
		signed.Component, signed.Tag = component, images.Tag(version.String())
		all = append(all, signed)
	}
	// First, or the gate would complain of the evidence that the missing platform lacks.
	for _, signed := range all {
		if err := signed.CheckPlatform(cmp.Or(s.Platform, build.Host)); err != nil {
			return offer{}, err
		}
	}
	origins, err := s.Gate(ctx, all, s.Registry.Progress)
	if err != nil {
		return offer{}, err
	}
	for i, origin := range origins {
		o.targets = append(o.targets, target{origin.Component, string(prefix) + "/" + origin.Component, all[i], all[i].Tag, origin.Toolchain, origin.Patches})
		for _, patch := range origin.Patches {
			if !slices.ContainsFunc(o.patches, func(p patches.Patch) bool { return p.Name == patch.Name }) {
				o.patches = append(o.patches, patch)
			}
		}
	}
	return o, nil
}
