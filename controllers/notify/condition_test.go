package notify

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/countersign/countersign/api/v1alpha1"
)

// routed is a channel that goes where the policies say.
type routed struct {
	none

	name v1alpha1.Channel
}

func (r routed) Name() v1alpha1.Channel { return r.name }

func (r routed) Destinations(p *v1alpha1.Proposal) []string {
	if r.name == v1alpha1.ChannelSlack {
		return p.Status.Review.SlackChannels
	}
	return p.Status.Review.GitHubRepositories
}

func TestNotified(t *testing.T) {
	slack, github := routed{name: v1alpha1.ChannelSlack}, routed{name: v1alpha1.ChannelGitHub}
	both := v1alpha1.Review{SlackChannels: []string{"C1"}, GitHubRepositories: []string{"o/r"}}
	card := v1alpha1.Notification{Channel: slack.name, Destination: "C1", ID: "1.2"}
	pull := v1alpha1.Notification{Channel: github.name, Destination: "o/r", ID: "7"}
	failing := v1alpha1.Notification{Channel: github.name, Destination: "o/r", ID: "7", Error: "HTTP 502"}
	for name, test := range map[string]struct {
		review          v1alpha1.Review
		channels        []Channel
		stored          []v1alpha1.Notification
		reason, message string
	}{
		"both delivered":            {both, []Channel{slack, github}, []v1alpha1.Notification{card, pull}, ReasonDelivered, "Slack C1, GitHub o/r"},
		"one still to be sent":      {both, []Channel{slack, github}, []v1alpha1.Notification{card}, ReasonSending, "GitHub o/r"},
		"one failing":               {both, []Channel{slack, github}, []v1alpha1.Notification{card, failing}, ReasonDeliveryFailed, "GitHub o/r: HTTP 502"},
		"one without credentials":   {both, []Channel{slack}, []v1alpha1.Notification{card}, ReasonChannelNotConfigured, "to GitHub,"},
		"none with credentials":     {both, nil, nil, ReasonChannelNotConfigured, "Slack and GitHub"},
		"no route":                  {v1alpha1.Review{}, []Channel{slack}, nil, ReasonNoChannel, "No channel is configured"},
		"a failing route taken out": {v1alpha1.Review{SlackChannels: []string{"C1"}}, []Channel{slack, github}, []v1alpha1.Notification{card, failing}, ReasonDelivered, "Slack C1."},
	} {
		t.Run(name, func(t *testing.T) {
			got := notified(&v1alpha1.Proposal{Status: v1alpha1.ProposalStatus{Review: &test.review, Notifications: test.stored}}, test.channels)
			if got.Reason != test.reason || !strings.Contains(got.Message, test.message) || (got.Status == "True") != (test.reason == ReasonDelivered) {
				t.Errorf("got %+v, want reason %s and %q in the message", got, test.reason, test.message)
			}
		})
	}
}

func TestDescribeBoundsAnError(t *testing.T) {
	got := describe(errors.New("x" + strings.Repeat("é", 5000)))
	if len(got) > maxError+len("…") || !utf8.ValidString(got) {
		t.Errorf("got %d bytes, valid UTF-8: %t", len(got), utf8.ValidString(got))
	}
}
