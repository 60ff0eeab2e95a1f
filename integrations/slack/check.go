package slack

import (
	"context"
	"errors"
	"fmt"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/internal/secretfile"
)

// CheckToken asks Slack about the bot token, whatever it has answered before.
func (c *Client) CheckToken(ctx context.Context) error {
	app, err := c.installation(ctx)
	if err != nil {
		return err
	}
	_, err = app.AuthTestContext(ctx)
	return check("auth.test", err, true)
}

// CheckChannel reads from a channel, which takes membership. It posts nothing.
func (c *Client) CheckChannel(ctx context.Context, channel string) error {
	app, err := c.installation(ctx)
	if err != nil {
		return err
	}
	history, err := app.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{ChannelID: channel, Limit: 1})
	return check("conversations.history", err, err == nil && history.Ok)
}

// CheckAppToken asks for a Socket Mode address, and does not connect to it.
func (c *Client) CheckAppToken(ctx context.Context, appToken secretfile.File) error {
	token, err := appToken.Read()
	if err != nil {
		return fmt.Errorf("reading the Slack app-level token: %w", err)
	}
	_, address, err := slack.New("", append(c.options(), slack.OptionAppLevelToken(token))...).StartSocketModeContext(ctx)
	if hasCode(check("apps.connections.open", err, true), "invalid_auth") {
		return errors.New("the app-level token is not accepted by Slack")
	}
	return check("apps.connections.open", err, address != "")
}
