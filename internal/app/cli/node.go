package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/patches"
)

func nodeCommand() *cobra.Command {
	return group("node", "Swap signed images into this node's static pods, or roll them back",
		nodeSwapCommand(),
		nodeSetCommand(),
		nodeStatusCommand(),
		nodeRollbackCommand(),
		nodeKubeadmCommand(),
	)
}

// nodeFlags say where the node keeps things.
func nodeFlags(cmd *cobra.Command) *swap.Node {
	node := &swap.Node{}
	cmd.Flags().StringVar(&node.Manifests, "manifests", "/etc/kubernetes/manifests", "the kubelet's `folder` of static pods")
	cmd.Flags().StringVar(&node.State, "state-dir", "/var/lib/kubecarry", "the `folder` for the journal, which records each swap so that it can be rolled back")
	cmd.Flags().StringVar(&node.Endpoint, "runtime-endpoint",
		cmp.Or(os.Getenv("CONTAINER_RUNTIME_ENDPOINT"), "unix:///run/containerd/containerd.sock"),
		"the container runtime's `socket`; CONTAINER_RUNTIME_ENDPOINT sets the default")
	kubeletLoginFlags(cmd, &node.Kubelet)
	return node
}

func standbyFlag(cmd *cobra.Command, node *swap.Node) {
	cmd.Flags().BoolVar(&node.AllowStandby, "allow-standby", false,
		"assume that another node is the leader, even if the lease cannot be read or the cluster seems to have one control-plane node")
}

func kubeletConfigFlag(cmd *cobra.Command, node *swap.Node) {
	node.KubeletConfig = swap.DefaultKubeletConfig
	var given []string
	cmd.Flags().Func("kubelet-config", "the kubelet's configuration `file`; repeat it for drop-ins (default: where kubeadm, kops and kubespray put it)",
		func(file string) error {
			given = append(given, file)
			node.KubeletConfig = given
			_, err := os.Stat(file)
			return err
		})
}

// changingNodeFlags are nodeFlags for a command that restarts components.
func changingNodeFlags(cmd *cobra.Command) *swap.Node {
	node := nodeFlags(cmd)
	cmd.Flags().DurationVar(&node.Timeout, "timeout", swap.DefaultTimeout, "how long a component may take to become healthy")
	cmd.Flags().DurationVar(&node.Settle, "settle", swap.DefaultSettle, "how long a component must then stay healthy, counted from when it becomes the leader")
	standbyFlag(cmd, node)
	cmd.Flags().DurationVar(&node.Drain, "drain", 5*time.Second,
		"how long the old API server may finish requests once it has closed its port; the kubelet allows up to 30s")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if node.Timeout <= 0 || node.Settle < 0 || node.Drain < 0 {
			return usagef("--timeout must be above zero, and --settle and --drain must be zero or more")
		}
		// An SSH session may well drop while the API server restarts. Nobody would be left to roll back.
		signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
		return nil
	}
	return node
}

// withNode runs work on the node, with its progress shown.
func withNode[T any](cmd *cobra.Command, node *swap.Node, work func(swap.Node) (T, error)) (T, error) {
	return withProgress(cmd, func(report progress.Func) (T, error) {
		node.Progress = report
		return work(*node)
	})
}

// staticComponents checks the names of --component. With none it gives all three.
func staticComponents(names []string) ([]string, error) {
	if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "etcd") }) {
		return nil, usagef("kubecarry does not replace etcd, because putting an old image back cannot undo a change to its data: " +
			"set etcd.local.imageRepository and imageTag in kubeadm's configuration")
	}
	selected, err := build.Select(names, nil)
	if err != nil {
		return nil, usagef("there is no component %q among the static pods that kubecarry replaces: choose from %s", strings.Join(names, ","), strings.Join(swap.Components, ", "))
	}
	var components []string
	for _, c := range selected {
		if !slices.Contains(swap.Components, c.Name) {
			return nil, usagef("%s is not a static pod: change the image of its DaemonSet, or choose from %s", c.Name, strings.Join(swap.Components, ", "))
		}
		components = append(components, c.Name)
	}
	return components, nil
}

// sourceFlags say which images to use. The function that it returns checks them.
func sourceFlags(cmd *cobra.Command, versionUsage string) func() (swap.Source, error) {
	return sourceFlagsWith(cmd, versionUsage, gateFlags(cmd))
}

// sourceFlagsWith is sourceFlags for a command that needs the gate for more.
func sourceFlagsWith(cmd *cobra.Command, versionUsage string, checks *gateOptions) func() (swap.Source, error) {
	flags := cmd.Flags()
	from := flags.String("from", "", "the `source` of the images: REGISTRY/PREFIX, a bundle, or a folder such as out/1.37")
	version := flags.String("version", "", versionUsage)
	components := flags.StringSlice("component", nil, "change only this `component` (default: kube-apiserver, kube-controller-manager and kube-scheduler)")
	prefix := flags.String("name-prefix", string(swap.LoadedPrefix), "the `REGISTRY/PREFIX` to write in the manifests, for images that come from a bundle or a folder")
	caFile := caFileFlag(cmd)

	return func() (source swap.Source, err error) {
		if *from == "" {
			return source, usagef("give the images with --from: REGISTRY/PREFIX, a bundle, or a folder such as out/1.37")
		}
		source = swap.Source{From: *from, Registry: images.Registry{CAFile: *caFile}}
		if source.Components, err = staticComponents(*components); err != nil {
			return source, err
		}
		if source.Prefix, err = images.ParsePrefix(*prefix); err != nil {
			return source, usageError{err}
		}
		if flags.Changed("version") {
			if source.Version, err = swap.ParseVersion(*version); err != nil {
				return source, usageError{err}
			}
		}
		source.Gate, err = checks.forNode(cmd)
		return source, err
	}
}

// printDiffs is the text of a dry run. A diff must not go through the columns of output.print.
func printDiffs(w io.Writer, steps []swap.Step) {
	for _, step := range steps {
		fmt.Fprintf(w, "\n%s", cmp.Or(step.Diff, step.Manifest+" needs no change\n"))
	}
}

func printRisks(w io.Writer, version string, carried []patches.Patch) {
	fmt.Fprintf(w, "%s carries these patches, with these risks:\n", version)
	for _, p := range carried {
		fmt.Fprintf(w, "  %s\t%s\n", escape.Line(p.Name), escape.Line(cmp.Or(p.Risk, "(not stated) "+p.Subject)))
	}
	if len(carried) == 0 {
		fmt.Fprintln(w, "  none")
	}
}
