package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

// leave does what it can on each side, whatever becomes of the other.
type leave struct {
	name string
	// hub and member are nil if they are not asked for, or cannot be read.
	hub, member *side
	pairing     pairing
	text        *cli.Text
	failures    []error
}

func leaveCommand(hub *cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leave NAME",
		Short: "Part a member from the hub",
		Long: "Part a member from the hub.\n\n" +
			"The hub forgets the member. With --member-kubeconfig or --member-context, the member also drops the hub's key, account,\n" +
			"token and roles. No Proposal, patch or record is deleted.",
		Example: "  countersign fleet leave staging --context hub --member-context staging\n" +
			"  countersign fleet leave staging --context hub                         # the member is gone\n" +
			"  countersign fleet leave staging --member-context staging --member-only  # the hub is gone",
		Args: cobra.ExactArgs(1),
	}
	member := addMemberFlags(cmd, hub)
	memberOnly := cmd.Flags().Bool("member-only", false, "do not ask or change the hub")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, l := cmd.Context(), &leave{name: args[0], text: cli.NewText(cmd.OutOrStdout())}
		if *memberOnly && !member.given() {
			return cli.Usagef("--member-only needs --member-kubeconfig or --member-context")
		}
		if !*memberOnly {
			l.failed(l.readHub(ctx, hub), "The hub is unchanged. If it is gone for good, give --member-only")
		}
		if member.given() {
			l.member, err = member.open(ctx)
			l.failed(err, "The member is unchanged. If it is gone for good, leave out the member flags")
		}
		if err := l.run(ctx); err != nil {
			return err
		}
		if *memberOnly {
			l.text.Printf(cli.Yellow, "The hub is unchanged. If it still runs, have it forget the member: countersign fleet leave %s", l.name)
		} else if !member.given() && len(l.failures) == 0 {
			l.text.Printf(cli.Yellow, "The member is unchanged, so the hub's key and token stay valid there until it leaves too. If it still runs, repeat this with --member-kubeconfig or --member-context.")
		}
		return errors.Join(append(l.failures, l.text.Flush())...)
	}
	return cmd
}

func (l *leave) failed(err error, consequence string) {
	if err != nil {
		l.failures = append(l.failures, fmt.Errorf("%w\n%s", err, consequence))
	}
}

// readHub takes a cluster that no longer runs as a hub too, as its members' Secrets are still there.
func (l *leave) readHub(ctx context.Context, kube *cli.Cluster) error {
	hub, err := openHub(ctx, kube)
	if err != nil {
		return err
	}
	if l.pairing.enrolled, err = hub.enrolled(ctx); err != nil {
		return err
	}
	if _, enrolled := l.pairing.enrolled[l.name]; !enrolled {
		if err := members.MustBeHub(hub.Profile); err != nil {
			return err
		}
	}
	// Keys that are lost keep no member from leaving.
	l.pairing.hubKeys, _ = fleet.ReadHubKeys(ctx, hub.client, hub.namespace)
	l.hub = hub
	return nil
}

func (l *leave) run(ctx context.Context) error {
	if l.member != nil {
		l.pairing.member = l.member.installation
		if err := l.pairing.mayLeave(l.name); err != nil {
			return cli.Exit(cli.ExitNo, fmt.Errorf("%w\nNothing was changed", err))
		}
	}
	const again = "Mend the cause, and run this again"
	switch _, enrolled := l.pairing.enrolled[l.name]; {
	case l.hub == nil:
	case enrolled:
		l.failed(l.forget(ctx), again)
	case l.member == nil:
		l.failures = append(l.failures, members.Unknown(l.name))
	default:
		l.text.Printf(cli.Plain, "The hub %s has no member %s.", l.hub.Cluster, l.name)
	}
	if l.member != nil {
		l.failed(l.release(ctx), again)
	}
	return nil
}

func (l *leave) forget(ctx context.Context) error {
	message := fmt.Sprintf("Cluster %s leaves the hub %s, which forgets its credentials and its audit keys.", l.name, l.hub.Cluster)
	return l.hub.recorded(ctx, "Left", message, func() error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: l.hub.namespace, Name: fleet.SecretName(l.name)}}
		if err := l.hub.client.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the hub's Secret %s: %w", secret.Name, err)
		}
		l.text.Printf(cli.Green, "The hub %s has forgotten cluster %s.", l.hub.Cluster, l.name)
		return nil
	})
}

func (l *leave) release(ctx context.Context) error {
	message := fmt.Sprintf("Cluster %s leaves its hub, and drops the hub's key, account and roles.", l.name)
	return l.member.recorded(ctx, "Left", message, func() error {
		if err := errors.Join(fleet.Pin(ctx, l.member.client, l.member.namespace, nil), l.member.deleteAccount(ctx)); err != nil {
			return err
		}
		l.text.Printf(cli.Green, "Cluster %s has dropped the hub's key, account, token and roles. Its Proposals, patches and log stay.", l.name)
		if l.member.Role == fleet.RoleMember {
			l.text.Printf(cli.Yellow, "It still runs as a member, so it has no review page. Join it to a hub, or restart its server without --fleet-role and with its own sign-in.")
		}
		return nil
	})
}
