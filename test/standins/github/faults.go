package github

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Request is a request that the stand-in answered.
type Request struct {
	// Line is the method, a space, and the path with its query.
	Line   string
	Status int
}

type fault struct {
	pattern *regexp.Regexp
	status  int
	times   int
	served  bool
	release chan struct{}
}

// Fail answers with the status, and does nothing else, for the next requests whose Request.Line
// matches the regular expression. With negative times it goes on until Recover.
func (s *Server) Fail(pattern string, status, times int) {
	s.addFault(&fault{pattern: regexp.MustCompile(pattern), status: status, times: times})
}

// LoseAnswer carries out the next matching request, but answers 502.
func (s *Server) LoseAnswer(pattern string) { s.LoseAnswers(pattern, 1) }

// LoseAnswers does so several times or, with negative times, until Recover.
func (s *Server) LoseAnswers(pattern string, times int) {
	s.addFault(&fault{pattern: regexp.MustCompile(pattern), status: http.StatusBadGateway, times: times, served: true})
}

// Hang holds matching requests until release is called or their client gives up.
func (s *Server) Hang(pattern string) (release func()) {
	f := &fault{pattern: regexp.MustCompile(pattern), times: -1, release: make(chan struct{})}
	s.addFault(f)
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f.times = 0
		close(f.release)
	})
}

// Limit is a kind of rate limit.
type Limit int

// The ways in which GitHub announces a rate limit.
const (
	// Primary sends x-ratelimit-remaining: 0 and x-ratelimit-reset.
	Primary Limit = iota
	// Secondary sends retry-after.
	Secondary
	// SecondaryUntimed says so in the message alone.
	SecondaryUntimed
)

type rateLimit struct {
	kind   Limit
	status int
	until  time.Time
}

// RateLimit refuses API requests for a time. GitHub uses 403 and 429 for each kind.
func (s *Server) RateLimit(kind Limit, status int, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = rateLimit{kind: kind, status: status, until: time.Now().Add(wait)}
}

// Recover ends all failures and rate limits.
func (s *Server) Recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults, s.limit = nil, rateLimit{}
}

// Requests returns the answered requests whose Line matches the regular expression, in order.
func (s *Server) Requests(pattern string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !wanted.MatchString(r.Line) })
}

func (s *Server) addFault(f *fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, f)
}

func (s *Server) takeFault(line string) *fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if f.times != 0 && f.pattern.MatchString(line) {
			f.times--
			return f
		}
	}
	return nil
}

func (s *Server) withFaults(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// CGI refuses the chunked bodies in which Git pushes, and a hanging request notices that its
		// client has left only once the body is read.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil

		line, answer := r.Method+" "+r.URL.RequestURI(), httptest.NewRecorder()
		switch f := s.takeFault(line); {
		case f == nil:
			next(answer, r)
		case f.release != nil:
			select {
			case <-f.release:
				next(answer, r)
			case <-r.Context().Done():
				return
			case <-s.closed:
				return
			}
		default:
			if f.served {
				next(httptest.NewRecorder(), r)
			}
			writeJSON(answer, f.status, refuse(f.status, http.StatusText(f.status)))
		}
		s.mu.Lock()
		s.requests = append(s.requests, Request{Line: line, Status: answer.Code})
		s.mu.Unlock()
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
}

// check sets the rate-limit headers, and refuses while a limit lasts.
func (l rateLimit) check(header http.Header) error {
	header.Set("X-Ratelimit-Limit", "5000")
	header.Set("X-Ratelimit-Remaining", "4999")
	header.Set("X-Ratelimit-Reset", strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
	wait := time.Until(l.until)
	if wait <= 0 {
		return nil
	}
	switch l.kind {
	case Primary:
		header.Set("X-Ratelimit-Remaining", "0")
		header.Set("X-Ratelimit-Reset", strconv.FormatInt(l.until.Unix()+1, 10))
		return refuse(l.status, "API rate limit exceeded for installation.")
	case Secondary:
		header.Set("Retry-After", strconv.Itoa(int(wait.Seconds())+1))
	}
	return refuse(l.status, "You have exceeded a secondary rate limit.")
}
