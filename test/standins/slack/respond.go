package slack

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// ephemeral is a message that one person sees.
type ephemeral struct {
	Message

	to    string
	click *click // nil if it came through chat.postEphemeral
}

// Ephemerals returns the messages that only the named user can see, oldest first.
func (s *Server) Ephemerals(userName string) []Message {
	user, _ := FindUser(userName)
	s.mu.Lock()
	defer s.mu.Unlock()
	var messages []Message
	for _, e := range s.ephemerals {
		if e.to == user.ID {
			messages = append(messages, e.Message)
		}
	}
	return messages
}

func (s *Server) whisper(m *Message, userID string, c *click) {
	m.TS = s.nextTS()
	s.ephemerals = append(s.ephemerals, &ephemeral{Message: *m, to: userID, click: c})
	s.touch()
}

func (s *Server) serveResponseURL(w http.ResponseWriter, r *http.Request) {
	args, err := arguments(r)
	if err != nil {
		writeJSON(w, http.StatusBadRequest, failure("invalid_payload"))
		return
	}
	var refusal object
	s.mu.Lock()
	fault := s.takeFault(ResponseURL)
	if fault == nil || fault.AfterEffect {
		refusal = s.respond(s.clicks[r.PathValue("trigger")], args)
	}
	s.mu.Unlock()
	switch {
	case fault != nil:
		s.serveFault(w, r, fault)
	case refusal != nil:
		writeJSON(w, http.StatusNotFound, refusal)
	default:
		writeJSON(w, http.StatusOK, object{"ok": true})
	}
}

func (s *Server) respond(c *click, args url.Values) (refusal object) {
	switch {
	case c == nil || time.Since(c.at) > 30*time.Minute:
		return failure("expired_url")
	case c.responses == 5:
		return s.violate("used_url", "a response URL was used more than five times")
	}
	c.responses++
	args.Set("channel", c.message.Channel)
	m, refusal := s.compose(args)
	switch stored := s.find(c.message.Channel, c.message.TS); {
	case refusal != nil:
		return refusal
	case args.Get("replace_original") != "false" && stored != nil:
		s.violate("replace_original", "a reply overwrote the card")
		s.replace(stored, m)
	case args.Get("response_type") == "in_channel":
		m.TS = s.nextTS()
		s.messages = append(s.messages, m)
		s.touch()
	default:
		s.whisper(m, c.user.ID, c)
	}
	return nil
}

// dialog is a modal view.
type dialog struct {
	Type            string          `json:"type"`
	CallbackID      string          `json:"callback_id"`
	PrivateMetadata string          `json:"private_metadata"`
	Title           text            `json:"title"`
	Submit          text            `json:"submit"`
	Close           text            `json:"close"`
	Blocks          json.RawMessage `json:"blocks"`

	nodes  []node
	closed bool
}

func (s *Server) openView(args url.Values) object {
	c := s.clicks[args.Get("trigger_id")]
	switch {
	case c == nil:
		return s.violate("invalid_trigger_id", "no click has this trigger id")
	case c.dialog != nil:
		return s.violate("exchanged_trigger_id", "a trigger id was used twice")
	case time.Since(c.at) > s.config.Deadline:
		return s.violate("expired_trigger_id", "a trigger id was used too late")
	}
	d := &dialog{}
	err := json.Unmarshal([]byte(args.Get("view")), d)
	if err == nil {
		d.nodes, err = parseBlocks(d.Blocks, 100)
	}
	if err := errors.Join(err, within("view", len(args.Get("view")), 1, 250_000),
		within("title", d.Title.length(), 1, 24), within("submit", d.Submit.length(), 1, 24), within("close", d.Close.length(), 0, 24),
		within("callback_id", len(d.CallbackID), 0, 255), within("private_metadata", len(d.PrivateMetadata), 0, 3000)); err != nil {
		return s.violate("invalid_arguments", err.Error())
	}
	c.dialog = d
	s.touch()
	return object{"ok": true, "view": object{"id": "V" + c.trigger}}
}

// submit types the same text into each input of a click's dialog, and submits it.
func (s *Server) submit(ctx context.Context, c *click, typed string) error {
	s.mu.Lock()
	d := c.dialog
	d.closed = true
	s.touch()
	s.mu.Unlock()

	values := object{}
	for _, block := range d.nodes {
		if block.Type != "input" || block.Element == nil {
			continue
		}
		value := []rune(typed)
		if limit := block.Element.MaxLength; limit > 0 && len(value) > limit {
			value = value[:limit]
		}
		values[block.BlockID] = object{block.Element.ActionID: object{"type": block.Element.Type, "value": string(value)}}
	}
	// On a submission, team is the submitter's workspace and not the app's.
	payload := basePayload("view_submission", c.user, c.user.TeamID)
	payload["trigger_id"] = c.trigger + ".submit"
	payload["view"] = object{
		"id": "V" + c.trigger, "type": d.Type, "callback_id": d.CallbackID, "private_metadata": d.PrivateMetadata,
		"app_id": AppID, "app_installed_team_id": TeamID, "state": object{"values": values},
	}
	return s.Deliver(ctx, payload)
}
