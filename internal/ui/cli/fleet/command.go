// Package fleet is `countersign fleet`: it joins members to a hub, parts them, lists them and replaces the hub's key.
package fleet

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/ui/cli"
)

const defaultNamespace = "countersign"

// Command returns `countersign fleet`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fleet",
		Short: "Join clusters to a hub, so that they share one inbox and one Slack app",
		Long: "Join clusters to a hub, so that they share one inbox and one Slack app.\n\n" +
			"kubectl's flags choose the hub. --namespace is the one that Countersign runs in there, and defaults to countersign.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	hub := cli.AddClusterFlags(cmd)
	cmd.AddCommand(joinCommand(hub), leaveCommand(hub), listCommand(hub), rotateCommand(hub))
	return cmd
}

// memberFlags choose the second cluster of a command.
type memberFlags struct {
	*cli.Cluster
	hub       *cli.Cluster
	namespace string
}

func addMemberFlags(cmd *cobra.Command, hub *cli.Cluster) *memberFlags {
	m := &memberFlags{Cluster: cli.NewCluster(cmd), hub: hub}
	cmd.Flags().StringVar(m.Flags.KubeConfig, "member-kubeconfig", "", "kubeconfig of an administrator of the member (default: the hub's file)")
	cmd.Flags().StringVar(m.Flags.Context, "member-context", "", "the member's context in that file")
	cmd.Flags().StringVar(&m.namespace, "member-namespace", defaultNamespace, "the namespace that Countersign runs in there")
	return m
}

func (m *memberFlags) given() bool { return *m.Flags.KubeConfig != "" || *m.Flags.Context != "" }

func (m *memberFlags) open(ctx context.Context) (*side, error) {
	*m.Flags.KubeConfig = cmp.Or(*m.Flags.KubeConfig, *m.hub.Flags.KubeConfig)
	return open(ctx, m.Cluster, "the member", m.namespace, "--member-namespace")
}

func openHub(ctx context.Context, kube *cli.Cluster) (*side, error) {
	return open(ctx, kube, "the hub", kube.NamespaceOr(defaultNamespace), "--namespace")
}
