package quota

import (
	"slices"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
)

// Nothing that quotas count changed before the first of these minor versions, and doctor knows none after the second.
const oldestMinor, newestMinor = 31, 37

// rules are the ways in which versions of Kubernetes differ on what a quota counts.
type rules struct {
	// resize charges a pod that is being resized for what it still has. resizeBySum compares whole pods for that, and
	// not each container.
	resize, resizeBySum bool
	// expansion charges a volume claim for the size that it was given, if that is above what it asks for.
	expansion bool
	// claimsAsExtended charges the devices of a claim to the extended resource that their class stands for.
	claimsAsExtended bool
	// podsByClass charges a pod that requests deviceclass.resource.kubernetes.io/CLASS.
	podsByClass bool
}

func rulesOf(minor int, gates map[string]bool) rules {
	enabled := func(gate string, since int) bool {
		if on, set := gates[gate]; set {
			return on
		}
		return minor >= since
	}
	return rules{
		resize: enabled("InPlacePodVerticalScaling", 33), resizeBySum: minor >= 37,
		expansion:        enabled("RecoverVolumeExpansionFailure", 32),
		claimsAsExtended: minor >= 35 && enabled("DRAExtendedResource", 36),
		podsByClass:      minor >= 37,
	}
}

// possibleRules returns the rules of each version that the controller manager may have, the newest first.
func possibleRules(plane *controlplane.Plane) (all []rules) {
	oldest, newest := plane.Minors()
	if oldest == 0 {
		oldest, newest = oldestMinor, newestMinor
	}
	gates := plane.FeatureGates()
	for minor := min(newest, newestMinor); minor >= oldest || len(all) == 0; minor-- {
		all = append(all, rulesOf(minor, gates))
	}
	return slices.Compact(all)
}

func (r rules) amounts(p *cluster.Pod) cluster.Amounts {
	switch {
	case p.Resize == nil, r.resize && r.resizeBySum:
		return p.Amounts
	case r.resize:
		return p.Resize.ByContainer
	}
	return p.Resize.Spec
}
