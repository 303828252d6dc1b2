package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/attest"
	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/stage/verify/kwok"
	"github.com/kubecarry/kubecarry/internal/stage/verify/script"
	"github.com/kubecarry/kubecarry/upstream"
	"github.com/kubecarry/kubecarry/verify"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/curated"
	"github.com/kubecarry/kubecarry/verify/etcd"
	"github.com/kubecarry/kubecarry/verify/scenario"
	"github.com/kubecarry/kubecarry/verify/scenarios/scaledown"
)

// Verification is a run of scenarios on a release's images.
type Verification struct {
	Kit        Kit
	Release    upstream.Release
	Components []build.Component // that the scenarios need, or whose sources' tests are to run
	Only       bool              // no other component of the last build is tested
	Out        string
	Key        string // for what has to be built

	Scenarios []scenario.Scenario
	Named     bool // the user asked for each of them, so a proof runs even without its patch
	UnitTests bool
	Changed   bool // only the scenarios that the patches can affect
	Fresh     bool // no earlier result of stock is reused

	Seed           *int64 // the comparisons' first; by default it follows from the patched images
	Rounds         int
	StockToolchain string // in place of the lock's
}

// Prepared names all that scenarios run on.
type Prepared struct {
	Stock, Patched images.Release
	Etcd           string
	Kwok           string // empty if no scenario needs it
	Kubectl        string // likewise

	plan Plan // of the patched build
}

// Prepare builds what is missing or out of date. After it, Prove needs no network.
func (b Builder) Prepare(ctx context.Context, v Verification) (Prepared, error) {
	p, err := b.preparePatched(ctx, v)
	if err != nil {
		return p, err
	}
	return b.prepareStock(ctx, v, p)
}

func (b Builder) preparePatched(ctx context.Context, v Verification) (p Prepared, err error) {
	if runtime.GOOS != "linux" {
		return p, fmt.Errorf("scenarios run the images' Linux binaries, and this is %s\nRun this on a Linux machine.", runtime.GOOS)
	}
	if p.plan, err = v.plan(DefaultRecipe(v.Release)); err != nil {
		return p, err
	}
	p.Patched, err = b.ensure(ctx, p.plan, v.Out, v.Key)
	return p, err
}

// prepareStock adds stock and the tools.
func (b Builder) prepareStock(ctx context.Context, v Verification, p Prepared) (Prepared, error) {
	if len(v.Scenarios) == 0 && !slices.ContainsFunc(v.Components, func(c build.Component) bool { return c.Name == build.APIServer }) {
		return p, nil // Go tests need neither stock binaries nor etcd
	}
	recipe := stockOf(v.Release, p.plan.Recipe)
	recipe.Toolchain = cmp.Or(v.StockToolchain, recipe.Toolchain)
	stock, err := v.plan(recipe)
	if err != nil {
		return p, err
	}
	if p.Stock, err = b.ensure(ctx, stock, v.Out, v.Key); err != nil {
		return p, err
	}
	if p.Etcd, err = etcd.Build(ctx, stockOf(v.Release, p.plan.Recipe).Toolchain, b.Cache, b.Progress); err != nil {
		return p, err
	}
	needed := func(tool string) bool {
		return slices.ContainsFunc(v.Scenarios, func(s scenario.Scenario) bool { return slices.Contains(s.Tools, tool) })
	}
	if needed(script.Kubectl) {
		if p.Kubectl, err = b.kubectl(ctx, stock); err != nil {
			return p, err
		}
	}
	if needed(kwok.Name) {
		p.Kwok, err = kwok.Build(ctx, stockOf(v.Release, p.plan.Recipe).Toolchain, b.Cache, b.Progress)
	}
	return p, err
}

func (b Builder) kubectl(ctx context.Context, stock Plan) (string, error) {
	w, err := b.open(ctx, stock)
	if err != nil {
		return "", err
	}
	defer w.close()
	return conformance.BuildKubectl(ctx, w.trees[0], b.Progress)
}

// plan plans the needed components for this machine, and keeps the components and platforms of the last build.
// For patched it keeps the other choices too, so that what is proved is what the user will push.
func (v Verification) plan(recipe attest.Recipe) (Plan, error) {
	last, err := images.ReadRelease(OutDir(v.Out, v.Release.Name, recipe.Stock))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Plan{}, err
	}
	if !recipe.Stock {
		recipe.PlainVersion, recipe.Base = last.PlainVersion, last.Base
		// What the last build took from the lock follows the lock when that changes.
		if last.Overrides.Revision != "" {
			recipe = recipe.WithRevision(last.Overrides.Revision)
		}
		recipe.Toolchain = cmp.Or(last.Overrides.Toolchain, recipe.Toolchain)
	}
	var names []string
	for _, image := range last.Images {
		names = append(names, image.Component)
	}
	for _, binary := range last.Binaries {
		names = append(names, binary.Component)
	}
	// Stock holds nothing of the user's, so it can do without a component that the kit has lost.
	names = slices.DeleteFunc(names, func(name string) bool {
		_, _, known := v.Release.Component(name)
		return recipe.Stock && !known
	})
	for _, c := range v.Components {
		if role := c.Describe().Role; !recipe.Stock || role == upstream.RoleControlPlane || role == upstream.RoleCloud {
			names = append(names, c.Name)
		}
	}
	recipe.Platforms = slices.Concat(recipe.Platforms, last.Platforms)
	plan, err := v.Kit.replan(recipe, names)
	if err != nil && len(last.Images) > 0 && slices.ContainsFunc(names, func(name string) bool { _, _, known := v.Release.Component(name); return !known }) {
		err = fmt.Errorf("%s holds a component that %s lacks: %w\nGive the kit that it was built from, or build again first.", last.Dir, v.Kit.Title(), err)
	}
	return plan, err
}

