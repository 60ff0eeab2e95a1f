package remedy

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// pass is one reconciliation by the acting controller.
type pass struct {
	*Reconciler
	// patch is as it was last read or written.
	patch v1.Patch
	// state is the working copy of its GitOps status, and undeclared what that held at the last save.
	state      *v1.GitOpsStatus
	undeclared string
	// grant and order are nil unless they are signed for the patch as it stands, and it has not ended or begun its undo.
	grant *v1.Grant
	order *v1.Order
	// faulted is set once a step has failed.
	faulted bool
}

func (r *Reconciler) newPass(patch v1.Patch) *pass {
	state := stateOf(patch).DeepCopy()
	return &pass{Reconciler: r, patch: patch, state: state, undeclared: state.Undeclared}
}

// run goes on after a step that failed: an outage of Git must not keep a live rule in place, or a patch from being deleted.
func (p *pass) run(ctx context.Context) error {
	if err := p.verify(ctx); err != nil {
		return err
	}
	var failures error
	for _, step := range []func(context.Context) error{p.advance, p.tendRules, p.handOver} {
		err := step(ctx)
		if errors.Is(err, errOvertaken) {
			return err
		}
		failures = errors.Join(failures, err)
	}
	if failures = errors.Join(failures, p.save(ctx)); errors.Is(failures, errOvertaken) {
		return failures
	}
	p.faulted = failures != nil
	return errors.Join(failures, p.release(ctx))
}

func (p *pass) verify(ctx context.Context) (err error) {
	if ended(p.patch) != "" || undoing(p.patch) {
		return nil
	}
	if p.grant, err = p.Grants.Verify(ctx, p.patch); err == nil {
		order := p.patch.GetStatus().RemedyOrder
		if err = p.Grants.VerifyOrder(ctx, p.patch, order); err == nil {
			p.order = order.DeepCopy()
		} else if gitOnly(p.grant) {
			p.order = grantOrder(p.grant)
		}
	}
	if errors.Is(err, approvals.ErrNoGrant) {
		return nil
	}
	return err
}

// waiting reports whether something is under way that no watch is sure to announce.
func (p *pass) waiting() bool {
	merged := inState(p.state.Remedy, v1.RemedyMerged) && p.state.HandedOverAt == "" && ended(p.patch) == ""
	return merged || p.state.Preparing != nil || inState(p.state.Remedy, v1.RemedyOpen, v1.RemedyAwaitingConfirmation) ||
		slices.ContainsFunc(p.state.Rules, func(rule v1.IgnoreRule) bool { return rule.State == v1.RuleWritten || rule.State == v1.RuleRemoving })
}

// progress is the part of the status that only the acting controller writes.
func progress(state *v1.GitOpsStatus) v1.GitOpsStatus {
	return v1.GitOpsStatus{Preparing: state.Preparing, Remedy: state.Remedy, Rules: state.Rules, HandedOverAt: state.HandedOverAt}
}

// save stores the working copy. What happened in Git must not be lost because another controller wrote
// in the meantime, so it is laid over the newer version. The pass ends if that asks for something else.
func (p *pass) save(ctx context.Context) error {
	stored := progress(stateOf(p.patch))
	if equality.Semantic.DeepEqual(stored, progress(p.state)) && p.undeclared == p.state.Undeclared {
		return nil
	}
	latest, overtaken := p.patch.DeepCopyObject().(v1.Patch), false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		overtaken = latest.GetGeneration() != p.patch.GetGeneration() || ended(latest) != ended(p.patch) || undoing(latest) != undoing(p.patch)
		p.overlay(latest, overtaken)
		err := p.Client.Status().Update(ctx, latest)
		if !apierrors.IsConflict(err) {
			return err
		}
		latest = v1.NewPatch(p.patch.GetNamespace())
		if err := p.Client.Get(ctx, p.patch.Ref().Key(), latest); err != nil {
			return err
		}
		if latest.GetUID() != p.patch.GetUID() || !equality.Semantic.DeepEqual(stored, progress(stateOf(latest))) {
			return errOvertaken
		}
		return err
	})
	switch {
	case apierrors.IsNotFound(err), err == nil && overtaken:
		return errOvertaken
	case err == nil:
		p.patch, p.undeclared = latest, p.state.Undeclared
	}
	return err
}

func (p *pass) overlay(patch v1.Patch, overtaken bool) {
	state, ours := stateOf(patch), p.state.DeepCopy()
	patch.GetStatus().GitOps = state
	if underWay(ours) != nil || underWay(state) != nil || awaiting(state) != nil && awaiting(ours) == nil {
		// The assessing controller makes the next offer, together with what it has to confirm.
		state.Offers, state.Confirm = nil, nil
	}
	state.Preparing, state.Remedy, state.Rules = ours.Preparing, ours.Remedy, ours.Rules
	noteConfirmation(patch)
	if overtaken {
		return // What Git was found to declare was another change.
	}
	if state.HandedOverAt = ours.HandedOverAt; ours.Undeclared != p.undeclared {
		state.Undeclared = ours.Undeclared
	}
}
