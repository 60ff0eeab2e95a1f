// Package gitlab stands in for GitLab: Git over HTTP, and the parts of the REST API for branches, merge requests and
// their notes. It has nested groups, pages, quick actions, and the fields that a new merge request lacks.
package gitlab

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// environment keeps the developer's own Git settings out.
var environment = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH"),
	"GIT_AUTHOR_NAME=Stand-in", "GIT_AUTHOR_EMAIL=standin@example.com", "GIT_COMMITTER_NAME=Stand-in", "GIT_COMMITTER_EMAIL=standin@example.com",
}

// Server is a running stand-in. All its projects are private.
type Server struct {
	URL, Token string

	http      *httptest.Server
	git, root string

	mu       sync.Mutex
	lastID   int
	projects map[string]*project
}

type project struct {
	id       int
	path     string
	requests []*MergeRequest
}

// New starts a stand-in on a free loopback port, with its repositories in a folder.
func New(dir string) (*Server, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("the GitLab stand-in needs git: %w", err)
	}
	s := &Server{Token: "glpat-" + rand.Text(), git: git, root: dir, lastID: 1000, projects: map[string]*project{}}
	mux := s.api()
	mux.HandleFunc("/", s.serveGit)
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	return s, nil
}

// Close stops the stand-in.
func (s *Server) Close() { s.http.Close() }

// CreateProject creates an empty project at a path such as group/subgroup/name.
func (s *Server) CreateProject(path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.projects[path] = &project{id: s.nextID(), path: path}
	_, err := s.run(s.projects[path], "init", "--quiet", "--bare", "--template=", "--initial-branch=main", filepath.Join(s.root, path+".git"))
	return err
}

func (s *Server) nextID() int {
	s.lastID++
	return s.lastID
}

func (s *Server) run(p *project, args ...string) (string, error) {
	cmd := exec.Command(s.git, args...)
	cmd.Env = append([]string{"GIT_DIR=" + filepath.Join(s.root, p.path+".git")}, environment...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// tip is empty if there is no such branch.
func (s *Server) tip(p *project, branch string) string {
	sha, _ := s.run(p, "rev-parse", "--verify", "refs/heads/"+branch)
	return sha
}

func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	if username, password, _ := r.BasicAuth(); username == "" || password != s.Token {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitLab"`)
		http.Error(w, "HTTP Basic: Access denied.", http.StatusUnauthorized)
		return
	}
	// CGI refuses the chunked bodies in which Git pushes.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	backend := append([]string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=bot"}, environment...)
	(&cgi.Handler{Path: s.git, Args: []string{"http-backend"}, Dir: s.root, Env: backend}).ServeHTTP(w, r)
}
