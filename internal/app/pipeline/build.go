package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/patches"
)

// Build makes the plan's signed images in their folder under out, unless they are there already.
// With no keyRef it signs with the user's own key. If it fails, the folder stays as it was.
// It replaces a build from another kit only if the user named the plan's kit.
func (b Builder) Build(ctx context.Context, plan Plan, out, keyRef string) (images.Release, error) {
	dir := OutDir(out, plan.Recipe.Release, plan.Recipe.Stock)
	key, err := b.loadKey(ctx, keyRef, dir)
	if err != nil {
		return images.Release{}, err
	}
	return b.build(ctx, plan, dir, func(current bool) (*sign.Key, error) {
		if other := plan.otherKit(dir); other != nil && !plan.kit.Named {
			return nil, other
		} else if other != nil && !current {
			b.Progress.Note("%v, so that build will be replaced", other)
		}
		for _, problem := range plan.unknownProofs() {
			b.Progress.Note("warning: %s", problem)
		}
		if current && signedBy(dir, key) {
			b.Progress.Stage("%s is up to date", dir)
			return nil, plan.recordKit(dir) // the kit may have moved
		}
		if keyRef == "" && hasOtherKey(dir, key) {
			b.Progress.Note("warning: %s was signed with another key, and will now be signed with your default key. To keep that key, build with --key", dir)
		}
		return &key, nil
	})
}

// ensure is Build for a command that only needs the images: it takes no key when they are up to date, and never
// changes their key or their kit unasked.
func (b Builder) ensure(ctx context.Context, plan Plan, out, keyRef string) (images.Release, error) {
	dir := OutDir(out, plan.Recipe.Release, plan.Recipe.Stock)
	return b.build(ctx, plan, dir, func(current bool) (*sign.Key, error) {
		// Stock holds nothing of the user's, and has to follow the pins of the patched build.
		if other := plan.otherKit(dir); other != nil && !plan.Recipe.Stock && !current {
			return nil, other
		}
		if problems := plan.unknownProofs(); len(problems) > 0 {
			return nil, fmt.Errorf("a proof that a patch names cannot be run:\n  %s", strings.Join(problems, "\n  "))
		}
		if current {
			if !plan.Recipe.Stock {
				b.Progress.Stage("using %s in %s, from %s", plan.Version, dir, plan.kit.Title())
			}
			return nil, nil
		}
		key, err := b.loadKey(ctx, keyRef, dir)
		if err == nil && keyRef == "" && hasOtherKey(dir, key) {
			err = fmt.Errorf("%s must be built again, and was not signed with your default key\n"+
				"Give its key with --key.", dir)
		}
		return &key, err
	})
}

