package links

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	// patience is how long a person waits for the provider's answer.
	patience = 10 * time.Second
	// refreshTimeout is how long a late answer is still taken, as it holds the only token that works.
	refreshTimeout = 25 * time.Second
	// lockTime outlasts a refresh, so a lock lapses only if its holder died.
	lockTime  = refreshTimeout + 10*time.Second
	lockPoll  = 40 * time.Millisecond
	keepRetry = 250 * time.Millisecond
	// lockWait outlasts the lock of a replica that died.
	lockWait = lockTime + patience
)

// refreshState serialises refreshes across replicas. A provider that sees a rotated token twice
// takes it for stolen, and ends the sign-in.
type refreshState struct {
	LockedUntil time.Time `json:"lockedUntil,omitzero"`
	// Started counts the refreshes, and Succeeded is the number of the last good one.
	Started   int64 `json:"started,omitempty"`
	Succeeded int64 `json:"succeeded,omitempty"`
	// Unanswered is set while the provider may have rotated the token in an answer that never arrived.
	Unanswered bool `json:"unanswered,omitempty"`
	// Spent is set once such a token has been refused. That says nothing of the person, so their links wait for their next sign-in.
	Spent bool `json:"spent,omitempty"`
}

var (
	errSpent = fmt.Errorf("%w: the provider's answer to a refresh was lost, so it takes a new sign-in", ErrNotLinked)
	errLate  = errors.New("the identity provider does not answer")
)

// current returns the identity as the provider described it at some time after p was read.
// Callers that wait at the same time share one refresh.
func (s *Store) current(ctx context.Context, p *stored[person]) (v1alpha1.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	arrived := p.value.Refresh.Started
	for p.value.RefreshToken != "" && p.value.Refresh.Succeeded <= arrived {
		if p.value.Refresh.Spent {
			return v1alpha1.Identity{}, errSpent
		}
		if !s.now().Before(p.value.Refresh.LockedUntil) {
			if who, err := s.awaitRefresh(ctx, p); !raced(err) {
				return who, err
			}
		}
		select {
		case <-ctx.Done():
			return v1alpha1.Identity{}, fmt.Errorf("waiting for another check of the groups of %s: %w", p.value.Identity.Username, ctx.Err())
		case <-time.After(wait.Jitter(lockPoll, 1)):
		}
		var err error
		if p, err = s.again(ctx, p); err != nil {
			return v1alpha1.Identity{}, err
		}
	}
	return p.value.Identity, nil
}

// again reads a sign-in anew. One that was revoked and then made again is not the same.
func (s *Store) again(ctx context.Context, p *stored[person]) (*stored[person], error) {
	latest, err := s.person(ctx, personKey(p.value.Identity))
	if err == nil && latest.meta.UID != p.meta.UID {
		return nil, ErrNotLinked
	}
	return latest, err
}

// awaitRefresh gives up on a slow provider, and leaves the refresh to finish by itself.
func (s *Store) awaitRefresh(ctx context.Context, p *stored[person]) (v1alpha1.Identity, error) {
	type answer struct {
		who v1alpha1.Identity
		err error
	}
	name, done := p.value.Identity.Username, make(chan answer, 1)
	go func() {
		who, err := s.refresh(ctx, p)
		done <- answer{who, err}
	}()
	select {
	case a := <-done:
		return a.who, a.err
	case <-time.After(patience):
		return v1alpha1.Identity{}, fmt.Errorf("checking the groups of %s: %w", name, errLate)
	}
}

// refresh takes the lock, asks the provider, and stores the answer.
func (s *Store) refresh(ctx context.Context, p *stored[person]) (v1alpha1.Identity, error) {
	// From here on the caller's leaving must not stop us: the lock would stay, or the rotated token be lost.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTime)
	defer cancel()
	doubtful := p.value.Refresh.Unanswered
	p.value.Refresh.Started++
	p.value.Refresh.Unanswered = true
	p.value.Refresh.LockedUntil = s.now().Add(lockTime)
	if err := p.save(ctx, s.Client); err != nil {
		return v1alpha1.Identity{}, err
	}

	asking, stop := context.WithTimeout(ctx, refreshTimeout)
	defer stop()
	last, number := Login{Identity: p.value.Identity, RefreshToken: p.value.RefreshToken}, p.value.Refresh.Started
	next, failure := s.Refresher.Refresh(asking, last)
	if errors.Is(failure, ErrRevoked) && doubtful && next.RefreshToken == "" {
		p.value.Refresh.LockedUntil, p.value.Refresh.Spent = time.Time{}, true
		return v1alpha1.Identity{}, cmp.Or(p.save(ctx, s.Client), errSpent)
	} else if errors.Is(failure, ErrRevoked) {
		// The delete is checked against the version, so a sign-in that came in between survives it.
		if err := p.remove(ctx, s.Client); err != nil {
			return v1alpha1.Identity{}, err
		}
		s.tidy(ctx, personKey(last.Identity))
		return v1alpha1.Identity{}, fmt.Errorf("%w: %w", ErrNotLinked, failure)
	}

	err := untilUnraced(func() error {
		if p.value.RefreshToken != last.RefreshToken {
			return nil // A new sign-in has replaced the token and lifted the lock.
		}
		p.value.refreshed(next, number, failure == nil, s.now())
		err := s.keep(ctx, p, p.value.RefreshToken != last.RefreshToken)
		if raced(err) {
			latest, err := s.again(ctx, p)
			if err != nil {
				return err
			}
			p = latest
		}
		return err
	})
	if _, refused := errors.AsType[*approvals.Refusal](failure); refused && err == nil {
		return v1alpha1.Identity{}, failure
	}
	if err := errors.Join(failure, err); err != nil {
		return v1alpha1.Identity{}, fmt.Errorf("checking the groups of %s: %w", last.Identity.Username, err)
	}
	return next.Identity, nil
}

// keep stores a refresh's result. A rotated token exists nowhere else, so that is tried for as long as the lock lasts.
func (s *Store) keep(ctx context.Context, p *stored[person], rotated bool) error {
	for {
		err := p.save(ctx, s.Client)
		if err == nil || raced(err) || !rotated {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(keepRetry):
		}
	}
}

func (p *person) refreshed(next Login, number int64, succeeded bool, now time.Time) {
	p.Refresh.LockedUntil = time.Time{}
	if next.RefreshToken != "" {
		p.RefreshToken = next.RefreshToken
	}
	if next.RefreshToken != "" || succeeded {
		p.Refresh.Unanswered, p.Refresh.Spent = false, false
	}
	if succeeded {
		p.Identity, p.CheckedAt, p.Refresh.Succeeded = next.Identity, now, number
	}
}