// fixedUpstream names the proofs whose patches are in the kit, but are left out because their source has them already.
// That is judged from the text of a patch, so only its proof can show that the fault is gone.
func (b Builder) fixedUpstream(ctx context.Context, plan Plan, known []scenario.Scenario) (names []string, err error) {
	b.Progress = nil // the build has said all that there is to say of the patches
	w, err := b.open(ctx, plan)
	if err != nil {
		return nil, err
	}
	defer w.close()
	for i, source := range plan.Sources {
		if components := plan.componentsOf(source.Source); len(components) > 0 {
			names = append(names, curated.Orphans(curated.Of(known, components[0]), components[0].Cloud, source.Series, w.trees[i].Series)...)
		}
	}
	return names, nil
}

func (b Builder) runScenarios(ctx context.Context, v Verification, prepared Prepared) ([]verify.Row, error) {
	if len(v.Scenarios) == 0 {
		return []verify.Row{}, nil
	}
	// Two runs at once would slow each other past their deadlines, so they take turns.
	scratch, err := disk.Lock(ctx, filepath.Join(b.Cache, "verify"), b.Progress)
	if err != nil {
		return nil, err
	}
	defer scratch.Unlock()
	defer os.RemoveAll(scratch.Path)

	b.Progress.Stage("unpacking the images")
	options := verify.Options{Trace: b.noteMisses(scaledown.Trace), Progress: func(e verify.Event) {
		b.Progress.Send(progress.Event{Stage: "running scenarios", Done: e.Done, Total: e.Total, Unit: "runs"})
	}}
	if options.Stock, err = unpack(prepared.Stock, v.Components, prepared.Etcd, filepath.Join(scratch.Path, "stock")); err != nil {
		return nil, err
	}
	if options.Patched, err = unpack(prepared.Patched, v.Components, prepared.Etcd, filepath.Join(scratch.Path, "patched")); err != nil {
		return nil, err
	}
	options.Stock[kwok.Name], options.Patched[kwok.Name] = prepared.Kwok, prepared.Kwok
	options.Stock[script.Kubectl], options.Patched[script.Kubectl] = prepared.Kubectl, prepared.Kubectl
	options.Seed, options.Rounds = seedOf(prepared.Patched), v.Rounds
	if v.Seed != nil {
		options.Seed = *v.Seed
	}
	rows, err := b.runWithKept(ctx, v, prepared, options)
	for i := range rows {
		if prepared.Stock.Toolchain != prepared.Patched.Toolchain {
			rows[i].StockToolchain = prepared.Stock.Toolchain
		}
	}
	return rows, err
}

// noteMisses makes a note of a fault that doctor does not find. That is seen on stock and says nothing of the
// patched images, so it must not become a row that keeps them from being pushed.
func (b Builder) noteMisses(trace scenario.TraceFunc) scenario.TraceFunc {
	return func(ctx context.Context, cluster *rest.Config, check, namespace string) error {
		if err := trace(ctx, cluster, check, namespace); err != nil && ctx.Err() == nil {
			b.Progress.Note("the %s check of doctor did not find a fault that a scenario saw on stock; the scenario's result stands: %v", check, err)
		}
		return ctx.Err()
	}
}

// seedOf gives each build a workload of its own, and the same one every time: running again is no way past a failure.
func seedOf(release images.Release) int64 {
	return int64(crc32.ChecksumIEEE([]byte(release.Images[0].Digest)) % 1_000_000)
}

func unpack(release images.Release, components []build.Component, etcdPath, dir string) (controlplane.Binaries, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	all, err := release.Open()
	if err != nil {
		return nil, err
	}
	binaries := controlplane.Binaries{controlplane.Etcd: etcdPath}
	for _, c := range components {
		if role := c.Describe().Role; role != upstream.RoleControlPlane && role != upstream.RoleCloud {
			continue // no scenario runs it
		}
		i := slices.IndexFunc(release.Images, func(r images.Reference) bool { return r.Component == c.Name })
		if binaries[c.Name], err = all[i].Unpack(c.Name, build.Host, dir); err != nil {
			return nil, err
		}
	}
	return binaries, nil
}
