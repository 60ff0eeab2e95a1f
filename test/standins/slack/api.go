package slack

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// object is a JSON object.
type object = map[string]any

func failure(code string) object { return object{"ok": false, "error": code} }

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}

// arguments reads a form or a JSON object. Structured values stay JSON, as they are in a form.
func arguments(r *http.Request) (url.Values, error) {
	if err := r.ParseForm(); err != nil || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") || r.ContentLength == 0 {
		return r.Form, err
	}
	var members map[string]json.RawMessage
	if err := json.NewDecoder(r.Body).Decode(&members); err != nil {
		return nil, err
	}
	for name, raw := range members {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		r.Form.Set(name, value)
	}
	return r.Form, nil
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	args, err := arguments(r)
	if err != nil {
		writeJSON(w, http.StatusOK, failure("invalid_form_data"))
		return
	}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		args.Set("token", token)
	}
	method := r.PathValue("method")
	var answer object
	s.mu.Lock()
	fault := s.takeFault(method)
	if fault == nil {
		fault = s.overLimit(method, args.Get("channel"))
	}
	if fault == nil || fault.AfterEffect {
		answer = s.call(method, args)
	}
	s.mu.Unlock()
	if fault != nil {
		s.serveFault(w, r, fault)
		return
	}
	writeJSON(w, http.StatusOK, answer)
}

func (s *Server) call(method string, args url.Values) object {
	token := args.Get("token")
	switch {
	case method == "openid.connect.token":
		return s.exchangeCode(args)
	case token == "":
		return failure("not_authed")
	case method == "apps.connections.open" && token == AppToken:
		return object{"ok": true, "url": "ws" + strings.TrimPrefix(s.URL, "http") + "/socket?ticket=" + socketTicket}
	case method == "apps.connections.open" || token != BotToken:
		return failure("invalid_auth")
	}
	switch method {
	case "auth.test":
		return object{"ok": true, "url": s.URL + "/", "team": "Stand-in", "team_id": TeamID, "user_id": BotUserID, "bot_id": BotID}
	case "bots.info":
		return object{"ok": true, "bot": object{"id": BotID, "app_id": AppID, "user_id": BotUserID, "name": "Countersign"}}
	case "users.info":
		if user, ok := FindUser(args.Get("user")); ok {
			return object{"ok": true, "user": user}
		}
		return failure("user_not_found")
	case "views.open":
		return s.openView(args)
	}
	return s.callInChannel(method, args)
}

func (s *Server) callInChannel(method string, args url.Values) object {
	handler := map[string]func(url.Values) object{
		"chat.postMessage":      s.postMessage,
		"chat.update":           s.updateMessage,
		"chat.postEphemeral":    s.postEphemeral,
		"conversations.history": s.history,
		"conversations.replies": s.history,
	}[method]
	switch channel := args.Get("channel"); {
	case handler == nil:
		return failure("unknown_method")
	case channel == ClosedChannel:
		return failure("not_in_channel")
	case !strings.HasPrefix(channel, "C"):
		return failure("channel_not_found")
	}
	return handler(args)
}

var eventType = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// compose reads a message's content, or returns Slack's refusal.
func (s *Server) compose(args url.Values) (*Message, object) {
	m := &Message{Type: "message", Channel: args.Get("channel"), User: BotUserID, BotID: BotID, AppID: AppID, Text: args.Get("text")}
	if args.Get("blocks") != "" {
		m.Blocks = json.RawMessage(args.Get("blocks"))
	}
	var err error
	switch m.nodes, err = parseBlocks(m.Blocks, 50); {
	case errors.Is(err, errTooLong):
		return nil, s.violate(err.Error(), "the message is too long")
	case err != nil:
		return nil, s.violate("invalid_blocks", err.Error())
	case m.Text == "" && len(m.nodes) == 0:
		return nil, s.violate("no_text", "the message is empty")
	case utf8.RuneCountInString(m.Text) > 4000:
		return nil, s.violate("msg_too_long", "text is over 4,000 characters")
	case m.mentions():
		s.violate("mention", m.Plain())
	}
	if raw := args.Get("metadata"); raw != "" {
		if json.Unmarshal([]byte(raw), &m.Metadata) != nil || m.Metadata == nil || !eventType.MatchString(m.Metadata.EventType) {
			m.Metadata = nil
			s.violate("invalid_metadata_format", "the metadata was dropped")
		}
	}
	return m, nil
}

