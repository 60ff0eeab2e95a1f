package audit

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

func keysCommand(kube installation) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "keys",
		Short:   "Print the public keys that verify exports",
		Example: "  countersign audit keys > keys.pem",
		Args:    cobra.NoArgs,
	}
	member := cmd.Flags().String("member", "", "in a hub: print the keys that this member joined with")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, ring, err := kube.open()
		if err != nil {
			return err
		}
		var public keys.Public
		if *member != "" {
			public, err = members.Keys(cmd.Context(), c, ring.Namespace(), *member)
		} else {
			public, _, err = publicKeys(cmd.Context(), ring)
		}
		if err != nil {
			return explain(err)
		}
		text, err := public.PEM()
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	}
	return cmd
}

func rotateCommand(kube installation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-key",
		Short: "Replace the signing key; old records and grants stay valid",
		Args:  cobra.NoArgs,
	}
	keyFile := cmd.Flags().String("recover", "", "if the signing key is lost for good: file with the saved output of 'countersign audit keys'")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var saved keys.Public
		if *keyFile != "" {
			if saved, err = readKeys(*keyFile); err != nil {
				return err
			}
		}
		c, ring, err := kube.open()
		if err != nil {
			return err
		}
		who, err := cli.WhoAmI(cmd.Context(), c)
		if err != nil {
			return err
		}
		var id string
		if saved != nil {
			id, err = audit.RecoverKey(cmd.Context(), c, ring, saved, who)
		} else {
			id, err = audit.RotateKey(cmd.Context(), c, ring, who)
		}
		if err != nil {
			return explain(err)
		}
		// This only saves auditors a wait: the server publishes the keys too.
		_ = ring.Publish(cmd.Context())
		text := cli.NewText(cmd.OutOrStdout())
		text.Printf(cli.Plain, "The signing key is now %s. Every replica signs with it within a minute.", id)
		text.Printf(cli.Plain, "Back up Secret %s/%s again, and give auditors the new output of 'countersign audit keys'.", ring.Namespace(), keys.SecretName)
		if profile, _ := fleet.ReadProfile(cmd.Context(), c, ring.Namespace()); len(profile.HubKey) > 0 {
			text.Printf(cli.Yellow, "Run 'countersign fleet join' again: until then the hub cannot verify this cluster's log.")
		}
		return text.Flush()
	}
	return cmd
}

// explain adds the likelier cause of a missing key, seen from outside the server.
func explain(err error) error {
	if errors.Is(err, keys.ErrMissing) {
		return fmt.Errorf("%w; if Countersign runs in another namespace, give it with --namespace", err)
	}
	return err
}
