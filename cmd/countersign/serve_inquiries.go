package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/oauth2"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/controllers/admission"
	"github.com/countersign/countersign/integrations/oidc"
	"github.com/countersign/countersign/integrations/slack"
	"github.com/countersign/countersign/internal/links"
)

const (
	// probeTimeout lets the other results through when one service hangs.
	probeTimeout = 15 * time.Second
	probesAtOnce = 8
)

// inquiriesPart answers dry runs, agents' questions and `countersign doctor`. It has no settings of its own.
type inquiriesPart struct {
	web   *webPart
	slack *slackPart
}

func (inquiriesPart) addFlags(*pflag.FlagSet) {}

func (inquiriesPart) check() error { return nil }

func (p inquiriesPart) wire(_ context.Context, s *server) error {
	inquiries := &admission.Inquiries{Adviser: s.proposals, URL: s.externalURL, Checks: func(ctx context.Context) ([]v1alpha1.Check, error) {
		var policies v1alpha1.ApprovalPolicyList
		if err := s.client.List(ctx, &policies); err != nil {
			return nil, fmt.Errorf("reading the ApprovalPolicies: %w", err)
		}
		return runProbes(ctx, slices.Concat(p.coreProbes(s), p.slackProbes(s, policies.Items), githubProbes(s, policies.Items))), nil
	}}
	inquiries.Setup(s.manager)
	return nil
}

// probe tries one setting against the service that it is for.
type probe struct {
	area, subject string
	// works describes a success, and mend what to do after a failure.
	works, mend string
	// try is nil for a part that is turned off.
	try func(context.Context) error
}

func runProbes(ctx context.Context, probes []probe) []v1alpha1.Check {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	checks := make([]v1alpha1.Check, len(probes))
	// Each service has its own share, so that one that hangs holds up no other.
	var all sync.WaitGroup
	slots := map[string]chan struct{}{}
	for i, p := range probes {
		if slots[p.area] == nil {
			slots[p.area] = make(chan struct{}, probesAtOnce)
		}
		slot := slots[p.area]
		all.Go(func() {
			slot <- struct{}{}
			checks[i] = p.run(ctx)
			<-slot
		})
	}
	all.Wait()
	return checks
}

func (p probe) run(ctx context.Context) v1alpha1.Check {
	if p.try == nil {
		return v1alpha1.Check{Area: p.area, Result: v1alpha1.CheckOff, Message: p.subject}
	}
	if err := p.try(ctx); err != nil {
		return v1alpha1.Check{Area: p.area, Result: v1alpha1.CheckFailed, Message: fmt.Sprintf("%s: %.500s", p.subject, err), Mend: p.mend}
	}
	return v1alpha1.Check{Area: p.area, Result: v1alpha1.CheckOK, Message: p.subject + " " + p.works}
}

func (p inquiriesPart) coreProbes(s *server) []probe {
	return []probe{
		{"Keys", "The signing key", "can be read", "Restore the Secret from a backup; nothing is approved or applied until then.", func(ctx context.Context) error {
			_, err := s.keys.Public(ctx)
			return err
		}},
		// A new client, since the one in use remembers the provider's discovery document.
		{"OIDC", p.web.oidc.IssuerURL, "answers as the issuer and accepts the client",
			"Check --oidc-issuer-url, --oidc-client-id, --oidc-client-secret-file, and that the Pod can reach the provider.", oidc.New(p.web.oidc).Check},
	}
}

func (p inquiriesPart) slackProbes(s *server, policies []v1alpha1.ApprovalPolicy) []probe {
	if !s.slackEnabled {
		return []probe{{area: "Slack", subject: "The server runs without --slack-bot-token-file"}}
	}
	client := slack.NewClient(p.slack.url, p.slack.botToken)
	probes := []probe{
		{"Slack", "The bot token", "is accepted", "Check --slack-bot-token-file, and that the Pod can reach Slack.", client.CheckToken},
		{"Slack", "The sign-in client", "is not refused", "Copy --slack-client-id and --slack-client-secret-file from the app's Basic Information page.",
			tryClient(s.provers[v1alpha1.ChannelSlack], "invalid_code")},
	}
	if p.slack.appToken != "" {
		probes = append(probes, probe{"Slack", "The app-level token", "is accepted", "Give --slack-app-token-file a token with connections:write, and turn on Socket Mode.",
			func(ctx context.Context) error { return client.CheckAppToken(ctx, p.slack.appToken) }})
	}
	var channels []string
	for _, policy := range policies {
		if route := policy.Spec.Slack; route != nil && !slices.Contains(channels, route.Channel) {
			channels = append(channels, route.Channel)
			probes = append(probes, probe{"Slack", "Channel " + route.Channel, "can be read",
				"Invite the app to the channel, or correct spec.slack.channel of ApprovalPolicy " + policy.Name + ".",
				func(ctx context.Context) error { return client.CheckChannel(ctx, route.Channel) }})
		}
	}
	return probes
}

func githubProbes(s *server, policies []v1alpha1.ApprovalPolicy) []probe {
	if s.github == nil {
		return []probe{{area: "GitHub", subject: "The server runs without --github-app-id or --github-token-file"}}
	}
	probes := []probe{{"GitHub", "The App or token", "is accepted",
		"Check --github-token-file, or the App's id, installation id and key, and that the Pod can reach --github-url.", s.github.CheckCredentials}}
	if prover := s.provers[v1alpha1.ChannelGitHub]; prover != nil {
		probes = append(probes, probe{"GitHub", "The sign-in client", "is not refused", "Copy --github-client-id and --github-client-secret-file from the App's settings page.",
			tryClient(prover, "bad_verification_code")})
	}
	var repositories []string
	for _, policy := range policies {
		if route := policy.Spec.GitHub; route != nil && !slices.Contains(repositories, route.Repository) {
			repositories = append(repositories, route.Repository)
			probes = append(probes, probe{"GitHub", "Repository " + route.Repository, "can be read",
				"Give the App or token access to a repository with a first commit, or correct spec.github.repository of ApprovalPolicy " + policy.Name + ".",
				func(ctx context.Context) error { return s.github.CheckRepository(ctx, route.Repository) }})
		}
	}
	return probes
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
