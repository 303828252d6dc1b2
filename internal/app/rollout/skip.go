package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

// skipNodes leaves out the nodes that the user has named. One that is ready stays, as the clusters of a fleet may share names.
func (r *run) skipNodes() error {
	all := len(r.nodes)
	r.skipped = nil
	r.nodes = slices.DeleteFunc(r.nodes, func(n node) bool {
		if !slices.Contains(r.SkipNodes, n.Name) {
			return false
		}
		if n.checkReady() == nil {
			r.progress.Note("%s is ready, so it is not skipped", n.Name)
			return false
		}
		r.progress.Note("%s is skipped, and keeps its images and switches until a command changes them there", n.Name)
		r.skipped = append(r.skipped, n)
		return true
	})
	if 2*len(r.nodes) <= all {
		return fmt.Errorf("without %s, only %d of %d control-plane nodes are left, which is not a quorum\nUse `kubecarry node` on each node.",
			strings.Join(r.skippedNames(), ", "), len(r.nodes), all)
	}
	return nil
}

func (r *run) skippedNames() (names []string) {
	for _, n := range r.skipped {
		names = append(names, n.Name)
	}
	return names
}

// checkSkipped refuses to go on with a rollout whose agents would wait for a node that is to be left out.
func (r *run) checkSkipped(found shared.Plan) error {
	for _, n := range r.nodes {
		if slices.Contains(r.SkipNodes, n.Name) && n.checkReady() != nil && found.Node(n.Name) != nil {
			return fmt.Errorf("%s is part of an unfinished rollout, so it cannot be skipped\n"+
				"Drop that rollout first, and then run this again. Give a rollback the --version to undo. To drop the rollout: %s", n.Name, r.Hints.plain("rollback", "--forget"))
		}
	}
	return nil
}
