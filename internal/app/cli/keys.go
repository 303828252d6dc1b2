package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// keyring opens the user's keys. It asks for a password only on a terminal.
func keyring(cmd *cobra.Command, report progress.Func) *sign.Keyring {
	ring := &sign.Keyring{Cache: pipeline.CacheDir, Progress: report}
	if terminal := int(os.Stdin.Fd()); term.IsTerminal(terminal) {
		ring.Ask = func(ctx context.Context, ref string) ([]byte, error) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Password for %s: ", ref)
			defer fmt.Fprintln(cmd.ErrOrStderr())
			return readPassword(ctx, terminal)
		}
	}
	return ring
}

// readPassword turns the terminal's echo on again after Ctrl-C, which does not end the read.
func readPassword(ctx context.Context, terminal int) ([]byte, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return typed, err
	case <-ctx.Done():
		_ = term.Restore(terminal, state) // it may be gone
		return nil, context.Cause(ctx)
	}
}

func publicKey(cmd *cobra.Command, ref string) (sign.PublicKey, error) {
	return withProgress(cmd, func(report progress.Func) (sign.PublicKey, error) {
		return keyring(cmd, report).PublicKey(cmd.Context(), ref)
	})
}
