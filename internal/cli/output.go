package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// output is the value of a command's -o flag.
type output struct {
	format  string
	formats []string
}

// outputFlag gives cmd an -o flag that takes text, json and any further formats.
func outputFlag(cmd *cobra.Command, more ...string) *output {
	o := &output{format: "text", formats: append([]string{"text", "json"}, more...)}
	cmd.Flags().VarP(o, "output", "o", "print the result as "+strings.Join(o.formats, " or "))
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(value string) error {
	o.format = strings.ToLower(value)
	if !slices.Contains(o.formats, o.format) {
		return fmt.Errorf("choose %s", strings.Join(o.formats, " or "))
	}
	return nil
}

// print writes result as JSON, or has text write it for a person. Tabs in the text line up as columns.
func (o *output) print(cmd *cobra.Command, result any, text func(w io.Writer)) error {
	if o.format == "json" {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	columns := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	text(columns)
	return columns.Flush()
}

// withProgress runs work with its progress shown on standard error.
func withProgress[T any](cmd *cobra.Command, work func(progress.Func) (T, error)) (T, error) {
	file, isFile := cmd.ErrOrStderr().(*os.File)
	printer := &progress.Printer{Out: cmd.ErrOrStderr(), Terminal: isFile && term.IsTerminal(int(file.Fd()))}
	defer printer.Flush()
	return work(printer.Print)
}

// shellWord quotes s for a command line that the user may paste.
func shellWord(s string) string { return child.Quote(s) }
