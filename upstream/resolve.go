package upstream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/internal/gotool"
)

// ParseVersion takes a version of Kubernetes with or without its v.
func ParseVersion(text string) (string, error) {
	version, err := ParseModuleVersion(strings.ToLower(text))
	if err != nil || semver.Major(version) != "v1" {
		return "", fmt.Errorf("%q is not a full version such as v1.37.3", text)
	}
	return version, nil
}

// ParseModuleVersion takes a version of any source with or without its v.
func ParseModuleVersion(text string) (string, error) {
	version := "v" + strings.TrimLeft(strings.TrimSpace(text), "vV")
	switch {
	case semver.Build(version) == "+incompatible":
		return "", fmt.Errorf("%s has no go.mod, so nothing pins its dependencies: choose a version that has one", version)
	case semver.Canonical(version) != version:
		return "", fmt.Errorf("%q is not a full version such as v1.37.3", text)
	}
	return version, nil
}

// Minor is the name of the release that a version of Kubernetes belongs to.
func Minor(version string) string { return strings.TrimPrefix(semver.MajorMinor(version), "v") }

// Resolve is Source.Resolve for a source of a lock of format 1.
//
// Deprecated: Use that method.
func Resolve(ctx context.Context, tool Toolchain, name, version, cache string, report Progress) (Source, error) {
	return Format1Source(name).Resolve(ctx, tool, version, cache, report)
}

// Resolve returns the source, as it is described, with the pins of a version. The go command checks each module
// against the user's checksum database. The answer is kept in the cache.
func (s Source) Resolve(ctx context.Context, tool Toolchain, version, cache string, report Progress) (Source, error) {
	name, source := s.Name, Source{Name: s.Name, Module: s.Module, Version: version, Description: s.Describe()}
	if err := cmp.Or(CheckName(name), module.Check(s.Module, version)); err != nil {
		return Source{}, err
	}
	key := fmt.Sprintf("%s-%s-%s-%.4x", name, version, tool.Version, sha256.Sum256(fmt.Append(nil, s.Module, source.Whole)))
	folder, err := disk.Lock(ctx, filepath.Join(cache, "pins", treeFormat, key), report)
	if err != nil {
		return Source{}, err
	}
	defer folder.Unlock()
	const info = "info.json"
	if !folder.Exists() {
		report.Stage("finding the modules of %s %s", name, version)
		if err := folder.Replace(func(dir string) error { return resolve(ctx, tool, source, dir, info) }); err != nil {
			return Source{}, fmt.Errorf("fetching %s: %w", source.root(), err)
		}
	}
	var released struct{ Time time.Time }
	text, err := os.ReadFile(filepath.Join(folder.Path, info))
	if err == nil {
		err = json.Unmarshal(text, &released)
	}
	if err == nil {
		err = source.readPins(os.DirFS(folder.Path), Minor(version))
	}
	if err != nil || released.Time.IsZero() {
		return Source{}, fmt.Errorf("the module proxy gave no date for %s, or %s is damaged (%w)\nDelete that folder, and check GOPROXY.",
			source.root(), folder.Path, err)
	}
	source.Date = released.Time.UTC()
	return source, nil
}

// resolve fills dir with the source's PinFiles and the proxy's info file. Only vendoring shows which modules the
// workspace takes, so it lays the source out once.
func resolve(ctx context.Context, tool gotool.Go, source Source, dir, info string) error {
	source.sums, source.sumFile = Hashes{}, "its go.sum"
	fetched := map[module.Version]download{}
	pin := func(modules ...module.Version) error {
		more, err := fetch(ctx, tool, modules, nil, source.sumFile)
		maps.Copy(fetched, more)
		source.sums.add(more)
		return err
	}
	if err := pin(source.root()); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(fetched[source.root()].Dir, "go.mod")); err != nil {
		return errors.New("it has no go.mod, so nothing pins its dependencies\nChoose a version that has one.")
	}
	var err error
	if source.Staging, err = stagingOf(source, fetched[source.root()].GoMod); err != nil {
		return err
	}
	if err := pin(source.Staging...); err != nil {
		return err
	}
	tree := filepath.Join(dir, "src")
	more, err := layOut(ctx, tool, source, fetched, tree)
	if err != nil {
		return err
	}
	maps.Copy(source.sums, more)
	vendored, err := vendoredModules(tree)
	if err != nil {
		return err
	}
	if err := pin(vendored...); err != nil {
		return err
	}

	files := source.PinFiles(Minor(source.Version))
	if files[info], err = os.ReadFile(fetched[source.root()].Info); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, Minor(source.Version)), 0o777); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			return err
		}
	}
	return os.RemoveAll(tree)
}

// stagingOf picks from the source's requirements: those that it describes as whole, and those that go.mod takes from
// another folder of upstream's repository, which no module's zip includes.
func stagingOf(source Source, goMod string) (staging []module.Version, err error) {
	text, err := os.ReadFile(goMod)
	if err != nil {
		return nil, err
	}
	file, err := modfile.Parse(goMod, text, nil)
	if err != nil {
		return nil, err
	}
	for _, r := range file.Require {
		used := r.Mod
		if i := slices.IndexFunc(file.Replace, func(x *modfile.Replace) bool { return x.Old.Path == r.Mod.Path }); i >= 0 {
			used = file.Replace[i].New
		}
		switch fromFolder := modfile.IsDirectoryPath(used.Path); {
		case used.Path == "./"+StagingDir(r.Mod.Path): // Kubernetes v1.37.3 publishes these as v0.37.3
			staging = append(staging, module.Version{Path: r.Mod.Path, Version: "v0" + strings.TrimPrefix(source.Version, "v1")})
		case fromFolder && (r.Mod.Version == "v0.0.0" || module.IsZeroPseudoVersion(r.Mod.Version)):
			return nil, fmt.Errorf("its go.mod takes %s from the folder %s, and names no published version of it\n"+
				"Only a module that can be fetched with all of its dependencies can be a source.", r.Mod.Path, used.Path)
		case fromFolder:
			staging = append(staging, r.Mod)
		case slices.Contains(source.Whole, used.Path):
			staging = append(staging, used)
		}
	}
	module.Sort(staging)
	return staging, nil
}

// Updates lists the patch releases of the source that are newer than its pin, oldest first.
func (s Source) Updates(ctx context.Context, tool Toolchain) ([]string, error) {
	out, err := tool.Fetch(ctx, "/", "list", "-m", "-versions", "-retracted", "-f", `{{join .Versions " "}}`, s.root().String())
	if err != nil {
		return nil, fmt.Errorf("listing the versions of %s: %w", s.Module, explain(err, s.sumFile))
	}
	if len(bytes.TrimSpace(out)) == 0 && !module.IsPseudoVersion(s.Version) {
		return nil, fmt.Errorf("the module proxy lists no versions of %s, not even the pinned %s", s.Module, s.Version)
	}
	return slices.DeleteFunc(strings.Fields(string(out)), func(v string) bool {
		return Minor(v) != Minor(s.Version) || semver.Compare(v, s.Version) <= 0 || semver.Prerelease(v) != "" && semver.Prerelease(s.Version) == ""
	}), nil
}
