package remedy

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"k8s.io/utils/clock"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
)

// orders takes a patch's order up, and gets its remedy onto the owner or into Git.
type orders struct {
	journal   *journal
	settings  Settings
	cluster   cluster
	owners    owners
	publisher pullrequest.Publisher
	clock     clock.PassiveClock
	editing   *sync.Mutex
}

func (o orders) sources() sources { return sources{o.journal, o.cluster, o.publisher} }

// advance moves the latest order's remedy on as far as it can go.
func (o orders) advance(ctx context.Context) error {
	j := o.journal
	step, remedy := decideOrder(j.facts)
	if step == drop {
		if err := o.end(ctx, remedy, decideDrop(j.facts, *remedy)); err != nil || underWay(j.facts.state) != nil {
			return err
		}
		step, remedy = decideOrder(j.facts)
	}
	if step == takeUp {
		if err := j.setFinalizer(ctx, true); err != nil {
			return err
		}
		shared, err := o.cluster.shared(ctx, j.facts.grant)
		if err != nil {
			return err
		}
		if err := j.apply(ctx, prepare(j.facts, shared)); err != nil {
			return err
		}
		step, remedy = decideOrder(j.facts)
	}
	switch step {
	case recheck:
		err := o.recheck(ctx, remedy)
		if !fault.Refused(err) {
			return fault.Passing(err)
		}
		return o.react(ctx, remedy, err)
	case writeRule:
		inGit, err := o.writeLive(ctx, remedy)
		if inGit {
			err = o.publish(ctx, remedy)
		}
		return o.react(ctx, remedy, err)
	case publish:
		return o.react(ctx, remedy, o.publish(ctx, remedy))
	case awaitOwner:
		return o.react(ctx, remedy, nil)
	}
	return nil
}

// react takes what came of a step of a remedy.
func (o orders) react(ctx context.Context, remedy *v1.Remedy, err error) error {
	if interrupted(ctx, err) {
		return err
	}
	next, end := decideFault(o.journal.facts, *remedy, err, o.clock.Now())
	if end != nil {
		return o.end(ctx, remedy, end)
	}
	return o.journal.apply(ctx, next)
}

// interrupted reports whether an error says nothing about the step that it ended.
func interrupted(ctx context.Context, err error) bool {
	return errors.Is(err, errOvertaken) || err != nil && ctx.Err() != nil
}

// end withdraws a remedy's pull request and ends it, unless that has just been merged. A nil ending does nothing.
func (o orders) end(ctx context.Context, remedy *v1.Remedy, end *ending) (err error) {
	if end == nil {
		return nil
	}
	var mergedAs pullrequest.Merge
	if remedy.State != v1.RemedyMerged {
		mergedAs, err = o.publisher.Withdraw(ctx, remedy.PullRequest, end.why)
	}
	return o.journal.apply(ctx, decideEnd(o.journal.facts, *remedy, *end, mergedAs, err))
}

// reread returns the situation that an order is carried out in, judged by the policies as they are now.
// A remedy that names no owner gets the one that is found.
func (o orders) reread(ctx context.Context, remedy *v1.Remedy) (*situation, error) {
	s, err := o.cluster.observe(ctx, o.journal.facts.patch)
	if err != nil {
		return nil, err
	}
	gone := false
	if s.inDoubt() && remedy.Owner != nil {
		owner, err := o.owners.Load(ctx, *remedy.Owner)
		gone = err == nil && owner == nil
	}
	if err := s.checkOwner(remedy.Owner, gone); err != nil {
		return nil, err
	}
	if remedy.Owner == nil {
		remedy.Owner = new(s.found.Owner)
	}
	return s, nil
}

// recheck is for a pull request that can be merged or confirmed at any time, whether or not its base has moved.
func (o orders) recheck(ctx context.Context, remedy *v1.Remedy) error {
	s, err := o.reread(ctx, remedy)
	if err != nil {
		return err
	}
	f := o.journal.facts
	if outdated(f.patch, *remedy) {
		return fault.Refuse("A newer patch has taken over some of the fields that this was drawn up for. Choose it again for the others.")
	}
	if rule := f.rule(remedy.Order); rule != nil {
		return cmp.Or(allow(s.coverage, remedy.Type), s.honours(f.order), s.allowIgnoring(rule.Paths))
	}
	if err := allow(s.coverage, remedy.Type); err != nil || remedy.Edit == nil {
		return err
	}
	_, err = o.cluster.cover(ctx, f.patch, f.order, remedy.Edit.Consequences)
	return fault.WithDiff(err, remedy.Edit.Diff)
}

