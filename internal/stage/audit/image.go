package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/upstream"
)

// FromImage reads every Go program in the image, on each of its platforms. It checks no signature.
func FromImage(image images.Signed, component string) (all []Program, err error) {
	known, err := sbomVersions(image)
	if err != nil {
		return nil, err
	}
	err = image.Executables(func(platform build.Platform, path string, content []byte) error {
		p, isGo, err := fromBinary(component, platform.Arch(), content, known)
		if err != nil {
			return fmt.Errorf("%s cannot be checked: %w", path, err)
		}
		if isGo {
			p.addKubernetes(image.Tag)
			all = append(all, p)
		}
		return nil
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s holds no Go program, so the audit has nothing to check", image.Name)
	}
	return all, err
}

// FromFile reads a program that a release has built, and put in no image.
func FromFile(release images.Release, binary images.HostBinary) (Program, error) {
	content, err := os.ReadFile(filepath.Join(release.BinDir(binary.Platform), binary.Component))
	if err != nil {
		return Program{}, err
	}
	known := map[string]string{}
	for _, source := range release.Sources {
		known[source.Module] = source.Version
	}
	p, isGo, err := fromBinary(binary.Component, binary.Platform.Arch(), content, known)
	if err != nil || !isGo {
		return p, fmt.Errorf("%s in %s is damaged\nBuild it again.", binary.Component, release.BinDir(binary.Platform))
	}
	p.addKubernetes(release.Version)
	return p, nil
}

// Modules lists those in the image's SBOM, without the standard library.
func Modules(image images.Signed) ([]string, error) {
	versions, err := sbomVersions(image)
	maps.DeleteFunc(versions, func(name, _ string) bool { return module.CheckPath(name) != nil })
	return slices.Sorted(maps.Keys(versions)), err
}

// sbomVersions reads the image's SBOM, if it has one, for the staging modules' true versions.
func sbomVersions(image images.Signed) (map[string]string, error) {
	statements, err := image.Unverified(attest.SBOMType)
	versions := map[string]string{}
	for _, statement := range statements {
		var sbom struct {
			Packages []struct{ Name, VersionInfo string }
		}
		if err := json.Unmarshal(statement.Predicate, &sbom); err != nil {
			return nil, fmt.Errorf("the SBOM of %s is damaged: %w", image.Name, err)
		}
		// The last version stays: that is /go-runner's, and the only one that a module of two sources lacks in its build info.
		for _, pkg := range sbom.Packages {
			if semver.IsValid(pkg.VersionInfo) {
				versions[pkg.Name] = pkg.VersionInfo
			}
		}
	}
	return versions, err
}

var kubernetesTag = regexp.MustCompile(`^v1\.\d+\.\d+`)

// addKubernetes gives versions to the modules of a Kubernetes program from another builder: v1.37.3 publishes its
// staging modules as v0.37.3.
func (p Program) addKubernetes(tag string) {
	root := upstream.Format1Source(upstream.Kubernetes).Module
	version, isKubernetes := p.Modules[root]
	if version == "" {
		version = tag
	}
	if version = kubernetesTag.FindString(version); !isKubernetes || version == "" {
		return
	}
	for path, has := range p.Modules {
		if path == root && has == "" {
			p.Modules[path] = version
		} else if has == "" && strings.HasPrefix(path, "k8s.io/") {
			p.Modules[path] = "v0" + version[2:]
		}
	}
}
