package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/swap"
)

// The swaps are: all to carry.1, the scheduler to carry.2, and the scheduler to carry.1 again.
func TestARollbackOfAVersionKeepsToItsComponents(t *testing.T) {
	t.Parallel()
	v := newVictim(t, victimRelease(t))
	image := func(component, revision string) string {
		return "r.invalid/" + component + ":v1.37.3_carry." + revision + "@sha256:" + strings.Repeat(revision, 64)
	}
	var first []swap.Change
	for _, c := range swap.Components {
		first = append(first, swap.Change{Component: c, From: "registry.k8s.io/" + c + ":v1.37.3", To: image(c, "1")})
		v.setImage(c, image(c, "1"))
	}
	up := []swap.Change{{Component: build.Scheduler, From: image(build.Scheduler, "1"), To: image(build.Scheduler, "2")}}
	entry := func(c []swap.Change) any { return map[string]any{"action": "swap", "changes": c} }
	n := swap.Node{Manifests: filepath.Join(v.node.dir, "manifests"), State: filepath.Join(v.node.dir, "state")}
	must(t, os.WriteFile(filepath.Join(n.State, "journal.json"), ok(json.Marshal(map[string]any{
		"format": 1, "manifests": n.Manifests, "swaps": []any{entry(first), entry(up), entry(swap.Reversed(up))},
	})), 0o600))
	changes := swap.ChangesOf(ok(n.PrepareRollback(t.Context(), swap.Rollback{Components: []string{build.Scheduler}, DryRun: true}, ok(swap.ParseVersion(carry1)))).Steps)
	if !swap.SameChanges(changes, up) {
		t.Errorf("the last swap changed only the scheduler, and its way back does %v", changes)
	}
}
