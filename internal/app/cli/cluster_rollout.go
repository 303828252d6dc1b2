package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout"
	"github.com/kubecarry/kubecarry/internal/app/rollout/agent"
	"github.com/kubecarry/kubecarry/internal/app/rollout/fleet"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/progress"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

// clusterDrain is longer than a lone node's, since the others answer meanwhile. The kubelet, which reports through the
// node's own API server, must be back before the node is taken for dead.
const clusterDrain = 15 * time.Second

// rolloutOptions are what cluster swap, set and rollback have in common.
type rolloutOptions struct {
	cmd      *cobra.Command
	request  rollout.Request
	node     *swap.Node
	checks   *gateOptions
	clusters func() (clusters, error)
	parallel int
	output   *output
}

func rolloutFlags(cmd *cobra.Command, kind shared.Kind) *rolloutOptions {
	o := &rolloutOptions{cmd: cmd, node: changingNodeFlags(cmd), checks: gateFlags(cmd), clusters: clusterFlags(cmd), output: outputFlag(cmd)}
	flags, r := cmd.Flags(), &o.request
	r.Kind, r.Images = kind, &rollout.Images{}
	o.node.Drain, flags.Lookup("drain").DefValue = clusterDrain, clusterDrain.String()
	flags.IntVar(&o.parallel, "parallel", 3, "how many clusters of a wave change at once")
	flags.BoolVar(&r.DryRun, "dry-run", false, "run the checks and print the plan, each node's diff and the command to undo it, without changing any node")
	flags.StringVar(&r.Images.Agent, "agent-image", "", "the `image` of kubecarry that runs on the nodes, as push-agent prints it")
	flags.StringVar(&r.PullSecret, "pull-secret", "", "a `Secret` in kube-system with the registry's credentials, for the nodes")
	flags.BoolVar(&r.AllowDowntime, "allow-downtime", false, "accept an outage: restart an API server even if it is the only one, or another is down.\nWith several clusters, this applies only to those with one control-plane node")
	if kind != shared.Swap {
		caFileFlag(cmd)
		flags.StringSliceVar(&r.SkipNodes, "skip-node", nil, "leave out this `node` if it is not ready; more than half of the nodes must still take part")
		_, _ = flags.MarkHidden("require-evidence"), flags.MarkHidden("allow-failed-evidence")
	}
	if kind == shared.Rollback {
		return o
	}
	flags.DurationVar(&r.Soak, "soak", 5*time.Minute, "how long the first node (the canary) must be the leader and work before the others change; 0 skips this trial")
	flags.DurationVar(&r.WorkTimeout, "work-timeout", time.Minute, "how long the controller manager and the scheduler may take to handle the trial's test workload")
	flags.Duration("operator-timeout", agent.DefaultPatience, "if this command is interrupted, how long a node on trial waits before it rolls itself back")
	flags.StringSliceVar(&r.Accept, "accept", nil, "accept what this `patch` changes for the cluster's pods: "+strings.Join(rollout.Acceptable, ", "))
	flags.BoolVar(&r.AllowUnhealthy, "allow-unhealthy", false, "continue even if a controller manager, a scheduler or an API server that is to change is already unhealthy or does no work")
	return o
}

// given gives the user's flags of these names as words.
func given(cmd *cobra.Command, names ...string) (words []string) {
	for _, name := range names {
		flag := cmd.Flag(name)
		if flag == nil || !flag.Changed {
			continue
		}
		values := []string{flag.Value.String()}
		if repeated, is := flag.Value.(pflag.SliceValue); is {
			values = repeated.GetSlice()
		}
		for _, value := range values {
			if value == "true" && flag.NoOptDefVal == "true" {
				words = append(words, "--"+name)
			} else if value != "" {
				words = append(words, "--"+name+"="+value)
			}
		}
	}
	return words
}

