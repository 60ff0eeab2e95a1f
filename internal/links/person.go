package links

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

const (
	// maxSessions bounds a person's Secret. The oldest session gives way.
	maxSessions = 20
	// viewAge is how old the groups may be that decide what a page shows.
	viewAge = time.Minute
)

// person is someone's latest sign-in.
type person struct {
	Identity     v1alpha1.Identity `json:"identity"`
	RefreshToken string            `json:"refreshToken,omitempty"`
	ExpiresAt    time.Time         `json:"expiresAt"`
	// CheckedAt is when the provider last vouched for the identity.
	CheckedAt time.Time     `json:"checkedAt"`
	Sessions  []openSession `json:"sessions,omitempty"`
	Refresh   refreshState  `json:"refresh,omitzero"`
}

type openSession struct {
	// Hash is of the session's id, so that reading the Secret does not yield a session.
	Hash      string    `json:"hash"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Session is one browser's sign-in. The browser keeps it in a sealed cookie.
type Session struct {
	Person string `json:"person"`
	ID     string `json:"id"`
}

func personKey(who v1alpha1.Identity) string { return hash(who.Issuer, who.Subject) }

// SignIn stores what the provider said about a person, in place of what it said before, and opens a session.
func (s *Store) SignIn(ctx context.Context, login Login) (Session, error) {
	session := Session{Person: personKey(login.Identity), ID: rand.Text()}
	return session, untilUnraced(func() error {
		p, err := read[person](ctx, s, kindPerson, session.Person)
		if errors.Is(err, ErrNotLinked) {
			p = &stored[person]{meta: s.meta(kindPerson, session.Person, session.Person)}
		} else if err != nil {
			return err
		}
		p.value.signIn(login, session, s.now())
		return p.save(ctx, s.Client)
	})
}

func (p *person) signIn(login Login, session Session, now time.Time) {
	p.Identity, p.CheckedAt = login.Identity, now
	switch {
	case login.RefreshToken != "":
		p.RefreshToken, p.ExpiresAt = login.RefreshToken, now.Add(RefreshedLifetime)
		p.Refresh.LockedUntil, p.Refresh.Unanswered = time.Time{}, false
	case p.RefreshToken == "" || p.Refresh.Spent || p.ExpiresAt.Before(now.Add(Lifetime)):
		p.RefreshToken, p.ExpiresAt = "", now.Add(Lifetime)
	default:
		// Some providers issue a refresh token at the first consent alone, so the earlier one stays.
	}
	p.Refresh.Spent = false
	p.Sessions = slices.DeleteFunc(p.Sessions, func(o openSession) bool { return !now.Before(o.ExpiresAt) })
	p.Sessions = append(p.Sessions, openSession{Hash: hash(session.ID), ExpiresAt: now.Add(Lifetime)})
	p.Sessions = p.Sessions[max(0, len(p.Sessions)-maxSessions):]
}

// SignOut ends a session, also for any copy of its cookie. The person's links stay.
func (s *Store) SignOut(ctx context.Context, session Session) error {
	defer s.tidy(ctx, session.Person)
	return untilUnraced(func() error {
		p, err := s.signedIn(ctx, session)
		if errors.Is(err, ErrNotLinked) {
			return nil
		} else if err != nil {
			return err
		}
		p.value.Sessions = slices.DeleteFunc(p.value.Sessions, func(o openSession) bool { return o.Hash == hash(session.ID) })
		return p.save(ctx, s.Client)
	})
}

// LastKnown returns the session's identity without asking the provider. Its groups must authorise nothing.
func (s *Store) LastKnown(ctx context.Context, session Session) (v1alpha1.Identity, error) {
	p, err := s.signedIn(ctx, session)
	if err != nil {
		return v1alpha1.Identity{}, err
	}
	return p.value.Identity, nil
}

// Viewer returns the session's identity for showing pages, with groups at most a minute old. Its errors are Identity's.
func (s *Store) Viewer(ctx context.Context, session Session) (v1alpha1.Identity, error) {
	p, err := s.signedIn(ctx, session)
	if err != nil {
		return v1alpha1.Identity{}, err
	}
	if s.now().Sub(p.value.CheckedAt) < viewAge && !p.value.Refresh.Spent {
		return p.value.Identity, nil
	}
	return s.current(ctx, p)
}

// Decider returns the session's identity for a decision, checked exactly as Identity checks a linked account's.
func (s *Store) Decider(ctx context.Context, session Session) (v1alpha1.Identity, error) {
	p, err := s.signedIn(ctx, session)
	if err != nil {
		return v1alpha1.Identity{}, err
	}
	return s.current(ctx, p)
}

func (s *Store) signedIn(ctx context.Context, session Session) (*stored[person], error) {
	p, err := s.person(ctx, session.Person)
	if err != nil {
		return nil, err
	}
	open := func(o openSession) bool { return o.Hash == hash(session.ID) && s.now().Before(o.ExpiresAt) }
	if !slices.ContainsFunc(p.value.Sessions, open) {
		return nil, ErrNotLinked
	}
	return p, nil
}

// person returns ErrNotLinked for a sign-in that is absent or has expired.
func (s *Store) person(ctx context.Context, key string) (*stored[person], error) {
	p, err := read[person](ctx, s, kindPerson, key)
	if err == nil && !s.now().Before(p.value.ExpiresAt) {
		return nil, ErrNotLinked
	}
	return p, err
}
