// Package shared is what an operator's command and the nodes' agents have in common: one ConfigMap, one Lease, and a
// connection that outlasts any one API server.
package shared

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/kubecarry/kubecarry/internal/app/node/swap"
	"github.com/kubecarry/kubecarry/internal/format"
)

// The ConfigMap and the Lease have the same name.
const (
	Namespace = metav1.NamespaceSystem
	Name      = "kubecarry-rollout"

	// Format is that of everything in the ConfigMap, and of an agent's own file.
	Format = 1
)

// Kind is the command of a rollout.
type Kind string

// The kinds.
const (
	Swap     Kind = "swap"
	Set      Kind = "set"
	Rollback Kind = "rollback"
)

// Phase is how far a rollout has come.
type Phase string

// The phases. No manifest changes before Rolling, or in Ended.
const (
	Checking Phase = "checking"
	Rolling  Phase = "rolling"
	Undoing  Phase = "undoing"
	Ended    Phase = "ended" // only the agents are left to remove
)

// Plan is a rollout. Only the operator writes it.
type Plan struct {
	ID       string    `json:"id"`
	Kind     Kind      `json:"kind"`
	Command  string    `json:"command"`  // the words that decide what it does, to recognise it by
	Operator string    `json:"operator"` // the one process that may write the plan
	Began    time.Time `json:"began"`
	Phase    Phase     `json:"phase"`
	Failure  string    `json:"failure,omitempty"`

	Version    string   `json:"version,omitempty"` // of a swap
	Components []string `json:"components,omitempty"`
	Nodes      []Node   `json:"nodes"`             // in the order in which they change
	Skipped    []string `json:"skipped,omitempty"` // nodes that are left out

	// Each agent answers a new Question with a new look at its node, so no clock is needed to tell a fresh report.
	Question    int     `json:"question"`
	WithMetrics bool    `json:"withMetrics,omitempty"`
	ErrorShare  float64 `json:"errorShare,omitempty"` // of the worst API server, before any change
}

// Node is one node's part in a Plan.
type Node struct {
	Name    string        `json:"name"`
	Server  string        `json:"server"` // its API server's HOST:PORT
	Pod     string        `json:"pod"`
	Changes []swap.Change `json:"changes,omitempty"`
	Touched bool          `json:"touched,omitempty"` // it has been told to change
	Order   Order         `json:"order"`
}

// Order is only a word. What an agent may do is fixed in its pod, so the right to edit the ConfigMap gives no way
// to put an image on a node.
type Order struct {
	Number        int  `json:"number"`
	Verb          Verb `json:"verb,omitempty"`
	AllowDowntime bool `json:"allowDowntime,omitempty"`
}

// Verb is what an agent is to do.
type Verb string

// The verbs.
const (
	Prepare Verb = "prepare"
	Change  Verb = "change"
	Keep    Verb = "keep"
	Undo    Verb = "undo"
)

// NodeState is where a node stands in a rollout.
type NodeState string

// The states. A new agent has none.
const (
	Prepared  NodeState = "prepared"
	Changing  NodeState = "changing"
	OnTrial   NodeState = "on trial" // changed, and undone by the agent itself if the operator goes away
	Kept      NodeState = "kept"
	Reverting NodeState = "rolling back"
	Undone    NodeState = "rolled back"
	Abandoned NodeState = "rolled back unattended" // nothing failed, but the operator went away
	Stuck     NodeState = "stuck"                  // its way back has failed
)

// Progress is what an agent also keeps on its node.
type Progress struct {
	Rollout string      `json:"rollout"`
	Done    int         `json:"done"` // the last order that it has finished
	State   NodeState   `json:"state,omitempty"`
	Steps   []swap.Step `json:"steps,omitempty"`
	Failure string      `json:"failure,omitempty"` // why its change failed
	Error   string      `json:"error,omitempty"`   // why its last order was not carried out

	// Containers are those of the changed components as the change ended, by component.
	Containers map[string]string `json:"containers,omitempty"`
}

// Report is an agent's word. Only that agent writes it.
type Report struct {
	Progress
	Busy  bool     `json:"busy,omitempty"`
	Stage string   `json:"stage,omitempty"`
	Notes []string `json:"notes,omitempty"`
	Beat  int64    `json:"beat"` // changes every few seconds
	Look  Look     `json:"look"`

	CutOff bool `json:"cutOff,omitempty"` // it has had an Outage, other than while it changed its own node
}

