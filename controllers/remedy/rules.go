package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
)

// rules follows each of a patch's ignore rules on its owner, and removes those that the patch no longer needs.
type rules struct {
	journal   *journal
	settings  Settings
	cluster   cluster
	owners    owners
	publisher pullrequest.Publisher
	editing   *sync.Mutex
	// awaitSync checks that the merge of a rule stands, which is its order's business.
	awaitSync func(context.Context, *v1.IgnoreRule) error
}

func (r rules) tend(ctx context.Context) error {
	var failures error
	for _, listed := range slices.Clone(r.journal.facts.state.Rules) {
		rule := r.journal.facts.rule(listed.Order)
		if rule == nil {
			continue
		}
		var err error
		switch decideRule(r.journal.facts, *rule) {
		case resolve:
			err = r.resolve(ctx, rule)
		case remove:
			err = r.remove(ctx, rule)
		case watch:
			err = r.watch(ctx, rule)
		}
		if errors.Is(err, errOvertaken) {
			return err
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func (r rules) resolve(ctx context.Context, rule *v1.IgnoreRule) error {
	owner, err := r.owners.LoadHolder(ctx, rule.Owner, recordOf(rule.Record))
	if err != nil {
		return err
	}
	return r.journal.apply(ctx, decideResolve(*rule, sight(owner, *rule)))
}

func (r rules) watch(ctx context.Context, rule *v1.IgnoreRule) error {
	// The verdicts are no guide: a sync under the rule records the live value as Git's.
	owner, err := r.owners.Load(ctx, rule.Owner)
	if err != nil {
		return err
	}
	next, checkMerge := decideWatch(r.journal.facts, *rule, sight(owner, *rule))
	if checkMerge {
		return r.awaitSync(ctx, rule)
	}
	return r.journal.apply(ctx, next)
}

// remove takes a rule off its owner, live or by pull request.
func (r rules) remove(ctx context.Context, rule *v1.IgnoreRule) error {
	order := rule.Order
	err := r.takeOff(ctx, rule)
	if rule = r.journal.facts.rule(order); err == nil || rule == nil || interrupted(ctx, err) {
		return err
	}
	next, giveUp := decideRemovalFault(*rule, err)
	if giveUp {
		if _, failed := r.publisher.Withdraw(ctx, rule.Removal, fault.Sentence(err)); fault.Passing(failed) != nil {
			return failed
		}
		next = leave(r.journal.facts, *rule, fault.Sentence(err))
	}
	return r.journal.apply(ctx, next)
}

// holder is an owner as a rule's removal finds it.
type holder struct {
	// owner is nil if it is gone.
	owner *gitops.Found
	// staying are our other rules on it.
	staying []gitops.Rule
	// farewell is what to say once the rule is off.
	farewell string
}

func (r rules) takeOff(ctx context.Context, rule *v1.IgnoreRule) error {
	// What waits for Git must not hold the lock. All else is stored under it, or two patches that share an entry could each leave it to the other.
	r.editing.Lock()
	unlock := sync.OnceFunc(r.editing.Unlock)
	defer unlock()
	h, err := r.loadHolder(ctx, *rule)
	if err != nil {
		return err
	}
	if h.owner == nil {
		return r.forget(ctx, rule, h.farewell)
	}
	edit, err := h.owner.Unignore(recordOf(rule.Record), h.staying)
	if err != nil {
		return err
	}
	switch decideRemoval(*rule, sight(h.owner, *rule), edit) {
	case awaitPerson:
		return nil
	case removeInGit:
		unlock()
		return r.removeInGit(ctx, h, rule)
	case checkGit:
		unlock()
		err = r.checkInStep(ctx, h.owner, *rule)
	case removeLive:
		if err = r.journal.store.record(ctx, removalIntent(r.journal.facts, *rule)); err == nil {
			err = r.cluster.edit(ctx, edit)
		}
	}
	if err != nil {
		return err
	}
	return r.forget(ctx, rule, h.farewell)
}

func (r rules) loadHolder(ctx context.Context, rule v1.IgnoreRule) (holder, error) {
	record, name := recordOf(rule.Record), gitops.Name(rule.Owner)
	owner, err := r.owners.LoadHolder(ctx, rule.Owner, record)
	if err != nil {
		return holder{}, err
	}
	h := holder{owner: owner, farewell: "The rule has been removed from " + name + "."}
	if record.Parent != nil && (owner == nil || owner.Parent == nil) {
		parent, err := r.owners.LoadParent(ctx, record)
		if err == nil {
			err = checkLeftGit(rule, parent)
		}
		if fault.Refused(err) && owner != nil {
			h.farewell += " " + fault.Sentence(err) // What may be in Git is no reason to leave a live rule in force.
		} else if err != nil {
			return holder{}, err
		}
	}
	if owner == nil {
		return holder{farewell: name + " is gone, and the rule with it."}, nil
	}
	f := r.journal.facts
	h.staying, err = r.cluster.otherRules(ctx, f.patch, rule.Owner)
	h.staying = append(h.staying, recordsOn(rule.Owner, f.state.Rules, func(other v1.IgnoreRule) bool { return other.Order == rule.Order })...)
	return h, err
}

// forget is for a rule that is off its owner.
func (r rules) forget(ctx context.Context, rule *v1.IgnoreRule, message string) error {
	if _, err := r.publisher.Withdraw(ctx, rule.Removal, message); fault.Passing(err) != nil {
		return err
	}
	return r.journal.apply(ctx, removed(r.journal.facts, *rule, message))
}

// checkInStep fails while Git may hold more of a rule than the cluster does, and its copy of the owner is not the same.
func (r rules) checkInStep(ctx context.Context, owner *gitops.Found, rule v1.IgnoreRule) error {
	if !sight(owner, rule).gitMayHoldMore() {
		return nil
	}
	draft, err := editDraft(owner.Unchanged(recordOf(rule.Record)))
	if err == nil {
		_, err = r.publisher.Look(ctx, draft, nil)
	}
	if err != nil {
		return fmt.Errorf("the rule may still be in Git: %w", err)
	}
	return nil
}

func (r rules) removeInGit(ctx context.Context, h holder, rule *v1.IgnoreRule) error {
	j := r.journal
	if err := j.apply(ctx, plan{rule: ruleIn(*rule, v1.RuleRemoving)}); err != nil {
		return err
	}
	if err := r.takeInherited(ctx, rule); err != nil {
		return err
	}
	book := &ledger{journal: j, slot: &rule.Removal, order: removalOrder(*rule)}
	news, err := r.publisher.Sync(ctx, book, func(ctx context.Context) (*pullrequest.Draft, error) {
		if err := r.checkInStep(ctx, h.owner, *rule); err != nil {
			return nil, err
		}
		var along []gitops.Rule
		book.intent = []audit.Record{removalIntent(j.facts, *rule)}
		for _, other := range rule.Inherited {
			record := recordOf(other.Record)
			if other.Owner != nil {
				staying, err := r.cluster.otherRules(ctx, j.facts.patch, *other.Owner)
				if err != nil {
					return nil, err
				}
				record.Sibling = &gitops.Sibling{Name: other.Owner.Name, Staying: append(staying, recordsOn(*other.Owner, j.facts.state.Rules, nil)...)}
			}
			along, book.intent = append(along, record), append(book.intent, inheritedIntent(j.facts, *rule, other))
		}
		edit, err := h.owner.Unignore(recordOf(rule.Record), h.staying, along...)
		if err != nil {
			return nil, err
		}
		return author{r.settings, j.facts}.removal(*rule, edit)
	})
	if err == nil && news.State == pullrequest.Open {
		err = r.closeInherited(ctx, rule)
	}
	if err != nil {
		return err
	}
	return j.apply(ctx, decideRemovalNews(j.facts, *rule, news))
}

func (r rules) takeInherited(ctx context.Context, rule *v1.IgnoreRule) (err error) {
	untouched := map[string]bool{}
	for i := range rule.Inherited {
		if other := &rule.Inherited[i]; !other.Taken {
			if untouched[other.Order], err = r.publisher.Untouched(ctx, &other.PullRequest); fault.Passing(err) != nil {
				return err
			}
		}
	}
	return r.journal.apply(ctx, takeInherited(*rule, untouched))
}

// closeInherited withdraws the pull requests that the rule's own has replaced.
func (r rules) closeInherited(ctx context.Context, rule *v1.IgnoreRule) error {
	why := fmt.Sprintf("Pull request %d removes this rule together with another.", rule.Removal.Number)
	for _, other := range rule.Inherited {
		if _, err := r.publisher.Withdraw(ctx, &other.PullRequest, why); fault.Passing(err) != nil {
			return err
		}
	}
	return nil
}
