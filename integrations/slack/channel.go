package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
)

// Channel keeps one card for each Proposal and Slack channel.
type Channel struct {
	Client *Client
	Site   Site

	lanes lanes
}

// Name returns Slack.
func (*Channel) Name() v1alpha1.Channel { return v1alpha1.ChannelSlack }

// Destinations returns the Slack channels of the covering policies. A part has none, as the cards of its whole list it.
func (*Channel) Destinations(p *v1alpha1.Proposal) []string {
	if p.Spec.PartOf != nil {
		return nil
	}
	return p.Status.Review.SlackChannels
}

// Sync posts or updates a Proposal's card, then tells its thread what is new.
func (c *Channel) Sync(ctx context.Context, proposal *v1alpha1.Proposal, patches []v1alpha1.Patch, last v1alpha1.Notification,
	save func(v1alpha1.Notification) error,
) (time.Duration, error) {
	p := shownIn(last.Destination, view.Of(proposal, patches...))
	d := &delivery{Channel: c, proposal: p, n: last, save: save, events: events(p, time.Now())}
	err := d.run(ctx)
	if later, ok := errors.AsType[*deferred](err); ok {
		return later.wait, err
	}
	if err != nil || !p.Open() || slices.Contains(d.n.Handled, reminderID) || !time.Now().Before(p.Review.ExpiresAt) {
		return 0, err
	}
	return max(time.Until(remindAt(p)), time.Second), nil
}

// delivery is one Sync of one card.
type delivery struct {
	*Channel

	proposal *view.Proposal
	events   []event
	n        v1alpha1.Notification
	save     func(v1alpha1.Notification) error
}

func (d *delivery) run(ctx context.Context) error {
	if d.n.ID == "" && d.n.Sending == "" && d.proposal.Deleted {
		return nil
	}
	// Slack posts to a channel's name, but updates only by its id.
	if !approvals.IsChannelID(d.n.Destination) {
		return errors.New("this is not a channel's id; set slack.channel in the ApprovalPolicy to an id such as C0123456")
	}
	if d.n.Sending == cardID {
		if err := d.recoverSend(ctx); err != nil {
			return err
		}
	}
	if err := d.showCard(ctx); err != nil || d.n.ID == "" || d.proposal.Deleted {
		return err
	}
	return d.tellThread(ctx)
}

// tellThread comes after the card, so that trouble with a reply never leaves the card behind.
func (d *delivery) tellThread(ctx context.Context) error {
	if err := d.recoverSend(ctx); err != nil {
		return err
	}
	for _, e := range d.events {
		if slices.Contains(d.n.Handled, e.id) {
			continue
		}
		options := []slack.MsgOption{slack.MsgOptionTS(d.n.ID)}
		if e.id == reminderID { // nobody follows the thread of a card that has been overlooked
			options = append(options, slack.MsgOptionBroadcast())
		}
		if d.Site.Member { // A notification shows a reply without its card.
			e.spans = append([]span{code(d.Site.Cluster), plain(" · ")}, e.spans...)
		}
		if err := d.post(ctx, e.id, func() message { return say(e.spans...) }, options...); err != nil {
			return err
		}
	}
	return nil
}

func (d *delivery) showCard(ctx context.Context) error {
	if d.n.ID != "" {
		err := d.update(ctx)
		if !hasCode(err, "message_not_found", "edit_window_closed", "cant_update_message") {
			return err
		}
		// A card that was deleted, or can no longer be edited, is posted again only for its buttons.
		if !d.proposal.NeedsChoice() {
			d.shown(d.card())
			return d.save(d.n)
		}
		d.n.ID, d.n.URL = "", ""
	}
	if d.proposal.Deleted {
		return nil
	}
	// A new card shows the present state, so nothing up to now is news for its thread.
	for _, e := range d.events {
		if !slices.Contains(d.n.Handled, e.id) {
			d.n.Handled = remember(d.n.Handled, e.id, d.events)
		}
	}
	return d.post(ctx, cardID, d.card)
}

func (d *delivery) card() message { return d.Site.card(d.proposal) }

func (d *delivery) update(ctx context.Context) error {
	card := d.card()
	if card.fingerprint() == d.n.Content && d.n.Digest == d.proposal.Digest {
		return nil
	}
	// Until the answer is saved, what the card shows is not known. Were the old fingerprint kept,
	// a return to the old state after a lost answer would never be drawn.
	err := d.call(ctx, "chat.update", func(app *installation) error {
		if d.n.Content != "" {
			d.n.Content = ""
			if err := d.save(d.n); err != nil {
				return err
			}
		}
		_, ts, _, err := app.UpdateMessageContext(ctx, d.n.Destination, d.n.ID, card.options()...)
		return check("chat.update", err, ts != "")
	})
	if err != nil {
		return err
	}
	d.shown(card)
	return d.save(d.n)
}

func (d *delivery) shown(card message) {
	d.n.Content, d.n.Digest = card.fingerprint(), d.proposal.Digest
}

// call makes a request in a lane.
func (d *delivery) call(ctx context.Context, lane string, request func(*installation) error) error {
	return d.lanes.do(lane, string(d.proposal.Ref.UID)+d.n.Destination, func() error {
		app, err := d.Client.installation(ctx)
		if err != nil {
			return err
		}
		return request(app)
	})
}

func (m message) options() []slack.MsgOption {
	return []slack.MsgOption{slack.MsgOptionText(m.Text, false), slack.MsgOptionBlocks(m.Blocks...), slack.MsgOptionParse(false)}
}

func (m message) fingerprint() string {
	encoded, err := json.Marshal(m)
	if err != nil { // the send will fail in the same way, and report it
		return fmt.Sprint(err)
	}
	return fingerprint(string(encoded))
}