// build tells decide whether dir holds the plan's result, and builds unless it answers with no key.
func (b Builder) build(ctx context.Context, plan Plan, dir string, decide func(current bool) (*sign.Key, error)) (images.Release, error) {
	for _, source := range plan.Sources {
		if !plan.Recipe.Stock && plan.kit.Unsaved(ctx, plan.Recipe.Release, source.Source) {
			b.Progress.Note("the edits in %s stay out of builds until you run: %s", plan.kit.EditDir(plan.Recipe.Release, source.Name),
				plan.kit.CommandFor(plan.Recipe.Release, source.Name, "patches", "save"))
		}
	}
	folder, err := disk.Lock(ctx, dir, b.Progress)
	if err != nil {
		return images.Release{}, err
	}
	defer folder.Unlock()
	key, err := decide(upToDate(dir, plan))
	if err != nil {
		return images.Release{}, err
	}
	if key == nil {
		return images.ReadRelease(dir)
	}
	if err := checkReplaceable(dir); err != nil {
		return images.Release{}, err
	}

	b.Progress.Stage("building %s from %s", plan.Version, plan.kit.Title())
	if !plan.Recipe.Stock {
		for _, warning := range plan.kit.Unlisted() {
			b.Progress.Note("%s", warning)
		}
	}
	if r := plan.Recipe; r.TimeZones == "" && r.Base == "" && !r.Stock && slices.ContainsFunc(plan.Components, func(c build.Component) bool { return !c.RunsOnHost() }) {
		b.Progress.Note("these images get no time zone data, so a CronJob with a timeZone goes by the older rules in the binary, and may run an hour off; "+
			"add the line `timeZones: %s` to upstream/%s/lock.yaml, and raise the revision there", images.TimeZones, r.Release)
	}
	for _, c := range plan.Components {
		if !plan.hasImage(c) {
			b.Progress.Note("%s gets no image and no signature, because it runs other programs; for an image, name a --base that has them", c.Name)
		}
	}
	b.headStart = true
	w, err := b.open(ctx, plan)
	if err != nil {
		return images.Release{}, err
	}
	defer w.close()
	if err := w.findCarried(ctx); err != nil {
		return images.Release{}, err
	}
	w.checkStamps(ctx)
	all, err := w.pack(ctx)
	if err != nil {
		return images.Release{}, err
	}
	b.Progress.Stage("signing")
	w.builder = describeBuilder(ctx, plan.kit.Dir)
	if err := folder.Replace(func(aside string) error {
		if err := errors.Join(w.write(ctx, aside, all, *key), keepResults(dir, aside)); err != nil {
			return err
		}
		return attestFixes(ctx, aside, *key)
	}); err != nil {
		return images.Release{}, err
	}
	return images.ReadRelease(dir)
}

func (b Builder) loadKey(ctx context.Context, ref, outDir string) (key sign.Key, err error) {
	if ref == "" {
		if ref, err = sign.DefaultKey(ctx, b.Progress); err != nil {
			return sign.Key{}, err
		}
	}
	file, err1 := filepath.Abs(ref)
	dir, err2 := filepath.Abs(outDir)
	if err := errors.Join(err1, err2); err != nil {
		return sign.Key{}, err
	}
	if strings.HasPrefix(file, dir+string(filepath.Separator)) {
		return sign.Key{}, fmt.Errorf("the key %s is inside %s, which each build replaces\nKeep the key somewhere else.", ref, outDir)
	}
	return b.Keyring.Key(ctx, ref)
}

func signedBy(dir string, key sign.Key) bool {
	public, err := os.ReadFile(filepath.Join(dir, images.PublicKeyFile))
	return err == nil && bytes.Equal(public, key.PEM)
}

func hasOtherKey(dir string, key sign.Key) bool {
	_, err := os.Stat(filepath.Join(dir, images.PublicKeyFile))
	return err == nil && !signedBy(dir, key)
}

// checkReplaceable keeps a build from deleting files that no build wrote.
func checkReplaceable(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	isRelease := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == stampFile || e.Name() == images.ReleaseFile })
	for _, entry := range entries {
		name := entry.Name()
		kept := entry.IsDir() && slices.Contains(results, name) // conformance on the user's cluster needs no build
		if !strings.HasPrefix(name, ".") && !kept && (!isRelease || !slices.Contains(built, name)) {
			return fmt.Errorf("a build replaces %s whole, but it did not write %s\nMove that away, or choose another --out.",
				dir, filepath.Join(dir, name))
		}
	}
	return nil
}

// results are the folders that verify and conformance add to a built release.
var results = []string{images.EvidenceDir, images.ConformanceDir}

