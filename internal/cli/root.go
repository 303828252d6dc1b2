// Package cli is kubecarry's command line: a file a command, each parsing flags, calling a stage and printing.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root := group("kubecarry", "Build, sign and prove patched Kubernetes control-plane images",
		buildCommand(),
		verifyCommand(),
		conformanceCommand(),
		doctorCommand(),
		imagesCommand(),
		nodeCommand(),
	)
	root.AddCommand(kitCommands()...)
	root.AddCommand(toolCommands()...)
	root.PersistentFlags().String("kit", "", "use the kit in this `folder`, in place of kubecarry's own")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)

	// Whatever cobra refuses before a command starts is a mistake of usage.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{err}
	}
	return exit(os.Stderr, cmd, err)
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}
