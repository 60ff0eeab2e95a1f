package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
)

// Finalizer keeps a deleted patch until its pull request is closed and its rules are removed, or CleanupTimeout has passed.
const Finalizer = "countersign.dev/remedy"

// remove takes a rule off its owner, live or by pull request.
func (p *pass) remove(ctx context.Context, rule *v1.IgnoreRule) error {
	order := rule.Order
	rest, err := p.removeLive(ctx, rule)
	if err == nil && rest != nil {
		err = rest()
	}
	switch rule = p.rule(order); {
	case err == nil, rule == nil, errors.Is(err, errOvertaken), ctx.Err() != nil:
		return err
	case rule.State == v1.RuleLeft && lasting(err):
		return nil
	case refused(err), lasting(err) && !removalOpen(rule):
		if _, failed := p.withdraw(ctx, rule.Removal, sentence(err)); failed != nil && !lasting(failed) {
			return failed
		}
		return p.leave(ctx, rule, sentence(err))
	}
	if rule.State != v1.RuleLeft {
		rule.Message = "Its removal is held up, and being tried again: " + sentence(err)
	}
	return err
}

// removalPlanner plans a rule's removal, along with that of others.
type removalPlanner func(along ...gitops.Rule) (*gitops.Edit, error)

// removeLive edits an owner that nothing manages. For any other it returns the rest, which may wait for Git and so must not hold the lock.
func (p *pass) removeLive(ctx context.Context, rule *v1.IgnoreRule) (rest func() error, err error) {
	p.editing.Lock()
	defer p.editing.Unlock()
	owner, err := p.Finder.LoadHolder(ctx, rule.Owner, recordOf(rule))
	message := "The rule has been removed from " + gitops.Name(rule.Owner) + "."
	if err == nil && (owner == nil || owner.Parent == nil) {
		// What may be in Git is no reason to leave a live rule in force.
		if err = p.checkLeftGit(ctx, rule); refused(err) && owner != nil {
			message, err = message+" "+sentence(err), nil
		}
	}
	if err != nil {
		return nil, err
	}
	if owner == nil {
		return nil, p.removed(ctx, rule, gitops.Name(rule.Owner)+" is gone, and the rule with it.")
	}
	ours, err := p.otherRules(ctx, p.Client, p.patch, rule.Owner)
	if err != nil {
		return nil, err
	}
	staying := slices.DeleteFunc(slices.Clone(p.state.Rules), func(other v1.IgnoreRule) bool { return other.Order == rule.Order })
	ours = append(ours, recordsOn(rule.Owner, staying)...)
	plan := func(along ...gitops.Rule) (*gitops.Edit, error) {
		return owner.Unignore(recordOf(rule), ours, along...)
	}
	edit, err := plan()
	switch {
	case err != nil:
		return nil, err
	case len(edit.Fields) == 0 && !gitMayHoldMore(owner, rule):
		// This is stored under the lock, or two patches that share an entry could each leave it to the other.
		return nil, p.removed(ctx, rule, message)
	case len(edit.Fields) == 0:
		return func() error {
			if err := p.checkInStep(ctx, owner, rule); err != nil {
				return err
			}
			return p.removed(ctx, rule, message)
		}, nil
	case rule.State == v1.RuleLeft:
		return nil, nil
	case edit.Through != nil:
		return func() error { return p.removeInGit(ctx, owner, rule, plan) }, nil
	}
	if err := p.Audit.Append(ctx, p.removalIntent(rule)); err != nil {
		return nil, err
	}
	if err := p.edit(ctx, edit); err != nil {
		return nil, err
	}
	return nil, p.removed(ctx, rule, message)
}

func (p *pass) removeInGit(ctx context.Context, owner *gitops.Found, rule *v1.IgnoreRule, plan removalPlanner) error {
	rule.State = v1.RuleRemoving
	if err := p.takeInherited(ctx, rule); err != nil {
		return err
	}
	news, err := p.publish(ctx, &rule.Removal, func(ctx context.Context) (*draft, error) {
		if err := p.checkInStep(ctx, owner, rule); err != nil {
			return nil, err
		}
		return p.removalDraft(rule, plan)
	})
	if err == nil && news.state == pullOpen {
		err = p.closeInherited(ctx, rule)
	}
	if err != nil {
		return err
	}
	result, message := "RemovalOpen", "A pull request removes it: "+rule.Removal.URL
	switch news.state {
	case pullClosed:
		return p.leave(ctx, rule, "The pull request that removes it was closed without a merge.")
	case pullMerged, pullNeedless:
		result, message = "RemovalMerged", "Git no longer has it. Waiting for "+gitops.Name(rule.Owner)+" to follow."
	}
	if rule.Message != message {
		if err := p.Audit.Append(ctx, p.record(audit.TypeRemedy, audit.Outcome, rule.Order, result, message, rule.Removal.URL)); err != nil {
			return err
		}
		rule.Message = message
		p.announce(false, "IgnoreRule"+result, message)
	}
	return nil
}

func (p *pass) removalDraft(rule *v1.IgnoreRule, plan removalPlanner) (*draft, error) {
	var along []gitops.Rule
	intent := []audit.Record{p.removalIntent(rule)}
	for _, other := range rule.Inherited {
		along, intent = append(along, inheritedRecord(other)), append(intent, p.inheritedIntent(rule, other))
	}
	edit, err := plan(along...)
	if err != nil {
		return nil, err
	}
	d, err := editDraft(edit)
	if err != nil {
		return nil, err
	}
	d.story = p.removalStory(rule, cmp.Or(p.obsolete(rule), "The patch has changed."))
	d.order, d.time, d.intent = "remove "+rule.Order, rule.Since.Time, intent
	return d, nil
}

