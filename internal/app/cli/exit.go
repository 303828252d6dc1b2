package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/pipeline"
)

// errFound is returned by a command that has printed what its check found: exit 1, with no further message.
var errFound = errors.New("the check found something")

// usageError is a mistake on the command line: exit 2.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit explains err, which cmd returned, and gives the exit code for it.
func exit(stderr io.Writer, cmd *cobra.Command, err error) int {
	var other *pipeline.OtherKitError
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFound):
	case cmd.Context() != nil && cmd.Context().Err() != nil:
		fmt.Fprintln(stderr, "kubecarry: interrupted")
	case errors.As(err, &usageError{}):
		fmt.Fprintf(stderr, "kubecarry: %v\n%sSee: %s\n", err, makeHint(err.Error()), helpCommand(cmd))
		return 2
	case errors.As(err, &other):
		printError(stderr, err.Error()+"\n"+otherKitAdvice(cmd, other))
	case errors.Is(err, syscall.ENOSPC):
		printError(stderr, "the disk is full: "+firstFullDiskLine(err)+
			"\nFree some space, or point KUBECARRY_CACHE, GOCACHE, GOMODCACHE or --out at another disk, and run this again.")
	default:
		printError(stderr, err.Error())
	}
	return 1
}

func printError(stderr io.Writer, message string) {
	fmt.Fprintf(stderr, "kubecarry: %s\n%s", message, makeHint(message))
}

// The go command repeats the complaint for every package.
func firstFullDiskLine(err error) string {
	for line := range strings.Lines(err.Error()) {
		if strings.Contains(strings.ToLower(line), syscall.ENOSPC.Error()) {
			return strings.TrimSpace(line)
		}
	}
	return err.Error()
}
