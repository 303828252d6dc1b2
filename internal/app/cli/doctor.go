package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/doctor"
	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/patches"
	"github.com/kubecarry/kubecarry/upstream"
)

type doctorFlags struct {
	options    doctor.Options
	dump       cluster.Dump
	loading    *clientcmd.ClientConfigLoadingRules
	overrides  clientcmd.ConfigOverrides
	autoscaler *pflag.FlagSet
	printPDBs  bool
	checks     []string
	layout     doctor.Layout
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [--kubeconfig FILE | --from DUMP...]",
		Short: "Say which known faults a cluster has, and why an idle node is not scaled down",
		Long: "Doctor reads a cluster, or a dump that was saved from one, and changes nothing. It checks scale-down, quotas,\n" +
			"anti-affinity, load balancers and the control plane's images. It exits with 1 if it finds a fault, or if it\n" +
			"cannot read something that it needs.\n\n" +
			"A dump can be kubectl's JSON or YAML, the output of kubectl cluster-info dump, a must-gather or a support\n" +
			"bundle. It can be a file, a folder, or a .gz, .tar, .tar.gz or .zip file.\n\n" +
			"Doctor takes cluster-autoscaler's flags from the workload that runs it. If that is not visible, or to try a\n" +
			"change, pass the options of the same names.",
		Example: "  kubecarry doctor --context prod\n" +
			"  kubecarry doctor --check quota --namespace shop\n" +
			"  kubecarry doctor --print-pdbs > budgets.yaml\n" +
			"  kubecarry doctor --from support-bundle.tar.gz\n" +
			"  " + cluster.SaveCommand + " > dump.json\n" +
			"  kubecarry doctor --from dump.json --complete-dump",
		Args: cobra.ArbitraryArgs,
	}
	out, f := outputFlag(cmd), bindDoctorFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.complete(cmd, args); err != nil {
			return err
		}
		report, err := f.examine(cmd)
		if err != nil {
			return err
		}
		if f.printPDBs {
			return printBudgets(cmd, out, report)
		}
		f.layout.Width = terminalWidth(cmd.OutOrStdout())
		if err := out.print(cmd, report, func(w io.Writer) { report.Write(w, f.layout) }); err != nil || report.Fine() {
			return err
		}
		return errFound
	}
	return cmd
}

func bindDoctorFlags(flags *pflag.FlagSet) *doctorFlags {
	f := &doctorFlags{loading: clientcmd.NewDefaultClientConfigLoadingRules(), autoscaler: scaledown.Flags()}
	// The default rules would move an old kubeconfig to its new place, and doctor only reads.
	f.loading.MigrationRules = nil
	flags.SortFlags = false
	flags.StringSliceVar(&f.checks, "check", nil, "run only these `checks`: "+checkNames())
	flags.BoolVar(&f.layout.All, "all", false, "list every object, and not only the first 20 of each cause")
	flags.StringVar(&f.loading.ExplicitPath, "kubeconfig", "", "the kubeconfig `file` (default: the one that kubectl uses)")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "the kubeconfig context to use")
	flags.StringVar(&f.overrides.AuthInfo.Impersonate, "as", "", "the `user` to impersonate")
	flags.StringVar(&f.overrides.Timeout, "request-timeout", "", "how long to wait for one request, as a `duration` (default 1m)")
	flags.DurationVar(&f.options.Settle, "settle", doctor.DefaultSettle, "how long a wrong count must last before doctor reports it")
	flags.StringVarP(&f.options.Namespace, "namespace", "n", "", "report only what touches this namespace")
	flags.BoolP("all-namespaces", "A", false, "report on every namespace, which is the default")
	flags.StringArrayVar(&f.dump.Paths, "from", nil, "read a dump from these `paths`: files, folders or archives (- is standard input)")
	flags.BoolVar(&f.dump.Complete, "complete-dump", false, "the dump covers every kind and namespace, so the cluster has none of a kind that it lacks")
	flags.TimeVar(&f.dump.Time, "saved-at", time.Time{}, []string{time.RFC3339},
		"when the dump was saved, as in 2026-01-31T12:00:00Z (default: the newest file's time)")
	flags.BoolVar(&f.printPDBs, "print-pdbs", false, "print only the PodDisruptionBudgets that would safely free a node")
	flags.BoolVar(&f.options.ScaleDown.SingleReplica, "allow-single-replica", false,
		"also print a budget for a workload with one replica, although that permits an outage")
	flags.AddFlagSet(f.autoscaler)
	return f
}

