package e2e

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// attest DIR OUTCOME signs, for a release, that verify has passed and that the suite's last test had the outcome.
func attestResults(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(attestRelease(ok(images.ReadRelease(ts.MkAbs(args[0]))), conformance.Outcome(args[1])))
}

func attestRelease(release images.Release, last conformance.Outcome) (err error) {
	var about []attest.Image
	for _, image := range ok(release.Open()) {
		about = append(about, attest.Image{Digests: ok(images.Digests(image.Index))})
	}
	run := evidence.Run{Platform: build.Host, Time: time.Now()}
	for i := 1; i < conformance.Size(release.Version); i++ {
		run.Tests = append(run.Tests, conformance.Test{Name: fmt.Sprint(i), Outcome: conformance.Passed})
	}
	run.Tests = append(run.Tests, conformance.Test{Name: "c", Outcome: last})
	for kind, predicate := range map[string]any{
		evidence.VerifyType:      evidence.Proofs{Format: 1, Platform: build.Host, UnitTests: true},
		evidence.ConformanceType: map[string]any{"format": 1, "runs": evidence.Runs{run}},
	} {
		err = errors.Join(err, release.Attest(context.Background(), path.Base(path.Dir(kind)), ok(attest.About(about, kind, predicate)), nodeKey()))
	}
	return err
}

// passScenarios adds to a bundle's evidence a pass of each scenario, which the made-up Kubernetes cannot run.
// It is a program, pass-scenarios BUNDLE KEY [PLATFORM], so that it has the script's COSIGN_PASSWORD.
func passScenarios() {
	ctx, bundle := context.Background(), os.Args[1]
	release := ok(images.Unbundle(ctx, bundle, ok(os.MkdirTemp(".", "bundle"))))
	run := evidence.Verified{Platform: build.Host, Known: curated.Scenarios()}
	if len(os.Args) > 3 { // where no unit test has run either
		run.Platform = build.Platform(os.Args[3])
		for _, image := range release.Images {
			c, _ := release.Component(image.Component)
			run.UnitTested = append(run.UnitTested, c)
		}
	}
	for _, s := range run.Known {
		stock := verify.Outcome{Passed: s.Kind != scenario.Proof}
		run.Rows = append(run.Rows, verify.Row{Scenario: s.Name, Kind: s.Kind, Stock: stock, Patched: verify.Outcome{Passed: true}, Rounds: []verify.Round{{}}})
	}
	recorder := evidence.Recorder{Release: release, Key: ok((&sign.Keyring{Cache: pipeline.CacheDir}).Key(ctx, os.Args[2]))}
	if err := errors.Join(recorder.RecordVerify(ctx, run), release.Bundle(ctx, bundle)); err != nil {
		log.Fatal(err)
	}
}
