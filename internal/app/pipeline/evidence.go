package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/curated"
)

// Proved is the result of a Verification.
type Proved struct {
	Rows       []verify.Row
	Unaffected []string // as in Selection
}

// Prove builds what is missing, runs the Go tests and then the scenarios, and signs the results as evidence.
// If they cannot be signed it says why, and still returns them.
func (b Builder) Prove(ctx context.Context, v Verification) (Proved, error) {
	known, err := v.Kit.Scenarios()
	if err != nil {
		return Proved{}, err
	}
	prepared, err := b.preparePatched(ctx, v)
	if err != nil {
		return Proved{}, err
	}
	if _, err := b.keyOf(ctx, prepared.Patched, v.Key); err != nil && len(v.Scenarios) > 0 {
		b.Progress.Note("the results will not be signed: %v", err) // before the wait
	}
	fixed, err := b.fixedUpstream(ctx, prepared.plan, known)
	if err != nil {
		return Proved{}, err
	}
	if len(fixed) > 0 {
		b.Progress.Note("the patches of these proofs are upstream, so they run as guards: %s", strings.Join(fixed, ", "))
		known, v.Scenarios = curated.AsGuards(known, fixed), curated.AsGuards(v.Scenarios, fixed)
	}
	selected, err := b.selection(ctx, v, prepared.plan, prepared.Patched.Patches)
	if err != nil {
		return Proved{}, err
	}
	if v.Scenarios = selected.Run; len(selected.NotCarried) > 0 {
		b.Progress.Note("scenarios that do not run, because they are about patches that this build does not carry: %d", len(selected.NotCarried))
	}
	run := evidence.Verified{Platform: build.Host, Known: known, Unaffected: selected.Unaffected}
	if v.UnitTests {
		run.UnitTested = v.tested(prepared.plan)
		if run.Rows, err = b.runTests(ctx, prepared.plan, run.UnitTested); err != nil {
			return Proved{}, err
		}
	}
	if !v.Changed || len(v.Scenarios) > 0 {
		if prepared, err = b.prepareStock(ctx, v, prepared); err != nil {
			return Proved{}, err
		}
	}
	rows, err := b.runScenarios(ctx, v, prepared)
	if err != nil {
		return Proved{}, err
	}
	run.Rows = append(rows, run.Rows...)
	outcomes, err := evidence.VerifyOutcomes(prepared.Patched, run)
	if err != nil {
		return Proved{}, err
	}
	b.record(ctx, prepared.Patched, v.Key, outcomes, func(r evidence.Recorder) error { return r.RecordVerify(ctx, run) })
	return Proved{run.Rows, selected.Unaffected}, ctx.Err()
}

// SignConformance stores the report as evidence for those of the release's images that its cluster was seen to run.
// With no keyRef it signs with the user's own key. It says what it did, or why it signed nothing, and reports which.
// It takes the lock of the release's folder.
func (b Builder) SignConformance(ctx context.Context, release images.Release, report conformance.Report, keyRef string) (signed bool) {
	var platform build.Platform
	if report.Cluster == conformance.Embedded {
		platform = build.Host
	} else if len(release.Platforms) == 1 {
		platform = release.Platforms[0]
	}
	return b.record(ctx, release, keyRef, evidence.ConformanceOutcomes(release, report, platform), func(r evidence.Recorder) error {
		components, err := r.RecordConformance(ctx, report, platform)
		if err == nil && len(components) == 0 {
			return fmt.Errorf("the cluster does not appear to run any image of %s\nSwap them in, and run the suite again.", release.Dir)
		}
		if err == nil && slices.ContainsFunc(conformance.ControlPlane, func(name string) bool { return !slices.Contains(components, name) }) {
			b.Progress.Note("the results count as evidence only for the images that the cluster ran: %s", strings.Join(components, ", "))
		}
		return err
	})
}

// record tells the user of a failure, and does not return it: the results took long, and stand without a signature.
func (b Builder) record(ctx context.Context, release images.Release, keyRef string, outcomes evidence.Outcomes, add func(evidence.Recorder) error) bool {
	b.keepUnsigned(release, outcomes) // first, since signing may be interrupted
	if err := b.tryRecord(ctx, release, keyRef, add); err != nil {
		b.Progress.Note("nothing was signed, so this run adds no evidence: %v", err)
		if outcomes.Failed() {
			b.Progress.Note("its failures still count: the images in %s are refused until those tests pass", release.Dir)
		}
		return false
	}
	b.Progress.Note("signed the results as evidence, in %s", filepath.Join(release.Dir, images.EvidenceDir))
	if err := outcomes.Forget(); err != nil {
		b.Progress.Note("an unsigned record of these results is left over: %v", err)
	}
	return true
}

func (b Builder) keepUnsigned(release images.Release, outcomes evidence.Outcomes) {
	if err := outcomes.Store(); err != nil {
		b.Progress.Note("cannot record this run in %s, so do not trust the older evidence there: %v", release.Dir, err)
	}
}

func (b Builder) tryRecord(ctx context.Context, release images.Release, keyRef string, add func(evidence.Recorder) error) error {
	folder, err := disk.Lock(ctx, release.Dir, b.Progress)
	if err != nil {
		return err
	}
	defer folder.Unlock()
	now, err := images.ReadRelease(release.Dir)
	if err != nil {
		return err
	}
	if !slices.Equal(now.Images, release.Images) || !slices.Equal(now.Sources, release.Sources) {
		return fmt.Errorf("%s was built again during the run\nRun this again.", release.Dir)
	}
	key, err := b.keyOf(ctx, release, keyRef)
	if err != nil {
		return err
	}
	recorder := evidence.Recorder{Release: release, Key: key}
	if err := add(recorder); err != nil {
		return err
	}
	return recorder.RecordVEX(ctx)
}

// keyOf opens the key that signed the release. It makes none.
func (b Builder) keyOf(ctx context.Context, release images.Release, ref string) (sign.Key, error) {
	const way = "Run this again, and give --key the key that signed it."
	if ref == "" {
		ref = sign.DefaultKeyPath()
		if _, err := os.Stat(ref); err != nil {
			return sign.Key{}, fmt.Errorf("you have no default key, so %s was signed with another key\n%s", release.Dir, way)
		}
	}
	key, err := b.loadKey(ctx, ref, release.Dir)
	if err == nil && !signedBy(release.Dir, key) {
		err = fmt.Errorf("%s was not signed with %s\n%s", release.Dir, ref, way)
	}
	return key, err
}
