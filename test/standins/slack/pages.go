package slack

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"html/template"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed pages
var pageFiles embed.FS

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"mrkdwn": mrkdwn, "classes": classes, "clock": clock,
}).ParseFS(pageFiles, "pages/*.html"))

const viewerCookie = "standin_slack_user"

func (s *Server) routePages(mux *http.ServeMux) {
	channel := func(w http.ResponseWriter, r *http.Request) {
		render(w, "channel", object{"Users": people(), "Viewer": viewer(r)})
	}
	mux.HandleFunc("GET /{$}", channel)
	mux.HandleFunc("GET /archives/", channel)
	mux.Handle("GET /pages/", http.FileServerFS(pageFiles))
	mux.HandleFunc("GET /ui/messages", s.serveMessages)
	mux.HandleFunc("POST /ui/press", s.servePress)
	mux.HandleFunc("POST /ui/dialog", s.serveDialog)
}

func render(w http.ResponseWriter, name string, data object) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if err := pages.ExecuteTemplate(w, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// viewer is the account chosen in the page's user picker.
func viewer(r *http.Request) User {
	if cookie, err := r.Cookie(viewerCookie); err == nil {
		if user, ok := FindUser(cookie.Value); ok {
			return user
		}
	}
	return Users()[0]
}

// shown is a message on the page.
type shown struct {
	TS, Text  string
	Nodes     []node
	Ephemeral bool
	Replies   []*shown
}

// serveMessages answers once the workspace differs from the version that the page has.
func (s *Server) serveMessages(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Second)
	defer cancel()
	if s.await(ctx, func() bool { return strconv.Itoa(s.version) != r.FormValue("version") }) != nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	version, data := s.view(viewer(r))
	w.Header().Set("Version", strconv.Itoa(version))
	render(w, "messages", data)
}

func (s *Server) view(user User) (version int, data object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []*shown
	byTS := map[string]*shown{}
	for _, m := range s.messages {
		byTS[m.TS] = &shown{TS: m.TS, Text: m.Text, Nodes: m.nodes}
		if parent := byTS[m.ThreadTS]; parent != nil {
			parent.Replies = append(parent.Replies, byTS[m.TS])
		} else {
			list = append(list, byTS[m.TS])
		}
	}
	for _, e := range s.ephemerals {
		if e.to == user.ID {
			list = append(list, &shown{TS: e.TS, Text: e.Text, Nodes: e.nodes, Ephemeral: true})
		}
	}
	slices.SortFunc(list, func(a, b *shown) int { return cmp.Compare(a.TS, b.TS) })
	data = object{"Messages": list}
	for _, c := range s.clicks {
		if d := c.dialog; d != nil && !d.closed && c.user == user {
			data["Dialog"] = object{"Trigger": c.trigger, "Title": d.Title.Value, "Submit": d.Submit.Value, "Nodes": d.nodes}
		}
	}
	return s.version, data
}

func (s *Server) servePress(w http.ResponseWriter, r *http.Request) {
	for _, m := range s.filter(func(m *Message) bool { return m.TS == r.FormValue("ts") }) {
		button := Button{BlockID: r.FormValue("block"), ActionID: r.FormValue("action"), Value: r.FormValue("value")}
		interaction, err := s.Interaction(viewer(r).Name, m, button)
		if err == nil {
			err = s.Deliver(r.Context(), interaction.Payload)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	}
}

func (s *Server) serveDialog(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	c := s.clicks[r.FormValue("trigger")]
	open := c != nil && c.dialog != nil && !c.dialog.closed
	if open {
		c.dialog.closed = true
		s.touch()
	}
	s.mu.Unlock()
	if open && r.FormValue("choice") == "submit" {
		if err := s.submit(r.Context(), c, r.FormValue("typed")); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	}
}

var (
	mrkdwnLink = regexp.MustCompile(`&lt;(https?://[^|\s]+)\|(.*?)&gt;`)
	mrkdwnBold = regexp.MustCompile(`\*([^*\n]+)\*`)
)

// mrkdwn renders links and bold text. Slack's escapes are HTML's, so they are kept as they are.
func mrkdwn(source string) template.HTML {
	out := strings.NewReplacer("<", "&lt;", ">", "&gt;", `"`, "&quot;", "&lt;", "&#60;", "&gt;", "&#62;").Replace(source)
	out = mrkdwnLink.ReplaceAllString(out, `<a href="$1" target="_blank">$2</a>`)
	return template.HTML(mrkdwnBold.ReplaceAllString(out, "<b>$1</b>"))
}

// classes turns a button's style, or a rich text element's, into CSS classes.
func classes(style json.RawMessage) string {
	var name string
	if json.Unmarshal(style, &name) == nil {
		return name
	}
	var flags map[string]bool
	_ = json.Unmarshal(style, &flags) // no style, no class
	var names []string
	for flag, set := range flags {
		if set {
			names = append(names, flag)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func clock(ts string) string {
	seconds, _ := strconv.ParseFloat(ts, 64) // the stand-in made it
	return time.Unix(int64(seconds), 0).Format("3:04 PM")
}
