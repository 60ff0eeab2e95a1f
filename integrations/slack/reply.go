package slack

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/slack-go/slack"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/countersign/countersign/approvals"
)

// result is what came of an interaction.
type result string

const (
	resultCounted  result = "counted"
	resultRefused  result = "refused"
	resultSignIn   result = "sign_in"
	resultDialog   result = "dialog"
	resultFailed   result = "failed"
	resultReplayed result = "replayed"
	resultUnsigned result = "bad_signature"
)

var clicks = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "countersign_slack_interactions_total",
	Help: "Clicks and dialog submissions from Slack, by what came of them.",
}, []string{"result"})

const (
	// replyTries stays within the five uses that a response URL allows.
	replyTries   = 3
	replyTimeout = time.Minute
)

// answer is what the person who clicked is told. An open dialog needs no words.
type answer struct {
	result result
	spans  []span
}

// conclude lets an error overrule the answer. The cause of a passing error goes to the log alone,
// because anyone in the channel can click.
func (in *Interactions) conclude(a answer, err error, userID string) answer {
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		return answer{resultRefused, []span{bold("Not counted. "), plain("%s", sentence(refusal.Message, 2000))}}
	} else if unconfirmed, ok := errors.AsType[*approvals.Unconfirmed](err); ok {
		heading := "Not counted. "
		if unconfirmed.Sent {
			heading = "Not confirmed. "
		}
		return answer{resultFailed, []span{bold(heading), plain("%s", sentence(unconfirmed.Message, 2000))}}
	} else if err != nil {
		in.Log.Error(err, "Cannot handle a click", "slackUser", userID)
		return answer{resultFailed, []span{
			bold("Countersign could not complete this. "), plain("Please try again, or use the "), link("review page", in.Site.ReviewURL), plain("."),
		}}
	}
	return a
}

// reply shows an answer to the person who clicked, and to nobody else.
func (in *Interactions) reply(ctx context.Context, userID string, c click, a answer) {
	clicks.WithLabelValues(string(a.result)).Inc()
	if len(a.spans) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	for try := 1; ; try++ {
		err := in.whisper(ctx, userID, c, a.spans)
		if err == nil {
			return
		}
		if try == replyTries || ctx.Err() != nil {
			in.Log.Error(err, "Cannot answer a click", "slackUser", userID, "result", a.result)
			return
		}
		pause := time.Duration(try) * time.Second
		if failed, ok := errors.AsType[*callError](err); ok {
			pause = max(pause, failed.retryAfter)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// whisper prefers the response URL, which needs no token and reaches people from other workspaces.
// That lapses after half an hour, which a dialog can outlast.
func (in *Interactions) whisper(ctx context.Context, userID string, c click, spans []span) error {
	m := say(spans...)
	if in.Client.owns(c.ResponseURL) && slack.PostWebhookCustomHTTPContext(ctx, c.ResponseURL, in.Client.http, &slack.WebhookMessage{
		Text: m.Text, Blocks: &slack.Blocks{BlockSet: m.Blocks}, ResponseType: slack.ResponseTypeEphemeral,
		ReplaceOriginal: false, UnfurlLinks: new(false), UnfurlMedia: new(false),
	}) == nil {
		return nil
	}
	app, err := in.Client.installation(ctx)
	if err != nil {
		return err
	}
	// This one lands at the foot of the channel, where it could be taken for the answer to another click.
	if request, err := parseButton(c.ActionID, c.Value); err == nil {
		m = say(append(slices.Clip(spans), plain(" This answers your click on "), code(subjectName(request)))...)
	}
	ts, err := app.PostEphemeralContext(ctx, c.Channel, userID, m.options()...)
	return check("chat.postEphemeral", err, ts != "")
}

func subjectName(request approvals.Request) string {
	if request.Patch != nil {
		return request.Patch.Name
	}
	return request.Proposal.Name
}
