package slack

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Click is a person pressing a button on a card.
type Click struct {
	// User is the account's name, such as approver1.
	User string
	// Cluster is the name of a fleet's member, or empty for the hub's own cluster.
	Cluster string
	// Proposal is namespace/name.
	Proposal string
	// Action is the button's action id: approve-and-keep, approve, approve-as-pr, reject, keep, extend-hold, pull-request, ignore-rule or revert.
	Action string
	// Index picks among several buttons with that action id, one for each patch.
	Index int
	// Reason is typed into the dialog, if one opens.
	Reason string
}

// Reply is the app's answer to a click, which only the person who clicked can see.
type Reply struct {
	// Text is the answer as plain text.
	Text string
	// SignInURL is the address of the answer's "Sign in" link, if it has one.
	SignInURL string
}

// click is what Slack remembers of a click: its trigger id, its response URL and its dialog.
type click struct {
	trigger   string
	user      User
	message   Message
	value     string
	at        time.Time
	ts        string
	responses int
	dialog    *dialog
}

// staleAfter is how long Click waits for a button to come back before it presses the old one.
const staleAfter = 3 * time.Second

// Click waits for the card and its button, presses it, completes any dialog, and waits for the
// reply. If the card had the button and has lost it, Click presses the old button, as a person
// does whose screen is behind.
func (s *Server) Click(ctx context.Context, c Click) (Reply, error) {
	var card Message
	var button Button
	var found bool
	look := func(stale bool) func() bool {
		return func() bool {
			card, _ = s.card(c.Cluster, c.Proposal)
			buttons := card.Buttons()
			if stale {
				buttons = append(buttons, card.former...)
			}
			buttons = slices.DeleteFunc(buttons, func(b Button) bool { return b.ActionID != c.Action })
			if found = c.Index < len(buttons); found {
				button = buttons[c.Index]
			}
			return found
		}
	}
	soon, cancel := context.WithTimeout(ctx, staleAfter)
	defer cancel()
	if s.await(soon, look(false)) != nil {
		if err := s.await(ctx, look(true)); err != nil {
			return Reply{}, fmt.Errorf("waiting for a card of %s with the button %s (it has %v): %w", c.Proposal, c.Action, card.Actions(), err)
		}
	}
	interaction, err := s.Interaction(c.User, card, button)
	if err != nil {
		return Reply{}, err
	}
	interaction.Reason = c.Reason
	return s.Send(ctx, interaction)
}

// Interaction is a click that has not been sent yet.
type Interaction struct {
	// Payload is what the app will get. A test may change it.
	Payload map[string]any
	// Reason is typed into the dialog, if one opens.
	Reason string

	click *click
}

// Interaction prepares a click on a button, whether or not the message has that button.
func (s *Server) Interaction(userName string, m Message, button Button) (Interaction, error) {
	user, ok := FindUser(userName)
	if !ok {
		return Interaction{}, fmt.Errorf("there is no Slack user %q", userName)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &click{trigger: rand.Text(), user: user, message: m, value: button.Value, at: time.Now(), ts: s.nextTS()}
	s.clicks[c.trigger] = c
	payload := basePayload("block_actions", user, TeamID)
	payload["trigger_id"] = c.trigger
	payload["response_url"] = s.URL + "/actions/" + c.trigger
	payload["container"] = object{"type": "message", "channel_id": m.Channel, "message_ts": m.TS, "is_ephemeral": false}
	payload["channel"] = object{"id": m.Channel, "name": "approvals"}
	payload["message"] = m
	payload["actions"] = []object{{
		"type": "button", "block_id": button.BlockID, "action_id": button.ActionID, "value": button.Value, "action_ts": c.ts,
	}}
	return Interaction{Payload: payload, click: c}, nil
}

func basePayload(kind string, user User, team string) object {
	return object{
		"type": kind, "api_app_id": AppID, "team": object{"id": team, "domain": "stand-in"}, "enterprise": nil,
		"user": object{"id": user.ID, "username": user.Name, "name": user.Name, "team_id": user.TeamID},
	}
}

// Send delivers an interaction, completes any dialog, and waits for the reply.
func (s *Server) Send(ctx context.Context, i Interaction) (Reply, error) {
	if err := s.Deliver(ctx, i.Payload); err != nil {
		return Reply{}, err
	}
	var reply *ephemeral
	var opened bool
	if err := s.await(ctx, func() bool {
		reply, opened = s.replyTo(i.click), i.click.dialog != nil
		return reply != nil || opened
	}); err != nil {
		return Reply{}, fmt.Errorf("waiting for the app to answer the click: %w", err)
	}
	if reply == nil {
		if err := s.submit(ctx, i.click, cmp.Or(i.Reason, "Not this change.")); err != nil {
			return Reply{}, err
		}
		if err := s.await(ctx, func() bool { reply = s.replyTo(i.click); return reply != nil }); err != nil {
			return Reply{}, fmt.Errorf("waiting for the app to answer the dialog: %w", err)
		}
	}
	answer := Reply{Text: reply.Plain()}
	walk(reply.nodes, func(n node) {
		if n.Type == "link" && strings.HasPrefix(n.Text.Value, "Sign in") {
			answer.SignInURL = n.URL
		}
	})
	return answer, nil
}

func (s *Server) replyTo(c *click) *ephemeral {
	for _, e := range s.ephemerals {
		if e.click == c || e.click == nil && e.to == c.user.ID && e.Channel == c.message.Channel && e.TS > c.ts && c.mayBeAnswered(e.Plain()) {
			return e
		}
	}
	return nil
}

// mayBeAnswered reads a loose message as a person would: one that names another card's subject is not for this click.
func (c *click) mayBeAnswered(text string) bool {
	_, subject, named := strings.Cut(text, "This answers your click on ")
	return !named || slices.Contains(strings.Split(c.value, "|"), subject)
}
