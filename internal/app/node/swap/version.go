package swap

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// Version is a Kubernetes version, with or without a kit's revision. The zero Version is an unknown one.
type Version struct {
	upstream string // v1.37.3
	label    string // carry
	count    int
}

var (
	versionForm = regexp.MustCompile(`^v?(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)(?:[+_]([a-z][a-z0-9-]*)\.([1-9]\d{0,6}))?`)
	tagForm     = regexp.MustCompile(`:([^:/@]+)(@.*)?$`)
)

// ParseVersion reads v1.37.3, or v1.37.3+carry.1 as a version or as a tag.
func ParseVersion(text string) (Version, error) {
	v, whole := readVersion(strings.ToLower(strings.TrimSpace(text)))
	if !whole {
		return Version{}, fmt.Errorf("%q is not a version: give one such as v1.37.3 or v1.37.3+carry.1", text)
	}
	return v, nil
}

func readVersion(text string) (v Version, whole bool) {
	m := versionForm.FindStringSubmatch(text)
	if m == nil || !semver.IsValid("v"+m[1]) {
		return Version{}, false
	}
	count, _ := strconv.Atoi(m[3]) // 0 for none
	return Version{"v" + m[1], m[2], count}, m[0] == text
}

// versionOf reads an image's tag, which may have a vendor's ending.
func versionOf(image string) Version {
	name, digest, _ := strings.Cut(image, "@")
	m := tagForm.FindStringSubmatch(name)
	if m == nil {
		return Version{}
	}
	v, _ := readVersion(m[1])
	if digest == "" { // some vendors tag as a kit does, but a swap always pins the digest too
		v.label, v.count = "", 0
	}
	return v
}

func (v Version) String() string {
	if v.patched() {
		return fmt.Sprintf("%s+%s.%d", v.upstream, v.label, v.count)
	}
	return v.upstream
}

func (v Version) known() bool   { return v.upstream != "" }
func (v Version) patched() bool { return v.label != "" }
func (v Version) minor() string { return semver.MajorMinor(v.upstream) }

// olderThan compares the upstream versions alone.
func (v Version) olderThan(other Version) bool { return semver.Compare(v.upstream, other.upstream) < 0 }

// choose picks from the tags on offer: the version asked for, or its newest revision, or that of the running version.
func choose(from string, tags []string, asked, running Version) (Version, error) {
	if asked.patched() {
		return asked, nil
	}
	upstream := cmp.Or(asked.upstream, running.upstream)
	if upstream == "" {
		return Version{}, errors.New("the manifests' tags do not tell which version this node runs\nGive each image in them a tag with its version, such as v1.37.3.")
	}
	var offered []string
	newest := map[string]Version{} // by label
	for _, tag := range tags {
		if v, whole := readVersion(tag); whole && v.patched() {
			offered = append(offered, v.String())
			if v.upstream == upstream && v.count > newest[v.label].count {
				newest[v.label] = v
			}
		}
	}
	if v, found := newest[running.label]; found {
		return v, nil
	}
	slices.Sort(offered)
	list := strings.Join(slices.Compact(offered), ", ")
	switch {
	case len(offered) == 0:
		return Version{}, fmt.Errorf("%s has no patched image\nCheck the name, or build and push the release first.", from)
	case len(newest) == 0:
		return Version{}, fmt.Errorf("%s has no revision of %s, only %s\nBuild that version, or choose one of these with --version.", from, upstream, list)
	case len(newest) == 1 && !running.patched():
		for _, v := range newest {
			return v, nil
		}
	}
	return Version{}, fmt.Errorf("%s has revisions of %s from another kit, or from several: %s\nChoose one with --version.", from, upstream, list)
}
