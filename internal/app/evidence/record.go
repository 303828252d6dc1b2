package evidence

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Recorder adds results to a built release. The caller holds the lock of its folder.
type Recorder struct {
	Release images.Release
	Key     sign.Key // that signed its images
}

// Verified is a run of verify.
type Verified struct {
	Platform   build.Platform
	Known      []scenario.Scenario // all that a full run could have had
	Rows       []verify.Row
	UnitTested []build.Component // the unit tests of their sources ran
	Unaffected []string          // the scenarios that verify --changed left out
}

// RecordVerify adds the run to what is known of each source's images. A source that it did not test gets nothing.
func (r Recorder) RecordVerify(ctx context.Context, run Verified) error {
	bySource := map[string][]build.Component{}
	for _, image := range r.Release.Images {
		c, _ := r.Release.Component(image.Component) // reading the release has checked it
		// A provider's other programs have none of its cloud's scenarios.
		bySource[c.Source+" "+c.Cloud] = append(bySource[c.Source+" "+c.Cloud], c)
	}
	for _, source := range slices.Sorted(maps.Keys(bySource)) {
		if err := r.recordSource(ctx, run, bySource[source]); err != nil {
			return err
		}
	}
	return nil
}

// of picks the scenarios and the rows that are about the component's source.
func (run Verified) of(c build.Component) (known []scenario.Scenario, rows []verify.Row) {
	known = curated.Of(run.Known, c)
	rows = slices.DeleteFunc(slices.Clone(run.Rows), func(row verify.Row) bool {
		return !row.IsUnitOf(c.Source) && !slices.ContainsFunc(known, func(s scenario.Scenario) bool { return s.Name == row.Scenario })
	})
	return known, rows
}

func (r Recorder) recordSource(ctx context.Context, run Verified, components []build.Component) error {
	source := components[0].Source
	known, rows := run.of(components[0])
	unitTested := slices.ContainsFunc(run.UnitTested, func(c build.Component) bool { return c.Source == source })
	if len(rows) == 0 && !unitTested {
		return nil
	}
	group, err := r.open(func(image images.Reference) bool {
		return slices.ContainsFunc(components, func(c build.Component) bool { return c.Name == image.Component })
	})
	if err != nil {
		return err
	}
	earlier, err := predicates[Proofs](ctx, r.Key.PublicKey, VerifyType, slices.Collect(maps.Values(group))...)
	if err != nil {
		return err
	}
	p := Proofs{Platform: run.Platform, Images: group.digests(), Required: required(known, r.Release.Patches), UnitTests: unitTested}
	p.Commit, p.Scripts = commitOf(r.Release.Inputs, components[0].Name), scriptsOf(known)
	if unitTested {
		p.UnitTestsAt = time.Now().UTC()
	}
	p.Unaffected = slices.DeleteFunc(slices.Clone(run.Unaffected), func(name string) bool { return !slices.Contains(p.Required, name) })
	earlier = slices.DeleteFunc(earlier, func(e Proofs) bool { return e.Platform != p.Platform || !maps.Equal(e.Images, p.Images) })
	for i := range earlier {
		earlier[i] = earlier[i].withScripts(p.Scripts)
	}
	all := atCommit(append([]Proofs{p}, earlier...), p.Commit)
	// UnitTestsAt must be that of the run whose results these are. With a later one, atCommit would drop them.
	if p = mergeProofs(all)[0]; unitTested {
		p.UnitTestsAt = all[0].UnitTestsAt
		p.Results = slices.DeleteFunc(p.Results, func(r Result) bool { return slices.Contains(goTests, r.Kind) })
	} else if p.UnitTests {
		p.UnitTestsAt = mergeProofs(slices.DeleteFunc(all, func(other Proofs) bool { return !other.UnitTests }))[0].UnitTestsAt
	}
	for _, row := range rows {
		row.Logs = ""
		verdict, _ := row.Judge()
		p.take(Result{Row: row, Verdict: verdict, Time: time.Now().UTC()})
	}

	// Unit tests, and a failure to start, are about the sources of all the images, and about no platform's binary.
	var subjects []attest.Image
	for _, c := range components {
		platform := p.Platform
		if p.Ran(c.Name) == 0 {
			if !p.UnitTests && len(p.Failed()) == 0 {
				continue
			}
			platform = ""
		}
		subject, err := group.subject(c.Name, platform)
		if err != nil {
			return err
		}
		subjects = append(subjects, subject)
	}
	return r.store(ctx, "verify-"+source, VerifyType, p, subjects, p.Platform, p.Images)
}

func required(known []scenario.Scenario, carried []patches.Patch) (names []string) {
	kept, _ := curated.For(known, carried)
	for _, s := range kept {
		names = append(names, s.Name)
	}
	return names
}

// RecordConformance adds the report to what is known of the images that its cluster was seen to run, and names them.
// platform is the cluster's, or "" if that is not known.
func (r Recorder) RecordConformance(ctx context.Context, report conformance.Report, platform build.Platform) ([]string, error) {
	group, err := r.open(func(image images.Reference) bool { return report.Images[image.Component] == image.Digest })
	if err != nil || len(group) == 0 {
		return nil, err
	}
	earlier, err := predicates[suite](ctx, r.Key.PublicKey, ConformanceType, slices.Collect(maps.Values(group))...)
	if err != nil {
		return nil, err
	}
	for i := range earlier {
		earlier[i].Runs = slices.DeleteFunc(earlier[i].Runs.on(platform), func(run Run) bool { return !maps.Equal(run.Images, report.Images) })
	}
	runs := mergeRuns(earlier).with(Run{Report: report, Platform: platform, Time: time.Now().UTC()})

	names := slices.Sorted(maps.Keys(group))
	subjects := make([]attest.Image, len(names))
	for i, name := range names {
		if subjects[i], err = group.subject(name, platform); err != nil {
			return nil, err
		}
	}
	return names, r.store(ctx, "conformance", ConformanceType, suite{evidenceFormat, runs}, subjects, platform, report.Images)
}

// store names the file for the key and for what the results are true of, so that those of another build do not
// take its place.
func (r Recorder) store(ctx context.Context, kind, predicateType string, predicate any, subjects []attest.Image, trueOf ...any) error {
	statement, err := attest.About(subjects, predicateType, predicate)
	if err != nil {
		return err
	}
	identity, err := json.Marshal(append(trueOf, r.Key.PEM))
	if err != nil {
		return err
	}
	return r.Release.Attest(ctx, fmt.Sprintf("%s-%.6x", kind, sha256.Sum256(identity)), statement, r.Key)
}

// group is some of a release's images, by component.
type group map[string]images.Signed

func (r Recorder) open(wanted func(images.Reference) bool) (group, error) {
	all, err := r.Release.Open()
	g := group{}
	for i, image := range all {
		if wanted(r.Release.Images[i]) {
			g[r.Release.Images[i].Component] = image
		}
	}
	return g, err
}

func (g group) digests() map[string]string {
	digests := map[string]string{}
	for component, image := range g {
		digests[component] = image.Digest.String()
	}
	return digests
}

// subject names the component's index and, of its images, only the platform's.
func (g group) subject(component string, platform build.Platform) (attest.Image, error) {
	subject := attest.Image{Component: component, Digests: []v1.Hash{g[component].Digest}}
	index, err := g[component].Index.IndexManifest()
	if err != nil {
		return subject, err
	}
	for _, image := range index.Manifests {
		if image.Platform != nil && image.Platform.String() == string(platform) {
			subject.Digests = append(subject.Digests, image.Digest)
		}
	}
	return subject, nil
}
