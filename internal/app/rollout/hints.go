package rollout

import (
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
	"github.com/kubecarry/kubecarry/internal/child"
)

// Hints make the commands that messages advise. Pasted as it is, each must work, and on the same cluster.
type Hints struct {
	Program string
	Cluster []string // the flags that name the cluster, which are kubectl's too
	Trust   []string // --key and --agent-image
	Agents  []string // the other flags without which agents could not work
}

func quoted(words ...[]string) string {
	all := slices.Concat(words...)
	for i, word := range all {
		all[i] = child.Quote(word)
	}
	return strings.Join(all, " ")
}

// plain is a command that starts no agent.
func (h Hints) plain(words ...string) string {
	return quoted([]string{h.Program, "cluster"}, words, h.Cluster)
}

// changing is a command that starts agents.
func (h Hints) changing(words ...string) string {
	return h.plain(slices.Concat(words, h.Trust, h.Agents)...)
}

// again is the command of a rollout on record.
func (h Hints) again(plan shared.Plan) string { return h.changing(strings.Fields(plan.Command)...) }

// wayOn says what can be done about an unfinished rollout.
func (h Hints) wayOn(plan shared.Plan) string {
	if plan.Kind == shared.Rollback {
		return "To finish it: " + h.again(plan)
	}
	return "Run it again to finish it, or undo it: " + h.changing("rollback")
}

// ComponentFlags narrow a command to the components, unless those are all.
func ComponentFlags(components []string) (flags []string) {
	for _, component := range swap.Components {
		if slices.Contains(components, component) {
			flags = append(flags, "--component="+component)
		}
	}
	if len(flags) == len(swap.Components) {
		return nil
	}
	return flags
}

// restOfRollback gives commands that finish a rollback which has stopped. Its own, run again, might go further back.
func (r *run) restOfRollback() string {
	if r.All || r.Undo.Patched() {
		return r.Hints.again(r.plan)
	}
	components := map[swap.Version][]string{}
	for _, n := range r.plan.Nodes {
		for _, c := range n.Changes {
			if version := swap.VersionOf(c.From); version.Patched() {
				components[version] = append(components[version], c.Component)
			}
		}
	}
	var commands []string
	for version, names := range components {
		commands = append(commands, r.Hints.changing(append([]string{"rollback", "--version=" + version.String()}, ComponentFlags(names)...)...))
	}
	if len(commands) == 0 { // the images' tags name no revision
		return r.Hints.plain("status")
	}
	slices.Sort(commands)
	return strings.Join(commands, "\n  ")
}
