package slack

import (
	"encoding/json"
	"fmt"
	"html"
	"slices"
	"strings"
	"time"
)

// Message is a message in Slack's format, with the channel added.
type Message struct {
	Type     string          `json:"type"`
	Channel  string          `json:"channel"`
	TS       string          `json:"ts"`
	ThreadTS string          `json:"thread_ts,omitempty"`
	User     string          `json:"user,omitempty"`
	BotID    string          `json:"bot_id,omitempty"`
	AppID    string          `json:"app_id,omitempty"`
	Text     string          `json:"text"`
	Blocks   json.RawMessage `json:"blocks,omitempty"`
	Metadata *Metadata       `json:"metadata,omitempty"`
	Edited   *Edit           `json:"edited,omitempty"`

	nodes []node
	// former holds the buttons of earlier versions, newest first.
	former []Button
}

// Metadata is what an app attaches to a message.
type Metadata struct {
	EventType    string         `json:"event_type"`
	EventPayload map[string]any `json:"event_payload"`
}

// Edit says who last changed a message.
type Edit struct {
	User string `json:"user"`
	TS   string `json:"ts"`
}

// Button is a button on a message.
type Button struct {
	BlockID, ActionID, Label, Value string
}

// Buttons returns the message's buttons, in order.
func (m Message) Buttons() []Button {
	var buttons []Button
	for _, block := range m.nodes {
		walk([]node{block}, func(n node) {
			if n.Type == "button" {
				buttons = append(buttons, Button{BlockID: block.BlockID, ActionID: n.ActionID, Label: n.Text.Value, Value: n.Value})
			}
		})
	}
	return buttons
}

// Actions returns the action ids of the message's buttons, in order.
func (m Message) Actions() []string {
	var ids []string
	for _, button := range m.Buttons() {
		ids = append(ids, button.ActionID)
	}
	return ids
}

// Plain returns what a reader sees, without styles. A link reads "label (URL)".
func (m Message) Plain() string {
	if len(m.nodes) == 0 {
		return html.UnescapeString(m.Text)
	}
	var out strings.Builder
	walk(m.nodes, func(n node) {
		switch n.Type {
		case "text":
			out.WriteString(n.Text.Value)
		case "link":
			fmt.Fprintf(&out, "%s (%s)", n.Text.Value, n.URL)
		case "date":
			out.WriteString(n.Fallback)
		case "mrkdwn":
			out.WriteString("\n" + html.UnescapeString(n.Text.Value))
		case "plain_text":
			out.WriteString("\n" + n.Text.Value)
		case "rich_text_section", "rich_text_quote", "rich_text_preformatted":
			out.WriteString("\n")
		}
	})
	return strings.TrimSpace(out.String())
}

// Messages returns every message as it now stands, oldest first, thread replies included.
func (s *Server) Messages() []Message {
	return s.filter(func(*Message) bool { return true })
}

// Thread returns the replies to a message, oldest first.
func (s *Server) Thread(parent Message) []Message {
	return s.filter(func(m *Message) bool { return m.Channel == parent.Channel && m.ThreadTS == parent.TS })
}

// Subject returns the proposal that a card is of, as namespace/name, and its cluster if that is a member of a fleet.
// Any other message has neither.
func (m Message) Subject() (cluster, proposal string) {
	if m.BotID == BotID && m.ThreadTS == "" && m.Metadata != nil {
		cluster, _ = m.Metadata.EventPayload["cluster"].(string)
		proposal, _ = m.Metadata.EventPayload["proposal"].(string)
	}
	return cluster, proposal
}

// Cards returns the cards of a proposal, given as namespace/name, oldest first.
func (s *Server) Cards(proposal string) []Message { return s.CardsIn("", proposal) }

// CardsIn is Cards for a proposal of a fleet's member.
func (s *Server) CardsIn(cluster, proposal string) []Message {
	return s.filter(func(m *Message) bool { return m.isCardOf(cluster, proposal) })
}

// Card returns the newest card of a proposal, given as namespace/name.
func (s *Server) Card(proposal string) (Message, bool) { return s.CardIn("", proposal) }

// CardIn is Card for a proposal of a fleet's member.
func (s *Server) CardIn(cluster, proposal string) (Message, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.card(cluster, proposal)
}

// Add puts in a message of someone other than the app, and returns its timestamp.
func (s *Server) Add(m Message) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.Type, m.TS = "message", s.nextTS()
	s.messages = append(s.messages, &m)
	s.touch()
	return m.TS
}

// Delete removes a message and its thread, as a workspace admin can.
func (s *Server) Delete(message Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = slices.DeleteFunc(s.messages, func(m *Message) bool { return m.TS == message.TS || m.ThreadTS == message.TS })
	s.touch()
}

func (s *Server) filter(keep func(*Message) bool) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := []Message{}
	for _, m := range s.messages {
		if keep(m) {
			kept = append(kept, *m)
		}
	}
	return kept
}

func (m *Message) isCardOf(cluster, proposal string) bool {
	in, of := m.Subject()
	return of != "" && in == cluster && of == proposal
}

func (s *Server) card(cluster, proposal string) (Message, bool) {
	for _, m := range slices.Backward(s.messages) {
		if m.isCardOf(cluster, proposal) {
			return *m, true
		}
	}
	return Message{}, false
}

func (s *Server) find(channel, ts string) *Message {
	for _, m := range slices.Backward(s.messages) {
		if m.Channel == channel && m.TS == ts {
			return m
		}
	}
	return nil
}

// nextTS returns a timestamp that is later than all before it. They all have the same length, so
// they sort as strings.
func (s *Server) nextTS() string {
	now := time.Now().Truncate(time.Microsecond)
	if !now.After(s.lastTS) {
		now = s.lastTS.Add(time.Microsecond)
	}
	s.lastTS = now
	return fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/1000)
}
