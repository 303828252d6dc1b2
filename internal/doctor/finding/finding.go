// Package finding holds what doctor's checks have to say.
package finding

import (
	"fmt"
	"strings"
	"time"
)

// Check names one of doctor's checks.
type Check string

// The checks.
const (
	ScaleDown    Check = "scale-down"
	Quota        Check = "quota"
	AntiAffinity Check = "anti-affinity"
	LoadBalancer Check = "load-balancer"
	ControlPlane Check = "control-plane"
	// Dump is no check, but the subject of notes on how a dump was read.
	Dump Check = "dump"
)

// Checks lists them in the order of the report.
var Checks = []Check{ScaleDown, Quota, AntiAffinity, LoadBalancer, ControlPlane}

// Severity says how soon a finding needs attention.
type Severity string

const (
	// Critical findings harm workloads now: a pod is pending, a create is refused, a Service has no address.
	Critical Severity = "critical"
	// Warning findings cost money, or will do harm when something else happens.
	Warning Severity = "warning"
	// Info findings are probably meant, or pass by themselves.
	Info Severity = "info"
)

// Severities lists them, the most urgent first.
var Severities = []Severity{Critical, Warning, Info}

// Finding is one fault, on one object.
type Finding struct {
	Check    Check    `json:"check"`
	Object   string   `json:"object"`
	Node     string   `json:"node"`
	Cause    string   `json:"cause"`
	Remedy   string   `json:"remedy"`
	Severity Severity `json:"severity"`
	// Title is the same for all findings of one cause.
	Title string `json:"title"`

	// Namespaces are those that the fault touches, the object's own first. A fault of the whole cluster has none.
	Namespaces []string `json:"-"`
	// Lag is set if a controller that is a moment behind would look the same.
	Lag *Lag `json:"-"`
}

// Lag lets a later look tell whether it sees the same fault.
type Lag struct {
	// What names the fault on its object, and Size says how large it is.
	What, Size string
}

// NotChecked is a check, or a part of one, that lacked what it needs.
type NotChecked struct {
	Check Check  `json:"check"`
	Why   string `json:"why"`
}

// Note is worth knowing, and no fault.
type Note struct {
	Check Check  `json:"check"`
	Text  string `json:"text"`
}

// Result collects the outcome of one check.
type Result struct {
	Check      Check
	Findings   []Finding
	NotChecked []NotChecked
	Notes      []Note
	// Abandoned is set if no part of the check could run.
	Abandoned bool
	// Inapplicable is set if the cluster has nothing of what the check is about. A note says so.
	Inapplicable bool
	skipped      map[string]bool
}

// Add records a finding.
func (r *Result) Add(f Finding) {
	f.Check = r.Check
	r.Findings = append(r.Findings, f)
}

// Skip records, once, that a part of the check could not run.
func (r *Result) Skip(format string, args ...any) {
	if r.skipped == nil {
		r.skipped = map[string]bool{}
	}
	if why := fmt.Sprintf(format, args...); !r.skipped[why] {
		r.skipped[why] = true
		r.NotChecked = append(r.NotChecked, NotChecked{r.Check, why})
	}
}

// Abandon records that the check could not run at all.
func (r *Result) Abandon(why error) {
	r.Skip("%v", why)
	r.Abandoned = true
}

// Note records a note.
func (r *Result) Note(format string, args ...any) {
	r.Notes = append(r.Notes, Note{r.Check, fmt.Sprintf(format, args...)})
}

// Object names an object as findings do: pod/kube-system/kube-dns-1, or node/a.
func Object(kind, namespace, name string) string {
	if namespace == "" {
		return strings.ToLower(kind) + "/" + name
	}
	return strings.ToLower(kind) + "/" + namespace + "/" + name
}

// Some joins the first few names, and counts the rest.
func Some(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Time spells a moment as the API does.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Count gives a number with its noun: "1 pod", "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
