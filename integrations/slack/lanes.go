package slack

import (
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// outagePause is the rest after a failure for which Slack named none.
	outagePause = time.Second
	// spread, times the number of waiters, is the span over which their next tries are scattered.
	// So the rate of tries stays the same, however long the backlog.
	spread    = 50 * time.Millisecond
	maxSpread = 30 * time.Second
	// probeWait is the least wait, for those who come while a probe is under way.
	probeWait = 500 * time.Millisecond
)

// lanes keeps requests away from Slack while it asks for a pause or is down. A lane is what Slack
// limits as one: a method, and for posts a channel. Nothing ever blocks in a closed lane, so a
// backlog of posts leaves the reconciler's workers free to update cards.
type lanes struct {
	mu    sync.Mutex
	state map[string]*lane
}

type lane struct {
	// cause is why the lane is closed. After until, one request may probe it.
	cause   *callError
	until   time.Time
	probing bool
	// waiters holds when each caller was last turned away.
	waiters map[string]time.Time
}

// deferred is an error that says when to come back.
type deferred struct {
	error

	wait time.Duration
}

func (d *deferred) Unwrap() error { return d.error }

// do runs request if the lane is open. If it is closed, or closes, the error is a *deferred.
func (l *lanes) do(name, caller string, request func() error) error {
	current, err := l.enter(name, caller)
	if err != nil {
		return err
	}
	err = request()

	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	current.probing = false
	if failed, ok := errors.AsType[*callError](err); ok && (failed.outage || failed.retryAfter > 0) {
		until := now.Add(failed.retryAfter)
		if failed.outage {
			until = now.Add(outagePause)
		}
		if until.After(current.until) {
			current.cause, current.until = failed, until
		}
		return current.turnAway(caller, now)
	}
	if !now.Before(current.until) {
		current.cause = nil
	}
	delete(current.waiters, caller)
	return err
}

func (l *lanes) enter(name, caller string) (*lane, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == nil {
		l.state = map[string]*lane{}
	}
	if l.state[name] == nil {
		l.state[name] = &lane{waiters: map[string]time.Time{}}
	}
	current, now := l.state[name], time.Now()
	if current.cause == nil {
		return current, nil
	}
	if current.probing || now.Before(current.until) {
		return nil, current.turnAway(caller, now)
	}
	current.probing = true
	maps.DeleteFunc(current.waiters, func(_ string, seen time.Time) bool { return now.Sub(seen) > 2*maxSpread })
	return current, nil
}

func (l *lane) turnAway(caller string, now time.Time) error {
	l.waiters[caller] = now
	scatter := rand.N(min(time.Duration(len(l.waiters))*spread, maxSpread))
	return &deferred{error: l.cause, wait: max(l.until.Sub(now), probeWait) + scatter}
}
