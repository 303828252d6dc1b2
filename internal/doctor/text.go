package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

// mostShown is how many entries of one kind the text lists, unless all are asked for.
const mostShown = 20

// Layout says how to write a report for a person.
type Layout struct {
	// Width is the column at which to wrap, or 0.
	Width int
	// All lists every object, however many share a cause.
	All bool
}

type page struct {
	Layout
	out io.Writer
}

// WriteText writes the report without wrapping it.
func (r *Report) WriteText(w io.Writer) { r.Write(w, Layout{}) }

// Write writes the report for a person.
func (r *Report) Write(w io.Writer, layout Layout) {
	p := page{layout, w}
	for _, check := range r.checks {
		r.writeCheck(p, check)
		fmt.Fprintln(w)
	}
	r.writeNotes(p, 0, finding.Dump)
	p.line(0, "", r.summary())
	if r.dumpLacks && len(r.NotChecked) > 0 {
		p.line(0, "", "A dump cannot show that a cluster has none of a kind. Add --complete-dump if you saved it with:")
		fmt.Fprintf(w, "  %s\n", cluster.SaveCommand)
	}
}

// line writes a paragraph, whose further lines start under the end of its label, or else further in. A word is never
// broken, so that a name can be copied.
func (p page) line(indent int, label, text string) {
	line, hanging := strings.Repeat(" ", indent)+label, strings.Repeat(" ", indent+cmp.Or(len(label), min(indent, 2)))
	if p.Width == 0 {
		fmt.Fprintln(p.out, line+text)
		return
	}
	for i, word := range strings.Fields(text) {
		switch {
		case i == 0:
			line += word
		case utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) > p.Width:
			fmt.Fprintln(p.out, line)
			line = hanging + word
		default:
			line += " " + word
		}
	}
	fmt.Fprintln(p.out, line)
}

// list writes the first entries, and counts the rest.
func list[T any](p page, indent int, entries []T, write func(shown []T)) {
	if p.All || len(entries) <= mostShown {
		write(entries)
		return
	}
	write(entries[:mostShown])
	p.line(indent, "", fmt.Sprintf("and %d more, which --all lists", len(entries)-mostShown))
}

// groupBy keeps the order in which the keys first appear.
func groupBy[T any, K comparable](entries []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, entry := range entries {
		i, known := index[key(entry)]
		if !known {
			i, index[key(entry)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], entry)
	}
	return groups
}

func (r *Report) writeCheck(p page, check finding.Check) {
	findings := slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return f.Check != check })
	skipped := slices.DeleteFunc(slices.Clone(r.NotChecked), func(n finding.NotChecked) bool { return n.Check != check })
	outcome := "ok"
	switch {
	case len(findings) > 0:
		outcome = finding.Count(len(findings), "finding")
	case r.abandoned[check]:
		outcome = "not checked"
	case len(skipped) > 0:
		outcome = "nothing found, but not all was checked"
	case r.inapplicable[check]:
		outcome = "nothing to check"
	}
	p.line(0, "", fmt.Sprintf("%s: %s", check, outcome))
	for _, severity := range finding.Severities {
		alike := slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return f.Severity != severity })
		for _, group := range groupBy(alike, func(f finding.Finding) string { return f.Title }) {
			p.writeGroup(group)
		}
	}
	switch check {
	case finding.ScaleDown:
		r.writeNodes(p)
	case finding.ControlPlane:
		r.writeComponents(p)
	}
	list(p, 2, skipped, func(shown []finding.NotChecked) {
		for _, n := range shown {
			p.line(2, "not checked: ", n.Why)
		}
	})
	r.writeNotes(p, 2, check)
}

// writeGroup writes the findings of one cause. It says once what several have in common.
func (p page) writeGroup(group []finding.Finding) {
	title := group[0].Title
	if len(group) > 1 {
		title += fmt.Sprintf(" (%d findings)", len(group))
	}
	p.line(2, string(group[0].Severity)+": ", title)
	list(p, 4, group, func(shown []finding.Finding) {
		for _, sameRemedy := range groupBy(shown, func(f finding.Finding) string { return f.Remedy }) {
			for _, sameCause := range groupBy(sameRemedy, func(f finding.Finding) string { return f.Cause }) {
				for _, f := range sameCause {
					if f.Node == "" || f.Object == finding.Object("node", "", f.Node) {
						p.line(4, "", f.Object)
					} else {
						p.line(4, "", f.Object+" (node "+f.Node+")")
					}
				}
				p.line(6, "cause:  ", sameCause[0].Cause)
			}
			p.line(6, "remedy: ", sameRemedy[0].Remedy)
		}
	})
}

func (r *Report) writeNodes(p page) {
	for _, alike := range groupBy(r.Nodes, func(n scaledown.Node) scaledown.State { return n.State }) {
		list(p, 2, alike, func(shown []scaledown.Node) {
			for _, n := range shown {
				p.line(2, "", fmt.Sprintf("node %s (%.0f%% of %s requested): %s", n.Name, 100*n.Utilization, n.Resource, n.State))
				for _, note := range n.Notes {
					p.line(4, "note: ", note)
				}
			}
		})
	}
}

func (r *Report) writeComponents(p page) {
	for _, c := range r.ControlPlane {
		build := string(c.Build)
		if c.Kit != "" {
			build += " (" + strings.Join(append([]string{c.Kit}, c.Off...), ", off: ") + ")"
		}
		image, _, _ := strings.Cut(c.Image, "@")
		p.line(2, "", fmt.Sprintf("%s: %s, %s", c.Pod, build, image))
	}
}

func (r *Report) writeNotes(p page, indent int, check finding.Check) {
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(n finding.Note) bool { return n.Check != check })
	list(p, indent, notes, func(shown []finding.Note) {
		for _, n := range shown {
			p.line(indent, "note: ", n.Text)
		}
	})
}

func (r *Report) summary() string {
	summary := "No findings."
	if len(r.Findings) > 0 {
		counts := map[finding.Severity]int{}
		for _, f := range r.Findings {
			counts[f.Severity]++
		}
		var parts []string
		for _, severity := range finding.Severities {
			if counts[severity] > 0 {
				parts = append(parts, fmt.Sprint(counts[severity], " ", severity))
			}
		}
		summary = fmt.Sprintf("%s: %s.", finding.Count(len(r.Findings), "finding"), strings.Join(parts, ", "))
	}
	if len(r.NotChecked) > 0 {
		summary += fmt.Sprintf(" %s could not be checked.", finding.Count(len(r.NotChecked), "thing"))
	}
	return summary
}
