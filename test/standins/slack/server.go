// Package slack is a stand-in for one Slack workspace with Countersign's app installed: the Web
// API with its limits and errors, signed interactions, Socket Mode, Sign in with Slack, and a
// page that shows the channel.
package slack

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The workspace, the app and its credentials.
const (
	TeamID        = "T0STANDIN"
	AppID         = "A0STANDIN"
	BotID         = "B0STANDIN"
	BotUserID     = "U0COUNTERSIGN"
	BotToken      = "standin-bot-token"
	AppToken      = "standin-app-token"
	SigningSecret = "standin-signing-secret"
	ClientID      = "standin-slack-client"
	ClientSecret  = "standin-slack-client-secret"

	// Channel is the channel to name in policies. The app is also in every other channel whose id
	// starts with C, except ClosedChannel.
	Channel = "C0123456"
	// ClosedChannel is a channel to which the app has not been invited.
	ClosedChannel = "C0CLOSED"
)

// Config changes the stand-in's pace. The zero value behaves as Slack does.
type Config struct {
	// Speed multiplies every rate limit. The default is 1.
	Speed float64
	// Deadline is the time allowed for an acknowledgement, and the life of a trigger id. The default is 3 s.
	Deadline time.Duration
	// AnySignIn takes a sign-in that names no workspace or uses PKCE, as the released program's does.
	AnySignIn bool
}

// Server is a running stand-in.
type Server struct {
	// URL is the value for --slack-url, and the page that shows the channel.
	URL string

	config Config
	http   *httptest.Server
	key    func() (*rsa.PrivateKey, error)
	closed chan struct{}

	mu              sync.Mutex
	changed         chan struct{} // closed and replaced at each change
	version         int
	interactionsURL string
	lastTS          time.Time
	messages        []*Message
	ephemerals      []*ephemeral
	clicks          map[string]*click // by trigger id
	sockets         []*socket
	socketTurn      int
	codes           map[string]authorization
	faults          map[string]*Fault
	limiters        map[string]*rate.Limiter
	calls           map[string]int
	violations      []string
}

// New starts a stand-in on a free loopback port.
func New(config Config) *Server {
	config.Speed = cmp.Or(config.Speed, 1)
	config.Deadline = cmp.Or(config.Deadline, 3*time.Second)
	s := &Server{
		config:   config,
		key:      sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) }),
		closed:   make(chan struct{}),
		changed:  make(chan struct{}),
		clicks:   map[string]*click{},
		codes:    map[string]authorization{},
		faults:   map[string]*Fault{},
		limiters: map[string]*rate.Limiter{},
		calls:    map[string]int{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("POST /actions/{trigger}", s.serveResponseURL)
	mux.HandleFunc("GET /socket", s.serveSocket)
	mux.HandleFunc("/openid/connect/authorize", s.serveAuthorize)
	mux.HandleFunc("GET /openid/connect/keys", s.serveKeys)
	s.routePages(mux)
	s.http = httptest.NewUnstartedServer(mux)
	s.URL = "http://" + s.http.Listener.Addr().String()
	s.http.Start()
	return s
}

// Close stops the stand-in and releases the requests that it holds.
func (s *Server) Close() {
	close(s.closed)
	s.Disconnect()
	s.http.Close()
}

// SetInteractionsURL sets the app's request URL. While a Socket Mode connection is open, it is not used.
func (s *Server) SetInteractionsURL(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interactionsURL = url
}

// Calls counts the requests for a Web API method, answered or not.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// Violations lists what the app did that Slack would refuse or that would harm its users: invalid
// blocks, late acknowledgements, misused trigger ids and response URLs, mentions, unfurled links.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string(nil), s.violations...)
}

// touch wakes everything that waits for a change. The caller holds the lock.
func (s *Server) touch() {
	s.version++
	close(s.changed)
	s.changed = make(chan struct{})
}

// await calls done under the lock after each change, until it returns true.
func (s *Server) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		finished, changed := done(), s.changed
		s.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-s.closed:
			return http.ErrServerClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