func (s *Server) violate(code, detail string) object {
	s.violations = append(s.violations, code+": "+detail)
	return object{"ok": false, "error": code, "response_metadata": object{"messages": []string{detail}}}
}

func (s *Server) postMessage(args url.Values) object {
	m, refusal := s.compose(args)
	if refusal != nil {
		return refusal
	}
	if args.Get("unfurl_links") != "false" || args.Get("unfurl_media") != "false" {
		s.violate("unfurl", "Slack would fetch the links in the message")
	}
	// Slack posts a reply to a message that is gone in the channel itself.
	if s.find(m.Channel, args.Get("thread_ts")) != nil {
		m.ThreadTS = args.Get("thread_ts")
	}
	m.TS = s.nextTS()
	s.messages = append(s.messages, m)
	s.touch()
	return object{"ok": true, "channel": m.Channel, "ts": m.TS, "message": *m}
}

func (s *Server) updateMessage(args url.Values) object {
	stored := s.find(args.Get("channel"), args.Get("ts"))
	if stored == nil {
		return failure("message_not_found")
	}
	if stored.BotID != BotID {
		return failure("cant_update_message")
	}
	m, refusal := s.compose(args)
	if refusal != nil {
		return refusal
	}
	s.replace(stored, m)
	return object{"ok": true, "channel": stored.Channel, "ts": stored.TS, "text": stored.Text}
}

func (s *Server) replace(stored, with *Message) {
	former := stored.Buttons()
	for _, button := range stored.former {
		if !slices.Contains(former, button) {
			former = append(former, button)
		}
	}
	stored.former, stored.Text, stored.Blocks, stored.nodes = former, with.Text, with.Blocks, with.nodes
	stored.Metadata = cmp.Or(with.Metadata, stored.Metadata)
	stored.Edited = &Edit{User: BotUserID, TS: s.nextTS()}
	s.touch()
}

func (s *Server) postEphemeral(args url.Values) object {
	if _, ok := FindUser(args.Get("user")); !ok {
		return failure("user_not_in_channel")
	}
	m, refusal := s.compose(args)
	if refusal != nil {
		return refusal
	}
	s.whisper(m, args.Get("user"), nil)
	return object{"ok": true, "message_ts": m.TS}
}

// history lists a channel, newest first, or with the argument ts a thread, oldest first.
func (s *Server) history(args url.Values) object {
	thread := args.Get("ts")
	if thread != "" && s.find(args.Get("channel"), thread) == nil {
		return failure("thread_not_found")
	}
	listed := []Message{}
	for _, stored := range s.messages {
		if m := *stored; m.Channel == args.Get("channel") && (m.ThreadTS == thread || m.TS == thread) && m.TS > args.Get("oldest") {
			if m.Metadata != nil && args.Get("include_all_metadata") != "true" && args.Get("include_all_metadata") != "1" {
				m.Metadata = &Metadata{EventType: m.Metadata.EventType}
			}
			listed = append(listed, m)
		}
	}
	if thread == "" {
		slices.Reverse(listed)
	}
	if cursor := args.Get("cursor"); cursor != "" {
		start := slices.IndexFunc(listed, func(m Message) bool { return m.TS == cursor })
		if start < 0 {
			return failure("invalid_cursor")
		}
		listed = listed[start:]
	}
	limit, err := strconv.Atoi(cmp.Or(args.Get("limit"), "100"))
	if err != nil || limit < 1 || limit > 999 {
		return failure("invalid_arguments")
	}
	next := ""
	if len(listed) > limit {
		next, listed = listed[limit].TS, listed[:limit]
	}
	return object{"ok": true, "messages": listed, "has_more": next != "", "response_metadata": object{"next_cursor": next}}
}
