package fleet

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

func rotateCommand(kube *cli.Cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "rotate-key",
		Short: "Replace the key with which the hub signs decisions",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			hub, err := openHub(ctx, kube)
			if err != nil {
				return err
			}
			if err := members.MustBeHub(hub.Profile); err != nil {
				return err
			}
			old, err := fleet.ReadHubKeys(ctx, hub.client, hub.namespace)
			if err != nil {
				return err
			}
			next := old.Rotated()
			message := fmt.Sprintf("The hub's key %s takes the place of %s.", keys.ID(next.Newest()), keys.ID(old.Newest()))
			if err := hub.recorded(ctx, "Rotated", message, func() error { return next.Store(ctx, hub.client) }); err != nil {
				return err
			}
			text := cli.NewText(cmd.OutOrStdout())
			text.Printf(cli.Plain, "The hub's key is now %s. The hub moves each member to it, and 'countersign fleet list' shows how far that is.", keys.ID(next.Newest()))
			text.Printf(cli.Plain, "A member that is away for %d rotations must join again. If the old key was stolen, join each member again now.", fleet.KeptKeys)
			return text.Flush()
		},
	}
}
