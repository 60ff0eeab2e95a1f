package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/oauth2"
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/controllers/inquiry"
	"github.com/countersign/countersign/integrations/oidc"
	"github.com/countersign/countersign/integrations/slack"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
)

// inquiriesPart answers dry runs, agents' questions and `countersign doctor`. It has no settings of its own.
type inquiriesPart struct {
	audit    *auditPart
	web      *webPart
	slack    *slackPart
	retired  *retentionPart
	github   *githubPart
	hosts    *hostsPart
	owners   *gitopsPart
	remedies *remedyPart
}

func (inquiriesPart) addFlags(*pflag.FlagSet) {}

func (inquiriesPart) check() error { return nil }

func (p inquiriesPart) wire(_ context.Context, s *server) error {
	inquiries := &inquiry.Reconciler{Client: s.client, Adviser: s.proposals, Messenger: s.proposals, URL: s.externalURL}
	if s.localDecisions {
		inquiries.Gate = s.gate
	}
	inquiries.Probes = func(policies []v1alpha1.ApprovalPolicy) []inquiry.Probe {
		return slices.Concat(p.coreProbes(s), s.fleetProbes(), p.serviceProbes(s, append(policies, s.memberPolicies()...)), p.audit.probes())
	}
	return errors.Join(inquiries.Setup(s.manager), s.manager.Add(&inquiry.Lookout{Probes: p.serviceProbes(s, nil), Clock: clock.RealClock{}}))
}

func (p inquiriesPart) coreProbes(s *server) []inquiry.Probe {
	return []inquiry.Probe{{
		Area: "Keys", Subject: "The signing key", Works: "can be read", Mend: "Restore the Secret from a backup; nothing is approved or applied until then.",
		Try: func(ctx context.Context) error {
			_, err := s.keys.Public(ctx)
			return err
		},
	}, p.retired.probe(s.origin)}
}

// serviceProbes try the outside services and their credentials, none of which the start waits for.
func (p inquiriesPart) serviceProbes(s *server, policies []v1alpha1.ApprovalPolicy) []inquiry.Probe {
	own := slices.Concat(p.hosts.probes, p.remedies.probes(), p.owners.probes())
	if s.member() { // The policies' channels and repositories are for the hub to reach.
		return append(p.githubProbes(s, nil), own...)
	}
	provider := []inquiry.Probe{{
		Area: "OIDC", Subject: p.web.oidc.IssuerURL, Works: "answers as the issuer and accepts the client",
		Mend: "Check --oidc-issuer-url, --oidc-client-id, --oidc-client-secret-file, that the client has the redirect URL " + p.web.oidc.RedirectURL +
			", and that the Pod can reach the provider.",
		// A new client, since the one in use remembers the provider's discovery document.
		Try: func(ctx context.Context) error { return oidc.New(p.web.oidc).Check(ctx) },
	}}
	return slices.Concat(provider, p.slackProbes(s, policies), p.githubProbes(s, policies), own)
}

