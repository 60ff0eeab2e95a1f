package github

import (
	_ "embed"
	"html/template"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

//go:embed pages.html
var pagesHTML string

var (
	templates = template.Must(template.New("").Funcs(template.FuncMap{"linked": linked, "lines": lines}).Parse(pagesHTML))
	hidden    = regexp.MustCompile(`(?m)^<!-- .* -->\n*`)
	link      = regexp.MustCompile(`\[([^\[\]\n]+)\]\((https?://[^\s)]+)\)`)
)

// linked shows Markdown as its source, except that links work and HTML comments are hidden.
func linked(markdown string) template.HTML {
	text := template.HTMLEscapeString(hidden.ReplaceAllString(markdown, ""))
	return template.HTML(link.ReplaceAllString(text, `<a href="$2">$1</a>`))
}

type diffLine struct{ Class, Text string }

func lines(diff string) (result []diffLine) {
	for line := range strings.Lines(diff) {
		result = append(result, diffLine{Class: map[byte]string{'+': "added", '-': "removed"}[line[0]], Text: line})
	}
	return result
}

func (s *Server) pages() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/login/oauth/authorize", s.authorize)
	mux.HandleFunc("POST /login/oauth/access_token", s.accessToken)
	mux.HandleFunc("/{owner}/{name}/pull/{number}", s.pullPage)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		pulls, err := s.Pulls()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		render(w, "index", pulls)
	})
	return mux
}

func (s *Server) pullPage(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.PathValue("number"))
	pull, err := s.Pull(r.PathValue("owner")+"/"+r.PathValue("name"), number)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	if r.Method != http.MethodPost {
		render(w, "pull", pull)
		return
	}
	login, body := r.PostFormValue("user"), r.PostFormValue("body")
	switch action := r.PostFormValue("action"); action {
	case "comment":
		_, err = s.Comment(pull.Repository, number, login, body)
	case "close":
		err = s.ClosePull(pull.Repository, number)
	case "merge":
		_, err = s.Merge(pull.Repository, number, Squash)
	default:
		_, err = s.Review(pull.Repository, number, login, action, body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	http.Redirect(w, r, pull.URL, http.StatusSeeOther)
}

func render(w http.ResponseWriter, name string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates.ExecuteTemplate(w, name, data)
}
