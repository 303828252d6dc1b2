package images

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// pathLike keeps a mistyped file from being looked up as a host.
var pathLike = regexp.MustCompile(`^[./~]|^[^/]*\.(tar|tgz|gz|zst|bundle|json)$`)

// AsPrefix reports whether target can only mean REGISTRY/PREFIX: it has that form, and is no file or folder.
func AsPrefix(target string) (Prefix, bool) {
	_, missing := os.Stat(target)
	prefix, err := ParsePrefix(target)
	return prefix, missing != nil && err == nil && !pathLike.MatchString(target)
}

// With runs work on the images that target names: a bundle, or whatever Open takes.
func (r Registry) With(ctx context.Context, target string, work func([]Signed) error) error {
	run := func(all []Signed, err error) error {
		if err != nil {
			return err
		}
		return work(all)
	}
	if !IsBundle(target) {
		return run(r.Open(ctx, target))
	}
	r.Progress.Stage("unpacking %s", target)
	return WithBundle(ctx, target, func(release Release) error { return run(release.Open()) })
}

// Open opens the images that target names: a built release's folder, one image's folder, or an image in a registry.
func (r Registry) Open(ctx context.Context, target string) ([]Signed, error) {
	if _, err := os.Stat(filepath.Join(target, "index.json")); err == nil {
		s, err := readWithEvidence(target)
		return []Signed{s}, err
	}
	if _, err := os.Stat(target); err == nil {
		release, err := ReadRelease(target)
		if err != nil {
			return nil, err
		}
		return release.Open()
	}
	// Being strict keeps a mistyped folder from being looked up on Docker Hub.
	ref, err := name.ParseReference(target, name.StrictValidation)
	if err != nil {
		return nil, fmt.Errorf("%s is neither a folder nor a whole image reference\n"+
			"Give a folder such as out/1.37, a bundle, or REGISTRY/PREFIX/COMPONENT:TAG.", target)
	}
	s, err := r.pull(ctx, ref)
	// The parser drops the tag of NAME:TAG@DIGEST, though people and kubeadm read the version from it.
	named, _, _ := strings.Cut(target, "@")
	s.Component, s.Tag, _ = strings.Cut(path.Base(named), ":")
	return []Signed{s}, err
}

// readWithEvidence is ReadLayout, which takes in the evidence too if dir is an image of a built release,
// by its name or by where its symbolic links lead.
func readWithEvidence(dir string) (Signed, error) {
	s, err := ReadLayout(dir)
	if err != nil {
		return s, err
	}
	named, err := filepath.Abs(dir)
	if err != nil {
		return s, err
	}
	resolved, err := filepath.EvalSymlinks(named)
	if err != nil {
		return s, err
	}
	for _, layout := range slices.Compact([]string{named, resolved}) {
		release := Release{Dir: filepath.Dir(filepath.Dir(layout))}
		_, err := os.Stat(filepath.Join(release.Dir, ReleaseFile))
		if errors.Is(err, fs.ErrNotExist) && filepath.Base(filepath.Dir(layout)) != ImagesDir {
			continue
		}
		if whole, err := ReadRelease(release.Dir); err == nil {
			release = whole
		}
		if _, err := release.attachEvidence(s); err != nil {
			return s, err
		}
		if err := release.attachUnsigned(&s); err != nil {
			return s, err
		}
	}
	return s, nil
}

// Open opens the release's images, in the order of Images, with the evidence that any key has signed for them.
// The key in the folder has no say in that: Attested takes what the caller's own key has signed.
func (r Release) Open() ([]Signed, error) {
	all, _, err := r.open()
	return all, err
}

// open is Open, and lists the files of evidence that travel with the images.
func (r Release) open() (all []Signed, evidence []string, err error) {
	if len(r.Images) == 0 {
		return nil, nil, fmt.Errorf("%s holds only binaries, and no image\nBuild the release again, with a --base or another component.", r.Dir)
	}
	for _, want := range r.Images {
		s, err := ReadLayout(r.ImageDir(want.Component))
		if err != nil {
			return nil, nil, err
		}
		if s.Component, s.InRelease = want.Component, true; r.bundle != "" {
			s.Name = want.Component + " in " + r.bundle
		}
		if got := (Reference{want.Component, s.Tag, s.Digest.String()}); got != want {
			return nil, nil, fmt.Errorf("%s holds %s, but %s names %s\nBuild the release again.", s.Name, got, ReleaseFile, want)
		}
		if err := r.attachUnsigned(&s); err != nil {
			return nil, nil, err
		}
		all = append(all, s)
	}
	if evidence, err = r.attachEvidence(all...); err != nil {
		return nil, nil, err
	}
	return all, evidence, nil
}