// complete takes in the arguments, and refuses flags that contradict each other.
func (f *doctorFlags) complete(cmd *cobra.Command, args []string) error {
	flags, fromDump := cmd.Flags(), len(f.dump.Paths) > 0
	if len(args) > 0 && !fromDump {
		return usagef("unexpected argument %q: to read a dump, pass --from", args[0])
	}
	f.dump.Paths, f.dump.Stdin = append(f.dump.Paths, args...), cmd.InOrStdin()
	for _, name := range []string{"kubeconfig", "context", "as", "request-timeout", "settle"} {
		if fromDump && flags.Changed(name) {
			return usagef("--%s is for a live cluster, and --from for a dump: choose one", name)
		}
	}
	for _, name := range []string{"complete-dump", "saved-at"} {
		if !fromDump && flags.Changed(name) {
			return usagef("--%s needs --from", name)
		}
	}
	if all, _ := flags.GetBool("all-namespaces"); all {
		f.options.Namespace = ""
	}
	if problems := validation.IsDNS1123Label(f.options.Namespace); f.options.Namespace != "" && len(problems) > 0 {
		return usagef("--namespace %q: %s", f.options.Namespace, strings.Join(problems, "; "))
	}
	for _, name := range f.checks {
		check := finding.Check(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(finding.Checks, check) {
			return usagef("--check %q: choose from %s", name, checkNames())
		}
		f.options.Checks = append(f.options.Checks, check)
	}
	if f.printPDBs && len(f.checks) > 0 && !slices.Contains(f.options.Checks, finding.ScaleDown) {
		return usagef("--print-pdbs needs the scale-down check: add it to --check, or leave --check out")
	}
	f.options.ScaleDown.Flags = map[string]string{}
	f.autoscaler.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			f.options.ScaleDown.Flags[flag.Name] = flag.Value.String()
		}
	})
	if err := f.options.ScaleDown.Validate(); err != nil {
		return usageError{err}
	}
	return nil
}

func checkNames() string {
	names := make([]string, len(finding.Checks))
	for i, check := range finding.Checks {
		names[i] = string(check)
	}
	return strings.Join(names, ", ")
}

// terminalWidth returns 0 for a file or a pipe, where a wrapped line would only hinder grep, unless COLUMNS asks for one.
func terminalWidth(out io.Writer) int {
	if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && width > 0 {
		return width
	}
	if escaper, escapes := out.(*escape.Writer); escapes {
		out = escaper.Out
	}
	if file, isFile := out.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// kitPatches says which patches the images of the command's kit have.
func kitPatches(cmd *cobra.Command) (controlplane.Kit, error) {
	kit, err := openKit(cmd)
	if err != nil {
		return nil, err
	}
	releases, err := upstream.List(kit.Upstream)
	if err != nil {
		return nil, err
	}
	built := controlplane.Kit{}
	for _, release := range releases {
		for _, source := range release.Sources {
			series, err := patches.LoadFor(kit.Patches, release.Name, source)
			if err != nil {
				return nil, err
			}
			var names []string
			for _, patch := range series {
				names = append(names, patch.Name, patch.OffSwitch)
			}
			// Two sources can have the same version, and then share a tag.
			tag := images.Tag(source.Version + "+" + string(cmp.Or(release.SourceRevisions[source.Name], release.Revision)))
			built[tag] = append(built[tag], names...)
		}
	}
	return built, nil
}

func (f *doctorFlags) examine(cmd *cobra.Command) (*doctor.Report, error) {
	if flag := cmd.Flag("kit"); flag != nil {
		var err error
		// A broken kit that the user merely stands in must not keep them from examining a cluster.
		if f.options.Kit, err = kitPatches(cmd); err != nil && flag.Changed {
			return nil, err
		}
	}
	if len(f.dump.Paths) > 0 {
		return doctor.Saved(cmd.Context(), f.dump, f.options)
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.loading, &f.overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or read a dump with --from")
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return doctor.Live(cmd.Context(), config, f.options)
}

// printBudgets succeeds whatever was found, so that it can feed kubectl apply under pipefail.
func printBudgets(cmd *cobra.Command, out *output, report *doctor.Report) error {
	var err error
	if out.format == "json" {
		err = out.print(cmd, report.BudgetList(), nil)
	} else {
		err = report.WriteBudgets(cmd.OutOrStdout())
	}
	report.ExplainBudgets(cmd.ErrOrStderr())
	if err == nil && !report.ScaleDownChecked() {
		return errFound
	}
	return err
}
