package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/internal/stage/audit"
	"github.com/kubecarry/kubecarry/internal/stage/audit/vex"
)

// auditResult is all that audit prints.
type auditResult struct {
	pipeline.Audited
	Fix *kit.Bumped `json:"fix,omitempty"`

	kit      kit.Kit
	location string // the file that SARIF's results point to
	next     string // the command that would clear the findings
}

const kubernetesCaveat = "The Go database can lack Kubernetes' own CVEs, so follow Kubernetes' security announcements too."

func (r auditResult) print(cmd *cobra.Command, o *output) error {
	if o.format != "text" { // the text has these itself
		r.printDatabases(cmd.ErrOrStderr())
	}
	var document any = r
	switch o.format {
	case "sarif":
		document = r.SARIF(r.location)
	case "openvex":
		var statements []vex.Statement
		for _, subject := range r.Subjects {
			statements = append(statements, vex.Statements(subject, r.Report, r.Claims[subject.Component])...)
		}
		document = vex.New(statements, time.Now())
	}
	return o.print(cmd, document, r.printText)
}

func (r auditResult) printDatabases(w io.Writer) {
	for _, origin := range r.Databases {
		fmt.Fprintf(w, "Database: %s.\n", escape.Line(origin.String()))
		if warning := origin.Warning(time.Now()); warning != "" {
			fmt.Fprintln(w, escape.Line(warning))
		}
	}
	fmt.Fprintln(w, kubernetesCaveat)
}

func (r auditResult) printText(w io.Writer) {
	if r.Fix != nil {
		printBumped(w, r.kit, *r.Fix)
		fmt.Fprintln(w)
	}
	for _, s := range r.Subjects {
		fmt.Fprintf(w, "%s\t%s\t%s\n", escape.Line(s.Component), escape.Line(s.Version), escape.Line(s.Go))
	}
	if len(r.Findings) > 0 {
		fmt.Fprintln(w, "\nADVISORY\tCVE\tMODULE\tFOUND\tFIXED IN\tCODE\tCOMPONENTS")
	}
	for _, f := range r.Findings {
		byCode := map[audit.Code][]string{}
		for _, component := range f.In() {
			byCode[f.Components[component]] = append(byCode[f.Components[component]], component)
		}
		for _, code := range slices.Sorted(maps.Keys(byCode)) {
			cells := []string{f.Advisory, cmp.Or(f.CVE(), "-"), f.Module, f.Found, cmp.Or(f.Fixed, "no fix"), string(code), strings.Join(byCode[code], " ")}
			for i := range cells {
				cells[i] = escape.Line(cells[i])
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	}
	fmt.Fprintln(w)
	for _, f := range r.Findings {
		if len(f.Patches) > 0 && f.Code() != audit.Patched && f.Code() != audit.Claimed {
			fmt.Fprintf(w, "%s says that it fixes %s. It counts as fixed only in an audit of built images, after kubecarry verify has proved it\n"+
				"with no failure. For images in a registry or a bundle, also give --key.\n",
				escape.Line(strings.Join(f.Patches, " and ")), f.Advisory)
		}
	}
	for _, module := range r.Unchecked {
		fmt.Fprintf(w, "NOT CHECKED: %s has advisories, but the program does not record which version of it was used.\n", escape.Line(module))
	}
	all, fixable := r.Count()
	fmt.Fprintf(w, "Advisories that match: %d. Still to fix by upgrading: %d.\n", all, fixable)
	r.printDatabases(w)
	if fixable > 0 && r.next != "" {
		printCommands(w, "Clear them with:", []string{r.next})
	}
}
