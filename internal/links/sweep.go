package links

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const sweepInterval = 10 * time.Minute

// Start sweeps until the context ends. It makes the Store a runnable for the manager's leader.
func (s *Store) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Removing expired account links failed; the next sweep tries again")
		}
	}, sweepInterval)
	return nil
}

// Sweep removes the links that no longer hold, and the sign-ins that no link or session needs.
// It is tidying only: what has expired stops counting without it.
func (s *Store) Sweep(ctx context.Context) error {
	// People are listed first. Linking needs a session, so a link too new for the second list has
	// either an open session in the first, or a sign-in that has changed since and fails the delete.
	started := s.now()
	people, err := s.list(ctx, client.MatchingLabels{labelKind: kindPerson})
	if err != nil {
		return err
	}
	links, err := s.list(ctx, client.MatchingLabels{labelKind: kindLink})
	if err != nil {
		return err
	}
	var errs []error
	linked := map[string]bool{}
	for i := range links {
		removed, err := s.sweepLink(ctx, &links[i])
		if !removed {
			linked[links[i].Labels[labelPerson]] = true
		}
		errs = append(errs, err)
	}
	for i := range people {
		errs = append(errs, s.sweepPerson(ctx, &people[i], linked[people[i].Labels[labelPerson]], started))
	}
	return errors.Join(slices.DeleteFunc(errs, raced)...)
}

func (s *Store) sweepLink(ctx context.Context, secret *corev1.Secret) (removed bool, err error) {
	link, err := decode[Link](secret)
	if err != nil {
		return false, err
	}
	if _, err := s.owner(ctx, &link.value); !errors.Is(err, ErrNotLinked) {
		return false, err
	}
	result := "Expired"
	if s.now().Before(link.value.ExpiresAt) {
		result = "Revoked"
	}
	err = s.unlink(ctx, link, nil, result)
	return err == nil, err
}

func (s *Store) sweepPerson(ctx context.Context, secret *corev1.Secret, linked bool, now time.Time) error {
	p, err := decode[person](secret)
	if err != nil {
		return err
	}
	browsing := slices.ContainsFunc(p.value.Sessions, func(o openSession) bool { return now.Before(o.ExpiresAt) })
	if now.Before(p.value.ExpiresAt) && (linked || browsing) {
		return nil
	}
	return p.remove(ctx, s.Client)
}
