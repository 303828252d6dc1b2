package pipeline

import (
	"cmp"
	"context"
	"errors"
	"go/version"
	"path/filepath"
	"slices"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/stage/audit"
	"github.com/kubecarry/kubecarry/internal/stage/audit/govulncheck"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vulndb"
	"github.com/kubecarry/kubecarry/internal/stage/build/compile"
	"github.com/kubecarry/kubecarry/patches"
)

// Audited is the result of an audit.
type Audited struct {
	audit.Report
	Claims map[string][]audit.Claim `json:"-"` // by component
}

// Credit marks the findings that the patches fix. With trust, their word is enough.
func (a Audited) Credit(trust bool) {
	for component, claims := range a.Claims {
		a.Report.Credit(component, claims, trust)
	}
}

// Scanner reads the databases, and builds govulncheck if need be.
func (b Builder) Scanner(ctx context.Context, databases []string, toolchain string) (scanner audit.Scanner, err error) {
	if scanner.DB, err = vulndb.Open(ctx, databases, b.Progress); err != nil {
		return scanner, err
	}
	scanner.Progress = b.Progress
	scanner.Engine, err = govulncheck.Build(ctx, toolchain, b.Cache, b.Progress)
	return scanner, err
}

// AuditPlan audits what the plan would build, without compiling it. With reachable set, it follows the calls too.
func (b Builder) AuditPlan(ctx context.Context, scanner audit.Scanner, plan Plan, reachable bool) (Audited, error) {
	w, err := b.open(ctx, plan)
	if err != nil {
		return Audited{}, err
	}
	defer w.close()
	programs, err := w.programs(ctx)
	if err != nil {
		return Audited{}, err
	}
	result := Audited{Claims: map[string][]audit.Claim{}}
	if result.Report, err = scanner.Scan(ctx, programs); err == nil && reachable {
		err = scanner.Follow(ctx, programs, result.Report)
	}
	if err == nil && len(audit.ClaimsOf(w.inputs(plan.Components...).Patches)) > 0 {
		err = w.findCarried(ctx)
	}
	for _, c := range plan.Components {
		source, _ := plan.release.Source(c.Source)
		result.Describe(audit.Subject{Component: c.Name, Version: plan.Recipe.Version(source)})
		result.Claims[c.Name] = audit.ClaimsOf(w.carried[c.Name])
	}
	return result, err
}

// programs reads those of each image from the trees. Stock is judged with the Go that upstream builds it with, if the
// source names one: the age of the lock's Go is no fault of upstream's.
func (w *workspace) programs(ctx context.Context) (all []audit.Program, err error) {
	read := func(tree patches.Applied, c build.Component, main string) {
		for _, platform := range w.plan.Recipe.Platforms {
			p, failure := audit.FromTree(ctx, tree, c.Name, main, platform.Arch())
			if theirs := tree.UpstreamToolchain(); w.plan.Recipe.Stock && version.IsValid(theirs) {
				p.Go = theirs
			}
			all, err = append(all, p), cmp.Or(err, failure)
		}
	}
	for _, tree := range w.trees {
		for _, c := range w.plan.componentsOf(tree.Source) {
			if images.NeedsRunner(c) {
				read(w.trees[0], c, compile.RunnerPackage)
			}
			read(tree, c, c.Describe().Package)
		}
	}
	return all, err
}

// AuditImages audits the programs in the images. A patch counts as proven only by evidence that one of the keys signed.
// It also audits the programs of built that have no image, such as kube-proxy without a base.
func AuditImages(ctx context.Context, scanner audit.Scanner, all []images.Signed, built images.Release, keys []sign.PublicKey) (result Audited, err error) {
	checked := make([]evidence.Image, len(all))
	if len(keys) > 0 {
		if checked, err = (evidence.Gate{Keys: keys, AllowFailed: true, AllowRevoked: true, Progress: scanner.Progress}).Check(ctx, all); err != nil {
			return result, err
		}
	}
	var programs []audit.Program
	var subjects []audit.Subject
	result.Claims = map[string][]audit.Claim{}
	for i, image := range all {
		if len(keys) == 0 {
			checked[i].Origin, _ = image.Origin() // another builder's image has none
		}
		about := attest.Image{Component: cmp.Or(checked[i].Component, image.Component, image.Name), Version: cmp.Or(checked[i].Version, image.Tag)}
		if checked[i].Base != "" || checked[i].Component == "" {
			scanner.Progress.Note("only the Go programs in %s are checked, and not its operating system's packages", about.Component)
		}
		scanner.Progress.Stage("reading %s", image.Name)
		more, err := audit.FromImage(image, about.Component)
		if err == nil {
			about.Digests, err = images.Digests(image.Index)
		}
		if err != nil {
			return result, err
		}
		about.Digests = about.Digests[max(slices.Index(about.Digests, image.Digest), 0):] // without an index that was made for it
		programs, subjects = append(programs, more...), append(subjects, audit.SubjectOf(about))
		result.Claims[about.Component] = checked[i].Claims()
	}
	for _, binary := range built.Binaries {
		if _, packed := result.Claims[binary.Component]; packed {
			continue
		}
		p, err := audit.FromFile(built, binary)
		if err != nil {
			return result, err
		}
		programs = append(programs, p)
	}
	result.Report, err = scanner.Scan(ctx, programs)
	for _, subject := range subjects {
		result.Describe(subject)
	}
	return result, err
}

// SignAudit builds what is missing, audits the images, and signs the results beside stock's as evidence.
func (b Builder) SignAudit(ctx context.Context, scanner audit.Scanner, v Verification, reachable bool) (result Audited, err error) {
	plan, err := v.plan(DefaultRecipe(v.Release))
	if err != nil {
		return result, err
	}
	if reachable && plan.Recipe.Base != "" {
		return result, errors.New("these images have a base, whose programs' calls cannot be followed\nLeave out --reachable.")
	}
	built, err := b.ensure(ctx, plan, v.Out, v.Key)
	if err != nil {
		return result, err
	}
	key, err := b.keyOf(ctx, built, v.Key)
	if err != nil {
		return result, err
	}
	all, err := built.Open()
	if err != nil {
		return result, err
	}
	if result, err = AuditImages(ctx, scanner, all, built, []sign.PublicKey{key.PublicKey}); err == nil && reachable {
		err = b.follow(ctx, scanner, plan, result.Report)
	}
	if err != nil {
		return result, err
	}
	stockPlan, err := v.Kit.Plan(v.Release, stockOf(v.Release, plan.Recipe), plan.Components)
	if err != nil {
		return result, err
	}
	stock, err := b.AuditPlan(ctx, scanner, stockPlan, false)
	if err != nil {
		return result, err
	}
	if err := b.tryRecord(ctx, built, v.Key, func(r evidence.Recorder) error { return r.RecordAudit(ctx, result.Report, stock.Report) }); err != nil {
		return result, err
	}
	b.Progress.Note("signed the results as evidence, with an OpenVEX document for each image, in %s", filepath.Join(built.Dir, images.EvidenceDir))
	return result, nil
}

func (b Builder) follow(ctx context.Context, scanner audit.Scanner, plan Plan, report audit.Report) error {
	w, err := b.open(ctx, plan)
	if err != nil {
		return err
	}
	defer w.close()
	programs, err := w.programs(ctx)
	if err != nil {
		return err
	}
	return scanner.Follow(ctx, programs, report)
}
