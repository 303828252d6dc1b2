package patches

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/plain"
	"github.com/kubecarry/kubecarry/upstream"
)

// Curated is the patches folder of kubecarry's own kit.
//
//go:embed kubernetes cloud-provider*
var Curated embed.FS

// sharedByProviders holds the patches to k8s.io/cloud-provider, of which every cloud provider's tree has a copy.
const sharedByProviders = "cloud-provider"

// Series is a source's patches, in the order in which they apply.
type Series []Patch

// Load reads, from a kit's patches folder, the series for one source of one release.
func Load(folder fs.FS, release, source string) (Series, error) {
	dirs := []string{source}
	if source != upstream.Kubernetes {
		dirs = []string{sharedByProviders, source}
	}
	series := Series{}
	for _, dir := range dirs {
		if _, err := fs.Stat(folder, dir); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		text, err := plain.Read(folder, dir+"/series", 1)
		if err != nil {
			return nil, fmt.Errorf("patches/%s/series, which lists the folder's patches in order: %w", dir, err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			name, _, _ := strings.Cut(line, "#")
			if name = strings.TrimSpace(name); name == "" {
				continue
			}
			if series, err = series.add(folder, dir, release, name); err != nil {
				return nil, fmt.Errorf("patches/%s/series:%d: %w", dir, i+1, err)
			}
		}
	}
	return series, nil
}

func (s Series) add(folder fs.FS, dir, release, name string) (Series, error) {
	if strings.ContainsAny(name, `/\`) {
		return nil, fmt.Errorf("%q is a path: give the name of a file in patches/%s", name, dir)
	}
	file := path.Join(dir, release, name)
	if _, err := fs.Stat(folder, file); errors.Is(err, fs.ErrNotExist) {
		file = path.Join(dir, name)
	}
	p, err := readPatch(folder, file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no file %q in patches/%s: add it, or remove the line", name, dir)
	case err != nil:
		return nil, fmt.Errorf("patches/%s: %w", file, err)
	case s.has(p.Name):
		return nil, fmt.Errorf("%s is listed twice: keep one", p.Name)
	}
	for _, needed := range p.Needs {
		if !s.has(needed) {
			return nil, fmt.Errorf("%s needs %s: list that before it, or leave out both", p.Name, needed)
		}
	}
	return append(s, p), nil
}

func (s Series) has(name string) bool {
	return slices.ContainsFunc(s, func(p Patch) bool { return p.Name == name })
}

// Without leaves out the named patch and those that need it.
func (s Series) Without(name string) Series {
	kept := Series{}
	for _, p := range s {
		if p.Name != name && !slices.ContainsFunc(p.Needs, func(needed string) bool { return !kept.has(needed) }) {
			kept = append(kept, p)
		}
	}
	return kept
}

// Packages lists the folders in which the series changes Go files, as patterns for the go command.
func (s Series) Packages() []string {
	var dirs []string
	for _, p := range s {
		for _, file := range p.Files {
			if path.Ext(file) == ".go" {
				dirs = append(dirs, "./"+path.Dir(file))
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
