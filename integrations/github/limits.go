package github

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// untimedLimit is the wait that GitHub asks for when it names none.
const untimedLimit = time.Minute

// RateLimitError means that GitHub wants no requests for a while. Until then the Client sends none.
type RateLimitError struct {
	// Until is when requests may go on.
	Until time.Time
	wait  time.Duration
}

func (e *RateLimitError) Error() string {
	return "GitHub's rate limit is reached until " + e.Until.UTC().Format(time.RFC3339)
}

// RetryAfter returns how long to wait, counted from the refused call.
func (e *RateLimitError) RetryAfter() time.Duration { return e.wait }

// limiter obeys the primary and the secondary limit. go-github recognises neither in a 429.
type limiter struct {
	next  http.RoundTripper
	clock clock.PassiveClock

	mu    sync.Mutex
	until time.Time
}

func (l *limiter) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := l.hold(0); err != nil {
		return nil, err
	}
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	wait := l.wait(response)
	// With these headers go-github would keep a second account of the primary limit, with errors of its own.
	response.Header.Del("X-Ratelimit-Remaining")
	response.Header.Del("X-Ratelimit-Reset")
	if err := l.hold(wait); err != nil && refusedForRate(response) && wait > 0 {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

// hold extends the pause to at least the wait, and returns an error while there is one.
func (l *limiter) hold(wait time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock.Now()
	if until := now.Add(wait); wait > 0 && until.After(l.until) {
		l.until = until
	}
	if !now.Before(l.until) {
		return nil
	}
	return &RateLimitError{Until: l.until, wait: l.until.Sub(now)}
}

// wait returns the pause that a response asks for. The last request within the quota succeeds, and asks for one too.
func (l *limiter) wait(response *http.Response) time.Duration {
	refused := refusedForRate(response)
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); refused && err == nil {
		return max(time.Duration(seconds)*time.Second, time.Second)
	}
	if reset, err := strconv.ParseInt(response.Header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && response.Header.Get("X-Ratelimit-Remaining") == "0" {
		return max(time.Unix(reset, 0).Sub(l.clock.Now()), time.Second)
	}
	if !refused {
		return 0
	}
	// Only the message tells a secondary limit from a missing permission.
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	if response.StatusCode == http.StatusTooManyRequests || bytes.Contains(body, []byte("rate limit")) {
		return untimedLimit
	}
	return 0
}

// refusedForRate reports whether the status is one that either limit may use.
func refusedForRate(response *http.Response) bool {
	return response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusTooManyRequests
}
