// Countersign holds changes to a Kubernetes cluster until a person approves them.
package main

import (
	"os"

	"github.com/spf13/cobra"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/cli/drain"
	"github.com/countersign/countersign/internal/cli/ignores"
)

func main() {
	os.Exit(cli.Run(ctrl.SetupSignalHandler(), rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "countersign",
		Short: "Hold changes to a Kubernetes cluster until a person approves them",
	}
	root.AddCommand(serveCommand())
	root.AddCommand(whyCommand())
	root.AddCommand(gitWorkerCommand())
	root.AddCommand(ignores.Command())
	root.AddCommand(planCommand())
	root.AddCommand(drain.Command())
	root.AddCommand(versionCommand())
	return root
}
