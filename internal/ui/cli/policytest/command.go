// Package policytest is `countersign policy test`, which puts sample changes before policies without a cluster.
package policytest

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/ui/cli"
)

// Report is what the command prints.
type Report struct {
	Cases []Result `json:"cases"`
	// Warnings are what kubectl apply would say of the policies.
	Warnings []string `json:"warnings,omitempty"`
	Failed   int      `json:"failed"`
}

// Result is how one case ended.
type Result struct {
	File string  `json:"file"`
	Name string  `json:"name"`
	Got  Verdict `json:"got"`
	// Cause is the error of an expression, which a proposer would not be shown.
	Cause string `json:"cause,omitempty"`
	// Differences is empty if the case passed.
	Differences []string `json:"differences,omitempty"`
}

// Command returns `countersign policy`.
func Command() *cobra.Command {
	test := &cobra.Command{
		Use:   "test FILE...",
		Short: "Check what policies make of sample changes, without a cluster",
		Long: `Check what policies make of sample changes, without a cluster. Each file names its policies, the objects
that exist, and cases with the outcome that they expect.
Exits 0 if every case ends as expected, 3 if one does not, and 2 if a file or a policy is malformed.`,
		Example: `  countersign policy test config/samples/policies/tests/*.yaml`,
		Args:    cobra.MinimumNArgs(1),
	}
	output := cli.AddOutputFlag(test)
	test.RunE = func(cmd *cobra.Command, files []string) error {
		report := &Report{}
		for _, file := range files {
			if err := report.run(cmd.Context(), file); err != nil {
				return cli.Exit(cli.ExitUsage, fmt.Errorf("%s: %w", file, err))
			}
		}
		err := output.Print(cmd.OutOrStdout(), report, report.print)
		if report.Failed > 0 {
			err = errors.Join(err, cli.Exit(cli.ExitNo, fmt.Errorf("%d of %d cases failed", report.Failed, len(report.Cases))))
		}
		return err
	}
	// Without Args and RunE, a misspelt command would print the help and exit 0, which CI takes for a pass.
	policy := &cobra.Command{Use: "policy", Short: "Work with ApprovalPolicies", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	policy.AddCommand(test)
	return policy
}

func (r *Report) print(t *cli.Text) {
	for _, warning := range r.Warnings {
		t.Printf(cli.Yellow, "Warning: %s", warning)
	}
	for i, result := range r.Cases {
		if i == 0 || r.Cases[i-1].File != result.File {
			t.Printf(cli.Plain, "%s", result.File)
		}
		if len(result.Differences) == 0 {
			t.Printf(cli.Green, "  ok    %s: %s", result.Name, result.Got.Outcome)
			continue
		}
		t.Printf(cli.Red, "  FAIL  %s", result.Name)
		for _, line := range append(result.Differences, result.Got.Message, result.Cause) {
			if line != "" {
				t.Printf(cli.Plain, "        %s", line)
			}
		}
	}
	t.Printf(cli.Plain, "%d passed, %d failed", len(r.Cases)-r.Failed, r.Failed)
}
