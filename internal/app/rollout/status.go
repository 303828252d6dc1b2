package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// Status is how a control plane stands.
type Status struct {
	Nodes    []NodeStatus `json:"nodes"`
	Mixed    bool         `json:"mixed"`
	Problems []string     `json:"problems"`
}

// NodeStatus is how one of its nodes stands.
type NodeStatus struct {
	Name       string            `json:"name"`
	Components []ComponentStatus `json:"components"`
}

// ComponentStatus is how a component stands on a node.
type ComponentStatus struct {
	Component string        `json:"component"`
	Image     string        `json:"image"`
	Version   string        `json:"version"`
	Health    string        `json:"health"` // healthy, unhealthy or unknown
	Restarts  int           `json:"restarts"`
	Leads     bool          `json:"leads"`
	Patches   []string      `json:"patches"`            // null for a kit's image that is not on record
	Switches  []swap.Switch `json:"switches,omitempty"` // those that the manifest sets

	Revocation swap.Standing `json:"revocation,omitempty"` // set by Standings
}

// renewalWait is how long a Lease that looks old by this machine's clock is watched. A leader renews every two seconds.
const renewalWait = 3 * time.Second

// Look reads a cluster's status from its API, and changes nothing. What cannot be read is a problem.
func Look(ctx context.Context, config *rest.Config, hints Hints) Status {
	s := Status{Nodes: []NodeStatus{}, Problems: []string{}}
	client, err := shared.Connect(config)
	var nodes []node
	if err == nil {
		nodes, err = survey(ctx, client)
	}
	if err != nil {
		s.add(err)
		return s
	}
	state, err := shared.Read(ctx, client)
	s.add(err)
	servers, err := listServers(ctx, client, nodes)
	s.add(err)
	for _, n := range nodes {
		s.Nodes = append(s.Nodes, s.describe(n, state.Record, err == nil && n.hasLeft(servers)))
	}
	for _, component := range swap.Components {
		s.checkMix(component)
		s.add(s.findLeader(ctx, client, nodes, component))
	}
	if plan := state.Plan; plan != nil && (plan.Phase == shared.Rolling || plan.Phase == shared.Undoing) {
		var states []string
		for _, n := range plan.Nodes {
			states = append(states, fmt.Sprintf("%s is %s", n.Name, state.Reports[n.Name].State))
		}
		caution := ""
		if len(hints.Trust) == 0 {
			hints.Trust = []string{"--agent-image=" + state.Record.AgentImage}
			caution = "\nThat trusts the agents' image that the cluster has on record. Add --key to verify it."
		}
		s.add(fmt.Errorf("`%s` by %s has been unfinished since %s: %s\nIt may still be running. %s%s",
			plan.Command, plan.Operator, plan.Began.Format(time.RFC3339), strings.Join(states, ", "), hints.wayOn(*plan), caution))
	}
	return s
}

func (s *Status) add(problem error) {
	if problem != nil {
		s.Problems = append(s.Problems, problem.Error())
	}
}

func (s *Status) describe(n node, record shared.Record, serverGone bool) NodeStatus {
	status, notReady := NodeStatus{Name: n.Name, Components: []ComponentStatus{}}, n.checkReady()
	s.add(notReady)
	s.add(n.checkComponents())
	for _, component := range append(slices.Clone(swap.Components), swap.Etcd) {
		m, found := n.components[component]
		if !found {
			continue
		}
		version, image := swap.VersionOf(m.Image()), record.Images[buildOf(m.Image())]
		c := ComponentStatus{Component: component, Image: m.Image(), Version: version.String(), Health: "healthy", Restarts: int(statusOf(m).RestartCount)}
		err := checkPod(m)
		if err == nil && serverGone && component == build.APIServer {
			err = errHasLeft
		}
		if notReady != nil { // what its kubelet last said may be long ago
			c.Health = "unknown"
		} else if err != nil {
			c.Health = "unhealthy"
			s.add(fmt.Errorf("%s on %s is not healthy: %w", component, n.Name, err))
		}
		if c.Patches = image.Patches; !version.Patched() {
			c.Patches = []string{}
		}
		c.Switches = slices.DeleteFunc(swap.SwitchesIn(m, image.Switches), func(s swap.Switch) bool { return s.Value == "" })
		if component != swap.Etcd {
			status.Components = append(status.Components, c)
		}
	}
	return status
}

// each calls visit for the component on every node.
func (s *Status) each(component string, visit func(node string, c *ComponentStatus)) {
	for _, n := range s.Nodes {
		for i := range n.Components {
			if n.Components[i].Component == component {
				visit(n.Name, &n.Components[i])
			}
		}
	}
}

func (s *Status) checkMix(component string) {
	kinds := map[string]bool{}
	var all []string
	s.each(component, func(node string, c *ComponentStatus) {
		modes := map[string]string{}
		for _, s := range c.Switches {
			if s.Mode != "default" && swap.VersionOf(c.Image).Patched() { // stock ignores them
				modes[" "+s.Name+"="+s.Mode] = ""
			}
		}
		switches := strings.Join(slices.Sorted(maps.Keys(modes)), "")
		kinds[buildOf(c.Image)+switches] = true
		all = append(all, node+" runs "+c.Image+switches)
	})
	if len(kinds) > 1 {
		s.Mixed = true
		s.add(fmt.Errorf("%s differs between the nodes:\n  %s", component, strings.Join(all, "\n  ")))
	}
}

func (s *Status) findLeader(ctx context.Context, client kubernetes.Interface, nodes []node, component string) error {
	i := slices.IndexFunc(nodes, func(n node) bool { _, found := n.components[component]; return found })
	if i < 0 {
		return nil
	}
	election := swap.LeaseOf(nodes[i].components[component])
	if election == nil {
		return nil
	}
	var holder string
	var first *metav1.MicroTime
	err := until(ctx, renewalWait, func() (problem, failure error) {
		lease, err := client.CoordinationV1().Leases(election.Namespace).Get(ctx, election.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{})
		if holder = holderOf(lease); first == nil {
			first = &renewed
		}
		if holder == "" || renewed.Equal(first) && time.Since(renewed.Time).Abs() > election.Duration {
			return errors.New("nobody renews its Lease"), nil
		}
		return nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s has no leader: %w", component, err)
	}
	// A node's name and its host's may differ in their domain.
	short := func(name string) string { name, _, _ = strings.Cut(strings.ToLower(name), "."); return name }
	host, matched := holder[:max(0, strings.LastIndex(holder, "_"))], false
	s.each(component, func(node string, c *ComponentStatus) {
		c.Leads = strings.EqualFold(node, host)
		matched = matched || c.Leads
	})
	if !matched {
		s.each(component, func(node string, c *ComponentStatus) { c.Leads = short(node) == short(host) })
	}
	return nil
}
