package doctor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

const zone = corev1.LabelTopologyZone

// labelled adds an empty node with its host name and the given pairs as labels.
func (w *world) labelled(name string, pairs ...string) *corev1.Node {
	n := w.node(name)
	n.Labels = map[string]string{corev1.LabelHostname: name}
	for pair := range slices.Chunk(pairs, 2) {
		n.Labels[pair[0]] = pair[1]
	}
	return n
}

func about(app, topology string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{LabelSelector: matching(app), TopologyKey: topology}}
}

func apart(app, topology string, pods ...*corev1.Pod) {
	for _, pod := range pods {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: about(app, topology)}}
	}
}

func near(app, topology string, pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: about(app, topology)}}
}

func nodesWith(key, value string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
	}}}
}

func (w *world) mount(pod *corev1.Pod) *corev1.PersistentVolume {
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
	put(w, &corev1.PersistentVolumeClaim{ObjectMeta: named("shop/data")}).Spec.VolumeName = "disk"
	return put(w, &corev1.PersistentVolume{ObjectMeta: named("disk")})
}

func verdictOn(r *Report, name string) scaledown.Node {
	if i := slices.IndexFunc(r.Nodes, func(n scaledown.Node) bool { return n.Name == name }); i >= 0 {
		return r.Nodes[i]
	}
	return scaledown.Node{State: notUnderUsed}
}

// The pod runs on "idle", in zone a. The only other node is in zone b, unless a case adds more.
func TestFreeMeansThatThePodsFitElsewhere(t *testing.T) {
	type setup struct {
		*world
		web   *corev1.Pod
		other *corev1.Node
	}
	taint := func(s setup, effect corev1.TaintEffect) {
		s.other.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: effect}}
	}
	port := func(pod *corev1.Pod, protocol corev1.Protocol, ip string) {
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, Protocol: protocol, HostIP: ip}}
	}
	spread := func(s setup, skew int32) {
		s.app("shop/web2", "other").pods[0].Labels["k8s-app"] = "web"
		s.web.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: skew, TopologyKey: zone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: matching("web")},
		}
	}
	sized := func(s setup, name, node, requests string) {
		s.app("shop/"+name, node).pods[0].Spec.Containers[0].Resources.Requests = amounts(requests)
	}
	const free, needed, unknown = scaledown.Free, scaledown.Needed, scaledown.Unknown
	for name, c := range map[string]struct {
		build func(s setup)
		state scaledown.State
		note  string
	}{
		"nothing in the way": {func(setup) {}, free, ""},
		"a taint":            {func(s setup) { taint(s, corev1.TaintEffectNoSchedule) }, needed, "1 by a taint"},
		"a soft taint":       {func(s setup) { taint(s, corev1.TaintEffectPreferNoSchedule) }, free, ""},
		"a tolerated taint": {func(s setup) {
			taint(s, corev1.TaintEffectNoExecute)
			s.web.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}, free, ""},
		"a cordon":        {func(s setup) { s.other.Spec.Unschedulable = true }, needed, "No other node is ready"},
		"a node selector": {func(s setup) { s.web.Spec.NodeSelector = map[string]string{zone: "a"} }, needed, "1 by its node selector"},
		"node affinity": {func(s setup) {
			s.web.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodesWith(zone, "a")}}
		}, needed, "node affinity"},
		"too many pods": {func(s setup) {
			s.other.Status.Allocatable = amounts("cpu=4 memory=16Gi pods=1")
			s.app("shop/db", "other")
		}, needed, "lack of room"},
		"a resource that no other node has": {func(s setup) { s.web.Spec.Containers[0].Resources.Requests = amounts("example.com/fpga=1") }, needed, "lack of room"},
		"room for each but not for all": {func(s setup) {
			sized(s, "load", "other", "cpu=3")
			sized(s, "a", "idle", "cpu=600m")
			sized(s, "b", "idle", "cpu=600m")
		}, needed, "together do not have room"},
		"its own anti-affinity":      {func(s setup) { s.app("shop/db", "other"); apart("db", corev1.LabelHostname, s.web) }, needed, "1 by pod anti-affinity"},
		"another pod's":              {func(s setup) { apart("web", corev1.LabelHostname, s.app("shop/db", "other").pods...) }, needed, "anti-affinity"},
		"one in another namespace":   {func(s setup) { apart("web", corev1.LabelHostname, s.app("bank/db", "other").pods...) }, free, ""},
		"one that reaches this one":  {func(s setup) { avoid(s.pod("bank/db", "other"), everywhere) }, needed, "anti-affinity"},
		"one a zone, and none spare": {func(s setup) { s.labelled("third", zone, "b"); s.app("shop/db", "third"); apart("db", zone, s.web) }, needed, "2 by pod anti"},
		"one a zone, within its own": {func(s setup) {
			s.labelled("third", zone, "a")
			s.other.Spec.Unschedulable = true
			apart("web", zone, s.web)
		}, free, ""},
		"two that cannot share the last node": {func(s setup) {
			apart("web", corev1.LabelHostname, s.app("shop/db", "idle").pods...)
		}, unknown, "another order"},
		"affinity to a pod there":      {func(s setup) { s.app("shop/db", "other"); near("db", zone, s.web) }, free, ""},
		"affinity to a pod that moves": {func(s setup) { s.app("shop/db", "idle"); near("db", corev1.LabelHostname, s.web) }, free, ""},
		"affinity to itself":           {func(s setup) { near("web", zone, s.web) }, free, ""},
		"affinity to nothing there":    {func(s setup) { near("db", zone, s.web) }, needed, "its pod affinity"},
		"a host port":                  {func(s setup) { port(s.web, "", ""); port(s.app("shop/db", "other").pods[0], "TCP", "") }, needed, "host port"},
		"another protocol":             {func(s setup) { port(s.web, "UDP", ""); port(s.app("shop/db", "other").pods[0], "", "") }, free, ""},
		"a port on one address":        {func(s setup) { port(s.web, "", "192.0.2.1"); port(s.app("shop/db", "other").pods[0], "", "192.0.2.2") }, unknown, ""},
		"spread that it would break":   {func(s setup) { spread(s, 1) }, unknown, "topology spread"},
		"spread that allows it":        {func(s setup) { spread(s, 2) }, free, ""},
		"a volume in its zone": {func(s setup) {
			s.mount(s.web).Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: nodesWith(zone, "a")}
		}, needed, "location of its volumes"},
		"a volume with a zone label": {func(s setup) { s.mount(s.web).Labels = map[string]string{corev1.LabelFailureDomainBetaZone: "a"} }, needed, "volumes"},
		"a volume in both zones":     {func(s setup) { s.mount(s.web).Labels = map[string]string{zone: "a__b"} }, free, ""},
		"a volume anywhere":          {func(s setup) { s.mount(s.web) }, free, ""},
		"volumes were not saved":     {func(s setup) { s.mount(s.web); s.objects = s.objects[:len(s.objects)-1] }, unknown, "the dump has no persistentvolumes"},
		"another scheduler":          {func(s setup) { s.web.Spec.SchedulerName = "volcano" }, unknown, "volcano"},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{}
			w.labelled("idle", zone, "a")
			c.build(setup{w, w.app("shop/web", "idle").pods[0], w.labelled("other", zone, "b")})
			got := verdictOn(w.examine(t, Options{}), "idle")
			if got.State != c.state {
				t.Errorf("the node is %s, want %s: %v", got.State, c.state, got.Notes)
			}
			mustSay(t, fmt.Sprint(got.Notes), c.note)
		})
	}
}

