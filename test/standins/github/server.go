package github

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// The App that the stand-in knows. AppKey returns its private key.
const (
	AppID          = 4242
	InstallationID = 77
)

// self is the account behind Token and the App, and the author of every pull request.
const self = "countersign[bot]"

// Server is a running stand-in.
type Server struct {
	// URL is the base of the pages, of Git, and of the API under /api/v3.
	URL string
	// Token is an access token with every right.
	Token string
	// WebhookSecret signs deliveries.
	WebhookSecret string
	// ClientID and ClientSecret identify the OAuth client.
	ClientID, ClientSecret string

	http       *httptest.Server
	git, root  string
	closed     chan struct{}
	deliveries sync.WaitGroup

	mu            sync.Mutex
	lastID        int64
	actor         string
	users         map[string]User
	repositories  map[string]*repository
	installations map[string]time.Time // token -> expiry
	verified      map[string]bool      // commit -> signed by GitHub
	codes         map[string]authorization
	userTokens    map[string]User
	webhookURL    string
	commentLag    time.Duration
	faults        []*fault
	limit         rateLimit
	requests      []Request
	credentials   []Credential
}

// User is an account. Any login is accepted; one that ends in [bot] is an App's.
type User struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
	Type  string `json:"type"`
}

// New starts a stand-in without repositories on a free loopback port.
func New() (*Server, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("the GitHub stand-in needs git: %w", err)
	}
	root, err := os.MkdirTemp("", "github-standin-")
	if err != nil {
		return nil, err
	}
	s := &Server{
		Token: "ghp_" + rand.Text(), WebhookSecret: rand.Text(), ClientID: "Iv1.standin", ClientSecret: rand.Text(),
		git: git, root: root, closed: make(chan struct{}), lastID: 1000, actor: self,
		users: map[string]User{}, repositories: map[string]*repository{}, installations: map[string]time.Time{},
		verified: map[string]bool{}, codes: map[string]authorization{}, userTokens: map[string]User{},
	}
	api, pages := s.api(), s.pages()
	s.http = httptest.NewServer(s.withFaults(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/api/v3/"):
			api.ServeHTTP(w, r)
		case r.URL.Path == "/api/graphql" && r.Method == http.MethodPost:
			s.serveGraphQL(w, r)
		case gitPath.MatchString(r.URL.Path):
			s.serveGit(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	}))
	s.URL = s.http.URL
	return s, nil
}

// Close stops the stand-in and deletes its repositories.
func (s *Server) Close() {
	close(s.closed)
	s.http.Close()
	s.deliveries.Wait()
	_ = os.RemoveAll(s.root)
}

// ActAs puts another account behind Token and the App. Pull requests keep their author.
func (s *Server) ActAs(login string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.actor = login
}

// User returns the account with this login.
func (s *Server) User(login string) User {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.user(login)
}

func (s *Server) user(login string) User {
	user, known := s.users[login]
	if !known {
		user = User{ID: s.nextID(), Login: login, Type: "User"}
		if strings.HasSuffix(login, "[bot]") {
			user.Type = "Bot"
		}
		s.users[login] = user
	}
	return user
}

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// now has GitHub's precision.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
