package kit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/stage/audit"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vulndb"
	"github.com/kubecarry/kubecarry/internal/stage/build/compile"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

// Fixing asks for the bumps that clear a release's findings.
type Fixing struct {
	Release    upstream.Release
	Components []build.Component
	Scanner    audit.Scanner
	Toolchain  string   // to move to, in place of the one that Fix would choose
	Keep       []string // modules to leave as they are
	NoCompile  bool
}

// Fix adds a patch to each source with the smallest bumps that clear its findings and compile, and moves to a newer Go
// if the standard library needs that. If it fails, it changes nothing.
func (w *Session) Fix(ctx context.Context, f Fixing) (Bumped, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return Bumped{}, err
	}
	defer d.close()
	bumped := newBumped()
	release, err := w.fixToolchain(ctx, d, f, &bumped)
	if err != nil {
		return Bumped{}, err
	}
	sources := slices.DeleteFunc(slices.Clone(release.Sources), func(source upstream.Source) bool {
		return !slices.ContainsFunc(f.Components, func(c build.Component) bool { return c.Source == source.Name })
	})
	used := []string{vulndb.Stdlib}
	for i, source := range sources {
		components := slices.DeleteFunc(slices.Clone(f.Components), func(c build.Component) bool { return c.Source != source.Name })
		t, err := w.targetOf(release, source.Name)
		if err != nil {
			return Bumped{}, err
		}
		compiled := components
		if f.NoCompile {
			compiled = nil
		}
		if err := w.withTrial(ctx, t, compiled, func(t *trial) error {
			vendored, err := t.vendored()
			if err != nil {
				return err
			}
			used = slices.AppendSeq(used, maps.Keys(vendored))
			for _, path := range f.Keep {
				pinned := slices.ContainsFunc(release.Sources, func(s upstream.Source) bool { return s.Holds(path) })
				if i == len(sources)-1 && !pinned && !slices.Contains(used, path) {
					return fmt.Errorf("--keep names %s, but the audited components use no such module\n%s", path, suggestModule(path, used))
				}
				if m, found := vendored[path]; found {
					t.kept = append(t.kept, m)
				}
				t.refused[path] = "you asked to keep it with --keep"
			}
			wanted, cleared, err := t.clear(ctx, f.Scanner, components, bumped.Toolchain != nil)
			if err != nil {
				return err
			}
			return bumped.add(ctx, d, t, "", clearing(cleared), wanted)
		}); err != nil {
			return Bumped{}, err
		}
	}
	err = w.finishBumps(ctx, d, &bumped)
	return bumped, err
}

// fixToolchain drafts the move to another Go, if one is due, and gives the release as it will be.
func (w *Session) fixToolchain(ctx context.Context, d *draft, f Fixing, bumped *Bumped) (upstream.Release, error) {
	release, toolchain := d.release(f.Release), f.Toolchain
	stays := func(reason string) {
		bumped.Remaining = append(bumped.Remaining, Remains{release.Name, upstream.Kubernetes, vulndb.Stdlib, reason})
	}
	if toolchain == "" && !isClear(f.Scanner.DB, release.Toolchain) {
		if slices.Contains(f.Keep, vulndb.Stdlib) {
			stays("you asked to keep it with --keep")
		} else if toolchain = clearToolchain(f.Scanner.DB, release.Toolchain); toolchain == "" {
			stays("no release of Go clears it yet")
		}
	}
	if toolchain == "" || toolchain == release.Toolchain {
		return release, nil
	}
	if _, err := w.tool(ctx, toolchain); err != nil && (f.Toolchain != "" || ctx.Err() != nil) {
		return release, err
	} else if err != nil {
		stays(fmt.Sprintf("%s clears it, but cannot be fetched: %s; name another Go with --toolchain", toolchain, firstError(err)))
		return release, nil
	}
	bumped.Toolchain = &Switched{release.Name, release.Toolchain, toolchain}
	release = release.WithToolchain(toolchain)
	d.releases[slices.IndexFunc(d.releases, func(r upstream.Release) bool { return r.Name == release.Name })] = release
	return release, d.pin(w.Upstream, release)
}

