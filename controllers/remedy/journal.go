package remedy

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/standing"
)

// errOvertaken ends a pass whose patch has changed under it. The next one starts from the new state.
var errOvertaken = errors.New("the patch has changed")

// store is where a pass leaves its results.
type store interface {
	// update stores what change makes of a patch's status. After a conflict it calls change with the newer patch.
	update(ctx context.Context, read v1.Patch, change func(v1.Patch) error) (v1.Patch, error)
	// setFinalizer fails with a conflict if the patch has changed since it was read.
	setFinalizer(ctx context.Context, read v1.Patch, held bool) (v1.Patch, error)
	// updateHeirs changes each rule of the other patches that may have one on an owner or ApplicationSet, which holderOf names.
	updateHeirs(ctx context.Context, self v1.Patch, holder string, change func(v1.IgnoreRule) v1.IgnoreRule) error
	record(ctx context.Context, records ...audit.Record) error
	announce(patch v1.Patch, event notice)
}

// journal keeps a pass's facts, and carries plans out on them: it records first, and stores after.
type journal struct {
	store store
	facts facts
	// undeclared is what the working copy held at the last save.
	undeclared string
}

func (j *journal) apply(ctx context.Context, next plan) error {
	if next.event != nil && next.event.urgent {
		j.store.announce(j.facts.patch, *next.event)
	}
	if next.record != nil {
		if err := j.store.record(ctx, *next.record); err != nil {
			return err
		}
	}
	next.applyTo(j.facts.state)
	if next.event != nil && !next.event.urgent {
		j.store.announce(j.facts.patch, *next.event)
	}
	if next.store {
		return j.save(ctx)
	}
	return next.retry
}

// save stores the working copy. What happened in Git must not be lost because another controller wrote
// in the meantime, so it is laid over the newer version. The pass ends if that asks for something else.
func (j *journal) save(ctx context.Context) error {
	read, ours := j.facts.patch, j.facts.state
	if sameProgress(standing.GitOps(read), ours) && j.undeclared == ours.Undeclared {
		return nil
	}
	overtaken := false
	stored, err := j.store.update(ctx, read, func(latest v1.Patch) error {
		if !sameProgress(standing.GitOps(read), standing.GitOps(latest)) {
			return errOvertaken
		}
		overtaken = latest.GetGeneration() != read.GetGeneration() || whyEnded(latest) != whyEnded(read) || standing.Undoing(latest) != standing.Undoing(read) ||
			!slices.Equal(cededBy(latest), cededBy(read))
		overlay(latest, ours.DeepCopy(), j.undeclared, overtaken)
		return nil
	})
	switch {
	case apierrors.IsNotFound(err), err == nil && overtaken:
		return errOvertaken
	case err == nil:
		j.facts.patch, j.undeclared = stored, ours.Undeclared
	}
	return err
}

// sameProgress compares the part of the status that only the acting controller writes.
func sameProgress(a, b *v1.GitOpsStatus) bool {
	progress := func(state *v1.GitOpsStatus) v1.GitOpsStatus {
		return v1.GitOpsStatus{Preparing: state.Preparing, Remedy: state.Remedy, Rules: state.Rules, HandedOverAt: state.HandedOverAt, Source: state.Source}
	}
	return equality.Semantic.DeepEqual(progress(a), progress(b))
}

// overlay lays our progress over a patch. The assessor writes Undeclared too, so ours counts only if it is no longer wasUndeclared.
func overlay(patch v1.Patch, ours *v1.GitOpsStatus, wasUndeclared string, overtaken bool) {
	state := standing.GitOps(patch)
	patch.GetStatus().GitOps = state
	if underWay(ours) != nil || underWay(state) != nil || awaiting(state) != nil && awaiting(ours) == nil || standing.SourceIn(patch, ours).Stopped() {
		// The assessor makes the next offer, together with what it has to confirm.
		state.Offers, state.Confirm = nil, nil
	}
	state.Preparing, state.Remedy, state.Rules, state.Source = ours.Preparing, ours.Remedy, ours.Rules, ours.Source
	noteConfirmation(patch)
	noteSourceChange(patch)
	if overtaken {
		return // What Git was found to declare was another change.
	}
	if state.HandedOverAt = ours.HandedOverAt; ours.Undeclared != wasUndeclared {
		state.Undeclared = ours.Undeclared
	}
}

// noteConfirmation keeps the AwaitingConfirmation condition for as long as approvers can confirm.
func noteConfirmation(p v1.Patch) {
	conditions := &p.GetStatus().Conditions
	asked := approvals.ConfirmationFor(p, v1.ActionPullRequest)
	if asked == nil {
		meta.RemoveStatusCondition(conditions, v1.ConditionAwaitingConfirmation)
		return
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: v1.ConditionAwaitingConfirmation, Status: metav1.ConditionTrue, Reason: v1.ReasonConsequences, Message: asked.Text(), ObservedGeneration: p.GetGeneration(),
	})
}

// noteSourceChange keeps the SourceChanged condition for as long as the change bears on the patch.
func noteSourceChange(p v1.Patch) {
	conditions, change := &p.GetStatus().Conditions, standing.SourceOf(p).Record.Change
	if change == nil || standing.Retired(p) {
		meta.RemoveStatusCondition(conditions, v1.ConditionSourceChanged)
		return
	}
	reason := v1.ReasonIgnored
	if change.Stopped {
		reason = v1.ReasonSourceChanged
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: v1.ConditionSourceChanged, Status: metav1.ConditionTrue, Reason: reason, Message: change.Message, ObservedGeneration: p.GetGeneration(),
	})
}

// setFinalizer holds a patch before anything that would need cleaning up, or lets it go.
func (j *journal) setFinalizer(ctx context.Context, held bool) error {
	if hasFinalizer(j.facts.patch) == held {
		return nil
	}
	changed, err := j.store.setFinalizer(ctx, j.facts.patch, held)
	if err == nil {
		j.facts.patch = changed
	}
	return err
}

// ledger is the pullrequest.Ledger of a remedy's pull request, or of a rule's removal.
type ledger struct {
	journal *journal
	// slot is where the working copy holds the pull request.
	slot  **v1.PullRequest
	order string
	// intent is recorded before anything is pushed. Drawing and vetting the draft fill it in.
	intent []audit.Record
}

func (l *ledger) Pull() *v1.PullRequest { return *l.slot }

func (l *ledger) Set(pull *v1.PullRequest) { *l.slot = pull }

func (l *ledger) Record(ctx context.Context, proof forge.Proof) error {
	return l.journal.store.record(ctx, append(l.intent, pushRecord(l.journal.facts.patch, l.order, l.Pull(), proof))...)
}

func (l *ledger) Store(ctx context.Context) error { return l.journal.save(ctx) }
