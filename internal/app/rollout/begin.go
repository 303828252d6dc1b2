package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// begin makes every check that comes before a change, and the plan. It reports whether there is anything to change.
func (r *run) begin(ctx context.Context, record shared.Record) (changes bool, err error) {
	if err := r.checkNodes(ctx); err != nil {
		return false, err
	}
	if r.Kind == shared.Rollback && r.Images.Agent == "" && record.AgentImage == "" && !slices.ContainsFunc(r.nodes, node.isPatched) {
		return false, nil
	}
	plan := shared.Plan{
		ID: newID(), Kind: r.Kind, Command: r.Command, Operator: r.identity, Began: time.Now().UTC().Truncate(time.Second), Phase: shared.Checking,
		Skipped: r.skippedNames(),
	}
	var offer []swap.Verified
	if r.Kind == shared.Swap {
		if offer, plan.Components, err = r.chooseImages(ctx); err != nil {
			return false, err
		}
		plan.Version = r.result.Version
	}
	if r.agentImage, err = r.Images.agent(ctx, record, r.nodes, r.progress); err != nil {
		return false, err
	}
	for i, n := range r.nodes {
		plan.Nodes = append(plan.Nodes, shared.Node{Name: n.Name, Server: n.server, Pod: fmt.Sprintf("kubecarry-%s-%d", plan.ID, i+1)})
	}
	r.plan, r.reports = plan, nil
	if err := r.write(ctx, func(state *shared.State) { state.Reports = nil }); err != nil {
		return false, err
	}
	r.progress.Stage("starting an agent on each node")
	if err := r.startAgents(ctx); err != nil {
		return false, err
	}
	if err := r.prepare(ctx, offer); err != nil {
		return false, err
	}
	r.progress.Stage("checking the health of every node")
	if err := r.awaitHealth(ctx, blip/2); err != nil {
		return false, err
	}
	if err := r.arrange(ctx); err != nil {
		return false, err
	}
	r.collect(false)
	changes = slices.ContainsFunc(r.plan.Nodes, func(n shared.Node) bool { return len(n.Changes) > 0 })
	if r.Kind == shared.Swap && !changes {
		r.result.Swapped = record.Swapped[r.plan.Version]
	}
	if last := record.LastSet; !changes && last != nil && last.Command == r.Command {
		r.result.SwitchesBefore = last.Before
	}
	if changes {
		if err := errors.Join(r.checkDowntime(), r.checkEffects(ctx, offer, record)); err != nil {
			return false, err
		}
	}
	if r.DryRun {
		return changes, nil
	}
	if changes && r.hasTrial() {
		if err := r.takeBaseline(ctx); err != nil {
			return false, err
		}
	}
	if changes {
		r.plan.Phase = shared.Rolling
	}
	err = r.write(ctx, func(state *shared.State) {
		state.Record.AgentImage = r.agentImage
		for _, image := range offer {
			if state.Record.Images == nil {
				state.Record.Images = map[string]shared.Image{}
			}
			carried := shared.Image{Patches: []string{}, Switches: image.Switches}
			for _, patch := range image.Patches {
				carried.Patches = append(carried.Patches, patch.Name)
			}
			state.Record.Images[buildOf(image.Image)] = carried
		}
	})
	return changes, err
}

// prepare has every node verify and pull what it needs, and say what it would change.
func (r *run) prepare(ctx context.Context, offer []swap.Verified) error {
	if err := r.order(ctx, shared.Prepare, r.names()...); err != nil {
		return err
	}
	var failures []error
	for i, n := range r.plan.Nodes {
		if err := r.complaint(n.Name); err != nil {
			failures = append(failures, err)
		}
		for _, step := range r.reports[n.Name].Steps {
			if r.Kind == shared.Swap && !slices.ContainsFunc(offer, func(v swap.Verified) bool { return v.Image == step.To }) {
				failures = append(failures, fmt.Errorf("%s found %s in the registry, which is not the image that was verified here\n"+
					"Find out who moved the tag, or whether that node reaches another registry.", n.Name, step.To))
			}
		}
		r.plan.Nodes[i].Changes = swap.ChangesOf(r.reports[n.Name].Steps)
	}
	return errors.Join(failures...)
}