func removalOpen(rule *v1.IgnoreRule) bool { return rule.Removal != nil && rule.Removal.ProvenAt != "" }

func (p *pass) removalIntent(rule *v1.IgnoreRule) audit.Record {
	message := fmt.Sprintf("Removing the rule over %s from %s. %s", strings.Join(rule.Paths, ", "), gitops.Name(rule.Owner), p.obsolete(rule))
	return p.record(audit.TypeRemedy, audit.Intent, rule.Order, "RemoveRule", strings.TrimSpace(message), "")
}

func (p *pass) removed(ctx context.Context, rule *v1.IgnoreRule, message string) error {
	if _, err := p.withdraw(ctx, rule.Removal, message); err != nil && !lasting(err) {
		return err
	}
	if err := p.Audit.Append(ctx, p.record(audit.TypeRemedy, audit.Outcome, rule.Order, "RuleRemoved", message, "")); err != nil {
		return err
	}
	p.closeRemedyOf(rule, message)
	p.announce(false, "IgnoreRuleRemoved", message)
	p.forget(rule.Order)
	return p.save(ctx)
}

// leave gives up on removing a rule, and says so wherever someone may look.
func (p *pass) leave(ctx context.Context, rule *v1.IgnoreRule, why string) error {
	message := fmt.Sprintf("Remove the rule over %s from %s by hand. %s", strings.Join(rule.Paths, ", "), gitops.Name(rule.Owner), why)
	p.announce(true, "IgnoreRuleLeft", message)
	if err := p.Audit.Append(ctx, p.record(audit.TypeRemedy, audit.Outcome, rule.Order, "RuleLeft", message, "")); err != nil {
		return err
	}
	rule.State, rule.Message = v1.RuleLeft, message
	p.closeRemedyOf(rule, message)
	return nil
}

func (p *pass) closeRemedyOf(rule *v1.IgnoreRule, message string) {
	if remedy := p.remedyOf(rule); remedy != nil {
		remedy.State, remedy.Message = v1.RemedyClosed, message
	}
}

func hasFinalizer(patch v1.Patch) bool { return slices.Contains(patch.GetFinalizers(), Finalizer) }

// unfinished reports whether a rule still needs its patch. A deleted patch does not wait for a person to merge.
func (p *pass) unfinished(rule v1.IgnoreRule) bool {
	return rule.State != v1.RuleLeft && (p.patch.GetDeletionTimestamp() == nil || !removalOpen(&rule) || p.faulted && len(rule.Inherited) > 0)
}

// hold comes before anything that would need cleaning up.
func (p *pass) hold(ctx context.Context) error {
	return p.setFinalizer(ctx, controllerutil.AddFinalizer)
}

// release lets go of a patch that has nothing left to clean up, or that has waited too long for it.
func (p *pass) release(ctx context.Context) error {
	pending := p.state.Preparing != nil || inState(p.state.Remedy, v1.RemedyOpen)
	if pending || slices.ContainsFunc(p.state.Rules, p.unfinished) {
		if p.patch.GetDeletionTimestamp() == nil {
			return p.hold(ctx) // kubectl replace drops finalizers.
		}
		if !p.overdue() || !hasFinalizer(p.patch) {
			return nil
		}
		// Not even the audit log may keep the patch now.
		if err := p.abandon(ctx); err != nil {
			log.FromContext(ctx).Error(err, "recording an unfinished clean-up")
		}
	}
	if p.patch.GetDeletionTimestamp() != nil && hasFinalizer(p.patch) && len(p.state.Rules) > 0 {
		// Of two patches that go at once, the second must find that the first is no heir any more.
		p.editing.Lock()
		defer p.editing.Unlock()
		if err := p.bequeath(ctx); err != nil && !p.overdue() {
			return err
		}
	}
	return client.IgnoreNotFound(p.setFinalizer(ctx, controllerutil.RemoveFinalizer))
}

// overdue reports whether a deleted patch has waited long enough for its clean-up.
func (p *pass) overdue() bool {
	return min(p.Clock.Since(p.patch.GetDeletionTimestamp().Time), p.Clock.Since(p.leadingSince())) >= p.CleanupTimeout
}

func (p *pass) abandon(ctx context.Context) (err error) {
	why := fmt.Sprintf("The clean-up did not finish within %s of the patch's deletion.", p.CleanupTimeout)
	if remedy := underWay(p.state); remedy != nil && remedy.State != v1.RemedyMerged && remedy.PullRequest != nil {
		message := fmt.Sprintf("If branch %s of %s has an open pull request, close it by hand. %s", remedy.PullRequest.Branch, remedy.PullRequest.Repository, why)
		p.announce(true, "PullRequestLeft", message)
		err = p.Audit.Append(ctx, p.record(audit.TypeRemedy, audit.Outcome, remedy.Order, "PullRequestLeft", message, remedy.URL))
	}
	for i, rule := range p.state.Rules {
		if p.unfinished(rule) {
			err = errors.Join(err, p.leave(ctx, &p.state.Rules[i], why))
		}
	}
	return err
}

// setFinalizer patches the metadata alone: a typed update would rewrite the spec.
func (p *pass) setFinalizer(ctx context.Context, change func(client.Object, string) bool) error {
	changed := p.patch.DeepCopyObject().(v1.Patch)
	if !change(changed, Finalizer) {
		return nil
	}
	if err := p.Client.Patch(ctx, changed, client.MergeFromWithOptions(p.patch, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	p.patch = changed
	return nil
}
