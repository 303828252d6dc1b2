package images

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kubecarry/kubecarry/internal/stage/images/bundle"
)

var bundled = []string{ReleaseFile, PublicKeyFile, ImagesDir, EvidenceDir}

// Bundle verifies the release, and writes it as one file. It replaces no file but an earlier bundle.
func (r Release) Bundle(ctx context.Context, file string) error {
	names, err := r.bundleNames(ctx)
	if err != nil {
		return err
	}
	return bundle.Write(ctx, file, r.Dir, names)
}

// bundleNames lists the files that go into a bundle, once they have been found good.
func (r Release) bundleNames(ctx context.Context) ([]string, error) {
	key, err := r.PublicKey(ctx)
	if err != nil {
		return nil, err
	}
	all, evidence, err := r.open()
	if err != nil {
		return nil, err
	}
	names := append([]string{ReleaseFile, PublicKeyFile}, evidence...)
	for i, image := range all {
		if _, err := image.Verify(ctx, key); err != nil {
			return nil, err
		}
		if err := fs.WalkDir(os.DirFS(r.Dir), path.Join(ImagesDir, r.Images[i].Component), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				names = append(names, name)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// IsBundle reports whether target can only mean a bundle: it is there, and is not a folder.
func IsBundle(target string) bool {
	info, err := os.Stat(target)
	return err == nil && !info.IsDir()
}

// Unbundle unpacks a bundle into dir, which must be empty or missing, and is then a built release.
// It checks no signature, and the key in a bundle proves nothing: verify the images with a key that you trust.
// If it fails, the caller removes dir.
func Unbundle(ctx context.Context, file, dir string) (Release, error) {
	if err := bundle.Extract(ctx, file, dir, bundled); err != nil {
		return Release{}, err
	}
	release, err := ReadRelease(dir)
	if err != nil {
		cause, _, _ := strings.Cut(strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""), "\n")
		return Release{}, fmt.Errorf("cannot use the bundle %s: %s\nMake it again, with this version of kubecarry.", file, cause)
	}
	release.bundle = file
	return release, nil
}

// WithBundle runs work on a bundle that is unpacked in a temporary folder.
func WithBundle(ctx context.Context, file string, work func(Release) error) error {
	dir, err := os.MkdirTemp("", "kubecarry-bundle-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	release, err := Unbundle(ctx, file, dir)
	if err != nil {
		return err
	}
	return work(release)
}