// arrange puts the nodes in their order. Those that lead come last: the canary then takes over from them, so the
// leaders move only once, and a canary that fails early disturbs no leader.
func (r *run) arrange(ctx context.Context) error {
	if r.Kind == shared.Rollback && !r.All {
		if err := r.narrowRollback(); err != nil {
			return err
		}
	}
	if err := r.checkWayBack(); err != nil {
		return err
	}
	rank := map[string]int{}
	for _, n := range r.plan.Nodes {
		look := r.reports[n.Name].Look
		for _, running := range look.Running {
			if running.Lease != nil {
				if lease, err := r.readLease(ctx, *running.Lease); err == nil && isHeldBy(lease, look.Host) { // only the order depends on it
					rank[n.Name]++
				}
			}
		}
		if r.running(n.Name, build.APIServer).Problem != "" { // the others cannot restart before it is back
			rank[n.Name] = -1
		}
	}
	slices.SortStableFunc(r.plan.Nodes, func(a, b shared.Node) int { return cmp.Compare(rank[a.Name], rank[b.Name]) })
	return nil
}

// narrowRollback leaves out the nodes whose last swap is not the one to undo. Each node goes back by its own journal, and
// those that a swap never reached must not go back further than the others.
func (r *run) narrowRollback() error {
	images := func(n shared.Node, after bool) map[string]string {
		all := map[string]string{}
		for _, component := range swap.Components {
			all[component] = buildOf(r.running(n.Name, component).Image)
		}
		for _, c := range n.Changes {
			if after {
				all[c.Component] = buildOf(c.To)
			}
		}
		return all
	}
	var ways []string
	for _, candidate := range r.plan.Nodes {
		if len(candidate.Changes) == 0 {
			continue
		}
		target := images(candidate, true)
		if slices.ContainsFunc(r.plan.Nodes, func(n shared.Node) bool {
			return !maps.Equal(images(n, true), target) && !maps.Equal(images(n, false), target)
		}) {
			c := candidate.Changes[0]
			ways = append(ways, fmt.Sprintf("%s would take %s to %s", candidate.Name, c.Component, c.To))
			continue
		}
		for i, n := range r.plan.Nodes {
			if maps.Equal(images(n, false), target) {
				r.plan.Nodes[i].Changes = nil
			}
		}
		return nil
	}
	if len(ways) > 0 {
		return fmt.Errorf("undoing the last swap on each node would leave the control plane mixed:\n  %s\n"+
			"Go back to before the first swap with --all, or name one version for all with `kubecarry cluster swap --version`.", strings.Join(ways, "\n  "))
	}
	return nil
}

// checkWayBack refuses a rollback that would pass over a node which runs what is to go, but has no swap on record.
func (r *run) checkWayBack() error {
	if r.Kind != shared.Rollback {
		return nil
	}
	idle := !slices.ContainsFunc(r.plan.Nodes, func(n shared.Node) bool { return len(n.Changes) > 0 })
	for _, n := range r.plan.Nodes {
		for _, component := range swap.Components {
			if len(r.Components) > 0 && !slices.Contains(r.Components, component) {
				continue
			}
			image := r.running(n.Name, component).Image
			if i := slices.IndexFunc(n.Changes, func(c swap.Change) bool { return c.Component == component }); i >= 0 {
				image = n.Changes[i].To
			}
			if version := swap.VersionOf(image); version.Patched() && (r.All || version == r.Undo || idle && !r.Undo.Patched()) {
				return fmt.Errorf("%s on %s would stay at %s: that node has no record of a swap to undo\n"+
					"If kubeadm put the image there, run `kubeadm upgrade node` on it without kubecarry's patch files.", component, n.Name, version)
			}
		}
	}
	return nil
}

func (r *run) checkDowntime() error {
	n := r.plan.Nodes[0]
	if len(r.plan.Nodes) == 1 && !r.AllowDowntime && changesServer(n) {
		return fmt.Errorf("%s is the only control-plane node, so the API would be down while its API server restarts\n"+
			"Plan for that outage, and see how to accept it in: kubecarry cluster %s --help", n.Name, r.Kind)
	}
	return nil
}

func changesServer(n shared.Node) bool {
	return slices.ContainsFunc(n.Changes, func(c swap.Change) bool { return c.Component == build.APIServer })
}

// buildOf is what makes two images the same: the digest, under whichever name.
func buildOf(image string) string {
	_, digest, _ := strings.Cut(image, "@")
	return cmp.Or(digest, image)
}
