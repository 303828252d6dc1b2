package controlplane

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// kubeletSkew is the number of minor versions by which a kubelet may be older than the control plane.
const kubeletSkew = 3

// Minors returns the range of minor versions that the controller manager may have. Both are 0 if nothing tells.
func (p *Plane) Minors() (oldest, newest int) {
	for _, c := range p.instances(cluster.ControllerManager) {
		if minor := minorOf(c.tag()); minor > 0 {
			if oldest == 0 || minor < oldest {
				oldest = minor
			}
			newest = max(newest, minor)
		}
	}
	if oldest > 0 {
		return oldest, newest
	}
	if minor := minorOf(p.snapshot.Version); minor > 0 {
		return minor, minor
	}
	for _, n := range p.snapshot.Nodes {
		if minor := minorOf(n.Status.NodeInfo.KubeletVersion); minor > 0 {
			if oldest = max(oldest, minor); newest == 0 || minor+kubeletSkew < newest {
				newest = minor + kubeletSkew
			}
		}
	}
	return oldest, max(oldest, newest)
}

func minorOf(text string) int {
	v, err := version.ParseGeneric(text)
	if err != nil || v.Major() != 1 {
		return 0
	}
	return int(v.Minor())
}

// FeatureGates returns the gates that the controller manager's command line sets.
func (p *Plane) FeatureGates() map[string]bool {
	gates := map[string]bool{}
	for _, c := range p.instances(cluster.ControllerManager) {
		line := strings.ReplaceAll(strings.Join(c.words, " "), "--feature-gates ", "--feature-gates=")
		for word := range strings.FieldsSeq(line) {
			list, isGates := strings.CutPrefix(word, "--feature-gates=")
			for gate := range strings.SplitSeq(strings.Trim(list, `"'`), ",") {
				name, value, _ := strings.Cut(gate, "=")
				if on, err := strconv.ParseBool(value); isGates && err == nil {
					gates[name] = on
				}
			}
		}
	}
	return gates
}
