package fleet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

// pin says which of the hub's keys a member has pinned.
type pin string

const (
	pinNewest  pin = "newest"
	pinOlder   pin = "older"
	pinUnknown pin = "unknown"
	pinNone    pin = "none"
)

// maxWord bounds what a member says of itself.
const maxWord = 64

// listed is one member. What the member itself says is empty unless it answers.
type listed struct {
	Name    string    `json:"name"`
	Server  string    `json:"server,omitempty"`
	Since   time.Time `json:"since"`
	Answers bool      `json:"answers"`
	Version string    `json:"version,omitempty"`
	Role    string    `json:"role,omitempty"`
	Key     pin       `json:"key,omitempty"`
	// Problem says why the hub may not serve it.
	Problem string `json:"problem,omitempty"`
}

func listCommand(kube *cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the hub's members, and whether each answers from here",
		Args:  cobra.NoArgs,
	}
	output, options := cli.AddOutputFlag(cmd), members.AddFlags(cmd, members.ListTimeout)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		rows, err := list(cmd.Context(), kube, options)
		if err != nil {
			return err
		}
		if len(rows) == 0 && !output.Structured() {
			cli.Progress(cmd.ErrOrStderr(), "The hub has no members. 'countersign fleet join' adds one.")
			return nil
		}
		return output.Print(cmd.OutOrStdout(), rows, func(text *cli.Text) { describeList(text, rows) })
	}
	return cmd
}

func list(ctx context.Context, kube *cli.Cluster, options *members.Options) ([]listed, error) {
	namespace := kube.NamespaceOr(defaultNamespace)
	hub, err := kube.Client()
	if err != nil {
		return nil, err
	}
	clusters, err := options.Fleet(ctx, hub, namespace)
	if err != nil {
		return nil, err
	}
	hubKeys, err := fleet.ReadHubKeys(ctx, hub, namespace)
	if err != nil {
		return nil, err
	}
	answers, err := members.Ask(ctx, clusters[1:], func(ctx context.Context, member members.Cluster, c client.WithWatch) (fleet.Profile, error) {
		return fleet.ReadProfile(ctx, c, member.Namespace)
	})
	rows := make([]listed, len(answers))
	for i, answer := range answers {
		rows[i] = listedOf(answer, hubKeys)
	}
	return rows, err
}

func listedOf(answer members.Answer[fleet.Profile], hubKeys fleet.HubKeys) listed {
	row, profile := listed{Name: answer.Name, Server: answer.Server, Since: answer.Since.UTC(), Answers: answer.Failure == "", Problem: answer.Failure}, answer.Value
	if !row.Answers {
		return row
	}
	row.Version, row.Role = clip.Text(profile.Version, maxWord), clip.Text(cmp.Or(string(profile.Role), "single"), maxWord)
	switch signer := hubKeys.For(profile.HubKey); {
	case len(profile.HubKey) == 0:
		row.Key, row.Problem = pinNone, "it pins no key; join it again"
	case signer == nil:
		row.Key, row.Problem = pinUnknown, "it pins a key that the hub does not hold; join it again"
	case signer.Equal(hubKeys.Signing[0]):
		row.Key = pinNewest
	default:
		row.Key = pinOlder
	}
	if profile.Cluster != row.Name {
		row.Problem = fmt.Sprintf("it calls itself %q; restore its --cluster-name, or let it leave and join under the new one", clip.Text(profile.Cluster, maxWord))
	} else if profile.Role != fleet.RoleMember && row.Problem == "" {
		row.Problem = "it does not run with --fleet-role=member"
	}
	return row
}

func describeList(text *cli.Text, rows []listed) {
	text.Row(cli.Bold, "NAME", "SERVER", "VERSION", "ROLE", "KEY", "ANSWERS")
	for _, row := range rows {
		answers := "no"
		if row.Answers {
			answers = "yes"
		}
		text.Row(cli.Plain, row.Name, cmp.Or(row.Server, "-"), cmp.Or(row.Version, "-"), cmp.Or(row.Role, "-"), cmp.Or(string(row.Key), "-"), answers)
	}
	for _, row := range rows {
		if row.Problem != "" {
			text.Printf(cli.Yellow, "Cluster %s: %s", row.Name, row.Problem)
		}
	}
}
