// Package audit is `countersign audit`: it exports and verifies the audit log, and manages its keys.
package audit

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
)

// Command returns `countersign audit`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Export and verify the audit log, and manage its keys",
		Long:  "Export and verify the audit log, and manage its keys.\n\n--namespace is the one that Countersign runs in, and defaults to countersign.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	kube := installation{cli.AddClusterFlags(cmd)}
	cmd.AddCommand(exportCommand(kube), keysCommand(kube), verifyCommand(), rotateCommand(kube))
	return cmd
}

// installation is the Countersign that the flags choose.
type installation struct{ *cli.Cluster }

func (i installation) open() (client.Client, *keys.Ring, error) {
	c, err := i.Client()
	if err != nil {
		return nil, nil, err
	}
	return c, keys.Open(c, i.NamespaceOr("countersign")), nil
}
