package remedy

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/pullrequest"
)

// means are what the acting controller works with.
type means struct {
	settings  Settings
	cluster   cluster
	owners    owners
	store     store
	publisher pullrequest.Publisher
	clock     clock.PassiveClock
	// leadingSince returns when this replica first acted.
	leadingSince func() time.Time
	// editing is held from reading our rules on an owner until a live edit of it is stored.
	editing *sync.Mutex
}

// orders opens a journal for a patch.
func (m means) orders(read facts) orders {
	j := &journal{store: m.store, facts: read, undeclared: read.state.Undeclared}
	return orders{j, m.settings, m.cluster, m.owners, m.publisher, m.clock, m.editing}
}

// runPass is one reconciliation by the acting controller, and reports whether to look again unprompted.
// It goes on after a step that failed: an outage of Git must not keep a live rule in place, or a patch from being deleted.
func runPass(ctx context.Context, m means, read facts) (again bool, err error) {
	remedies := m.orders(read)
	j := remedies.journal
	var failures error
	for _, step := range []func(context.Context) error{
		remedies.advance,
		reverts{remedies}.advance,
		rules{j, m.settings, m.cluster, m.owners, m.publisher, m.editing, remedies.awaitSync}.tend,
		remedies.sources().follow,
		handover{j, m.cluster, m.owners, m.publisher, remedies}.seek,
		j.save,
	} {
		err := step(ctx)
		if errors.Is(err, errOvertaken) {
			return false, err
		}
		failures = errors.Join(failures, err)
	}
	next := decideRelease(j.facts, failures != nil, grace{m.settings.CleanupTimeout, m.leadingSince()}, m.clock.Now())
	err = errors.Join(failures, release(ctx, j, m.editing, next))
	return waiting(j.facts), err
}

func release(ctx context.Context, j *journal, editing *sync.Mutex, next parting) error {
	if next.hold {
		return j.setFinalizer(ctx, true)
	}
	for _, left := range next.abandoned {
		// Not even the audit log may keep the patch now.
		if err := j.apply(ctx, left); err != nil {
			log.FromContext(ctx).Error(err, "recording an unfinished clean-up")
		}
	}
	if next.bequeath {
		// Of two patches that go at once, the second must find that the first is no heir any more.
		editing.Lock()
		defer editing.Unlock()
		if err := bequeath(ctx, j); err != nil && !next.overdue {
			return err
		}
	}
	if !next.letGo {
		return nil
	}
	return client.IgnoreNotFound(j.setFinalizer(ctx, false))
}

// bequeath hands a deleted patch's open removals to the other patches' rules on the same owners.
func bequeath(ctx context.Context, j *journal) error {
	for _, rule := range j.facts.state.Rules {
		estate := estateOf(j.facts, rule)
		if estate == nil {
			continue
		}
		share := func(heir v1.IgnoreRule) v1.IgnoreRule { return inherit(j.facts, heir, rule, estate) }
		if err := j.store.updateHeirs(ctx, j.facts.patch, holderOf(rule), share); err != nil {
			return err
		}
	}
	return nil
}
