package envelope

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/status"
)

// act does not rely on admission, which may have been taken away.
func (r *Reconciler) act(ctx context.Context, envelope *v1alpha1.Envelope) (done v1alpha1.EnvelopeStatus, err error) {
	m, err := r.Open(ctx, envelope)
	if err != nil {
		return done, err
	}
	// What the hub has been told may still count must not count later than that.
	ctx, cancel := context.WithDeadline(ctx, m.Expires)
	defer cancel()
	switch {
	case m.Decision != nil:
		result, err := r.Gate.Decide(ctx, *m.Decision)
		return v1alpha1.EnvelopeStatus{Message: result.Message, Quorum: result.Quorum, Uncounted: int32(result.Uncounted)}, err
	case m.Notes != nil:
		done.ResourceVersion, err = r.storeNotes(ctx, m.Notes)
		return done, err
	case m.Hint != nil:
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: m.Hint.Namespace, Name: m.Hint.Name}}
		object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(m.Hint.Kind))
		return done, forge.Hint(ctx, r.Gate.Client, object, m.Hint.Value)
	case m.NextKey != nil:
		return done, r.repin(ctx, envelope.Spec.Signature.KeyID, m)
	}
	return done, nil // The hub only asks whether anyone answers.
}

// storeNotes writes the notifier's share of a status, and no other part.
func (r *Reconciler) storeNotes(ctx context.Context, notes *fleet.Notes) (resourceVersion string, err error) {
	p := &v1alpha1.Proposal{}
	if err = r.Gate.Client.Get(ctx, notes.Proposal.Key(), p); apierrors.IsNotFound(err) || err == nil && p.UID != notes.Proposal.UID {
		return "", approvals.Refuse(approvals.ReasonGone, "Proposal %s has been removed.", notes.Proposal.Key())
	} else if err != nil {
		return "", err
	} else if p.ResourceVersion != notes.ResourceVersion {
		return "", apierrors.NewConflict(v1alpha1.GroupVersion.WithResource("proposals").GroupResource(), p.Name, errors.New("it has changed since the hub read it"))
	}
	status.Notifier.CopyProposal(&v1alpha1.ProposalStatus{Notifications: notes.Notifications, Conditions: notes.Conditions}, &p.Status)
	err = status.Store(ctx, r.Gate.Client, p)
	return p.ResourceVersion, err
}

func (r *Reconciler) repin(ctx context.Context, voucher string, m fleet.Message) error {
	next := keys.ID(m.NextKey)
	if next == voucher {
		return nil
	}
	record := func(stage audit.Stage) error {
		return r.Gate.Audit.Append(ctx, audit.Record{
			ID: audit.ID("hub key", voucher, next, string(stage)), Type: audit.TypeFleet, Stage: stage, Result: "KeyRotated",
			Message: fmt.Sprintf("The hub's key %s hands over to key %s.", voucher, next),
		})
	}
	if err := record(audit.Intent); err != nil {
		return err
	}
	if err := fleet.Repin(ctx, r.Gate.Client, r.Namespace, voucher, m.NextKey); err != nil {
		return err
	}
	return record(audit.Outcome)
}
