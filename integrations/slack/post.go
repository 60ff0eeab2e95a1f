package slack

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/slack-go/slack"
)

// Slack has no idempotency key. So a post is first noted in Notification.Sending and carries its
// id as metadata; if its answer is lost, the history says whether it arrived.

const (
	cardID = "card"
	// metadataType has no dot, which would make Slack drop the metadata.
	metadataType = "countersign_proposal"

	historyPage = 200
	// clockSkew is how far the API server's clock may be ahead of Slack's.
	clockSkew = 10 * time.Minute
)

// post sends the card or an event. draw is called only once the lane is known to be open.
func (d *delivery) post(ctx context.Context, id string, draw func() message, extra ...slack.MsgOption) error {
	return d.call(ctx, "chat.postMessage "+d.n.Destination, func(app *installation) error {
		d.n.Sending = id
		if err := d.save(d.n); err != nil {
			return err
		}
		content := draw()
		metadata := slack.SlackMetadata{EventType: metadataType, EventPayload: map[string]any{
			"proposal": d.proposal.Ref.Key().String(), "uid": string(d.proposal.Ref.UID), "id": id,
		}}
		if d.Site.Member {
			metadata.EventPayload["cluster"] = d.Site.Cluster
		}
		_, ts, err := app.PostMessageContext(ctx, d.n.Destination, slices.Concat(content.options(), extra, []slack.MsgOption{
			slack.MsgOptionMetadata(metadata), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
		})...)
		err = check("chat.postMessage", err, ts != "")
		if failed, ok := errors.AsType[*callError](err); ok && failed.outage {
			return err
		}
		if err == nil && id == cardID {
			d.shown(content)
		}
		return errors.Join(err, d.finishSend(app, ts))
	})
}

// finishSend records the timestamp of the message that was being sent, which is empty if it did not arrive.
func (d *delivery) finishSend(app *installation, ts string) error {
	switch {
	case ts == "":
	case d.n.Sending == cardID:
		d.n.ID, d.n.URL = ts, app.permalink(d.n.Destination, ts)
	default:
		d.n.Handled = remember(d.n.Handled, d.n.Sending, d.events)
	}
	d.n.Sending = ""
	return d.save(d.n)
}

// recoverSend settles a send whose answer was lost.
func (d *delivery) recoverSend(ctx context.Context) error {
	if d.n.Sending == "" {
		return nil
	}
	return d.call(ctx, "conversations", func(app *installation) error {
		for cursor := ""; ; {
			messages, next, err := d.page(ctx, app, cursor)
			if err != nil && !hasCode(err, "thread_not_found") {
				return err
			}
			// Anyone's app can copy our metadata, so only our own bot's messages count.
			i := slices.IndexFunc(messages, func(m slack.Message) bool {
				payload := m.Metadata.EventPayload
				// A member could give its Proposal the UID of another cluster's.
				cluster, named := payload["cluster"]
				return named == d.Site.Member && (!named || cluster == d.Site.Cluster) &&
					m.BotID == app.botID && m.Metadata.EventType == metadataType && payload["uid"] == string(d.proposal.Ref.UID) && payload["id"] == d.n.Sending
			})
			if i >= 0 {
				return d.finishSend(app, messages[i].Timestamp)
			}
			if cursor = next; cursor == "" {
				return d.finishSend(app, "")
			}
		}
	})
}

// page reads the channel since the Proposal was made, or the card's thread.
func (d *delivery) page(ctx context.Context, app *installation, cursor string) (messages []slack.Message, next string, err error) {
	if d.n.Sending != cardID {
		messages, _, next, err = app.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{
			ChannelID: d.n.Destination, Timestamp: d.n.ID, Cursor: cursor, Limit: historyPage, IncludeAllMetadata: true,
		})
		return messages, next, check("conversations.replies", err, len(messages) > 0)
	}
	history, err := app.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{
		ChannelID: d.n.Destination, Cursor: cursor, Limit: historyPage, IncludeAllMetadata: true,
		Oldest: strconv.FormatInt(d.proposal.CreatedAt.Add(-clockSkew).Unix(), 10),
	})
	if err := check("conversations.history", err, err == nil && history.Ok); err != nil {
		return nil, "", err
	}
	return history.Messages, history.ResponseMetaData.NextCursor, nil
}
