package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/proposer"
)

// Run runs the command line, prints any error, and returns the exit code.
func Run(ctx context.Context, root *cobra.Command) int {
	root.SilenceUsage, root.SilenceErrors = true, true
	started := false
	root.InitDefaultCompletionCmd()
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	// Later lines are indented, so that quoted text cannot pass for a line of ours.
	fmt.Fprintln(root.ErrOrStderr(), "countersign:", strings.Join(Lines(strings.ReplaceAll(proposer.WithAdvice(err).Error(), "\t", "  ")), "\n  "))
	if !started {
		fmt.Fprintf(root.ErrOrStderr(), "See '%s --help'.\n", cmd.CommandPath())
		return ExitUsage
	}
	return ExitCode(err)
}

// noteStart tells the errors of a command's work from those of its flags and arguments, which come before it.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		noteStart(child, started)
	}
}
