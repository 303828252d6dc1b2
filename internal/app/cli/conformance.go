package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/verify/cluster"
	"github.com/kubecarry/kubecarry/verify/conformance"
	"github.com/kubecarry/kubecarry/verify/testimages"
)

func conformanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "conformance --release MINOR",
		Short: "Run upstream's conformance suite on the patched control plane",
		Long: "Run upstream's conformance suite on the patched images.\n\n" +
			"By default it starts an embedded cluster of two nodes on this machine, which needs root. With --kubeconfig it tests your cluster.\n" +
			"A run that was interrupted goes on from where it stopped. The results are signed as evidence for the images.",
		Args: cobra.NoArgs,
	}
	name, out := releaseFlag(cmd), outFlag(cmd)
	key, caFile, output := signingKeyFlag(cmd), caFileFlag(cmd), outputFlag(cmd)
	var c pipeline.Conformance
	flags := cmd.Flags()
	flags.BoolVar(&c.StandIns, "stand-ins", false, "build substitutes for upstream's test images on this machine, instead of downloading them")
	flags.StringVar(&c.TestImages, "test-images", testimages.Upstream, "take upstream's test images from this `registry` or mirror")
	flags.IntVar(&c.Parallel, "parallel", 10, "run this `many` tests at once, where upstream allows")
	flags.BoolVar(&c.Restart, "restart", false, "start from the beginning, instead of continuing an interrupted run")
	focus := flags.String("focus", "", "run only the tests whose names match this regular `expression`")
	kubeconfig := flags.String("kubeconfig", "", "test the cluster of this `file`'s current context, instead of the embedded cluster")
	yes := flags.Bool("yes", false, "do not ask before testing that cluster")
	buildOnly := flags.Bool("build-only", false, "only build what the suite needs, so that a later run needs no network")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		c.Out, c.Key, c.TestImages = *out, *key, strings.TrimSuffix(c.TestImages, "/")
		if c.Kit, c.Release, err = openRelease(cmd, *name); err != nil {
			return err
		}
		if c.Focus, err = regexp.Compile(*focus); err != nil {
			return usagef("--focus is not a regular expression: %v", err)
		}
		switch {
		case c.Parallel < 2:
			return usagef("--parallel must be 2 or more")
		case c.StandIns && flags.Changed("test-images"):
			return usagef("--stand-ins take the place of --test-images: give one of them")
		case strings.Contains(c.TestImages, "://") || c.TestImages == "":
			return usagef("--test-images takes a registry and a path, such as mirror.example.com/k8s")
		case flags.Changed("kubeconfig") && *kubeconfig == "":
			return usagef("--kubeconfig is empty: give a file, or leave it out for the embedded cluster")
		case c.StandIns && *kubeconfig != "":
			return usagef("only the embedded cluster has stand-ins: for yours, name a mirror with --test-images")
		}
		if *kubeconfig != "" {
			existing, err := conformance.Inspect(cmd.Context(), *kubeconfig, c.Release.Name)
			if err != nil {
				return err
			}
			if err := confirmCluster(cmd, existing, *yes || *buildOnly); err != nil {
				return err
			}
			c.Existing = &existing
		}
		if *buildOnly {
			programs, err := withBuilder(cmd, *caFile, func(b pipeline.Builder) (cluster.Programs, error) {
				_, setup, err := b.PrepareConformance(cmd.Context(), c)
				return setup.Programs, err
			})
			if err != nil {
				return err
			}
			return output.print(cmd, programs, func(w io.Writer) { fmt.Fprintln(w, "Everything that the suite needs is built.") })
		}

		var dir string
		report, err := withBuilder(cmd, *caFile, func(b pipeline.Builder) (report conformance.Report, err error) {
			report, dir, err = b.Conformance(cmd.Context(), c)
			return report, err
		})
		if err != nil {
			return err
		}
		if err = output.print(cmd, report, func(w io.Writer) { printConformance(w, report, dir) }); err == nil && !report.OK() {
			return errFound
		}
		return err
	}
	return cmd
}

// confirmCluster shows which cluster is about to be tested, and asks.
func confirmCluster(cmd *cobra.Command, e conformance.Existing, yes bool) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "Context %s: %s, %s, %d nodes.\n"+
		"The suite adds namespaces and webhooks, taints and fills nodes, and may evict your pods. Do not run it in production.\n",
		e.Context, e.Server, e.Version, e.Nodes)
	if yes {
		return nil
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Test this cluster? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("the suite was not run, because you did not confirm it\nAnswer y, or give --yes.")
}

func printConformance(w io.Writer, report conformance.Report, dir string) {
	for _, test := range report.Tests {
		label := map[conformance.Outcome]string{
			conformance.Regression: "OUR REGRESSION, passes on stock",
			conformance.Failed:     "FAILED",
			conformance.Limit:      "fails on stock too, so it shows nothing",
			conformance.NotRun:     "not run",
		}[test.Outcome]
		if test.Retried {
			label = "passed at the second try"
		}
		if label != "" && test.Cause != conformance.OutsideFocus {
			cause, _, _ := strings.Cut(test.Cause, "\n")
			fmt.Fprintf(w, "%s: %s\n    %.200s\n", label, escape.Line(test.Name), escape.Line(cause))
		}
	}
	fmt.Fprintf(w, "%s on %s: %s.\nIt took %s. %s and %s are in %s\n", report.Version, report.Cluster, report.Summary(),
		time.Duration(report.Seconds)*time.Second, conformance.LogFile, conformance.JUnitFile, dir)
	if !report.OK() && report.Count(conformance.Regression)+report.Count(conformance.Failed) == 0 {
		fmt.Fprintln(w, "The run is incomplete: tests that this cluster should pass did not. Fix the cause, and run them again with --focus.")
	}
}
