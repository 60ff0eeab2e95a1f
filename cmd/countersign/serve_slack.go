package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/controllers/notify"
	"github.com/countersign/countersign/integrations/slack"
	"github.com/countersign/countersign/internal/secretfile"
)

// slackPart is cards, clicks and Sign in with Slack. With none of its credentials set, it is off.
type slackPart struct {
	settings                                        *settings
	url, clientID                                   string
	botToken, signingSecret, appToken, clientSecret secretfile.File
}

func (p *slackPart) addFlags(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&p.botToken), "slack-bot-token-file", "", "file that holds the Slack app's bot token; turns Slack on")
	flags.StringVar((*string)(&p.signingSecret), "slack-signing-secret-file", "", "file that holds the app's signing secret, to take clicks over HTTP")
	flags.StringVar((*string)(&p.appToken), "slack-app-token-file", "", "file that holds an app-level token, to take clicks through Socket Mode")
	flags.StringVar(&p.clientID, "slack-client-id", "", "the app's client id, for Sign in with Slack")
	flags.StringVar((*string)(&p.clientSecret), "slack-client-secret-file", "", "file that holds the app's client secret")
	flags.StringVar(&p.url, "slack-url", slack.DefaultURL, "where Slack's API and sign-in are")
}

func (p *slackPart) enabled() bool {
	return !p.settings.member() && (p.clientID != "" || cmp.Or(p.botToken, p.signingSecret, p.appToken, p.clientSecret) != "")
}

func (p *slackPart) check() error {
	if !p.enabled() {
		return nil
	}
	problems := []error{
		checkURL("slack-url", p.url), checkEncrypted("slack-url", p.url), required("slack-bot-token-file", p.botToken),
		required("slack-client-id", p.clientID), required("slack-client-secret-file", p.clientSecret),
	}
	if p.signingSecret == "" && p.appToken == "" {
		problems = append(problems, errors.New("--slack-signing-secret-file or --slack-app-token-file is required, or no click could arrive"))
	}
	return errors.Join(problems...)
}

func (p *slackPart) wire(_ context.Context, s *server) error {
	if s.slackEnabled = p.enabled(); !s.slackEnabled {
		return nil
	}
	client := slack.NewClient(p.url, p.botToken)
	s.channels = append(s.channels, func(cluster string) notify.Channel { return &slack.Channel{Client: client, Site: s.siteOf(cluster)} })
	s.provers[v1alpha1.ChannelSlack] = slack.NewSignIn(client, p.clientID, p.clientSecret)
	interactions := &slack.Interactions{
		Client: client, Site: s.siteOf(s.clusterName), SigningSecret: p.signingSecret, AppToken: p.appToken,
		Gate: s.decider, Members: slackMembers{s}, Identities: s.links, Invites: s.invites, Reader: s.client, Log: ctrl.Log.WithName("slack"),
	}
	if p.signingSecret != "" {
		s.mux.Handle(slack.InteractionsPath, interactions)
	}
	return s.manager.Add(interactions)
}

func (s *server) siteOf(cluster string) slack.Site {
	return slack.Site{Cluster: cluster, ReviewURL: s.pagesOf(cluster), Member: cluster != s.clusterName}
}

type slackMembers struct{ *server }

func (s slackMembers) Member(ctx context.Context, cluster string) (slack.Site, client.Reader, error) {
	line, err := s.hub.Reach(ctx, cluster)
	if err != nil {
		return slack.Site{}, nil, err
	}
	return s.siteOf(cluster), line.Client, nil
}
