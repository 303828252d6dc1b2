// Package origin knows the versions of the curated patches: today's, those of the first release, and those that a kit took.
package origin

import (
	"archive/zip"
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Edition is one version of a curated patch.
type Edition struct {
	Name, Folder string
	From         string                   // the newest release of the kit that had it: v1.37.3+carry.2
	On           map[string]patches.Patch // by release; empty for one that has its source, and does without it
}

// For gives the patch of the nearest release. Of two as near, that is the older.
func (e Edition) For(release string) (p patches.Patch, carried bool) {
	minor := func(name string) (n int) {
		_, _ = fmt.Sscanf(name, "1.%d", &n) // a lock or Read has checked it
		return n
	}
	distance := func(name string) int { return max(minor(name)-minor(release), minor(release)-minor(name)) }
	p = e.On[slices.MinFunc(slices.Collect(maps.Keys(e.On)), func(a, b string) int { return cmp.Or(distance(a)-distance(b), minor(a)-minor(b)) })]
	return p, p.SHA256 != ""
}

// Has reports whether the patch is, byte for byte, this edition on some release.
func (e Edition) Has(p patches.Patch) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e.On)), func(own patches.Patch) bool { return own.SHA256 == p.SHA256 })
}

// After reports whether the edition comes from a later kit than the other.
func (e Edition) After(other Edition) bool {
	// As a pre-release, the revision is compared too.
	return semver.Compare(strings.Replace(e.From, "+", "-", 1), strings.Replace(other.From, "+", "-", 1)) > 0
}

// Of lists the patches of a kit, in the order in which they apply.
func Of(folder fs.FS, releases []upstream.Release) (all []Edition, err error) {
	listed, err := patches.List(folder, releases)
	if err != nil {
		return nil, err
	}
	newest := releases[len(releases)-1]
	for _, p := range listed {
		i := Index(all, p.Name)
		if i < 0 {
			i, all = len(all), append(all, Edition{p.Name, p.Source, newest.Version() + "+" + string(newest.Revision), map[string]patches.Patch{}})
			for _, release := range releases {
				if release.Sharers(p.Source) > 0 {
					all[i].On[release.Name] = patches.Patch{}
				}
			}
		}
		for _, release := range p.Releases {
			all[i].On[release] = p.Patch
		}
	}
	return all, nil
}

// Index finds the named edition, or is -1.
func Index(all []Edition, name string) int {
	return slices.IndexFunc(all, func(e Edition) bool { return e.Name == name })
}

// first is the Folder that a kit made by the first release would have, if that had written one.
//
//go:embed carry.1.zip
var first []byte

// First lists the patches of the first release.
var First = sync.OnceValues(func() (all []Edition, err error) {
	kit, err := zip.NewReader(bytes.NewReader(first), int64(len(first)))
	if err != nil {
		return nil, err
	}
	records, err := Read(kit)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		e, err := records[name].Load(kit)
		if err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
})
