package links

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

// Link ties an account to a person.
type Link struct {
	Account Account `json:"account"`
	// Who is the person, without groups: those are the sign-in's.
	Who v1alpha1.Identity `json:"who"`
	// SignIn is the UID of the person's Secret, so that a link which ended with a revoked sign-in does not return with the next.
	SignIn    types.UID `json:"signIn"`
	LinkedAt  time.Time `json:"linkedAt"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func (l *Link) holds(p *stored[person], now time.Time) bool {
	return l.SignIn == p.meta.UID && now.Before(l.ExpiresAt)
}

// Identity returns the person behind an account, for a decision. If the provider issued a refresh token,
// it is asked for their groups now. The error is ErrNotLinked, an *approvals.Refusal, or passing.
func (s *Store) Identity(ctx context.Context, account Account) (v1alpha1.Identity, error) {
	link, err := read[Link](ctx, s, kindLink, account.Key())
	if err != nil {
		return v1alpha1.Identity{}, err
	}
	p, err := s.owner(ctx, &link.value)
	if err != nil {
		return v1alpha1.Identity{}, err
	}
	return s.current(ctx, p)
}

// owner returns ErrNotLinked if the link no longer holds.
func (s *Store) owner(ctx context.Context, link *Link) (*stored[person], error) {
	p, err := s.person(ctx, personKey(link.Who))
	if err == nil && !link.holds(p, s.now()) {
		return nil, ErrNotLinked
	}
	return p, err
}

// Link ties an account to the session's person, in place of any earlier link.
// The caller must have seen both proved in the session's browser.
func (s *Store) Link(ctx context.Context, session Session, account Account) error {
	p, err := s.signedIn(ctx, session)
	if err != nil {
		return err
	}
	link := Link{Account: account, Who: p.value.Identity, SignIn: p.meta.UID, LinkedAt: s.now(), ExpiresAt: p.value.ExpiresAt}
	link.Who.Groups = nil
	message := fmt.Sprintf("%s is linked to %s until %s", account, link.Who.Username, link.ExpiresAt.UTC().Format(time.RFC3339))
	return s.audited(ctx, &link, audit.Person(p.value.Identity, account.Channel), "Linked", message, func() error {
		return untilUnraced(func() error { return s.replace(ctx, link) })
	})
}

func (s *Store) replace(ctx context.Context, link Link) error {
	next := &stored[Link]{meta: s.meta(kindLink, link.Account.Key(), personKey(link.Who)), value: link}
	old, err := read[Link](ctx, s, kindLink, link.Account.Key())
	switch {
	case errors.Is(err, ErrNotLinked):
	case err != nil:
		return err
	case old.value.Who.Is(link.Who):
		next.meta = old.meta
	default:
		if err := s.unlink(ctx, old, audit.Person(link.Who, link.Account.Channel), "Replaced"); err != nil {
			return err
		}
	}
	return next.save(ctx, s.Client)
}

// Links returns the accounts that are linked to the session's person.
func (s *Store) Links(ctx context.Context, session Session) ([]Link, error) {
	p, err := s.signedIn(ctx, session)
	if err != nil {
		return nil, err
	}
	secrets, err := s.list(ctx, kindLink, client.MatchingLabels{labelPerson: session.Person})
	if err != nil {
		return nil, err
	}
	var links []Link
	for i := range secrets {
		link, err := decode[Link](&secrets[i])
		if err != nil {
			return nil, err
		}
		if link.value.holds(p, s.now()) {
			links = append(links, link.value)
		}
	}
	return links, nil
}

// Unlink removes the link of the account with that Key. It returns ErrNotLinked unless the link is the session's person's own.
func (s *Store) Unlink(ctx context.Context, session Session, accountKey string) error {
	p, err := s.signedIn(ctx, session)
	if err != nil {
		return err
	}
	if len(validation.IsDNS1123Label(accountKey)) > 0 {
		return ErrNotLinked
	}
	return untilUnraced(func() error {
		link, err := read[Link](ctx, s, kindLink, accountKey)
		if err != nil {
			return err
		}
		if !link.value.Who.Is(p.value.Identity) {
			return ErrNotLinked
		}
		return s.unlink(ctx, link, audit.Person(p.value.Identity, v1alpha1.ChannelWeb), "Unlinked")
	})
}

func (s *Store) unlink(ctx context.Context, link *stored[Link], actor *audit.Actor, result string) error {
	message := fmt.Sprintf("%s is no longer linked to %s", link.value.Account, link.value.Who.Username)
	return s.audited(ctx, &link.value, actor, result, message, func() error { return link.remove(ctx, s.Client) })
}

// audited makes a change to a link between the records of its intent and its outcome.
func (s *Store) audited(ctx context.Context, link *Link, actor *audit.Actor, result, message string, change func() error) error {
	record := func(stage audit.Stage, result, message string) error {
		id := audit.ID("link", link.Account.Key(), link.LinkedAt.UTC().Format(time.RFC3339Nano), string(stage), result)
		err := s.Audit.Append(ctx, audit.Record{ID: id, Type: audit.TypeLink, Stage: stage, Actor: actor, Result: result, Message: message})
		if err != nil {
			return fmt.Errorf("auditing the link of %s: %w", link.Account, err)
		}
		return nil
	}
	if err := record(audit.Intent, result, message); err != nil {
		return err
	}
	if err := change(); err != nil {
		return errors.Join(err, record(audit.Outcome, "Failed", err.Error()))
	}
	return record(audit.Outcome, result, message)
}
