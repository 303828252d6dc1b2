// Package fleet takes a command over many clusters, in waves.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"github.com/kubecarry/kubecarry/internal/format"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

const wavesFormat = 1

// Waves are the names of kubeconfig contexts. The first wave has one.
type Waves [][]string

// Of makes waves of contexts: the first, then the rest.
func Of(contexts ...string) (Waves, error) { return Waves{contexts}.checked() }

// Read reads a file of waves.
func Read(ctx context.Context, path string) (Waves, error) {
	text, err := textfile.ReadPath(ctx, path, 1)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	var file struct {
		Format int         `yaml:"format"`
		Waves  [][]*string `yaml:"waves"` // the decoder would drop an empty entry from a list of strings
	}
	decoder := yaml.NewDecoder(strings.NewReader(string(text)))
	decoder.KnownFields(true)
	err = decoder.Decode(&file)
	if err := format.CheckNotNewer(path, file.Format, wavesFormat); err != nil {
		return nil, err
	}
	var more any
	switch {
	case err != nil:
	case file.Format != wavesFormat:
		err = errors.New("it has no format")
	case decoder.Decode(&more) == nil && more != nil:
		err = errors.New("it holds a second document")
	}
	waves := make(Waves, len(file.Waves))
	for i, wave := range file.Waves {
		for _, name := range wave {
			if name == nil {
				name = new("")
			}
			waves[i] = append(waves[i], *name)
		}
	}
	if err == nil {
		waves, err = waves.checked()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a file of waves: %w\nIt looks like this:\n  format: 1\n  waves:\n  - [staging]\n  - [eu-1, eu-2]", path, err)
	}
	return waves, nil
}

func (w Waves) checked() (Waves, error) {
	if len(w) == 0 || slices.ContainsFunc(w, func(wave []string) bool { return len(wave) == 0 }) {
		return nil, errors.New("it has no wave, or an empty one")
	}
	seen := map[string]bool{}
	for _, name := range w.Contexts() {
		if name == "" { // an unset variable in a script must not stand for the current context
			return nil, errors.New("a context's name is empty")
		}
		if seen[name] {
			return nil, fmt.Errorf("the context %s is named twice", name)
		}
		seen[name] = true
	}
	if len(w[0]) > 1 {
		w = slices.Concat(Waves{w[0][:1], w[0][1:]}, w[1:])
	}
	return w, nil
}

// Contexts lists them all, in order.
func (w Waves) Contexts() []string { return slices.Concat(w...) }

// Outcome is how one cluster fared.
type Outcome[T any] struct {
	Context string `json:"context"`
	Wave    int    `json:"wave"`
	State   string `json:"state"` // Done, Failed or NotStarted
	Error   string `json:"error,omitempty"`
	Result  *T     `json:"result,omitempty"`
}

// The states of an Outcome.
const (
	Done       = "done"
	Failed     = "failed"
	NotStarted = "not started"
)

// Run does the work on each wave in turn, on up to limit clusters at once. After a failure it starts no other cluster,
// unless it is to go on, and lets those that have begun come to their end.
func Run[T any](ctx context.Context, waves Waves, limit int, goOn bool, work func(context string) (T, error)) (outcomes []Outcome[T], ok bool) {
	outcomes = make([]Outcome[T], len(waves.Contexts()))
	var failed atomic.Bool
	next := 0
	for i, wave := range waves {
		var group errgroup.Group
		group.SetLimit(limit)
		for _, name := range wave {
			outcome := &outcomes[next]
			*outcome, next = Outcome[T]{Context: name, Wave: i + 1, State: NotStarted}, next+1
			group.Go(func() error {
				if ctx.Err() != nil || failed.Load() && !goOn {
					failed.Store(true)
				} else if result, err := work(name); err != nil {
					failed.Store(true)
					outcome.State, outcome.Error = Failed, err.Error()
				} else {
					outcome.State, outcome.Result = Done, &result
				}
				return nil
			})
		}
		_ = group.Wait() // each failure is in its outcome
	}
	return outcomes, !failed.Load()
}