// clear finds the versions to ask for, and the findings that they end. It scans again after each change, because
// a bump moves other modules too, and may move one into the range of another advisory.
func (t *trial) clear(ctx context.Context, scanner audit.Scanner, components []build.Component, newGo bool) (wanted []module.Version, cleared []audit.Finding, err error) {
	var first *audit.Report
	for built := false; ; {
		report, err := t.scan(ctx, scanner, components, wanted)
		if err != nil {
			return nil, nil, err
		}
		first = cmp.Or(first, &report)
		more := t.raise(ctx, scanner.DB, report, wanted)
		switch {
		case !slices.Equal(more, wanted):
			built = false
			wanted, err = t.fit(ctx, more, vendors)
		case !built && (len(wanted) > 0 || newGo):
			built = true
			wanted, err = t.fit(ctx, wanted, t.builds)
		case len(t.ceilings) > 0:
			wanted, err = t.tryLower(ctx, scanner.DB, report, wanted)
		default:
			maps.DeleteFunc(t.refused, func(path, _ string) bool { // another module's bump has taken it along
				return !slices.ContainsFunc(report.Findings, func(f audit.Finding) bool { return f.Module == path && f.Fixable() })
			})
			return wanted, slices.DeleteFunc(slices.Clone(first.Findings), func(was audit.Finding) bool {
				return slices.ContainsFunc(report.Findings, func(is audit.Finding) bool { return is.Advisory == was.Advisory && is.Module == was.Module })
			}), ctx.Err()
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

func (t *trial) scan(ctx context.Context, scanner audit.Scanner, components []build.Component, wanted []module.Version) (audit.Report, error) {
	tree, err := t.apply(ctx, wanted)
	if err != nil {
		return audit.Report{}, err
	}
	var programs []audit.Program
	for _, c := range components {
		packages := []string{c.Describe().Package}
		if images.NeedsRunner(c) && t.source.Name == upstream.Kubernetes {
			packages = append(packages, compile.RunnerPackage)
		}
		for _, main := range packages {
			p, err := audit.FromTree(ctx, tree, c.Name, main, build.Host.Arch())
			if err != nil {
				return audit.Report{}, err
			}
			programs = append(programs, p)
		}
	}
	report, err := scanner.Scan(ctx, programs)
	for _, c := range components { // what the user has backported needs no bump
		report.Credit(c.Name, audit.ClaimsOf(tree.Series), true)
	}
	return report, err
}

// raise gives the wanted versions with one more for each module that has a fixable finding and has not been refused.
func (t *trial) raise(ctx context.Context, db *vulndb.DB, report audit.Report, wanted []module.Version) []module.Version {
	more, seen := slices.Clone(wanted), map[string]bool{vulndb.Stdlib: true}
	for _, f := range report.Findings {
		if !f.Fixable() || seen[f.Module] || t.refused[f.Module] != "" {
			continue
		}
		seen[f.Module] = true
		version, err := t.lowestClear(ctx, db, module.Version{Path: f.Module, Version: f.Found})
		switch m := (module.Version{Path: f.Module, Version: version}); {
		case err != nil:
			t.refused[f.Module] = err.Error()
		case slices.Contains(more, m):
			t.refused[f.Module] = "go.mod asks for " + version + ", but a replace line keeps it at " + f.Found
		default:
			more = withVersion(more, m)
		}
	}
	return more
}

// clearing is the message of the patch. It has only what the database is sure to spell safely: IDs, and the paths of
// modules that were found.
func clearing(cleared []audit.Finding) patches.Mail {
	byModule := map[string][]string{}
	for _, f := range cleared {
		byModule[f.Module+" "+f.Found] = append(byModule[f.Module+" "+f.Found], f.Advisory)
	}
	body := "These versions match advisories that later versions fix:\n"
	for _, found := range slices.Sorted(maps.Keys(byModule)) {
		body += "\n  " + found
		for ids := range slices.Chunk(byModule[found], 5) {
			body += "\n    " + strings.Join(ids, " ")
		}
	}
	return patches.Mail{
		Subject: "Bump the dependencies that have known vulnerabilities",
		Body: body + "\n\nDrop this patch once upstream has these versions.\n\n" +
			"Risk: upstream has not tested this release with these versions",
	}
}
