package kit

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/kit/origin"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Curated is the kit that curated patches come from. Only tests set another.
var Curated = Kit{Upstream: upstream.Curated, Patches: patches.Curated}

// holding is a kit's curated patches, beside those that are on offer.
type holding struct {
	offered []origin.Edition
	held    []held
}

// held is a patch of a kit that came from the curated ones.
type held struct {
	name, folder string
	on           map[string]patches.Patch // by each release that carries it
	base         origin.Edition           // what it was when the kit took it
}

func (p held) releases() []string { return slices.Sorted(maps.Keys(p.on)) }

// holding finds the curated patches that the releases carry.
func (k Kit) holding(releases []upstream.Release) (h holding, err error) {
	theirs, err := upstream.List(Curated.Upstream)
	if err != nil {
		return h, err
	}
	if h.offered, err = origin.Of(Curated.Patches, theirs); err != nil {
		return h, err
	}
	own, err := origin.Of(k.Patches, releases)
	if err != nil {
		return h, err
	}
	records := origin.Records{}
	if k.Dir != "" {
		if records, err = origin.Read(os.DirFS(k.Dir)); err != nil {
			return h, err
		}
	}
	for _, e := range own {
		maps.DeleteFunc(e.On, func(_ string, p patches.Patch) bool { return p.SHA256 == "" })
		p := held{name: e.Name, folder: e.Folder, on: e.On}
		if record, found := records[p.name]; found {
			p.base, err = record.Load(os.DirFS(k.Dir))
		} else {
			// In kubecarry's own repository, a patch that differs is the newer one.
			p.base, err = p.recognise(h.offered, releases[0].Revision.Label() != ownLabel)
		}
		if err != nil {
			return h, err
		}
		if p.base.Name != "" {
			h.held = append(h.held, p)
		}
	}
	return h, nil
}

// recognise finds the origin of a patch that has no record, as none has in a kit from the first release. It goes by the
// bytes, or with changed set also by the name together with the author or the subject.
func (p held) recognise(offered []origin.Edition, changed bool) (origin.Edition, error) {
	texts := slices.Collect(maps.Values(p.on))
	for _, e := range offered {
		if _, carried := e.For(p.releases()[0]); carried && !slices.ContainsFunc(texts, func(text patches.Patch) bool { return !e.Has(text) }) {
			return e, nil
		}
	}
	first, err := origin.First()
	for _, e := range first {
		was, _ := e.For(p.releases()[0])
		if slices.ContainsFunc(texts, func(text patches.Patch) bool {
			return e.Has(text) || changed && e.Name == p.name && e.Folder == p.folder && (text.Subject == was.Subject || text.Mail().Author == was.Mail().Author)
		}) {
			return e, nil
		}
	}
	return origin.Edition{}, err
}

// find gives the kit's copy of a curated patch, under whichever name.
func (h holding) find(curated string) (held, bool) {
	i := slices.IndexFunc(h.held, func(p held) bool { return p.base.Name == curated })
	if i < 0 {
		return held{}, false
	}
	return h.held[i], true
}

// text gives an edition as the kit should have it on a release: its Needs: name the patches as the kit does.
func (h holding) text(e origin.Edition, release string) (patches.Patch, bool) {
	p, carried := e.For(release)
	for _, need := range p.Needs {
		if own, found := h.find(need); found && own.name != need {
			p, _ = withNeed(p, need, own.name) // if that fails, loading the series says what is needed
		}
	}
	return p, carried
}

// newer gives the edition on offer, and the releases on which the patch is behind it.
func (h holding) newer(p held) (e origin.Edition, releases []string) {
	i := origin.Index(h.offered, p.base.Name)
	if i < 0 || p.base.After(h.offered[i]) {
		return e, nil
	}
	for _, release := range p.releases() {
		was, _ := h.text(p.base, release)
		if is, carried := h.text(h.offered[i], release); carried && is.SHA256 != was.SHA256 && is.SHA256 != p.on[release].SHA256 {
			releases = append(releases, release)
		}
	}
	return h.offered[i], releases
}

// Outdated warns if the releases carry curated patches that have a newer version.
func (k Kit) Outdated(releases []upstream.Release) (warnings []string) {
	if k.Dir == "" || len(releases) == 0 {
		return nil
	}
	h, err := k.holding(releases)
	if err != nil {
		if _, err := patches.List(k.Patches, releases); err != nil {
			return nil // the command reports that
		}
		return []string{"warning: cannot tell whether the curated patches have newer versions: " + strings.ReplaceAll(err.Error(), "\n", ". ")}
	}
	var names []string
	for _, p := range h.held {
		if _, behind := h.newer(p); len(behind) > 0 {
			names = append(names, p.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("warning: kubecarry has a newer version of %s; to see what would change: %s", some(names), k.Command("patches", "update", "--dry-run"))}
}

// remember drafts the origin of a patch on the releases. With no release, it forgets the patch.
func (d *draft) remember(name string, e origin.Edition, releases ...string) error {
	records, err := origin.Read(d)
	if _, known := records[name]; err != nil || !known && len(releases) == 0 {
		return err
	}
	files, err := records.Set(name, e, releases)
	maps.Copy(d.files, files)
	return err
}
