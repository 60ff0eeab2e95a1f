package proposal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/batch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// gatherAfter lets the news of many parts share one write of their Proposal's status, which is large.
const gatherAfter = 200 * time.Millisecond

// split gives each change of an independent Proposal a part, and keeps its status in step with them.
func (r *Reconciler) split(ctx context.Context, p *v1alpha1.Proposal) (time.Duration, error) {
	if len(p.Status.Parts) == 0 {
		err := r.admit(ctx, p)
		if err == nil {
			err = r.seat(ctx, p)
		}
		if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
			approvals.SetPhase(p, v1alpha1.PhaseRefused, refusal.Reason, refusal.Message)
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		if err := r.Audit.Meter.Charge(ctx, audit.FromUser(p.Spec.Proposer), proposedRecord(p)); err != nil {
			return 0, err
		}
		batch.Begin(p, func(change int) string { return derivedName(p.Name, p.UID, fmt.Sprint(change)) })
	}
	return 0, r.gather(ctx, p)
}

// gather makes the parts that are still missing. A fault with one holds up no other.
func (r *Reconciler) gather(ctx context.Context, p *v1alpha1.Proposal) (failure error) {
	parts, err := batch.List(ctx, r.cache, p)
	if err != nil {
		return err
	}
	for i, entry := range p.Status.Parts {
		switch {
		case parts[i] != nil || entry.Phase == v1alpha1.PhaseWithdrawn:
		case entry.UID != "":
			// The cache may not have a new part yet.
			if parts[i], err = r.readPart(ctx, p, entry.Name); err != nil {
				return err
			}
		case entry.Phase == v1alpha1.PhasePending:
			if parts[i], err = r.createPart(ctx, p, entry); refused(err) {
				batch.Refuse(p, i+1, err.Error())
			} else {
				failure = cmp.Or(failure, err)
			}
		}
	}
	batch.Gather(p, parts, r.pageOf(p))
	return failure
}

// readPart returns nil for one that is gone, or a namesake.
func (r *Reconciler) readPart(ctx context.Context, whole *v1alpha1.Proposal, name string) (*v1alpha1.Proposal, error) {
	part := &v1alpha1.Proposal{}
	if err := r.Client.Get(ctx, types.NamespacedName{Namespace: whole.Namespace, Name: name}, part); err != nil || !standing.IsPartOf(part, whole) {
		return nil, client.IgnoreNotFound(err)
	}
	return part, nil
}

func (r *Reconciler) createPart(ctx context.Context, whole *v1alpha1.Proposal, entry v1alpha1.PartStatus) (*v1alpha1.Proposal, error) {
	part := &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: whole.Namespace, Name: entry.Name, Labels: map[string]string{v1alpha1.LabelPartOf: string(whole.UID)}},
		Spec:       batch.Part(whole, int(entry.Change)),
	}
	switch err := r.Client.Create(ctx, part, client.FieldOwner(v1alpha1.FieldManager)); {
	case err == nil:
		return part, nil
	case apierrors.IsAlreadyExists(err):
		if part, err = r.readPart(ctx, whole, entry.Name); part != nil || err != nil {
			return part, err
		}
		return nil, approvals.Refuse(reasonAlreadyExists, "Another Proposal has the name %s, which this change needs. Propose it again.", entry.Name)
	case target.Transient(err):
		return nil, fmt.Errorf("creating the Proposal for change %d: %w", entry.Change, err)
	default:
		return nil, approvals.Refuse(v1alpha1.ReasonPreflightRejected, "The API server refused the Proposal for this change: %v.", err)
	}
}

// orphaned reports whether a part's Proposal has been deleted. The cache is believed only that it has not, and never before a write.
func (r *Reconciler) orphaned(ctx context.Context, part *v1alpha1.Proposal) (bool, error) {
	of := part.Spec.PartOf
	if of == nil || part.DeletionTimestamp != nil {
		return false, nil
	}
	gone := func(whole client.Object) bool { return whole.GetUID() != of.UID || whole.GetDeletionTimestamp() != nil }
	cached := &v1alpha1.Proposal{}
	if r.cache.Get(ctx, of.Key(), cached, client.UnsafeDisableDeepCopy) == nil && !gone(cached) && part.Status.Phase != v1alpha1.PhaseApproved {
		return false, nil
	}
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindProposal))
	err := client.IgnoreNotFound(r.Client.Get(ctx, of.Key(), live))
	return err == nil && gone(live), err
}

