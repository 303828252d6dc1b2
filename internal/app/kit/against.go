package kit

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// CheckAgainst judges the patches as Pin would, and changes nothing. A version of Kubernetes may be a minor, for its
// newest patch release. The patches are those of move.From, or else of the nearest release that has any.
func (w *Session) CheckAgainst(ctx context.Context, move Move) ([]Row, error) {
	releases, err := upstream.List(w.Upstream)
	if err != nil {
		return nil, err
	}
	if semver.Canonical(move.Version) != move.Version {
		if move.Version, err = w.newestOf(ctx, byNearness(releases, move.Version)[0], move.Version); err != nil {
			return nil, err
		}
	}
	if move.Source == upstream.Kubernetes && move.From == "" {
		if move.From, err = w.nearestPatched(releases, move.Version); err != nil {
			return nil, err
		}
	}
	_, to, bases, err := w.prepare(ctx, releases, move)
	if err != nil {
		return nil, err
	}
	if err := w.judge(ctx, patches.Options{Bases: bases, Lock: true}, to); err != nil {
		return nil, err
	}
	return w.describe(ctx, to)
}

// nearestPatched names the release nearest to version that has patches to Kubernetes, or is "". It says which patches
// of the other releases that leaves out.
func (w *Session) nearestPatched(releases []upstream.Release, version string) (string, error) {
	all, err := targets(w.Patches, byNearness(releases, version), upstream.Kubernetes)
	all = slices.DeleteFunc(all, func(t *target) bool { return len(t.series) == 0 })
	if err != nil || len(all) == 0 {
		return "", err
	}
	nearest := all[0]
	if nearest.release.Name != upstream.Minor(version) {
		w.Progress.Note("these are the patches of release %s", nearest.release.Name)
	}
	for _, other := range all[1:] {
		var names []string
		for _, p := range other.series {
			if nearest.series.Index(p.Name) < 0 {
				names = append(names, p.Name)
			}
		}
		if len(names) > 0 {
			w.Progress.Note("release %s does not carry %s; to check the patches of %s, add --release %[3]s", nearest.release.Name, strings.Join(names, ", "), other.release.Name)
		}
	}
	return nearest.release.Name, nil
}

// Patched lists the releases and sources that have patches.
func (k Kit) Patched() (places []Opened, err error) {
	releases, err := upstream.List(k.Upstream)
	if err != nil {
		return nil, err
	}
	all, err := targets(k.Patches, releases, "")
	for _, t := range all {
		if len(t.series) > 0 {
			places = append(places, Opened{Release: t.release.Name, Source: t.source.Name})
		}
	}
	return places, err
}
