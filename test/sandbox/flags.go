package sandbox

import (
	"context"
	"os"
	"slices"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

// configure chooses the server's addresses, and writes the files that its flags name.
func (in *Installation) configure(context.Context) (err error) {
	if in.server, err = freePorts(); err != nil {
		return err
	}
	in.server.args = slices.Concat(in.server.addressFlags(), in.options.Flags)
	in.URL, in.Metrics = "http://"+in.server.pages.String(), "http://"+in.server.metrics.String()+"/metrics"
	in.Slack.SetInteractionsURL(in.URL + "/slack/interactions")
	if in.issuer = in.sandbox.OIDC.URL; in.options.Provider != nil {
		if in.issuer, err = in.options.Provider.Start(in.URL + "/auth/callback"); err != nil {
			return err
		}
	}
	github := in.sandbox.GitHub
	for name, secret := range map[string]string{
		"oidc-client-secret": oidc.ClientSecret,
		"slack-bot-token":    slack.BotToken, "slack-signing-secret": slack.SigningSecret, "slack-client-secret": slack.ClientSecret,
		"github-token": github.Token, "github-webhook-secret": github.WebhookSecret, "github-client-secret": github.ClientSecret,
	} {
		if err := os.WriteFile(in.Path(name), []byte(secret+"\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// serveArgs returns what the installation's role needs, and no more.
func (in *Installation) serveArgs() []string {
	github, role := in.sandbox.GitHub, in.Role()
	secret := func(name string) string { return "--" + name + "-file=" + in.Path(name) }
	args := []string{
		"serve", "--cluster-name=" + in.Name, "--namespace=" + Namespace, "--kubeconfig=" + in.Path(serverKubeconfig),
		"--webhook-dns-name=localhost", "--leader-elect=false", "--max-open-proposals=0",
		"--github-url=" + github.URL, "--github-poll-interval=1s", secret("github-token"),
	}
	if role != "" {
		args = append(args, "--fleet-role="+string(role))
	}
	if role == fleet.RoleMember {
		return append(args, "--fleet-hub-url="+in.sandbox.URL)
	}
	return append(args, "--external-url="+in.URL,
		"--oidc-issuer-url="+in.issuer, "--oidc-client-id="+oidc.ClientID, "--oidc-username-prefix=-", secret("oidc-client-secret"),
		"--slack-url="+in.Slack.URL, "--slack-client-id="+slack.ClientID, secret("slack-bot-token"), secret("slack-signing-secret"), secret("slack-client-secret"),
		"--github-client-id="+github.ClientID, secret("github-webhook-secret"), secret("github-client-secret"))
}