// Look is an answer to a Question.
type Look struct {
	Question int            `json:"question"`
	Host     string         `json:"host"`
	Running  []swap.Running `json:"running,omitempty"`
	Requests Requests       `json:"requests,omitzero"`
	Error    string         `json:"error,omitempty"`
}

// Requests are an API server's counts since it started.
type Requests struct {
	All    float64 `json:"all"`
	Failed float64 `json:"failed"` // with a code from 500 up
}

// Record outlasts a rollout for as long as a node runs a kit's image: the API shows an image's name, but not its patches.
type Record struct {
	AgentImage string           `json:"agentImage,omitempty"`
	Images     map[string]Image `json:"images,omitempty"` // by digest

	// Swapped has the components that the last finished swap to a version has changed, for its way back.
	Swapped map[string][]string `json:"swapped,omitempty"`
	// LastSet is the last finished change of switches, for its way back.
	LastSet *FinishedSet `json:"lastSet,omitempty"`
}

// FinishedSet is a command that has changed switches.
type FinishedSet struct {
	Command string   `json:"command"`
	Before  []string `json:"before"` // NAME=VALUE
}

// Image is what a verified image carries.
type Image struct {
	Patches  []string      `json:"patches"`
	Switches []swap.Switch `json:"switches"`
}

// State is the content of the ConfigMap.
type State struct {
	Format  int               `json:"format"`
	Record  Record            `json:"record"`
	Plan    *Plan             `json:"plan,omitempty"`
	Reports map[string]Report `json:"reports,omitempty"` // by node
}

const stateKey = "state.json"

// DamagedError is a ConfigMap that cannot be understood, however often it is read.
type DamagedError struct{ error }

// Read gives the zero State if there is no ConfigMap.
func Read(ctx context.Context, client kubernetes.Interface) (State, error) {
	_, state, err := read(ctx, client)
	return state, err
}

func read(ctx context.Context, client kubernetes.Interface) (*corev1.ConfigMap, State, error) {
	stored, err := client.CoreV1().ConfigMaps(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, State{}, nil
	}
	if err != nil {
		return nil, State{}, err
	}
	var state State
	err = json.Unmarshal([]byte(stored.Data[stateKey]), &state)
	if err := format.CheckNotNewer("the ConfigMap "+Name, state.Format, Format); err != nil {
		return nil, State{}, DamagedError{err}
	}
	if err != nil || state.Format != Format {
		return nil, State{}, DamagedError{fmt.Errorf("the ConfigMap %s in %s is damaged, or is not kubecarry's\n"+
			"Check each node with `kubecarry node status`, then delete it.", Name, Namespace)}
	}
	return stored, state, nil
}

// Edit changes the state, and starts again if another has written meanwhile. A state with nothing in it is deleted.
func Edit(ctx context.Context, client kubernetes.Interface, edit func(*State) error) error {
	maps, backoff := client.CoreV1().ConfigMaps(Namespace), retry.DefaultRetry
	backoff.Steps, backoff.Jitter = 20, 5
	return retry.OnError(backoff, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, func() error {
		stored, state, err := read(ctx, client)
		if err != nil {
			return err
		}
		if err := edit(&state); err != nil {
			return err
		}
		state.Format = Format
		text, err := json.MarshalIndent(state, "", " ")
		if err != nil {
			return err
		}
		data := map[string]string{stateKey: string(text)}
		switch empty := state.Plan == nil && len(state.Record.Images) == 0 && state.Record.LastSet == nil; {
		case stored == nil && empty:
		case stored == nil:
			_, err = maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: Meta(Name), Data: data}, metav1.CreateOptions{})
		case empty:
			err = maps.Delete(ctx, Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &stored.ResourceVersion}})
		default:
			stored.Data = data
			_, err = maps.Update(ctx, stored, metav1.UpdateOptions{})
		}
		return err
	})
}

// Selector finds all that rollouts make.
const Selector = "app.kubernetes.io/managed-by=kubecarry-rollout"

// Meta names an object of ours.
func Meta(name string) metav1.ObjectMeta {
	key, value, _ := strings.Cut(Selector, "=")
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{key: value}}
}

// Node finds a node's part, or gives nil.
func (p *Plan) Node(name string) *Node {
	for i := range p.Nodes {
		if p.Nodes[i].Name == name {
			return &p.Nodes[i]
		}
	}
	return nil
}

// Changed reports whether any node has been told to change.
func (p *Plan) Changed() bool {
	return slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.Touched })
}
