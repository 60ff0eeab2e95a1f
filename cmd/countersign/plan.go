package main

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/cli/plan"
	"github.com/countersign/countersign/internal/gitops"
)

// planCommand gives the tools the objects of a file in place of a cluster.
func planCommand() *cobra.Command {
	return plan.Command(func(objects gitops.Cluster) gitops.Finder { return (&gitopsPart{}).finder(objects, nil) })
}
