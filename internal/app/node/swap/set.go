package swap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
)

// SetRequest is a change of switches that the user asks for.
type SetRequest struct {
	Settings   []Setting
	Components []string // if none, each whose image has the switch
	DryRun     bool
}

// Set changes switches in one component at a time, with a swap's wait for health. If one does not stay healthy, or ctx
// ends, every manifest is put back. A change that has succeeded is the operator's own: a later rollback keeps it.
func (n Node) Set(ctx context.Context, request SetRequest) ([]Step, error) {
	if request.DryRun {
		j, err := n.readJournal()
		if err != nil {
			return nil, err
		}
		return n.planSet(j, request)
	}
	s, err := n.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if pending := s.journal.Pending; pending != nil {
		return nil, fmt.Errorf("%s\nRoll it back first: kubecarry node rollback", pending.unfinished())
	}
	steps, err := n.planSet(s.journal, request)
	if err != nil {
		return nil, err
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if err := s.run(ctx, actionSet, steps, false); err != nil {
		return nil, err
	}
	return steps, nil
}

func (n Node) planSet(j journal, request SetRequest) (steps []Step, err error) {
	folder, err := staticpod.Read(n.Manifests)
	if err == nil {
		err = folder.CheckDoubles()
	}
	if err != nil {
		return nil, err
	}
	components, named := request.Components, len(request.Components) > 0
	if !named {
		components = Components
	}
	var offered, unrecorded []string
	used := map[string]bool{}
	for _, component := range components {
		m, err := folder.Find(component)
		if err != nil {
			return nil, err
		}
		known, recorded := j.switchesOf(m.Image())
		unknown := !recorded && versionOf(m.Image()).patched()
		if unknown {
			unrecorded = append(unrecorded, component)
		}
		for _, s := range known {
			offered = append(offered, s.Name)
		}
		c := Change{Component: component, From: m.Image(), To: m.Image()}
		for _, setting := range request.Settings {
			all := switchesIn(m, known)
			i := slices.IndexFunc(all, func(s Switch) bool { return strings.EqualFold(s.Name, setting.Name) })
			s := Switch{Name: setting.Name}
			switch {
			case i >= 0 && (all[i].Patch != "" || setting.Value == ""):
				s = all[i]
			case unknown && named && strings.HasPrefix(s.Name, switchPrefix):
				n.Progress.Note("cannot check whether %s has the switch %s, because this node has no record of its image's patches", component, s.Name)
			default:
				continue
			}
			value, err := s.valueFor(m.Image(), setting.Value)
			if err != nil {
				return nil, err
			}
			used[setting.Name] = true
			c.Switches = append(c.Switches, SwitchChange{s.Name, m.Env(s.Name), value})
		}
		if len(c.Switches) == 0 {
			continue
		}
		step, _, err := c.step(m)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	// Half of a patch might be left as it was.
	if len(unrecorded) > 0 && !named {
		return nil, fmt.Errorf("the switches of %s are not on record\n%s Or name the component that has the switch with --component.",
			strings.Join(unrecorded, " and "), RecordSwitches)
	}
	for _, setting := range request.Settings {
		if !used[setting.Name] {
			slices.Sort(offered)
			return nil, fmt.Errorf("no image of %s has the switch %s\nTheir switches: %s",
				strings.Join(components, ", "), setting.Name, cmp.Or(strings.Join(slices.Compact(offered), ", "), "none"))
		}
	}
	return steps, nil
}

// RecordSwitches is the way out for an image whose switches are not on record.
const RecordSwitches = "Run `kubecarry node swap` with the same --from, and --version set to the version that runs now: " +
	"it records their switches, and restarts nothing."