// publish moves a remedy's pull request on, and the remedy with it.
func (o orders) publish(ctx context.Context, remedy *v1.Remedy) error {
	book := &ledger{journal: o.journal, slot: &remedy.PullRequest, order: remedy.Order}
	if pull := remedy.PullRequest; pull != nil && outdated(o.journal.facts.patch, *remedy) {
		pull.ProvenAt = "" // It is drawn up again, whether or not its base has moved.
	}
	ceded := cededDigest(o.journal.facts.patch)
	news, err := o.publisher.Sync(ctx, book, o.drafter(remedy, &book.intent))
	if _, asks := errors.AsType[*pullrequest.Unconfirmed](err); asks || err == nil && news.State == pullrequest.Open {
		remedy.Ceded = ceded
	}
	if err == nil && needsRecheck(*remedy, news) {
		err = o.recheck(ctx, remedy)
	}
	if err != nil {
		return err
	}
	return o.journal.apply(ctx, decideNews(o.journal.facts, *remedy, news))
}

// writeLive puts the ordered rule on an owner that nothing manages. For any other it does nothing, and says so.
func (o orders) writeLive(ctx context.Context, remedy *v1.Remedy) (inGit bool, err error) {
	o.editing.Lock()
	defer o.editing.Unlock()
	j := o.journal
	s, err := o.reread(ctx, remedy)
	if err != nil || s.found.Parent != nil {
		return err == nil, err
	}
	// After a crash the edit may have been made already.
	if !s.ignores(j.facts.rule(remedy.Order)) {
		ignore, err := o.request(ctx, s)
		if err != nil {
			return false, err
		}
		next, wait := decideWait(s, *remedy, o.clock.Now())
		if err := j.apply(ctx, next); err != nil || wait {
			return false, err
		}
		if err := j.store.record(ctx, intent(j.facts, s)...); err != nil {
			return false, err
		}
		if err := j.save(ctx); err != nil {
			return false, err
		}
		if err := o.cluster.edit(ctx, &ignore.Edit); err != nil {
			return false, err
		}
	}
	return false, j.apply(ctx, written(j.facts, *remedy))
}

// request plans the ordered rule, and lists it in the working copy.
func (o orders) request(ctx context.Context, s *situation) (*gitops.Ignore, error) {
	others, err := o.cluster.otherRules(ctx, o.journal.facts.patch, s.found.Owner)
	if err != nil {
		return nil, err
	}
	ignore, next, err := decideRequest(o.journal.facts, s, others, o.publisher.Host)
	if err != nil {
		return nil, err
	}
	return ignore, o.journal.apply(ctx, next)
}

// checkMerge proves a merged remedy again once its base has moved. Without draw, it is drawn as for its pull request.
func (o orders) checkMerge(ctx context.Context, remedy *v1.Remedy, draw pullrequest.Drafter) error {
	if moved, err := o.publisher.BaseMoved(ctx, remedy.PullRequest); err != nil || !moved {
		return err
	}
	if draw == nil {
		draw = o.drafter(remedy, new([]audit.Record))
	}
	draft, err := draw(ctx)
	if err != nil {
		return err
	}
	proof, err := o.publisher.Look(ctx, draft, remedy.PullRequest)
	return o.journal.apply(ctx, decideMerge(o.journal.facts, *remedy, proof, err))
}

// awaitSync follows the remedy of a rule that has been merged and has not reached its owner.
func (o orders) awaitSync(ctx context.Context, rule *v1.IgnoreRule) error {
	remedy := o.journal.facts.remedyOf(*rule)
	err := o.checkMerge(ctx, remedy, nil)
	if fault.Refused(err) {
		// Planning the rule is also refused if it has arrived in the meantime.
		if owner, err := o.owners.Load(ctx, rule.Owner); err != nil || sight(owner, *rule).inForce() {
			return err
		}
	}
	return o.react(ctx, remedy, err)
}
