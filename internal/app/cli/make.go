package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// makeVariable is set by the Makefile alone, to FLAG=VARIABLE for each flag that one of its variables gives.
const makeVariable = "KUBECARRY_MAKE"

var (
	flagName = regexp.MustCompile(`--[a-z][a-z-]*`)
	// The flags of a command that the user is to paste need no variables.
	advisedCommand = regexp.MustCompile(`\b(kubecarry|kubectl|git) .*`)
)

// makeHint is a line with make's variables for the flags that a message names. It is empty unless make ran the command.
func makeHint(message string) string {
	named := flagName.FindAllString(advisedCommand.ReplaceAllString(message, ""), -1)
	var hints []string
	for pair := range strings.FieldsSeq(os.Getenv(makeVariable)) {
		if flag, variable, _ := strings.Cut(pair, "="); slices.Contains(named, "--"+flag) {
			hints = append(hints, variable+"= for --"+flag)
		}
	}
	if len(hints) == 0 {
		return ""
	}
	return "With make, use " + strings.Join(hints, ", and ") + ".\n"
}

func helpCommand(cmd *cobra.Command) string {
	if os.Getenv(makeVariable) != "" {
		return "make help"
	}
	return cmd.CommandPath() + " --help"
}
