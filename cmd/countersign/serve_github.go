package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/controllers/notify"
	"github.com/countersign/countersign/integrations/git"
	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/fleet/hub"
	"github.com/countersign/countersign/internal/secretfile"
)

// githubPart is optional. Credentials alone allow the pull requests of remedies; approvals also need the OAuth client.
type githubPart struct {
	config                      github.Config
	clientID                    string
	clientSecret, webhookSecret secretfile.File
	pollInterval                time.Duration

	client *github.Client
}

func (g *githubPart) addFlags(flags *pflag.FlagSet) {
	c := &g.config
	flags.StringVar(&c.URL, "github-url", github.DefaultURL, "address of GitHub or GitHub Enterprise; the only host that gets its credentials")
	flags.Int64Var(&c.AppID, "github-app-id", 0, "id of the GitHub App")
	flags.Int64Var(&c.InstallationID, "github-installation-id", 0, "id of the App's installation")
	flags.StringVar((*string)(&c.PrivateKeyFile), "github-private-key-file", "", "file that holds the App's private key")
	flags.StringVar((*string)(&c.TokenFile), "github-token-file", "", "file that holds an access token, in place of an App")
	flags.StringVar(&g.clientID, "github-client-id", "", "OAuth client id, with which reviewers link their accounts; turns on approvals by review")
	flags.StringVar((*string)(&g.clientSecret), "github-client-secret-file", "", "file that holds the OAuth client's secret")
	flags.StringVar((*string)(&g.webhookSecret), "github-webhook-secret-file", "", "file that holds the webhook's secret; without it, polling alone is used")
	flags.DurationVar(&g.pollInterval, "github-poll-interval", github.DefaultPollInterval, "time between two looks at a pull request, on any host")
}

func (g *githubPart) check() error {
	if g.pollInterval < time.Second {
		return errors.Join(errors.New("--github-poll-interval must be at least 1s"), g.checkClient())
	}
	return g.checkClient()
}

func (g *githubPart) checkClient() error {
	c := g.config
	app := c.AppID != 0 || c.InstallationID != 0 || c.PrivateKeyFile != ""
	reviews := g.clientID != "" || g.clientSecret != ""
	if !app && c.TokenFile == "" {
		if reviews || g.webhookSecret != "" || c.URL != github.DefaultURL && c.URL != "" {
			return errors.New("the other GitHub settings need --github-token-file, or --github-app-id, --github-installation-id and --github-private-key-file")
		}
		return nil
	}
	problems := []error{checkEncrypted("github-url", c.URL), g.checkCredentials(app)}
	if err := github.CheckURL(c.URL); err != nil {
		problems = append(problems, fmt.Errorf("--github-url: %w", err))
	}
	if reviews {
		problems = append(problems, required("github-client-id", g.clientID), required("github-client-secret-file", g.clientSecret))
	}
	err := errors.Join(problems...)
	if err != nil {
		return err
	}
	g.client, err = github.New(c)
	return err
}

func (g *githubPart) checkCredentials(app bool) error {
	c := g.config
	if !app {
		return nil
	}
	if c.TokenFile != "" {
		return errors.New("--github-token-file cannot be combined with --github-app-id, --github-installation-id or --github-private-key-file")
	}
	problems := []error{required("github-private-key-file", c.PrivateKeyFile)}
	if c.AppID <= 0 {
		problems = append(problems, errors.New("--github-app-id is required: it is on the App's settings page"))
	}
	if c.InstallationID <= 0 {
		problems = append(problems, errors.New("--github-installation-id is required: it ends the address of the installation's settings page"))
	}
	return errors.Join(problems...)
}

func (g *githubPart) wire(_ context.Context, s *server) error {
	s.githubPollInterval = g.pollInterval
	if g.client == nil {
		return nil
	}
	s.github, s.gitHosts = g.client, append(s.gitHosts, git.GitHub{Client: g.client})
	if s.member() {
		return nil
	}
	if g.webhookSecret != "" {
		s.mux.Handle(github.WebhookPath, &github.Webhook{SecretFile: g.webhookSecret, Client: s.manager.GetClient(), Members: githubMembers{s.hub}})
	}
	if g.clientID != "" {
		s.provers[v1alpha1.ChannelGitHub] = g.client.SignIn(g.clientID, g.clientSecret)
		s.channels = append(s.channels, func(cluster string) notify.Channel {
			return &github.Channel{
				Client: g.client, Gate: s.decider, Identities: s.links, Invites: s.invites,
				Cluster: cluster, PageURL: s.pagesOf(cluster), PollInterval: g.pollInterval,
			}
		})
	}
	return nil
}

type githubMembers struct{ hub *hub.Hub }

func (g githubMembers) Clusters() (up []github.Cluster) {
	for _, m := range g.hub.Members() {
		if m.Trouble == "" {
			up = append(up, github.Cluster{Cache: m.Line.Cache, Hint: m.Line.Hint})
		}
	}
	return up
}
