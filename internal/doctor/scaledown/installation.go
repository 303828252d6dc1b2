package scaledown

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// installation is the workload or the pod that runs an autoscaler.
type installation struct {
	kind, namespace, name string
	container             cluster.Container
	stopped               bool
}

func (i *installation) String() string { return finding.Object(i.kind, i.namespace, i.name) }

// version returns the image's tag if that is a version of the autoscaler, and not of a vendor's product.
func (i *installation) version() string {
	_, tag, _ := cluster.SplitImage(i.container.Image)
	if !strings.HasPrefix(strings.TrimPrefix(tag, "v"), "1.") {
		return ""
	}
	return tag
}

// rank prefers one that runs, and then one without a kubeconfig, which tends to be for another cluster.
func (i *installation) rank() (rank int) {
	if i.stopped {
		rank += 2
	}
	if slices.ContainsFunc(i.container.Words(), func(word string) bool { return strings.HasPrefix(word, "--kubeconfig") }) {
		rank++
	}
	return rank
}

// find returns what runs the program, or nil. It goes by pods only if it sees no workload.
func (c *checker) find(program string) *installation {
	var all []*installation
	add := func(kind string, m *cluster.Meta, containers []cluster.Container, stopped bool) {
		for _, container := range containers {
			if container.Program == program {
				all = append(all, &installation{kind, m.Namespace, m.Name, container, stopped})
			}
		}
	}
	for _, w := range c.snapshot.Workloads {
		if w.Kind == "Deployment" || w.Kind == "StatefulSet" || w.Kind == "DaemonSet" {
			add(w.Kind, &w.Meta, w.Programs, w.Replicas == 0)
		}
	}
	if !slices.ContainsFunc(all, func(i *installation) bool { return !i.stopped }) {
		for _, p := range c.snapshot.Pods {
			if !p.Finished() && p.DeletionTimestamp == nil && (len(all) == 0 || p.Static()) {
				add("Pod", &p.Meta, p.Programs, false)
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b *installation) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, other := range all[1:] {
		if other.rank() == all[0].rank() && !slices.Equal(other.container.Words(), all[0].container.Words()) {
			c.Skip("which nodes belong to %s: doctor applied the settings of %s to them all", other, all[0])
		}
	}
	return all[0]
}