// complete fills in what the flags say of the agents: each flag that an agent has too is passed on, and files by their content.
func (o *rolloutOptions) complete(arguments []string) error {
	cmd, r := o.cmd, &o.request
	patience, err := cmd.Flags().GetDuration("operator-timeout")
	switch {
	case o.parallel < 1:
		return usagef("--parallel must be 1 or more")
	case err == nil && (r.Soak < 0 || r.WorkTimeout <= 0 || patience < 10*time.Second):
		return usagef("--soak must be 0 or more, --work-timeout must be more than 0, and --operator-timeout must be 10s or more")
	case slices.ContainsFunc(r.Accept, func(patch string) bool { return !slices.Contains(rollout.Acceptable, patch) }):
		return usagef("--accept takes %s", strings.Join(rollout.Acceptable, ", "))
	}
	host, _ := os.Hostname() // it is only for people to read
	r.Operator, r.Timeout = host, o.node.Timeout
	if me, err := user.Current(); err == nil {
		r.Operator = me.Username + "@" + host
	}
	r.Args = []string{"--drain=" + o.node.Drain.String()}
	agentCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		planned := r.Kind == shared.Swap && (flag.Name == "version" || flag.Name == "component")
		if !planned && !slices.Contains([]string{"key", "ca-file", "drain"}, flag.Name) {
			r.Args = append(r.Args, given(cmd, flag.Name)...)
		}
	})
	if r.Images.Registry.CAFile = cmd.Flag("ca-file").Value.String(); r.Images.Registry.CAFile != "" {
		text, err := textfile.ReadPath(cmd.Context(), r.Images.Registry.CAFile, 16)
		if err != nil {
			return fmt.Errorf("cannot read the CA file: %w", err)
		}
		if len(text) > 100<<10 { // the kernel's limit on a variable is 128 KiB
			return usagef("--ca-file is over 100 KiB, too large to pass to the nodes: give only the registry's CA")
		}
		r.Env = append(r.Env, corev1.EnvVar{Name: caVariable, Value: string(text)})
	}
	if r.PullSecret != "" {
		r.Env = append(r.Env, corev1.EnvVar{Name: loginVariable, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: r.PullSecret}, Key: corev1.DockerConfigJsonKey,
		}}})
	}
	if err := o.completeKeys(); err != nil {
		return err
	}
	r.Args = append(r.Args, arguments...)
	return nil
}

func (o *rolloutOptions) completeKeys() error {
	r := &o.request
	if len(o.checks.keys) == 0 && r.Kind != shared.Swap {
		if r.Forget || strings.Contains(r.Images.Agent, "@sha256:") {
			return nil
		}
		return usagef("the agents run as root on the nodes, so their image must be trusted: give --key cosign.pub, or its digest with --agent-image NAME@sha256:DIGEST")
	}
	gate, err := o.checks.forImages(o.cmd)
	if err != nil {
		return err
	}
	for i, key := range gate.Keys {
		name := fmt.Sprintf("KUBECARRY_KEY_%d", i+1)
		r.Args, r.Env = append(r.Args, "--key=env://"+name), append(r.Env, corev1.EnvVar{Name: name, Value: string(key.PEM)})
	}
	gate.Require = evidence.RequireNothing
	r.Images.Check = func(ctx context.Context, image images.Signed) (images.Origin, error) {
		checked, err := gate.Check(ctx, []images.Signed{image})
		if err != nil {
			return images.Origin{}, err
		}
		return checked[0].Origin, nil
	}
	return nil
}

// run takes the request over the clusters, and prints how each fared.
func (o *rolloutOptions) run(all clusters) error {
	cmd := o.cmd
	var ok bool
	outcomes, _ := withProgress(cmd, func(report progress.Func) (outcomes []fleet.Outcome[rollout.Result], _ error) {
		o.request.Images.Registry.Progress = report
		outcomes, ok = fleet.Run(cmd.Context(), all.waves, o.parallel, o.request.Kind == shared.Rollback, func(name string) (rollout.Result, error) {
			own, request := report, o.request
			request.Hints, request.InFleet = hintsFor(cmd, name), all.isFleet()
			if request.Kind == shared.Rollback {
				request.Hints.Agents = append(request.Hints.Agents, given(cmd, "force")...)
			}
			if !all.isFleet() {
				report.Note("the context is %s, at %s", name, all.configs[name].Host)
			} else {
				own = func(e progress.Event) {
					if e.Note != "" {
						e.Note = name + ": " + e.Note
					} else {
						e.Stage = name + ": " + e.Stage
					}
					report(e)
				}
			}
			return rollout.Run(cmd.Context(), all.configs[name], request, own)
		})
		return outcomes, nil
	})
	var failures []error
	for _, outcome := range outcomes {
		if outcome.Error != "" {
			failures = append(failures, errors.New(outcome.Context+": "+outcome.Error))
		}
	}
	if !ok {
		failures = append(failures, cmd.Context().Err())
	}
	if o.output.format != "text" {
		return errors.Join(append(failures, o.output.print(cmd, map[string]any{"clusters": outcomes}, nil))...)
	}
	if o.request.DryRun {
		for _, outcome := range outcomes {
			o.printPlan(outcome)
		}
	}
	return errors.Join(append(failures, o.output.print(cmd, nil, func(w io.Writer) {
		if all.isFleet() {
			printFleet(w, outcomes, o.request.DryRun)
		} else if result := outcomes[0].Result; result != nil && !o.request.DryRun {
			printChanges(w, outcomes[0].Context, *result)
		}
		o.printWayBack(w, outcomes)
	}))...)
}

