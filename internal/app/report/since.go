package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/patches"
)

// since is what has changed from earlier images. Only a component that both have is compared.
type since struct {
	Versions    []string // of the earlier images
	Changes     []difference
	Unchanged   []string // patches
	NotCompared []string // components
	Retagged    []string // components with the earlier version, and another digest
}

type difference struct {
	What, How string
	Details   []string
}

func compare(earlier, now []evidence.Image) *since {
	if len(earlier) == 0 {
		return nil
	}
	s := &since{}
	var was, is []patches.Patch
	for _, image := range now {
		before, found := imageOf(earlier, image.Component)
		if !found {
			s.NotCompared = append(s.NotCompared, image.Component)
			continue
		}
		s.Versions = appendNew(s.Versions, before.Version)
		if before.Version == image.Version && before.Digest != image.Digest {
			s.Retagged = append(s.Retagged, image.Component)
		}
		for _, source := range image.Sources {
			if i := slices.IndexFunc(before.Sources, func(old attest.Source) bool { return old.Name == source.Name }); i >= 0 {
				s.setting(source.Name, before.Sources[i].Version, source.Version)
			}
		}
		s.setting("Go", before.Toolchain, image.Toolchain)
		s.setting("base image", before.Base, image.Base)
		s.setting("time zone data", before.TimeZones, image.TimeZones)
		s.setting("platforms", strings.Trim(fmt.Sprint(before.Platforms), "[]"), strings.Trim(fmt.Sprint(image.Platforms), "[]"))
		was, is = append(was, before.Patches...), append(is, image.Patches...)
	}
	s.comparePatches(was, is)
	return s
}

func (s *since) comparePatches(was, is []patches.Patch) {
	find := func(all []patches.Patch, p patches.Patch) int {
		if i := slices.IndexFunc(all, func(other patches.Patch) bool { return other.SHA256 == p.SHA256 }); i >= 0 {
			return i
		}
		return slices.IndexFunc(all, func(other patches.Patch) bool { return other.Name == p.Name })
	}
	for _, p := range is {
		switch i := find(was, p); {
		case i < 0:
			s.add(difference{p.Name, "added", []string{p.Subject}})
		case was[i].SHA256 != p.SHA256:
			s.add(difference{p.Name, "changed", append(origin.Differences(was[i], p), "its code may have changed, so read its diff")})
		case was[i].Name != p.Name:
			s.add(difference{What: p.Name, How: "renamed from " + was[i].Name})
		default:
			s.Unchanged = appendNew(s.Unchanged, p.Name)
		}
	}
	for _, p := range was {
		if find(is, p) < 0 {
			s.add(difference{p.Name, "removed", []string{p.Subject}})
		}
	}
}

func (s *since) setting(name, was, is string) {
	if was != is {
		s.add(difference{What: name, How: "from " + cmp.Or(was, "none") + " to " + cmp.Or(is, "none")})
	}
}

func (s *since) add(d difference) {
	if !slices.ContainsFunc(s.Changes, func(listed difference) bool { return listed.What == d.What && listed.How == d.How }) {
		s.Changes = append(s.Changes, d)
	}
}

func imageOf(all []evidence.Image, component string) (evidence.Image, bool) {
	if i := slices.IndexFunc(all, func(image evidence.Image) bool { return image.Component == component }); i >= 0 {
		return all[i], true
	}
	return evidence.Image{}, false
}

func appendNew(all []string, one string) []string {
	if slices.Contains(all, one) {
		return all
	}
	return append(all, one)
}
