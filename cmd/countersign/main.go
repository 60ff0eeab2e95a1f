// Countersign holds changes to a Kubernetes cluster until a person approves them.
package main

import (
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/audit"
	"github.com/countersign/countersign/internal/ui/cli/doctor"
	"github.com/countersign/countersign/internal/ui/cli/drain"
	"github.com/countersign/countersign/internal/ui/cli/fleet"
	"github.com/countersign/countersign/internal/ui/cli/ignores"
	"github.com/countersign/countersign/internal/ui/cli/policytest"
	"github.com/countersign/countersign/internal/ui/cli/proposals"
	"github.com/countersign/countersign/internal/ui/cli/setup"
)

func main() {
	// client-go would log what it also returns as errors. Its logger may be set only while nothing uses it; serve sets its own.
	klog.SetLogger(logr.Discard())
	root := rootCommand()
	cli.Invoke(root, os.Args)
	os.Exit(cli.Run(ctrl.SetupSignalHandler(), root))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "countersign",
		Short: "Hold changes to a Kubernetes cluster until a person approves them",
	}
	root.AddCommand(setup.Command(), serveCommand())
	root.AddCommand(proposals.Commands()...)
	root.AddCommand(doctor.Command(), mcpCommand())
	root.AddCommand(audit.Command(), audit.HistoryCommand())
	root.AddCommand(whyCommand())
	root.AddCommand(gitWorkerCommand())
	root.AddCommand(ignores.Command())
	root.AddCommand(planCommand())
	root.AddCommand(policytest.Command())
	root.AddCommand(drain.Command())
	root.AddCommand(fleet.Command())
	root.AddCommand(versionCommand())
	return root
}
