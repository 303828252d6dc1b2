package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/kubecarry/kubecarry/internal/gotool"
	"github.com/kubecarry/kubecarry/internal/stage/audit"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vulndb"
	"github.com/kubecarry/kubecarry/patches"
)

// maxCandidates bounds how many versions that clear the same advisories are asked of a proxy that refuses them, and how
// many lower versions of one module are compiled.
const maxCandidates = 3

const orBackport = "backport the fix as a patch with a Fixes: line"

// lowestClear gives the first release after the module's version that has no advisory with a fix, and that is served.
func (t *trial) lowestClear(ctx context.Context, db *vulndb.DB, m module.Version) (string, error) {
	if t.source.Holds(m.Path) {
		return "", fmt.Errorf("it comes with %s: pin a later version of that with kubecarry upstream pin, or %s", t.source.Name, orBackport)
	}
	later, listed, err := t.laterVersions(ctx, db, m)
	if err != nil {
		return "", err
	}
	candidates := slices.DeleteFunc(later, func(v string) bool { return !db.Clear(m.Path, v) })
	if len(candidates) == 0 {
		t.ceilings[m.Path] = ceiling{}
		return "", errors.New("its fix is only in another major version, which needs changes to the code")
	}
	version, err := t.firstServed(ctx, m.Path, candidates)
	if err == nil {
		return version, nil
	}
	t.ceilings[m.Path] = ceiling{version: candidates[0]}
	advice := gotool.Advice(err)
	if !listed {
		advice += " The proxy lists no versions of this module, so only those that the advisories name were tried."
	}
	return "", fmt.Errorf("%w. %s You can name a later version with `%s`, or %s", err, advice,
		t.CommandFor(t.release.Name, t.source.Name, "patches", "bump", m.Path+"@VERSION"), orBackport)
}

// laterVersions are those that the proxy lists or an advisory names, lowest first. Commits and pre-releases come last.
func (t *trial) laterVersions(ctx context.Context, db *vulndb.DB, m module.Version) (later []string, listed bool, err error) {
	tool, err := t.tool(ctx, t.release.Toolchain)
	if err != nil {
		return nil, false, err
	}
	out, _ := tool.Fetch(ctx, "/", "list", "-m", "-versions", "-f", `{{join .Versions " "}}`, m.Path) // some proxies list none
	later = strings.Fields(string(out))
	listed = len(later) > 0
	later = slices.DeleteFunc(append(later, db.Fixes(m.Path)...), func(v string) bool {
		return semver.Compare(v, m.Version) <= 0 || module.Check(m.Path, v) != nil
	})
	rank := func(v string) int { return min(len(semver.Prerelease(v)), 1) }
	slices.SortFunc(later, func(a, b string) int { return cmp.Or(rank(a)-rank(b), semver.Compare(a, b)) })
	return slices.Compact(later), listed, nil
}

func (t *trial) firstServed(ctx context.Context, path string, candidates []string) (version string, refusal error) {
	for _, candidate := range candidates[:min(len(candidates), maxCandidates)] {
		got, err := t.download(ctx, module.Version{Path: path, Version: candidate})
		if err == nil {
			return got.Version, nil
		}
		refusal = cmp.Or(refusal, fmt.Errorf("%s cannot be fetched: %w", candidate, err))
	}
	return "", refusal
}

// tryLower takes one module whose version could not be used, and adds to the wanted versions the best lower one that builds.
func (t *trial) tryLower(ctx context.Context, db *vulndb.DB, report audit.Report, wanted []module.Version) ([]module.Version, error) {
	path := slices.Min(slices.Collect(maps.Keys(t.ceilings)))
	limit := t.ceilings[path]
	delete(t.ceilings, path)
	findings := slices.DeleteFunc(slices.Clone(report.Findings), func(f audit.Finding) bool { return f.Module != path || !f.Fixable() })
	if len(findings) == 0 {
		return wanted, nil
	}
	later, _, err := t.laterVersions(ctx, db, module.Version{Path: path, Version: findings[0].Found})
	if err != nil {
		return nil, err
	}
	later = slices.DeleteFunc(later, func(v string) bool { return limit.version != "" && semver.Compare(v, limit.version) >= 0 })
	groups := byAdvisoriesLeft(db, findings, later)
	for _, group := range groups[:min(len(groups), maxCandidates)] {
		version, err := t.firstServed(ctx, path, group)
		if err != nil {
			t.refused[path] += "; " + err.Error()
			continue
		}
		t.Progress.Stage("trying the lower version %s@%s", path, version)
		with := withVersion(wanted, module.Version{Path: path, Version: version})
		failure, err := t.try(ctx, with, t.buildsStartingWith(limit.broken))
		switch {
		case err != nil:
			return nil, err
		case failure == nil:
			t.refused[path] = fmt.Sprintf("bumped only to %s, which clears some of its advisories; %s", version, t.refused[path])
			return with, nil
		}
		t.refused[path] += fmt.Sprintf("; %s does not build either", version)
	}
	return wanted, nil
}

// byAdvisoriesLeft groups the versions that clear some of a module's findings and bring no new one. The versions of a
// group match the same advisories, and the group with the fewest comes first.
func byAdvisoriesLeft(db *vulndb.DB, findings []audit.Finding, versions []string) (groups [][]string) {
	path := findings[0].Module
	now := db.Fixable(path, findings[0].Found)
	for _, version := range versions {
		left := db.Fixable(path, version)
		if slices.ContainsFunc(left, func(id string) bool { return !slices.Contains(now, id) }) ||
			!slices.ContainsFunc(findings, func(f audit.Finding) bool { return !slices.Contains(left, f.Advisory) }) {
			continue
		}
		if i := slices.IndexFunc(groups, func(group []string) bool { return slices.Equal(db.Fixable(path, group[0]), left) }); i >= 0 {
			groups[i] = append(groups[i], version)
		} else {
			groups = append(groups, []string{version})
		}
	}
	slices.SortStableFunc(groups, func(a, b []string) int { return len(db.Fixable(path, a[0])) - len(db.Fixable(path, b[0])) })
	return groups
}

// buildsStartingWith is builds, but fails sooner if one of these packages does not compile.
func (t *trial) buildsStartingWith(packages []string) check {
	return func(ctx context.Context, tree patches.Applied) error {
		if len(packages) > 0 {
			if err := compiles(packages)(ctx, tree); err != nil {
				return err
			}
		}
		return t.builds(ctx, tree)
	}
}

// withVersion gives a copy of the modules in which m takes the place of any other version of it.
func withVersion(modules []module.Version, m module.Version) []module.Version {
	return append(slices.DeleteFunc(slices.Clone(modules), func(other module.Version) bool { return other.Path == m.Path }), m)
}
