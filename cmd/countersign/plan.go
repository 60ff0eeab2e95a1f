package main

import (
	"io"
	"log"
	"os"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli/plan"
	"github.com/countersign/countersign/internal/writeback"
)

// planCommand gives the tools the objects of a file in place of a cluster.
func planCommand() *cobra.Command {
	cmd := plan.Command(func(objects gitops.Cluster) gitops.Finder { return (&gitopsPart{}).finder(objects, nil) })
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		writeback.SealNetwork()
		// Kustomize and Helm print their warnings again at each of dozens of renders, and have no switch for it.
		cmd.Root().SetErr(cmd.ErrOrStderr())
		log.SetOutput(io.Discard)
		os.Stderr, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		return err
	}
	return cmd
}
