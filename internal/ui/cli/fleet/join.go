package fleet

import (
	"context"
	"fmt"
	"io"
	"net/url"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
)

type join struct {
	server, credentials string
	plugins             []string

	hub, member *side
	hubKeys     fleet.HubKeys
	enrolment   fleet.Enrolment
	progress    io.Writer
	revoked     int
}

func joinCommand(hub *cli.Cluster) *cobra.Command {
	j := &join{}
	cmd := &cobra.Command{
		Use:   "join (--member-kubeconfig FILE | --member-context NAME)",
		Short: "Make a cluster a member of the hub, or mend its membership",
		Long: "Make a cluster a member of the hub, or mend its membership.\n\n" +
			"The member gets an account for the hub, and pins the hub's key. The hub gets that account's token, and the keys of\n" +
			"the member's audit log. Joining again replaces all three. You must be an administrator of both clusters.",
		Example: "  countersign fleet join --context hub --member-context staging\n" +
			"  countersign fleet join --member-kubeconfig staging.yaml --server https://staging.internal:6443",
		Args: cobra.NoArgs,
	}
	member := addMemberFlags(cmd, hub)
	cmd.Flags().StringVar(&j.server, "server", "", "the member's API server as the hub reaches it (default: as you do)")
	cmd.Flags().StringVar(&j.credentials, "credentials", "", "give the hub this kubeconfig in place of a token")
	cmd.Flags().StringArrayVar(&j.plugins, "fleet-exec-plugin", nil, "a program that --credentials may run, as the hub's flag of this name allows it (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		j.progress = cmd.ErrOrStderr()
		if !member.given() {
			return cli.Usagef("choose the member with --member-kubeconfig or --member-context")
		}
		if err := j.readInput(); err != nil {
			return cli.Exit(cli.ExitUsage, err)
		}
		if j.hub, err = openHub(ctx, hub); err != nil {
			return err
		}
		if j.member, err = member.open(ctx); err != nil {
			return err
		}
		if err := j.run(ctx); err != nil {
			return err
		}
		return j.describe(cli.NewText(cmd.OutOrStdout()))
	}
	return cmd
}

func (j *join) readInput() (err error) {
	if address, err := url.Parse(j.server); j.server != "" && (err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil) {
		return fmt.Errorf("--server is %q: give an address such as https://staging.internal:6443", j.server)
	}
	if j.credentials == "" {
		return nil
	}
	if j.enrolment.Kubeconfig, err = ownKubeconfig(j.credentials, j.server); err == nil {
		_, err = j.enrolment.Config(j.plugins)
	}
	if err != nil {
		return fmt.Errorf("--credentials %s: %w", j.credentials, err)
	}
	return nil
}

func (j *join) run(ctx context.Context) (err error) {
	p := pairing{hub: j.hub.installation, member: j.member.installation}
	if err := p.distinct(); err != nil {
		return cli.Exit(cli.ExitNo, err)
	}
	if p.hubKeys, err = fleet.LoadHubKeys(ctx, j.hub.client, j.hub.namespace); err != nil {
		return err
	}
	if p.enrolled, err = j.hub.enrolled(ctx); err != nil {
		return err
	}
	warnings, err := p.mayJoin()
	if err != nil {
		return cli.Exit(cli.ExitNo, err)
	}
	for _, warning := range warnings {
		j.warn("%s", warning)
	}
	j.hubKeys = p.hubKeys
	j.enrolment.Cluster, j.enrolment.Namespace, j.enrolment.Keys = j.member.Cluster, j.member.namespace, j.member.auditKeys
	message := fmt.Sprintf("Cluster %s joins the hub %s. It pins the hub's key %s, and its audit keys are %s.", j.member.Cluster, j.hub.Cluster, keys.ID(j.hubKeys.Newest()), ids(j.member.auditKeys))
	err = j.hub.recorded(ctx, "Joined", message, func() error {
		return j.member.recorded(ctx, "Joined", message, func() error { return j.link(ctx) })
	})
	if err != nil {
		return fmt.Errorf("%w\nThe join is not complete. Mend the cause, and run it again", err)
	}
	return nil
}

// link revokes the old tokens last, so that a member stays within the hub's reach whichever step fails.
func (j *join) link(ctx context.Context) (err error) {
	if err := j.member.applyAccount(ctx); err != nil {
		return err
	}
	token := &corev1.Secret{}
	if j.credentials == "" {
		cli.Progress(j.progress, "Waiting for a token of %s/%s in cluster %s.", j.member.namespace, fleet.HubAccount, j.member.Cluster)
		if token, err = j.member.newToken(ctx); err != nil {
			return err
		}
		j.enrolment.Kubeconfig, err = tokenKubeconfig(j.member.config, j.server, token)
	}
	if err == nil {
		err = j.try(ctx)
	}
	if err == nil {
		err = fleet.Pin(ctx, j.member.client, j.member.namespace, j.hubKeys.Newest())
	}
	if err != nil {
		if token.Name != "" {
			j.member.discard(ctx, token)
		}
		return err
	}
	if err := j.hub.enrol(ctx, j.enrolment); err != nil {
		return err
	}
	j.revoked, err = j.member.revokeTokens(ctx, token.Name)
	return err
}

func (j *join) warn(format string, args ...any) {
	cli.Progress(j.progress, "Warning: "+format, args...)
}

func (j *join) describe(text *cli.Text) error {
	text.Printf(cli.Green, "Cluster %s has joined the hub %s, and pins its key %s.", j.member.Cluster, j.hub.Cluster, keys.ID(j.hubKeys.Newest()))
	if j.revoked > 0 {
		text.Printf(cli.Plain, "The hub's earlier token is revoked.")
	}
	if j.member.Role == fleet.RoleMember {
		text.Printf(cli.Plain, "See it at %s/clusters.", j.hub.URL)
	} else {
		text.Printf(cli.Yellow, "It does not run as a member yet, so the hub does not serve it. Restart its server with --fleet-role=member --fleet-hub-url=%s.", j.hub.URL)
	}
	return text.Flush()
}
