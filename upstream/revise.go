package upstream

import (
	"cmp"
	"fmt"
	"go/version"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// Label is the part before the count.
func (r Revision) Label() string {
	label, _, _ := strings.Cut(string(r), ".")
	return label
}

func (r Revision) count() string { return strings.TrimPrefix(string(r), r.Label()+".") }

func (r Revision) first() Revision { return Revision(r.Label() + ".1") }

// With returns the release with source in place of the one of that name, or added.
// A newer version has had no tag yet, so its count starts at 1. Every other source keeps the tag that it has.
func (r Release) With(source Source) Release {
	r.Sources, r.SourceRevisions = slices.Clone(r.Sources), maps.Clone(r.SourceRevisions)
	i := slices.IndexFunc(r.Sources, func(s Source) bool { return s.Name == source.Name })
	if i < 0 {
		r.Sources = append(r.Sources, source)
		return r
	}
	old := r.Sources[i]
	source.Bumped = old.Bumped
	source.sumFile = old.sumFile
	r.Sources[i] = source
	if semver.Compare(source.Version, old.Version) <= 0 {
		return r
	}
	if r.SourceRevisions == nil {
		r.SourceRevisions = map[string]Revision{}
	}
	if source.Name == Kubernetes {
		for _, other := range r.Sources[1:] {
			if _, own := r.SourceRevisions[other.Name]; !own && r.Revision != r.Revision.first() {
				r.SourceRevisions[other.Name] = r.Revision
			}
		}
		r.Revision = r.Revision.first()
	} else {
		delete(r.SourceRevisions, source.Name)
	}
	return r
}

// Renewed gives this time zone data, and component stamps, to a release whose Kubernetes has just moved. If that is a
// change, it changes the images of its other sources too, so each of them goes to its next revision.
func (r Release) Renewed(timeZones string) Release {
	if r.TimeZones == timeZones && r.ComponentStamps {
		return r
	}
	raised := map[string]Revision{}
	for _, other := range r.Sources[1:] {
		last := cmp.Or(r.SourceRevisions[other.Name], r.Revision)
		count, _ := strconv.Atoi(last.count()) // it has been checked
		raised[other.Name] = Revision(last.Label() + "." + strconv.Itoa(count+1))
	}
	r.TimeZones, r.ComponentStamps, r.SourceRevisions = timeZones, true, raised
	return r
}

// Without returns the release with that source left out.
func (r Release) Without(name string) Release {
	r.Sources = slices.DeleteFunc(slices.Clone(r.Sources), func(s Source) bool { return s.Name == name })
	r.SourceRevisions = maps.Clone(r.SourceRevisions)
	delete(r.SourceRevisions, name)
	return r
}

// Sibling returns a release of another name for the same kit, with no source yet.
func (r Release) Sibling(name string) Release {
	sibling := Release{Name: name, Revision: r.Revision.first(), Toolchain: r.Toolchain, described: r.described}
	if semver.Compare("v"+name, "v"+r.Name) < 0 { // a newer minor may need the newer Go
		sibling.StockToolchain = r.StockToolchain
	}
	return sibling
}

// WithToolchain returns the release with another Go. If that is of a later major release, such as go1.27 after go1.26,
// stock stays on the one that it had.
func (r Release) WithToolchain(toolchain string) Release {
	stock := r.ToolchainFor(true)
	if r.Toolchain, r.StockToolchain = toolchain, ""; version.Compare(version.Lang(stock), version.Lang(toolchain)) < 0 {
		r.StockToolchain = stock
	}
	return r
}

// Relabel returns the release as the first revision of another kit.
func (r Release) Relabel(label string) (_ Release, err error) {
	r.SourceRevisions = nil
	if r.Revision, err = r.Revision.With(label + ".1"); err != nil {
		return r, fmt.Errorf("%q is not a label: it takes a letter and up to 31 more letters, digits and hyphens", label)
	}
	return r, nil
}
