package controlplane

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// Check finds a control plane that was swapped or switched only in part.
func (p *Plane) Check() finding.Result {
	r := finding.Result{Check: finding.ControlPlane}
	if err := cmp.Or(p.snapshot.Missing(cluster.Pods), p.snapshot.PodsElsewhere); err != nil {
		r.Abandon(err)
		return r
	}
	if len(p.Components) == 0 {
		r.Inapplicable = true
		r.Note("No pod of the control plane is visible. That is normal on a managed cluster.")
	}
	for _, program := range cluster.Components {
		instances := p.instances(program)
		patched := slices.DeleteFunc(slices.Clone(instances), func(c Component) bool { return c.Build != Patched })
		if len(patched) > 0 {
			mixedBuilds(&r, program, instances)
			mixedSwitches(&r, program, patched)
		}
	}
	if len(r.Findings) == 0 {
		p.mixedRevisions(&r)
	}
	return r
}

func mixedBuilds(r *finding.Result, program string, instances []Component) {
	who := differences(instances, func(c Component) string { return cmp.Or(c.tag(), "an image with no tag") })
	if who == "" {
		return
	}
	r.Add(finding.Finding{
		Object: finding.Object("component", "", program), Severity: finding.Warning,
		Title:  "A component runs different builds on different nodes",
		Cause:  fmt.Sprintf("The pods of %s run mixed revisions: %s. Whether a patch works depends on which of them answers or leads.", program, who),
		Remedy: "Finish the rollout, or roll it back, so that all of them run the same image. " + howTo(instances, "`kubecarry node status` shows what a node runs."),
	})
}

func mixedSwitches(r *finding.Result, program string, patched []Component) {
	names := map[string]mode{}
	for _, c := range patched {
		maps.Copy(names, c.switches)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if slices.ContainsFunc(patched, func(c Component) bool { return c.mode(name) == indirect }) {
			r.Skip("whether every %s has the same %s: its value is not in the pod", program, name)
		} else if who := differences(patched, func(c Component) string { return string(c.mode(name)) }); who != "" {
			r.Add(finding.Finding{
				Object: finding.Object("component", "", program), Severity: finding.Warning,
				Title:  "A patch's switch differs between nodes",
				Cause:  fmt.Sprintf("The pods of %s have mixed switches. %s is %s.", program, name, who),
				Remedy: "Give the switch the same value everywhere. " + howTo(patched, "Run `kubecarry node set "+name+"=VALUE` on each node that differs."),
			})
		}
	}
}

// mixedRevisions compares the components with each other. It is fine to patch only some of them, and a cloud
// controller has revisions of its own.
func (p *Plane) mixedRevisions(r *finding.Result) {
	var patched []Component
	for _, program := range []string{cluster.APIServer, cluster.ControllerManager, cluster.Scheduler} {
		if instances := p.instances(program); len(instances) > 0 && instances[0].Build == Patched {
			instances[0].Node = ""
			instances[0].Pod = program
			patched = append(patched, instances[0])
		}
	}
	if who := differences(patched, func(c Component) string { return c.Kit }); who != "" {
		r.Add(finding.Finding{
			Object: finding.Object("component", "", "control-plane"), Severity: finding.Warning,
			Title:  "The components come from different revisions",
			Cause:  fmt.Sprintf("The control plane runs mixed revisions: %s. Patches are proved together only within one revision.", who),
			Remedy: "Swap all the patched components to the same revision.",
		})
	}
}

// differences returns "a (x, y) and b (z)", or "" if all have the same value.
func differences(instances []Component, value func(Component) string) string {
	where := map[string][]string{}
	for _, c := range instances {
		where[value(c)] = append(where[value(c)], cmp.Or(c.Node, c.Pod))
	}
	if len(where) < 2 {
		return ""
	}
	var parts []string
	for _, v := range slices.Sorted(maps.Keys(where)) {
		parts = append(parts, v+" ("+finding.Some(where[v])+")")
	}
	return strings.Join(parts, " and ")
}

// howTo gives the advice for static pods, unless a workload runs these.
func howTo(instances []Component, forStatic string) string {
	if instances[0].static {
		return forStatic
	}
	return "Look at the Deployment or DaemonSet that runs them."
}
