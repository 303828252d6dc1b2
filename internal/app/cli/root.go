// Package cli is kubecarry's command line: a file a command, each parsing flags, calling a stage and printing.
package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	root := group("kubecarry", "Build Kubernetes with patches, test and sign the images, and roll them out to your control plane",
		buildCommand(),
		verifyCommand(),
		conformanceCommand(),
		auditCommand(),
		doctorCommand(),
		imagesCommand(),
		nodeCommand(),
		clusterCommand(),
	)
	root.AddCommand(kitCommands()...)
	root.AddCommand(toolCommands()...)
	root.PersistentFlags().String("kit", "",
		"use the kit in this `folder`, or "+kit.BuiltIn+" for kubecarry's own (default: the kit that the current folder is in, or else "+kit.BuiltIn+")")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)
	chosen, _, _ := root.Find(args) // a mistake is reported below
	ctx, stop := onSignal(chosen)
	defer stop()

	// Patches, images, dumps and servers all have a say in what is printed, so nothing reaches the terminal unescaped.
	root.SetOut(&escape.Writer{Out: os.Stdout})
	root.SetErr(&escape.Writer{Out: os.Stderr})
	root.SetIn(textfile.Interruptible(ctx, os.Stdin))

	// Whatever cobra refuses before a command starts is a mistake of usage.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{err}
	}
	return exit(root.ErrOrStderr(), cmd, err)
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
