// Package audit is `countersign audit` and `countersign history`: it exports, verifies and reads the audit log, and manages its keys.
package audit

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/kindname"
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

func (i installation) open() (client.WithWatch, *keys.Ring, error) {
	c, err := i.Client()
	if err != nil {
		return nil, nil, err
	}
	return c, keys.Open(c, i.NamespaceOr("countersign")), nil
}

// expand gives KIND/NAME its kind in full, if it has one of kubectl's short names. Offline, it knows only Kubernetes' own.
func (i installation) expand(name string, offline bool) string {
	if offline {
		return kindname.Expand(name, nil)
	}
	return kindname.Expand(name, func() ([]*metav1.APIResourceList, error) {
		discovery, err := i.Flags.ToDiscoveryClient()
		if err != nil {
			return nil, err
		}
		return discovery.ServerPreferredResources()
	})
}

// publicKeys returns the Secret's keys or, to someone who may not read it, the published ones.
func publicKeys(ctx context.Context, ring *keys.Ring) (public keys.Public, published bool, err error) {
	if public, err = ring.Public(ctx); !apierrors.IsForbidden(err) {
		return public, false, err
	}
	if public, err = ring.Published(ctx); err != nil {
		return nil, true, fmt.Errorf("you may not read Secret %s, and its public keys cannot be had either: %w", keys.SecretName, err)
	}
	return public, true, nil
}
