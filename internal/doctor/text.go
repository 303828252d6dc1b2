package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

// WriteText writes the report for a person. Tabs separate columns.
func (r *Report) WriteText(w io.Writer) {
	for _, check := range finding.Checks {
		r.writeCheck(w, check)
		fmt.Fprintln(w)
	}
	r.writeControlPlane(w)
	fmt.Fprintf(w, "\n%s\n", r.summary())
}

func (r *Report) writeCheck(w io.Writer, check finding.Check) {
	findings := slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return f.Check != check })
	skipped := slices.DeleteFunc(slices.Clone(r.NotChecked), func(n finding.NotChecked) bool { return n.Check != check })
	switch {
	case len(findings) > 0:
		fmt.Fprintf(w, "%s: %s\n", check, plural(len(findings), "finding"))
	case r.abandoned[check]:
		fmt.Fprintf(w, "%s: not checked\n", check)
	case len(skipped) > 0:
		fmt.Fprintf(w, "%s: nothing found, but not all was checked\n", check)
	default:
		fmt.Fprintf(w, "%s: ok\n", check)
	}
	if check == finding.ScaleDown {
		r.writeNodes(w, findings)
	} else {
		writeFindings(w, "  ", findings)
	}
	for _, n := range skipped {
		fmt.Fprintf(w, "  not checked: %s\n", n.Why)
	}
	for _, n := range r.Notes {
		if n.Check == check {
			fmt.Fprintf(w, "  note: %s\n", n.Text)
		}
	}
}

func (r *Report) writeNodes(w io.Writer, findings []finding.Finding) {
	byNode := map[string][]finding.Finding{}
	for _, f := range findings {
		byNode[f.Node] = append(byNode[f.Node], f)
	}
	writeFindings(w, "  ", byNode[""])
	for _, n := range r.Nodes {
		state := string(n.State)
		if n.State == scaledown.Unknown {
			state = "no blocker seen, but not all was checked"
		}
		fmt.Fprintf(w, "  node %s (%.0f%% of %s requested): %s\n", n.Name, 100*n.Utilization, n.Resource, state)
		writeFindings(w, "    ", byNode[n.Name])
		for _, note := range n.Notes {
			fmt.Fprintf(w, "    note: %s\n", note)
		}
	}
}

func writeFindings(w io.Writer, indent string, findings []finding.Finding) {
	for _, f := range findings {
		fmt.Fprintf(w, "%[1]s%[2]s\n%[1]s  cause:  %[3]s\n%[1]s  remedy: %[4]s\n", indent, f.Object, f.Cause, f.Remedy)
	}
}

func (r *Report) writeControlPlane(w io.Writer) {
	switch {
	case len(r.ControlPlane) > 0:
		fmt.Fprintln(w, "control plane:")
	case r.podsUnseen:
		fmt.Fprintln(w, "control plane: not checked, for want of the cluster's pods")
	default:
		fmt.Fprintln(w, "control plane: none of its pods is visible, as on a managed cluster")
	}
	for _, c := range r.ControlPlane {
		build := string(c.Build)
		if c.Kit != "" {
			build += " (" + strings.Join(append([]string{c.Kit}, c.Off...), ", off: ") + ")"
		}
		image, _, _ := strings.Cut(c.Image, "@")
		fmt.Fprintf(w, "  %s\t%s\t%s\n", c.Pod, build, image)
	}
}

func (r *Report) summary() string {
	summary := "No findings"
	if len(r.Findings) > 0 {
		summary = plural(len(r.Findings), "finding")
	}
	if len(r.NotChecked) == 0 {
		return summary + "."
	}
	summary += fmt.Sprintf("; %d not checked.", len(r.NotChecked))
	if r.dumpLacks {
		summary += "\nA dump cannot show that a cluster has none of a kind. Add --complete-dump if it was saved with:\n  " + cluster.SaveCommand
	}
	return summary
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