// keepResults carries them into the next build. They take hours to make, and name the digests that they are true of.
func keepResults(from, to string) error {
	for _, name := range results {
		if _, err := os.Stat(filepath.Join(from, name)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.CopyFS(filepath.Join(to, name), os.DirFS(filepath.Join(from, name))); err != nil {
			return err
		}
	}
	return nil
}

// attestFixes gives a VEX document to the images whose patches name an advisory, or did so in the last build.
func attestFixes(ctx context.Context, dir string, key sign.Key) error {
	release, err := images.ReadRelease(dir)
	if err != nil || len(release.Images) == 0 {
		return err
	}
	return evidence.Recorder{Release: release, Key: key}.RecordVEX(ctx)
}

// write fills dir with a built release.
func (w *workspace) write(ctx context.Context, dir string, all []packed, key sign.Key) error {
	release := images.Release{Dir: dir, Version: w.plan.Version, Overrides: w.plan.Overrides, Inputs: w.inputs(w.plan.Components...)}
	release.Images = []images.Reference{}
	signed := make([]images.Signed, len(all))
	var group errgroup.Group
	for i, p := range all {
		for _, contents := range p.contents {
			group.Go(func() error { return copyProgram(contents.Binary.Path, release.BinDir(contents.Binary.Platform)) })
		}
		if p.index != nil {
			group.Go(func() (err error) {
				if signed[i], err = w.sign(ctx, p, key); err != nil {
					return err
				}
				return signed[i].Write(release.ImageDir(p.component.Name))
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, p := range all {
		for _, contents := range p.contents {
			if p.component.RunsOnHost() {
				if err := release.AddHostBinary(contents.Binary); err != nil {
					return err
				}
			}
		}
		if p.index != nil {
			release.Images = append(release.Images, images.Reference{Component: p.component.Name, Tag: signed[i].Tag, Digest: signed[i].Digest.String()})
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, images.ImagesDir), 0o777); err != nil {
		return err
	}
	if err := errors.Join(release.Write(), os.WriteFile(filepath.Join(dir, images.PublicKeyFile), key.PEM, 0o666)); err != nil {
		return err
	}
	return errors.Join(w.plan.recordKit(dir), writeStamp(dir, w.plan), ctx.Err())
}

// inputs records what went into the components' images.
func (w *workspace) inputs(components ...build.Component) attest.Inputs {
	in := w.plan.inputs(components...)
	if in.Kit = attest.KitFolder; w.plan.kit.Dir == "" {
		in.Kit = attest.KitBuiltIn
	}
	for i, source := range in.Sources {
		tree := slices.IndexFunc(w.trees, func(t patches.Applied) bool { return t.Source.Name == source.Name })
		in.Sources[i].Commit = w.trees[tree].Commit
	}
	for _, stamp := range w.stamps {
		if slices.ContainsFunc(components, func(c build.Component) bool { return c.Name == stamp.Component }) {
			in.Stamps = append(in.Stamps, stamp)
		}
	}
	in.Patches = slices.DeleteFunc(in.Patches, func(p patches.Patch) bool { // it is upstream
		return !slices.ContainsFunc(w.trees, func(t patches.Applied) bool { return t.Series.Index(p.Name) >= 0 })
	})
	return in
}

func (w *workspace) sign(ctx context.Context, p packed, key sign.Key) (images.Signed, error) {
	in := w.inputs(p.component)
	in.Builder = w.builder
	in.Applied, in.Patches = in.Patches, append([]patches.Patch{}, w.carried[p.component.Name]...)
	digests, err := images.Digests(p.index)
	if err != nil {
		return images.Signed{}, err
	}
	about := attest.Image{Component: p.component.Name, Version: p.version, Digests: digests}
	var executables []attest.Executable
	for _, contents := range p.contents {
		executables = append(executables, contents.Executables()...)
	}
	for i, e := range executables {
		executables[i].Tree.Series = slices.DeleteFunc(slices.Clone(e.Tree.Series), func(patch patches.Patch) bool { return !w.carries(p.component, patch) })
	}
	sbom, err := attest.SBOMWith(about, executables, p.contents[0].Data(), in.Tool)
	if err != nil {
		return images.Signed{}, err
	}
	provenance, err := attest.Provenance(about, in)
	if err != nil {
		return images.Signed{}, err
	}
	return images.Sign(ctx, p.index, about, []attest.Statement{sbom, provenance}, key)
}

func copyProgram(path, dir string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	to, err := os.OpenFile(filepath.Join(dir, filepath.Base(path)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o777)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
