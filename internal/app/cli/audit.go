package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/stage/audit/govulncheck"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vulndb"
	"github.com/kubecarry/kubecarry/upstream"
)

type auditFlags struct {
	name, out, caFile                             *string
	components, clouds, databases                 *[]string
	keep                                          []string
	key, toolchain                                string
	stock, reachable, trust, sign, fix, noCompile bool
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit (--release MINOR | DIR | REF | BUNDLE)",
		Short: "List the known vulnerabilities in a release or in images, and fix those that a newer version clears",
		Long: "List the known vulnerabilities in a kit's release, a built folder, a bundle or an image.\n" +
			"It exits with 1 if a later version of Go or of a module fixes one of them, even if the vulnerable code is not in the program.\n\n" +
			"With --fix, it adds a patch to your kit that moves each module to the lowest version that has the fixes and compiles.",
		Args: cobra.MaximumNArgs(1),
	}
	f := auditFlags{
		name: releaseFlag(cmd), out: outFlag(cmd), caFile: caFileFlag(cmd),
		components: componentFlag(cmd, "audit"), clouds: cloudFlag(cmd), databases: databaseFlag(cmd),
	}
	output, flags := outputFlag(cmd, "openvex", "sarif"), cmd.Flags()
	flags.BoolVar(&f.stock, "stock", false, "audit the release as upstream builds it: with no patch, and with upstream's Go")
	flags.BoolVar(&f.reachable, "reachable", false, "check whether the release's code can call the vulnerable functions; this takes minutes, and gigabytes of memory")
	flags.BoolVar(&f.trust, "trust-fixes", false, "count an advisory as fixed if a patch's Fixes: line names it, even if no test has proved that")
	flags.BoolVar(&f.sign, "sign", false, "build what is missing, audit the release's images, and sign the results and an OpenVEX document")
	flags.StringVar(&f.key, "key", "", "with --sign, the cosign `key` that signed the images; for an image or a bundle, the public key whose evidence counts")
	flags.BoolVar(&f.fix, "fix", false, "move the kit to the newer versions of Go and of modules that fix the findings")
	flags.StringVar(&f.toolchain, "toolchain", "", "with --fix, move to this Go `version`")
	flags.StringSliceVar(&f.keep, "keep", nil, "with --fix, leave this `module` at its version; name stdlib to keep the version of Go")
	noCompileFlag(cmd, &f.noCompile)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.check(cmd, args); err != nil {
			return err
		}
		var result auditResult
		var err error
		if len(args) > 0 {
			result, err = f.auditImages(cmd, args[0])
		} else {
			result, err = f.auditRelease(cmd)
		}
		if err != nil {
			return err
		}
		result.Credit(f.trust)
		if err := result.print(cmd, output); err != nil || result.Passed() {
			return err
		}
		return errFound
	}
	return cmd
}

// databaseVariable names the database where --db does not.
const databaseVariable = "KUBECARRY_VULNDB"

func databaseFlag(cmd *cobra.Command) *[]string {
	places := cmd.Flags().StringArray("db", []string{cmp.Or(os.Getenv(databaseVariable), vulndb.Public)},
		"read the advisories from this `place`: a URL, a folder or a zip file; repeat it for several")
	cmd.Flag("db").DefValue = "$" + databaseVariable + ", or else " + vulndb.Public // the variable may hold a password
	return places
}

func noCompileFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "no-compile", false, "write the patch without checking that it compiles, for example when a later patch will adapt the code")
}

