package slack

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"
)

// Names for Fail besides the Web API's methods.
const (
	// Everything is every Web API method and every response URL.
	Everything = "*"
	// ResponseURL is every response URL.
	ResponseURL = "response_url"
)

// Fault is a way to fail. Set one of Error, Status, RetryAfter and Hang.
type Fault struct {
	// Error is sent with HTTP 200 and ok: false.
	Error string
	// Status is an HTTP status, sent with an HTML body. Status 200 sends ok: false without an error.
	Status int
	// RetryAfter is sent with HTTP 429.
	RetryAfter time.Duration
	// Hang holds the request until the caller gives up or Heal is called.
	Hang bool
	// AfterEffect lets the request take effect first, so that only its answer is lost.
	AfterEffect bool
	// Times is how many requests fail. With 0, all do until Heal is called.
	Times int
}

// Fail makes requests for a method, such as chat.postMessage, fail.
func (s *Server) Fail(method string, fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[method] = &fault
}

// Heal ends all faults.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.faults)
	s.touch()
}

// takeFault counts a request and returns its fault, if any. The caller holds the lock.
func (s *Server) takeFault(method string) *Fault {
	s.calls[method]++
	for _, name := range []string{method, Everything} {
		if fault := s.faults[name]; fault != nil {
			if fault.Times--; fault.Times == 0 {
				delete(s.faults, name)
			}
			return fault
		}
	}
	return nil
}

func (s *Server) serveFault(w http.ResponseWriter, r *http.Request, fault *Fault) {
	switch {
	case fault.Hang:
		_ = s.await(r.Context(), func() bool { return len(s.faults) == 0 }) // the answer is the same however the wait ends
		http.Error(w, "upstream timed out", http.StatusGatewayTimeout)
	case fault.RetryAfter > 0:
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(fault.RetryAfter.Seconds()))))
		writeJSON(w, http.StatusTooManyRequests, failure("ratelimited"))
	case fault.Status > http.StatusOK:
		http.Error(w, "<html><body>Server error</body></html>", fault.Status)
	default:
		writeJSON(w, http.StatusOK, failure(fault.Error))
	}
}

// overLimit returns the fault for a request beyond Slack's rate limit. Slack publishes floors and
// tolerates bursts of no stated size. The caller holds the lock.
func (s *Server) overLimit(method, channel string) *Fault {
	key, perMinute, burst := method, 100.0, 200
	switch method {
	case "chat.postMessage":
		key, perMinute, burst = method+" "+channel, 60, 20
	case "chat.update", "conversations.history", "conversations.replies":
		perMinute, burst = 50, 100
	}
	limiter := s.limiters[key]
	if limiter == nil {
		limiter = rate.NewLimiter(rate.Limit(perMinute/60*s.config.Speed), burst)
		s.limiters[key] = limiter
	}
	if limiter.Allow() {
		return nil
	}
	s.calls["ratelimited"]++
	return &Fault{RetryAfter: time.Duration(float64(time.Second) / float64(limiter.Limit()))}
}
