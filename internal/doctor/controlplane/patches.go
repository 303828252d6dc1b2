package controlplane

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// mode is the value of a patch's switch, as its component reads it.
type mode string

const (
	on     mode = "on"
	off    mode = "off"
	strict mode = "strict"
	// indirect stands for a value that comes from a ConfigMap or a Secret.
	indirect mode = ""
)

// Switch returns the environment variable that sets a patch's mode.
func Switch(patch string) string {
	return switchPrefix + strings.ToUpper(strings.ReplaceAll(patch, "-", "_"))
}

func defaultMode(name string) mode {
	if name == Switch(finding.CleanupBackoffPatch) {
		return off
	}
	return on
}

func (c Component) parseSwitch(name, value string) mode {
	// The first released revisions knew only "off".
	early := c.Kit == "carry.1" || c.Kit == "carry.2" && (c.Name == cluster.AWSController || c.Name == cluster.CloudController)
	switch value = strings.ToLower(strings.TrimSpace(value)); {
	case value == "":
		return indirect
	case value == "off", !early && (value == "false" || value == "0"):
		return off
	case value == "strict":
		return strict
	case value == "on", value == "true", value == "1":
		return on
	}
	return defaultMode(name)
}

func (c Component) mode(name string) mode {
	if m, set := c.switches[name]; set {
		return m
	}
	return defaultMode(name)
}

// State says whether a patch is at work in the control plane. The states are in order, from the least done.
type State int

const (
	// Absent patches are not in some instance of their component, or no instance is visible.
	Absent State = iota
	// Unsure is for a user's own kit, when nothing shows whether it has the patch.
	Unsure
	// Off, On and Strict are the modes of a patch that every instance has.
	Off
	On
	Strict
)

var states = map[mode]State{on: On, off: Off, strict: Strict, indirect: Unsure}

// programsOf returns the programs that a patch changes.
func programsOf(patch string) []string {
	switch patch {
	case finding.AntiAffinityPatch:
		return []string{cluster.Scheduler}
	case finding.QuotaRefusalPatch, finding.QuotaRetryPatch:
		return []string{cluster.APIServer}
	case finding.QuotaChargesPatch, finding.QuotaTerminatingPatch, finding.QuotaStartPatch:
		return []string{cluster.ControllerManager}
	}
	return []string{cluster.AWSController, cluster.OpenStackController, cluster.CloudController}
}

// State returns the least that any instance of the patch's component does.
func (p *Plane) State(patch string) State {
	state, known := p.states[patch]
	if !known {
		state = p.findState(patch)
		p.states[patch] = state
	}
	return state
}

func (p *Plane) findState(patch string) State {
	instances := p.instances(programsOf(patch)...)
	reported, isReported := p.snapshot.PatchModes[patch]
	if len(instances) == 0 {
		// The API server that answered speaks for itself.
		_, kit, _ := strings.Cut(p.snapshot.Version, "+")
		if isReported {
			return states[mode(reported)]
		} else if isCurated(kit) && programsOf(patch)[0] == cluster.APIServer {
			return On
		}
		return Absent
	}
	// What one instance was seen to do holds for all only if they run the same build.
	alike := !slices.ContainsFunc(instances, func(c Component) bool { return c.tag() != instances[0].tag() })
	seen := alike && (isReported || patch == finding.AntiAffinityPatch &&
		slices.ContainsFunc(p.snapshot.Events, func(e *cluster.Event) bool { return e.Reason == cluster.TermNotEnforced }))
	least := Strict
	if isReported {
		least = states[mode(reported)]
	}
	for _, c := range instances {
		least = min(least, p.stateIn(c, patch, seen && (isReported || c.Build == Patched)))
	}
	return least
}

func (p *Plane) stateIn(c Component, patch string, seen bool) State {
	names, inKit := p.kit[c.tag()]
	_, switched := c.switches[Switch(patch)]
	isPatch := func(name string) bool { return name == patch || strings.Contains(name, Switch(patch)) }
	switch {
	case seen:
	case c.Build != Patched, inKit && !slices.ContainsFunc(names, isPatch):
		return Absent
	case !inKit && !isCurated(c.Kit) && !switched:
		return Unsure
	}
	return states[c.mode(Switch(patch))]
}

// Offer says what a patch would do, given as "releases them on time", and what it takes here to get that. The wanted
// state is On or Strict.
func (p *Plane) Offer(patch string, wanted State, does string) string {
	setting := Switch(patch) + "=" + map[State]string{On: "on", Strict: "strict"}[wanted]
	state := p.State(patch)
	if state >= wanted {
		return fmt.Sprintf("The patch %s is already on here, so this is older than the patch or has another cause.", patch)
	}
	offer := fmt.Sprintf("The patch %s %s.", patch, does)
	if wanted == Strict || defaultMode(Switch(patch)) == off {
		offer = fmt.Sprintf("With %s, the patch %s %s.", setting, patch, does)
	}
	switch state {
	case Unsure:
		offer += " Doctor cannot tell whether it is on in your images: pass --kit with the kit that built them."
	case Off, On:
		offer += fmt.Sprintf(" Your images have it, and need only %s.", setting)
	}
	return offer
}
