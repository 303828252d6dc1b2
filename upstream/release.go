// Package upstream reads a kit's pinned releases and lays a source out as a work tree.
package upstream

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// Curated is the upstream folder of kubecarry's own kit.
//
//go:embed 1.*
var Curated embed.FS

// Release is a Kubernetes minor and the exact sources pinned for it.
type Release struct {
	Name      string   `json:"release"` // 1.37
	Revision  Revision `json:"revision"`
	Toolchain string   `json:"toolchain"`
	TimeZones string   `json:"timeZones,omitempty"` // the release of IANA's database that images get, if any
	Sources   []Source `json:"sources"`             // Kubernetes first

	// ComponentStamps has each component stamped from its own inputs, and not with the commit of its whole tree.
	ComponentStamps bool `json:"componentStamps,omitempty"`
	// StockToolchain, if set, is the Go that stock is built with. Then the comparisons check the change of Go too.
	StockToolchain string `json:"stockToolchain,omitempty"`
	// SourceRevisions stand in for Revision, by source, so that another source's patches can change without the control plane's tags.
	SourceRevisions map[string]Revision `json:"sourceRevisions,omitempty"`

	described bool // its lock describes its sources, as one of format 1 does not
}

// Source finds a source by name.
func (r Release) Source(name string) (Source, bool) {
	i := slices.IndexFunc(r.Sources, func(s Source) bool { return s.Name == name })
	if i < 0 {
		return Source{}, false
	}
	return r.Sources[i], true
}

// ToolchainFor gives the Go of a stock build, or of a patched one.
func (r Release) ToolchainFor(stock bool) string {
	if stock && r.StockToolchain != "" {
		return r.StockToolchain
	}
	return r.Toolchain
}

// Version is the pinned version of Kubernetes.
func (r Release) Version() string { return r.Sources[0].Version }

// Revision is a kit's label and a count, such as carry.1. It ends every version and tag of a patched build.
type Revision string

// Up to 40 characters that are legal both in semver build metadata and in an image tag.
var revisionForm = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}\.[1-9][0-9]{0,6}$`)

// With overrides the count ("2"), or the label and the count ("acme.2").
func (r Revision) With(override string) (Revision, error) {
	next := strings.ToLower(override)
	if !strings.Contains(next, ".") {
		next = r.Label() + "." + next
	}
	if !revisionForm.MatchString(next) {
		return "", fmt.Errorf("%q is not a revision: give a number from 1 up, or a label and a number such as carry.2", override)
	}
	return Revision(next), nil
}

// UnknownReleaseError says that a kit has no release of the given name.
type UnknownReleaseError struct {
	Name  string
	Known []Release
}

func (e *UnknownReleaseError) Error() string {
	var known []string
	for _, r := range e.Known {
		known = append(known, fmt.Sprintf("%s (%s)", r.Name, r.Version()))
	}
	problem := fmt.Sprintf("this kit has no release %q", e.Name)
	if e.Name == "" {
		problem = "no release was given"
	}
	return fmt.Sprintf("%s\nSet --release to one of: %s", problem, strings.Join(known, ", "))
}

// Find returns the release called 1.37, v1.37, or by its pinned version.
func Find(folder fs.FS, name string) (Release, error) {
	releases, err := List(folder)
	if err != nil {
		return Release{}, err
	}
	wanted := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "v")
	for _, r := range releases {
		if wanted == r.Name || "v"+wanted == r.Version() {
			return r, nil
		}
	}
	return Release{}, &UnknownReleaseError{Name: name, Known: releases}
}

// List reads every release in a kit's upstream folder, oldest first.
func List(folder fs.FS) ([]Release, error) {
	locks, err := fs.Glob(folder, "*/"+lockFile)
	if err != nil {
		return nil, err
	}
	if len(locks) == 0 {
		return nil, errors.New("the kit pins no release: there is no upstream/RELEASE/" + lockFile)
	}
	var releases []Release
	for _, lock := range locks {
		release, err := readLock(folder, lock)
		if err != nil {
			return nil, fmt.Errorf("upstream/%s: %w", lock, err)
		}
		for i := range release.Sources {
			if err := release.Sources[i].readPins(folder, release.Name); err != nil {
				return nil, err
			}
		}
		releases = append(releases, release)
	}
	slices.SortFunc(releases, func(a, b Release) int { return semver.Compare(a.Version(), b.Version()) })
	return releases, nil
}
