package kit

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	github "github.com/kubecarry/kubecarry/.github"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/internal/stage/verify/script"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// scaffold is copied into every new kit.
//
//go:embed all:scaffold
var scaffold embed.FS

// New describes a kit to be made from another.
type New struct {
	Dir      string             `json:"dir"`
	Label    string             `json:"label"`
	Releases []upstream.Release `json:"releases"`
	Empty    bool               `json:"empty"`              // with no patches
	Clouds   []string           `json:"-"`                  // the sources of the providers to keep; by default all, and none if Empty
	Rows     []Row              `json:"verdicts,omitempty"` // on a release that the other kit lacks
}

// ownLabel is in the versions of kubecarry's own builds.
const ownLabel = "carry"

// LabelFor makes a label of a folder's name. It is never that of kubecarry's own builds.
func LabelFor(name string) string {
	label := strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(patches.Slug(name, "")))
	if _, err := (upstream.Release{}).Relabel(label); err != nil || label == ownLabel {
		return "local"
	}
	return label
}

// trimmed gives the release without the cloud providers that the new kit is not to have.
func (n New) trimmed(release upstream.Release) upstream.Release {
	for _, source := range release.Sources {
		if IsProvider(source) && (n.Empty || n.Clouds != nil) && !slices.Contains(n.Clouds, source.Name) {
			release = release.Without(source.Name)
		}
	}
	return release
}

// IsProvider reports whether the source builds the controller manager of a cloud.
func IsProvider(source upstream.Source) bool {
	return source.Name != upstream.Kubernetes && slices.ContainsFunc(source.Components, func(c upstream.Component) bool { return c.Cloud != "" })
}

// Copy makes a new kit with releases of this one. The folder may hold other files, as a fresh git clone does.
func (k Kit) Copy(ctx context.Context, n New) (New, error) {
	if err := checkNoKit(n.Dir); err != nil {
		return n, err
	}
	d := &draft{dir: n.Dir, files: map[string][]byte{}}
	for _, release := range n.Releases {
		d.releases = append(d.releases, n.trimmed(release))
	}
	n.Releases = nil
	for _, release := range d.releases {
		release, err := release.Relabel(n.Label)
		if err != nil {
			return n, err
		}
		release.TimeZones, release.ComponentStamps = max(release.TimeZones, images.TimeZones), true
		n.Releases, n.Label = append(n.Releases, release), release.Revision.Label()
		if err := d.pin(k.Upstream, release, release.Sources...); err != nil {
			return n, err
		}
		for _, source := range release.Sources {
			if !n.Empty {
				d.files["upstream/"+upstream.BumpedFile(release.Name, source.Name)] = source.Bumped.Text()
			}
		}
	}
	listing, err := patches.ReadListing(d.patches(), upstream.Kubernetes)
	if d.files["patches/kubernetes/series"] = listing.Text(); err == nil && !n.Empty {
		err = errors.Join(k.copyPatches(d), k.copyScenarios(d))
	}
	if err != nil {
		return n, err
	}
	if err := errors.Join(d.addMissing(".", scaffold, "scaffold"), d.addMissing(".github", github.Files, ".")); err != nil {
		return n, err
	}
	_, err = d.commit(ctx)
	return n, err
}

// addMissing drafts the files under a folder of from, except those that the kit's folder has already.
func (d *draft) addMissing(into string, from fs.FS, folder string) error {
	return fs.WalkDir(from, folder, func(name string, entry fs.DirEntry, err error) error {
		own := path.Join(into, strings.TrimPrefix(name, folder+"/"))
		if _, statErr := fs.Stat(d, own); err == nil && !entry.IsDir() && statErr != nil {
			d.files[own], err = fs.ReadFile(from, name)
		}
		return err
	})
}

func (k Kit) copyPatches(d *draft) error {
	listed, err := patches.List(k.Patches, d.releases)
	if err != nil {
		return err
	}
	for _, p := range listed {
		d.files[p.File] = p.Text()
		// The shared file comes too, for the releases that are pinned later.
		if shared, err := fs.ReadFile(k.Patches, path.Join(p.Folder(), path.Base(p.File))); err == nil {
			d.files[variant(p.Folder(), "", p.File)] = shared
		}
		listing, err := patches.ReadListing(k.Patches, p.Folder())
		if err != nil {
			return err
		}
		d.files["patches/"+p.Folder()+"/series"] = slices.DeleteFunc(listing, func(line patches.Line) bool {
			return line.File != "" && !slices.ContainsFunc(listed, func(l patches.Listed) bool { return l.Name == line.Name() })
		}).Text()
	}
	h, err := k.holding(d.releases)
	if err != nil {
		return err
	}
	for _, p := range h.held {
		if err := d.remember(p.name, p.base, p.releases()...); err != nil {
			return err
		}
	}
	recorded, err := patches.ReadMerges(k.Patches)
	return errors.Join(err, d.record(slices.DeleteFunc(recorded, d.lapsed)))
}

// copyScenarios brings the proofs that the patches name, and the kit's guards.
func (k Kit) copyScenarios(d *draft) error {
	if _, err := os.Stat(path.Join(k.Dir, script.Folder)); k.Dir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return d.addMissing(script.Folder, os.DirFS(k.Dir), script.Folder)
}

func checkNoKit(dir string) error {
	if finished, err := finishEdit(dir); err != nil {
		return err
	} else if finished {
		return fmt.Errorf("%s is a kit already: the command that was writing to it was interrupted, and that is now complete", dir)
	}
	for _, name := range []string{"upstream", "patches", origin.File} {
		if _, err := os.Lstat(path.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s already exists\nGive a folder that holds no kit yet.", path.Join(dir, name))
		}
	}
	return nil
}
