package doctor

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kubecarry/kubecarry/internal/doctor/controlplane"
	"github.com/kubecarry/kubecarry/internal/doctor/finding"
	"github.com/kubecarry/kubecarry/internal/doctor/scaledown"
)

// Report is the outcome of a run. Its text is safe to print.
type Report struct {
	Findings   []finding.Finding    `json:"findings"`
	NotChecked []finding.NotChecked `json:"notChecked"`
	Notes      []finding.Note       `json:"notes"`
	// Nodes has the verdict on each under-used node.
	Nodes        []scaledown.Node         `json:"nodes"`
	ControlPlane []controlplane.Component `json:"controlPlane"`

	// Budgets are those that are safe to apply.
	Budgets []scaledown.Proposal `json:"-"`
	// Incomplete is set if the cluster withheld a needed list that the ClusterRole grants, or no check could run.
	Incomplete bool `json:"-"`

	// checks are those that were asked for.
	checks                  []finding.Check
	abandoned, inapplicable map[finding.Check]bool
	dumpLacks               bool
}

// Fine reports whether nothing was found, by a run that could have found something.
func (r *Report) Fine() bool { return len(r.Findings) == 0 && !r.Incomplete }

// escape makes the report printable, and its lists empty rather than null in JSON. Anyone who can annotate a pod or
// write an event has a say in its text.
func (r *Report) escape() *Report {
	r.Findings = escapeEach(r.Findings, func(f *finding.Finding) []*string { return []*string{&f.Object, &f.Node, &f.Cause, &f.Remedy} })
	r.NotChecked = escapeEach(r.NotChecked, func(n *finding.NotChecked) []*string { return []*string{&n.Why} })
	r.Notes = escapeEach(r.Notes, func(n *finding.Note) []*string { return []*string{&n.Text} })
	r.Nodes = escapeEach(r.Nodes, func(n *scaledown.Node) []*string { return append(addresses(n.Notes), &n.Name, (*string)(&n.Resource)) })
	r.ControlPlane = escapeEach(r.ControlPlane, func(c *controlplane.Component) []*string {
		return append(addresses(c.Off), &c.Pod, &c.Node, &c.Image)
	})
	return r
}

func escapeEach[T any](list []T, fields func(*T) []*string) []T {
	for i := range list {
		for _, field := range fields(&list[i]) {
			*field = printable(*field)
		}
	}
	if list == nil {
		return []T{}
	}
	return list
}

func addresses(list []string) (all []*string) {
	for i := range list {
		all = append(all, &list[i])
	}
	return all
}

func printable(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError }) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// escaped is an error that may quote a dump or a server.
type escaped struct{ error }

func (e escaped) Unwrap() error { return e.error }

func (e escaped) Error() string {
	lines := strings.Split(e.error.Error(), "\n")
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	return strings.Join(lines, "\n")
}