func (f *auditFlags) check(cmd *cobra.Command, args []string) (err error) {
	given := func(names ...string) string {
		if at := slices.IndexFunc(names, cmd.Flags().Changed); at >= 0 {
			return "--" + names[at]
		}
		return ""
	}
	switch forKit := given("release", "component", "cloud", "stock", "reachable", "sign", "fix", "out"); {
	case len(args) > 0 && args[0] == "":
		return usagef("give --release, or %s", imageTarget)
	case len(args) > 0 && forKit != "":
		return usagef("%s only applies to a release of the kit: give either --release or %s", forKit, args[0])
	case !f.fix && given("toolchain", "keep", "no-compile") != "":
		return usagef("%s needs --fix", given("toolchain", "keep", "no-compile"))
	case len(args) == 0 && !f.sign && given("key", "out") != "":
		return usagef("with --release, %s needs --sign; to audit images that are already built, give their folder, such as out/1.37", given("key", "out"))
	case f.sign && given("fix", "stock") != "", f.fix && f.stock:
		return usagef("give only one of --fix, --sign and --stock")
	case f.toolchain != "":
		if f.toolchain, err = toolchainName(f.toolchain); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func (f *auditFlags) auditImages(cmd *cobra.Command, target string) (auditResult, error) {
	k, err := openKit(cmd)
	if err != nil {
		return auditResult{}, err
	}
	releases, err := upstream.List(k.Upstream)
	if err != nil {
		return auditResult{}, err
	}
	var keys []sign.PublicKey
	built, _ := images.ReadRelease(target) // it may be another kind of target, and opening it reports any damage
	if built.Dir != "" && f.key == "" {
		f.key = filepath.Join(target, images.PublicKeyFile)
	}
	if f.key != "" {
		key, err := publicKey(cmd, f.key)
		if err != nil {
			return auditResult{}, err
		}
		keys = append(keys, key)
	}
	return withBuilder(cmd, *f.caFile, func(b pipeline.Builder) (result auditResult, err error) {
		result.location = path.Base(target)
		err = images.Registry{CAFile: b.CAFile, Progress: b.Progress, OnePlatform: len(keys) == 0}.With(cmd.Context(), target, func(all []images.Signed) error {
			scanner, err := b.Scanner(cmd.Context(), *f.databases, releases[len(releases)-1].Toolchain)
			if err == nil {
				result.Audited, err = pipeline.AuditImages(cmd.Context(), scanner, all, built, keys)
			}
			return err
		})
		return result, err
	})
}

func (f *auditFlags) auditRelease(cmd *cobra.Command) (auditResult, error) {
	if f.fix {
		if _, err := ownKit(cmd); err != nil {
			return auditResult{}, err
		}
	}
	k, release, err := openRelease(cmd, *f.name)
	if unknown, is := errors.AsType[*upstream.UnknownReleaseError](err); is && *f.name == "" && len(unknown.Known) == 1 {
		release, err = unknown.Known[0], nil
	}
	if err != nil {
		return auditResult{}, err
	}
	components, err := chooseComponents(k, release, *f.components, *f.clouds)
	if err != nil {
		return auditResult{}, err
	}
	announceKit(cmd, k.Kit, []upstream.Release{release})
	return withBuilder(cmd, *f.caFile, func(b pipeline.Builder) (result auditResult, err error) {
		ctx := cmd.Context()
		result = auditResult{kit: k.Kit, location: "upstream/" + release.Name + "/lock.yaml", next: f.fixCommand(cmd, k.Kit, release)}
		scanner, err := b.Scanner(ctx, *f.databases, release.Toolchain)
		if err != nil {
			return result, err
		}
		if f.sign {
			v := pipeline.Verification{Kit: k, Release: release, Components: components, Out: *f.out, Key: f.key}
			result.Audited, err = b.SignAudit(ctx, scanner, v, f.reachable)
			return result, err
		}
		if f.fix {
			session := &kit.Session{Kit: k.Kit, Cache: b.Cache, Progress: b.Progress}
			bumped, err := session.Fix(ctx, kit.Fixing{Release: release, Components: components, Scanner: scanner, Toolchain: f.toolchain, Keep: f.keep, NoCompile: f.noCompile})
			if err != nil {
				return result, fmt.Errorf("%w\nThe kit is unchanged.", err)
			}
			if release, err = upstream.Find(k.Upstream, release.Name); err != nil {
				return result, err
			}
			result.Fix = &bumped
		}
		if result.Fix != nil && result.Fix.Toolchain != nil && f.reachable {
			if scanner.Engine, err = govulncheck.Build(ctx, release.Toolchain, b.Cache, b.Progress); err != nil {
				return result, err
			}
		}
		recipe := pipeline.DefaultRecipe(release)
		recipe.Stock, recipe.Toolchain = f.stock, release.ToolchainFor(f.stock)
		plan, err := k.Plan(release, recipe, components)
		if err == nil {
			result.Audited, err = b.AuditPlan(ctx, scanner, plan, f.reachable)
		}
		return result, err
	})
}

// fixCommand is the command that would clear the findings, or "".
func (f *auditFlags) fixCommand(cmd *cobra.Command, k kit.Kit, release upstream.Release) string {
	if f.fix || f.stock || k.Dir == "" {
		return ""
	}
	words := []string{"audit", "--fix", "--release", release.Name}
	for _, name := range []string{"component", "cloud", "db"} {
		for _, value := range cmd.Flag(name).Value.(pflag.SliceValue).GetSlice() {
			if cmd.Flags().Changed(name) {
				words = append(words, "--"+name, value)
			}
		}
	}
	return k.Command(words...)
}