func (p inquiriesPart) slackProbes(s *server, policies []v1alpha1.ApprovalPolicy) []inquiry.Probe {
	const area = "Slack"
	if !s.slackEnabled {
		return []inquiry.Probe{{Area: area, Subject: "The server runs without --slack-bot-token-file"}}
	}
	client := slack.NewClient(p.slack.url, p.slack.botToken)
	probes := []inquiry.Probe{{
		Area: area, Subject: "The bot token", Works: "is accepted", Try: client.CheckToken,
		Mend: "Check --slack-bot-token-file, and that the Pod can reach Slack.",
	}, {
		Area: area, Subject: "The sign-in client", Works: "is not refused", Try: tryClient(s.provers[v1alpha1.ChannelSlack], "invalid_code"),
		Mend: "Check --slack-client-id and --slack-client-secret-file against the app's Basic Information page, and that the Pod can reach Slack.",
	}}
	if p.slack.appToken != "" {
		probes = append(probes, inquiry.Probe{
			Area: area, Subject: "The app-level token", Works: "is accepted", Try: func(ctx context.Context) error { return client.CheckAppToken(ctx, p.slack.appToken) },
			Mend: "Give --slack-app-token-file a token with connections:write, and turn on Socket Mode.",
		})
	}
	probes = append(probes, readableSecret(area, "slack-signing-secret-file", p.slack.signingSecret)...)
	var channels []string
	for _, policy := range policies {
		if route := policy.Spec.Slack; route != nil && route.Channel != "" && !slices.Contains(channels, route.Channel) {
			channels = append(channels, route.Channel)
			probes = append(probes, inquiry.Probe{
				Area: area, Subject: "Channel " + route.Channel, Works: "can be read", Try: func(ctx context.Context) error { return client.CheckChannel(ctx, route.Channel) },
				Mend: "Invite the app to the channel, or correct spec.slack.channel of ApprovalPolicy " + policy.Name + ".",
			})
		}
	}
	return probes
}

func (p inquiriesPart) githubProbes(s *server, policies []v1alpha1.ApprovalPolicy) []inquiry.Probe {
	const area = "GitHub"
	if s.github == nil {
		return []inquiry.Probe{{Area: area, Subject: "The server runs without --github-app-id or --github-token-file"}}
	}
	probes := []inquiry.Probe{{
		Area: area, Subject: "The App or token", Works: "is accepted", Try: s.github.CheckCredentials,
		Mend: "Check --github-token-file, or the App's id, installation id and key, and that the Pod can reach --github-url.",
	}}
	if prover := s.provers[v1alpha1.ChannelGitHub]; prover != nil {
		probes = append(probes, inquiry.Probe{
			Area: area, Subject: "The sign-in client", Works: "is not refused", Try: tryClient(prover, "bad_verification_code"),
			Mend: "Check --github-client-id and --github-client-secret-file against the App's settings page, and that the Pod can reach --github-url.",
		})
	}
	probes = append(probes, readableSecret(area, "github-webhook-secret-file", p.github.webhookSecret)...)
	var repositories []string
	for _, policy := range policies {
		if route := policy.Spec.GitHub; route != nil && !slices.Contains(repositories, route.Repository) {
			repositories = append(repositories, route.Repository)
			probes = append(probes, inquiry.Probe{
				Area: area, Subject: "Repository " + route.Repository, Works: "can be read",
				Try:  func(ctx context.Context) error { return s.github.CheckRepository(ctx, route.Repository) },
				Mend: "Give the App or token access to a repository with a first commit, or correct spec.github.repository of ApprovalPolicy " + policy.Name + ".",
			})
		}
	}
	return probes
}

// readable tries a credential that no service can be asked about. Without the flag there is no probe.
func readable[T ~string](area, flag string, file T, read func() error) []inquiry.Probe {
	if file == "" {
		return nil
	}
	return []inquiry.Probe{{
		Area: area, Subject: "--" + flag, Works: "can be read", Try: func(context.Context) error { return read() },
		Mend: "Correct the Secret that holds the file. It is read again at each use.",
	}}
}

func readableSecret(area, flag string, file secretfile.File) []inquiry.Probe {
	return readable(area, flag, file, func() error {
		_, err := file.Read()
		return err
	})
}

// tryClient redeems a code that was never issued. A service that objects to the code has found no fault with the client.
func tryClient(prover links.Prover, badCode string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := prover.Account(ctx, "countersign-checks-its-settings", "", oauth2.GenerateVerifier(), "")
		answer, answered := errors.AsType[*oauth2.RetrieveError](err)
		switch {
		case !answered:
			return err
		case answer.ErrorCode == badCode:
			return nil
		}
		// The body is left out: an error page may repeat the request, with the secret.
		return fmt.Errorf("the answer was %s %s", answer.Response.Status, answer.ErrorCode)
	}
}