// A search of every way to place the pods must find one for a free node, and none for a needed one.
func TestVerdictsAgreeWithAFullSearch(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(3, 4)), map[scaledown.State]int{}
	for range 150 {
		w, zones := &world{}, map[string]string{}
		names := []string{"n0", "n1", "n2", "n3"}
		for _, name := range names {
			zones[name] = fmt.Sprint("z", random.IntN(2))
			w.labelled(name, zone, zones[name])
		}
		var pods []*corev1.Pod
		for i := range 7 {
			pod := w.app(fmt.Sprint("shop/p", i), names[random.IntN(4)]).pods[0]
			pod.Labels["k8s-app"] = fmt.Sprint("a", random.IntN(3))
			pod.Spec.Containers[0].Resources.Requests = amounts(fmt.Sprint("cpu=", 1+random.IntN(2)))
			switch random.IntN(6) {
			case 0:
				pod.Spec.NodeSelector = map[string]string{zone: zones[pod.Spec.NodeName]}
			case 1, 2:
				apart(fmt.Sprint("a", random.IntN(3)), []string{zone, corev1.LabelHostname}[random.IntN(2)], pod)
			}
			pods = append(pods, pod)
		}
		r := w.examine(t, Options{ScaleDown: scaledown.Options{Flags: map[string]string{"scale-down-utilization-threshold": "1"}}})
		for _, n := range r.Nodes {
			where := map[*corev1.Pod]string{}
			var leaving []*corev1.Pod
			for _, pod := range pods {
				if pod.Spec.NodeName == n.Name {
					leaving = append(leaving, pod)
				} else {
					where[pod] = pod.Spec.NodeName
				}
			}
			possible := placeAll(leaving, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == n.Name }), zones, where)
			if seen[n.State]++; n.State == scaledown.Free && !possible || n.State == scaledown.Needed && possible {
				t.Fatalf("%s is %s, but a full search says %v:\n%s", n.Name, n.State, possible, text(r))
			}
		}
	}
	if seen[scaledown.Free] < 100 || seen[scaledown.Needed] < 30 || seen[scaledown.Unknown] > seen[scaledown.Needed] {
		t.Errorf("the verdicts are too one-sided to prove much: %v", seen)
	}
}

func placeAll(leaving []*corev1.Pod, nodes []string, zones map[string]string, where map[*corev1.Pod]string) bool {
	if len(leaving) == 0 {
		return true
	}
	repels := func(a, b *corev1.Pod, nodeA, nodeB string) bool {
		if a.Spec.Affinity == nil {
			return false
		}
		term := a.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
		return metav1.FormatLabelSelector(term.LabelSelector) == "k8s-app="+b.Labels["k8s-app"] &&
			(nodeA == nodeB || term.TopologyKey == zone && zones[nodeA] == zones[nodeB])
	}
	pod := leaving[0]
	return slices.ContainsFunc(nodes, func(node string) bool {
		cpu, allowed := pod.Spec.Containers[0].Resources.Requests.Cpu().Value(), pod.Spec.NodeSelector == nil || pod.Spec.NodeSelector[zone] == zones[node]
		for other, at := range where {
			if at == node {
				cpu += other.Spec.Containers[0].Resources.Requests.Cpu().Value()
			}
			allowed = allowed && !repels(pod, other, node, at) && !repels(other, pod, at, node)
		}
		where[pod] = node
		defer delete(where, pod)
		return allowed && cpu <= 4 && placeAll(leaving[1:], nodes, zones, where)
	})
}
