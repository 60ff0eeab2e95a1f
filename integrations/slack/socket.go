package slack

import (
	"context"
	"fmt"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
	"k8s.io/apimachinery/pkg/util/wait"
)

// redial is the pause after Slack has refused the token. The library itself reconnects after all else.
const redial = 10 * time.Second

// listen takes interactions through Socket Mode until ctx ends.
func (in *Interactions) listen(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := in.connect(ctx); ctx.Err() == nil {
			in.Log.Error(err, "Slack refused the Socket Mode connection; check the app-level token")
		}
	}, redial)
}

func (in *Interactions) connect(ctx context.Context) error {
	token, err := in.AppToken.Read()
	if err != nil {
		return fmt.Errorf("reading the Slack app-level token: %w", err)
	}
	socket := socketmode.New(slack.New("", append(in.Client.options(), slack.OptionAppLevelToken(token))...))
	ended := make(chan error, 1)
	go func() { ended <- socket.RunContext(ctx) }()
	for {
		select {
		case err := <-ended:
			return err
		case e := <-socket.Events:
			switch data := e.Data.(type) {
			case *slack.ConnectionErrorEvent:
				in.Log.Error(data.ErrorObj, "Cannot connect to Slack", "retryIn", data.Backoff)
			case slack.InteractionCallback:
				// Envelopes are not signed: the connection, which we opened with our token, vouches for them.
				if err := socket.AckCtx(ctx, e.Request.EnvelopeID, nil); err == nil {
					in.accept(ctx, &data)
				}
			}
		}
	}
}
