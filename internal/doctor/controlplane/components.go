// Package controlplane works out which builds a control plane runs, and which of the curated patches are on in them.
package controlplane

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// Build says whose image a control-plane pod runs, as far as its reference tells.
type Build string

const (
	// Patched images come from a kubecarry kit.
	Patched Build = "patched"
	// Stock images have upstream's plain tag.
	Stock Build = "stock"
	// Other images have a vendor's tag, or none.
	Other Build = "other"
)

const (
	// curatedLabel is the label of this repository's kit.
	curatedLabel = "carry"
	switchPrefix = "KUBECARRY_"
)

var (
	stockTag = regexp.MustCompile(`^v\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?$`)
	kitTag   = regexp.MustCompile(`^v\d+\.\d+\.\d+(?:-[a-z]+\.\d+)?_([0-9A-Za-z-]+\.\d+)$`)
)

// Component is one container of the control plane.
type Component struct {
	Name  string `json:"component"`
	Pod   string `json:"pod"`
	Node  string `json:"node"`
	Image string `json:"image"`
	Build Build  `json:"build"`
	// Kit is the label and revision of a patched image: carry.1.
	Kit string `json:"kit,omitempty"`
	// Off lists the off-switches that are set.
	Off []string `json:"off,omitempty"`

	namespace string
	static    bool
	words     []string
	// switches has the mode of each switch that is set.
	switches map[string]mode
}

// Kit is what a kit builds: by the tag of its images, the names and the off-switches of the patches in them. A patch
// that was renamed keeps its switch.
type Kit map[string][]string

// Plane is the control plane, as far as it is visible.
type Plane struct {
	// Components includes those of hosted clusters, whose control planes run here as ordinary pods.
	Components []Component
	snapshot   *cluster.Snapshot
	kit        Kit
	states     map[string]State
}

// New finds the control plane's pods. The kit may be nil.
func New(s *cluster.Snapshot, kit Kit) *Plane {
	p := &Plane{snapshot: s, kit: kit, states: map[string]State{}}
	for _, pod := range s.Pods {
		for _, container := range pod.Programs {
			if !pod.Finished() && slices.Contains(cluster.Components, container.Program) {
				p.Components = append(p.Components, p.component(pod, container))
			}
		}
	}
	return p
}

func (p *Plane) component(pod *cluster.Pod, container cluster.Container) Component {
	c := Component{
		Name: container.Program, Pod: pod.Namespace + "/" + pod.Name, Node: pod.NodeName, Image: container.Image, Build: Other,
		namespace: pod.Namespace, static: pod.Static(), words: container.Words(), switches: map[string]mode{},
	}
	values := map[string]string{}
	for _, env := range container.Env {
		if strings.HasPrefix(env.Name, switchPrefix) {
			values[env.Name] = env.Value
		}
	}
	_, tag, digest := cluster.SplitImage(c.Image)
	_, inKit := p.kit[tag]
	if m := kitTag.FindStringSubmatch(tag); m != nil && (digest != "" || isCurated(m[1]) || inKit || len(values) > 0) {
		// Some vendors tag as a kit does (v1.30.1_vmware.1), but a swap always pins the digest too.
		c.Build, c.Kit = Patched, m[1]
	} else if stockTag.MatchString(tag) {
		c.Build = Stock
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if c.switches[name] = c.parseSwitch(name, values[name]); c.switches[name] == off {
			c.Off = append(c.Off, name)
		}
	}
	return c
}

func isCurated(kit string) bool { return strings.HasPrefix(kit, curatedLabel+".") }

func (c Component) tag() string {
	_, tag, _ := cluster.SplitImage(c.Image)
	return tag
}

// instances returns the pods of this cluster's own control plane that run one of the programs. Beside static pods, an
// ordinary one is a second scheduler or the like, and pods in other namespaces belong to hosted clusters.
func (p *Plane) instances(programs ...string) []Component {
	var static, ordinary []Component
	for _, c := range p.Components {
		switch {
		case !slices.Contains(programs, c.Name):
		case c.static:
			static = append(static, c)
		case c.namespace == metav1.NamespaceSystem || c.namespace == "openshift-cloud-controller-manager":
			ordinary = append(ordinary, c)
		}
	}
	if len(static) > 0 {
		return static
	}
	return ordinary
}

// Runs reports whether a pod of this cluster's control plane runs one of the programs.
func (p *Plane) Runs(programs ...string) bool { return len(p.instances(programs...)) > 0 }

// SelfHosted reports whether the cluster runs its own control plane, so that no provider hides an autoscaler in it.
func (p *Plane) SelfHosted() bool {
	return slices.ContainsFunc(p.instances(cluster.APIServer), func(c Component) bool { return c.static }) ||
		slices.ContainsFunc(p.snapshot.Nodes, func(n *cluster.Node) bool {
			// k3s has its control plane in the process of the kubelet.
			return n.Labels.Has("node-role.kubernetes.io/control-plane") && strings.Contains(n.Status.NodeInfo.KubeletVersion, "+k3s")
		})
}
