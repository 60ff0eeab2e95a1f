package links

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// sweepRetry is the wait after a sweep that failed, and the least between two sweeps.
const sweepRetry = 10 * time.Minute

// Start sweeps whenever something has expired, until the context ends. It makes the Store a runnable for the manager's leader.
func (s *Store) Start(ctx context.Context) error {
	for {
		next, err := s.Sweep(ctx)
		pause := max(next.Sub(s.now()), sweepRetry)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Removing expired account links failed; the next sweep tries again")
			pause = sweepRetry
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// Sweep removes the links that no longer hold, and the sign-ins that no link or session needs, and returns when
// that is next due. It is tidying only: what has expired stops counting without it.
func (s *Store) Sweep(ctx context.Context) (next time.Time, err error) {
	return s.sweep(ctx, client.MatchingLabels{})
}

// tidy sweeps for one person, after something of theirs has ended early. A failure leaves that to the next Sweep.
func (s *Store) tidy(ctx context.Context, personKey string) {
	if _, err := s.sweep(ctx, client.MatchingLabels{labelPerson: personKey}); err != nil {
		log.FromContext(ctx).Error(err, "Removing an ended sign-in or its links failed; the next sweep tries again")
	}
}

func (s *Store) sweep(ctx context.Context, scope client.MatchingLabels) (time.Time, error) {
	// People are listed first. Linking needs a session, so a link too new for the second list has
	// either an open session in the first, or a sign-in that has changed since and fails the delete.
	started := s.now()
	people, err := s.list(ctx, kindPerson, scope)
	if err != nil {
		return started, err
	}
	links, err := s.list(ctx, kindLink, scope)
	if err != nil {
		return started, err
	}
	var errs []error
	// Whatever begins after this sweep lasts at least a Lifetime.
	ends := []time.Time{started.Add(Lifetime)}
	linked := map[string]bool{}
	for i := range links {
		end, err := s.sweepLink(ctx, &links[i])
		if !end.IsZero() || err != nil {
			linked[links[i].Labels[labelPerson]] = true
		}
		ends, errs = append(ends, end), append(errs, err)
	}
	for i := range people {
		end, err := s.sweepPerson(ctx, &people[i], linked[people[i].Labels[labelPerson]], started)
		ends, errs = append(ends, end), append(errs, err)
	}
	return slices.MinFunc(slices.DeleteFunc(ends, time.Time.IsZero), time.Time.Compare), errors.Join(slices.DeleteFunc(errs, raced)...)
}

// sweepLink returns when a link that stays will end.
func (s *Store) sweepLink(ctx context.Context, secret *corev1.Secret) (end time.Time, err error) {
	link, err := decode[Link](secret)
	if err != nil {
		return end, err
	}
	if _, err := s.owner(ctx, &link.value); !errors.Is(err, ErrNotLinked) {
		return link.value.ExpiresAt, err
	}
	result := "Expired"
	if s.now().Before(link.value.ExpiresAt) {
		result = "Revoked"
	}
	return end, s.unlink(ctx, link, nil, result)
}

// sweepPerson returns when a sign-in that stays will no longer be needed.
func (s *Store) sweepPerson(ctx context.Context, secret *corev1.Secret, linked bool, now time.Time) (end time.Time, err error) {
	p, err := decode[person](secret)
	if err != nil {
		return end, err
	}
	for _, session := range p.value.Sessions {
		if session.ExpiresAt.After(end) {
			end = session.ExpiresAt
		}
	}
	if linked || end.After(p.value.ExpiresAt) {
		end = p.value.ExpiresAt
	}
	if now.Before(end) {
		return end, nil
	}
	return time.Time{}, p.remove(ctx, s.Client)
}