// removePart records what admission would, had anyone else deleted the part.
func (r *Reconciler) removePart(ctx context.Context, part *v1alpha1.Proposal) error {
	if !part.Status.Phase.Final() {
		record := approvals.DeletionRecord(part)
		record.Stage = audit.Intent
		if err := r.Audit.Meter.Charge(ctx, audit.FromUser(part.Spec.Proposer), record); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(r.Client.Delete(ctx, part, client.Preconditions{UID: &part.UID, ResourceVersion: &part.ResourceVersion}))
}

// askUndoOfParts asks for each change that has something left to undo.
func (r *Reconciler) askUndoOfParts(ctx context.Context, whole *v1alpha1.Proposal, reason string) (*v1alpha1.InquiryStatus, error) {
	parts, err := batch.List(ctx, r.Client, whole)
	if err != nil {
		return nil, err
	}
	asked := false
	for _, part := range slices.DeleteFunc(parts, func(part *v1alpha1.Proposal) bool { return part == nil }) {
		if _, err := r.AskUndo(ctx, whole.Spec.Proposer, part.Ref().Key(), reason); err == nil {
			asked = true
		} else if !refused(err) {
			return nil, err
		}
	}
	if !asked {
		return nil, approvals.Refuse(approvals.ReasonNotOffered, "No change of Proposal %s has ended with anything left to undo.", whole.Ref().Key())
	}
	return &v1alpha1.InquiryStatus{}, nil
}

// wouldBeRefused begins the one warning of a refused change in a dry run's preview.
const wouldBeRefused = "This change would be refused. "

// dryRunParts refuses only if every change would be.
func (r *Reconciler) dryRunParts(ctx context.Context, whole *v1alpha1.Proposal) (*v1alpha1.InquiryStatus, error) {
	batch.Begin(whole, func(int) string { return "" })
	var first error
	parts := make([]*v1alpha1.Proposal, len(whole.Status.Parts))
	for i := range parts {
		parts[i] = &v1alpha1.Proposal{ObjectMeta: whole.ObjectMeta, Spec: batch.Part(whole, i+1)}
		answer, err := r.dryRun(ctx, parts[i])
		switch {
		case refused(err):
			first, whole.Status.Preview[i].Warnings = cmp.Or(first, err), []string{wouldBeRefused + err.Error()}
			parts[i].Status = v1alpha1.ProposalStatus{Phase: v1alpha1.PhaseRefused}
		case err != nil:
			return nil, err
		default:
			parts[i].Status = v1alpha1.ProposalStatus{Phase: v1alpha1.PhaseAwaitingApproval, Preview: answer.Preview, Review: answer.Review}
		}
	}
	if batch.Gather(whole, parts, ""); whole.Status.Review == nil {
		return nil, first
	}
	return &v1alpha1.InquiryStatus{Preview: whole.Status.Preview, Review: whole.Status.Review}, nil
}

// kin tells an independent Proposal of its parts' news, and its parts of its deletion.
func (r *Reconciler) kin() handler.Funcs {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	tell := func(ctx context.Context, o client.Object, deleted bool, q queue) {
		p := o.(*v1alpha1.Proposal)
		if of := p.Spec.PartOf; of != nil {
			q.AddAfter(ctrl.Request{NamespacedName: of.Key()}, gatherAfter)
		} else if standing.Independent(p) && (deleted || p.DeletionTimestamp != nil) {
			for _, request := range r.requests(ctx, byWhole, string(p.UID), func(*v1alpha1.Proposal) bool { return true }) {
				q.Add(request)
			}
		}
	}
	return handler.Funcs{
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			tell(ctx, e.ObjectOld, e.ObjectOld.GetUID() != e.ObjectNew.GetUID() || e.ObjectNew.GetDeletionTimestamp() != nil, q)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { tell(ctx, e.Object, true, q) },
	}
}
