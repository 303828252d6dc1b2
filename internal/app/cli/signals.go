package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// How long an interrupted command may take to end by itself. A node command has manifests to put back.
const (
	grace     = 5 * time.Second
	nodeGrace = 30 * time.Second
)

// onSignal returns a context that INT, TERM and HUP cancel. A command that is stuck where no context reaches, as in a
// write to a full pipe or in a credential plugin, is then ended from here: what it writes is safe against a kill.
func onSignal(cmd *cobra.Command) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals, ended := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	limit := grace
	if slices.Contains(strings.Fields(cmd.CommandPath()), "node") || cmd.Name() == "agent" {
		limit = nodeGrace
	}
	next := func() bool {
		select {
		case <-signals:
			return true
		case <-ended:
			return false
		}
	}
	go func() {
		if !next() {
			return
		}
		cancel()
		select {
		case <-time.After(limit):
		case <-ended:
			return
		}
		if cmd.Parent() == cmd.Root() && (cmd.Name() == "verify" || cmd.Name() == "conformance") { // they have clusters to take down
			for len(signals) > 0 {
				<-signals
			}
			say("still cleaning up; interrupt again to stop at once")
			if !next() {
				return
			}
		}
		say("interrupted")
		os.Exit(1)
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(ended)
		cancel()
	}
}

// say does not wait long, since standard error may be the very pipe that is full.
func say(message string) {
	said := make(chan struct{})
	go func() {
		fmt.Fprintln(os.Stderr, "kubecarry:", message)
		close(said)
	}()
	select {
	case <-said:
	case <-time.After(time.Second):
	}
}