func changedNodes(result rollout.Result) (names []string) {
	for _, n := range result.Nodes {
		if len(n.Steps) > 0 {
			names = append(names, n.Name)
		}
	}
	return names
}

func printChanges(w io.Writer, context string, result rollout.Result) {
	if len(changedNodes(result)) == 0 {
		fmt.Fprintln(w, "no node was changed in", context)
		return
	}
	fmt.Fprintf(w, "Context: %s\n\n", context)
	fmt.Fprintln(w, "NODE\tCOMPONENT\tWAS\tIS\tDOWN FOR")
	for _, n := range result.Nodes {
		for _, step := range n.Steps {
			was, is := swap.VersionOf(step.From).String(), swap.VersionOf(step.To).String()
			for _, s := range step.Switches {
				was, is = was+" "+s.Name+"="+cmp.Or(s.From, "default"), is+" "+s.Name+"="+cmp.Or(s.To, "default")
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", n.Name, step.Component, orDash(was), orDash(is), inSeconds(step.Downtime))
		}
	}
}

func printFleet(w io.Writer, outcomes []fleet.Outcome[rollout.Result], dryRun bool) {
	fmt.Fprintln(w, "\nWAVE\tCONTEXT\tRESULT\t"+map[bool]string{false: "NODES CHANGED", true: "NODES TO CHANGE"}[dryRun])
	for _, outcome := range outcomes {
		nodes := "-"
		if outcome.Result != nil {
			nodes = fmt.Sprint(len(changedNodes(*outcome.Result)))
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\n", outcome.Wave, outcome.Context, outcome.State, nodes)
	}
}

func (o *rolloutOptions) printPlan(outcome fleet.Outcome[rollout.Result]) {
	if outcome.Result == nil {
		return
	}
	result, w := *outcome.Result, o.cmd.OutOrStdout()
	_ = o.output.print(o.cmd, nil, func(w io.Writer) {
		if result.Version != "" {
			printRisks(w, result.Version, result.Patches)
		}
		nodes := changedNodes(result)
		if len(nodes) == 0 {
			fmt.Fprintf(w, "\n%s needs no change.\n", outcome.Context)
			return
		}
		fmt.Fprintf(w, "\nIn %s these nodes would change, one at a time: %s.\n", outcome.Context, strings.Join(nodes, ", "))
		if o.request.Soak > 0 {
			fmt.Fprintf(w, "%s is the canary: it must be the leader and work for %s before the others change.\n", nodes[0], o.request.Soak)
		}
	})
	for _, n := range result.Nodes {
		if len(n.Steps) > 0 {
			fmt.Fprintf(w, "\n== %s\n", n.Name)
			printDiffs(w, n.Steps)
		}
	}
}

// printWayBack names each cluster that this command or an earlier run of it has changed, and the agents' image by its digest, so that the command needs no registry.
func (o *rolloutOptions) printWayBack(w io.Writer, outcomes []fleet.Outcome[rollout.Result]) {
	var ways []string
	contexts := map[string]string{}
	for _, outcome := range outcomes {
		if outcome.Result == nil || o.request.Kind == shared.Rollback || len(outcome.Result.Swapped)+len(outcome.Result.SwitchesBefore) == 0 {
			continue
		}
		result := *outcome.Result
		words := append([]string{"cluster", "rollback", "--version=" + result.Version}, rollout.ComponentFlags(result.Swapped)...)
		if o.request.Kind == shared.Set {
			words = slices.Concat([]string{"cluster", "set"}, distinct(result.SwitchesBefore), given(o.cmd, "component"))
		}
		if len(result.Nodes) == 1 { // on a larger cluster it would lift a guard
			words = append(words, given(o.cmd, "allow-downtime")...)
		}
		way := shellWord(os.Args[0])
		for _, word := range slices.Concat(words, []string{"--agent-image=" + result.AgentImage},
			given(o.cmd, "kubeconfig"), given(o.cmd, agentsNeed...)) {
			way += " " + shellWord(word)
		}
		if contexts[way] == "" {
			ways = append(ways, way)
		}
		contexts[way] += " " + shellWord("--context="+outcome.Context)
	}
	if len(ways) > 0 {
		fmt.Fprintln(w, "\nTo undo this, run:")
	}
	for _, way := range ways {
		fmt.Fprintf(w, "  %s%s\n", way, contexts[way])
	}
}
