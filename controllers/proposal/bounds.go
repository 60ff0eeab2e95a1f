package proposal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/seats"
	"github.com/countersign/countersign/internal/standing"
)

// The reasons for which a Proposal is refused for what its proposer has done before.
const (
	reasonTooManyOpen    = "TooManyOpen"
	reasonAllowanceSpent = "AllowanceSpent"
)

// keptUnseen is how many Proposals that ended without a preview are kept for one proposer to read.
const keptUnseen = 100

// admit refuses a new Proposal whose proposer has used up its share of the audit log.
func (r *Reconciler) admit(ctx context.Context, p *v1alpha1.Proposal) error {
	if until, spent := r.Audit.Meter.Spent(ctx, audit.FromUser(p.Spec.Proposer)); spent {
		return approvals.Refuse(reasonAllowanceSpent, "%s has used up its share of the audit log on Proposals that nobody has approved or rejected. "+
			"Propose again after %s, or once those that wait are decided.", p.Spec.Proposer.Username, until.UTC().Format(time.RFC3339))
	}
	return nil
}

// seat holds the cap where admission cannot: each replica knows only of the Proposals that it has just admitted itself.
func (r *Reconciler) seat(ctx context.Context, p *v1alpha1.Proposal) error {
	if p.Spec.PartOf != nil { // The whole has the seat.
		return nil
	}
	err := r.seats.Show(ctx, p)
	if _, full := errors.AsType[*seats.Full](err); full {
		return approvals.Refuse(reasonTooManyOpen, "%v. Withdraw one or wait for a decision, and propose again.", err)
	}
	return err
}

// recordPreview may only count a later preview, which a flapping target brings without end. What is approved is in its grant's record.
func (r *Reconciler) recordPreview(ctx context.Context, p *v1alpha1.Proposal, count int32, records []audit.Record) error {
	if count > 1 {
		return r.Audit.Meter.Note(ctx, audit.FromUser(p.Spec.Proposer), string(p.UID), records...)
	}
	return r.Audit.Meter.Charge(ctx, audit.FromUser(p.Spec.Proposer), records...)
}

func (r *Reconciler) recordOutcome(ctx context.Context, p *v1alpha1.Proposal) error {
	source, records := audit.FromUser(p.Spec.Proposer), outcomeRecords(p)
	switch {
	case p.Status.Grant != nil || slices.Contains([]v1alpha1.Phase{v1alpha1.PhaseRejected, v1alpha1.PhaseApplied, v1alpha1.PhasePartlyApplied}, p.Status.Phase):
		r.Audit.Meter.Refund(source, p.UID)
		return r.Audit.Append(ctx, records...)
	case p.Status.PreviewCount > 0:
		return r.Audit.Meter.Charge(ctx, source, records...)
	}
	for i := range records {
		records[i] = records[i].Brief()
	}
	return r.Audit.Meter.Note(ctx, source, fmt.Sprint(standing.Ready(p.Status.Conditions).Reason, approvals.Targets(&p.Spec)), records...)
}

// trimUnseen makes room for a Proposal that has ended without a preview. No cap counts those, and they would stay for days.
func (r *Reconciler) trimUnseen(ctx context.Context, p *v1alpha1.Proposal) error {
	if p.Status.PreviewCount > 0 || p.Spec.PartOf != nil {
		return nil
	}
	var kept v1alpha1.ProposalList
	if err := r.cache.List(ctx, &kept, client.MatchingFields{byUnseen: p.Spec.Proposer.Username}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	slices.SortFunc(kept.Items, func(a, b v1alpha1.Proposal) int { return approvals.Submitted(&a).Compare(approvals.Submitted(&b)) })
	for i := range len(kept.Items) + 1 - keptUnseen {
		old := kept.Items[i].DeepCopy()
		if err := r.Client.Delete(ctx, old, client.Preconditions{UID: &old.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the earlier Proposal %s: %w", old.Ref().Key(), err)
		}
	}
	return nil
}
