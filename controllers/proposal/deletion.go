package proposal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/clip"
)

// deleteObjects carries out the orders to undo created objects, last first. It reads past the cache, where the
// orders to undo the patches may not have arrived.
func (r *Reconciler) deleteObjects(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	p := &v1alpha1.Proposal{}
	if err := r.Client.Get(ctx, key, p); err != nil || p.DeletionTimestamp != nil {
		return 0, client.IgnoreNotFound(err)
	}
	patches, err := approvals.PatchesOf(ctx, r.Client, p)
	if err != nil {
		return 0, err
	}
	again = time.Minute
	for _, object := range slices.Backward(p.Status.CreatedObjects) {
		if !standing.Deleting(object) {
			continue
		}
		d := &deletion{Reconciler: r, proposal: p, object: object.DeepCopy(), patches: patches}
		err = errors.Join(err, d.advance(ctx), d.save(ctx, object))
		p = d.proposal
		if order := d.object.Order; order != nil { // Nothing watches the object, and most finalizers are quick.
			again = min(again, max(time.Second, r.Clock.Since(order.Time.Time)/4))
		}
	}
	return again, err
}

// deletion is one pass over one order.
type deletion struct {
	*Reconciler
	proposal *v1alpha1.Proposal
	patches  []v1alpha1.Patch
	// object is a working copy.
	object *v1alpha1.CreatedObject
	target v1alpha1.ObjectRef
}

func (d *deletion) advance(ctx context.Context) error {
	object := d.object
	next, err := d.try(ctx)
	refusal, isRefusal := errors.AsType[*approvals.Refusal](err)
	switch {
	case isRefusal && object.State == v1alpha1.DeletionUnderWay:
		next = fate{object.State, "Its deletion has begun, and cannot be followed. " + refusal.Message}
	case isRefusal:
		next = refusedFate(refusal.Message)
	case apierrors.IsConflict(err):
		return err
	case err != nil:
		object.Message = clip.Text(standing.HeldUpPrefix+err.Error(), maxDeletionMessage)
		return err
	}
	if next.state != object.State {
		outcome := d.record(audit.Outcome, string(next.state), next.message)
		if err := d.Audit.Append(ctx, outcome); err != nil {
			return err
		}
	}
	object.State, object.Message = next.state, clip.Text(next.message, maxDeletionMessage)
	if next.state == v1alpha1.DeletionRefused {
		object.Order, object.Decisions, object.Refusals = nil, nil, object.Refusals+1
	}
	return nil
}

const maxDeletionMessage = 1000

// save outlasts other writers of the status, as a later pass could not tell who has deleted the object.
func (d *deletion) save(ctx context.Context, before v1alpha1.CreatedObject) error {
	if equality.Semantic.DeepEqual(before, *d.object) {
		return nil
	}
	latest, err := status.Update(ctx, d.Client, d.proposal, status.Patient, func(p *v1alpha1.Proposal) error {
		stored := standing.Created(p, int(before.Change))
		if stored == nil || !equality.Semantic.DeepEqual(before, *stored) {
			return status.ErrUnchanged
		}
		*stored = *d.object
		return nil
	})
	d.proposal = latest
	return client.IgnoreNotFound(err)
}

func (d *deletion) try(ctx context.Context) (next fate, err error) {
	object := d.object
	if d.target, err = d.Grants.VerifyDeletion(ctx, d.proposal, *object); errors.Is(err, approvals.ErrNoGrant) {
		return refusedFate("The order is not signed for this object."), nil
	} else if err != nil {
		return next, err
	}
	live, err := d.read(ctx)
	if next = observed(*object, live, object.State == v1alpha1.DeletionUnderWay); err != nil || next.state != "" {
		return next, err
	}
	coverage, err := d.permit(ctx, live)
	if err != nil {
		return next, err
	}
	ownership, _, err := d.Owners.Examine(ctx, live, nil)
	if err != nil {
		return next, err
	}
	if next = objection(*object, ownership, d.patches, object.Order.Time.Add(coverage.Expiry()), d.Clock.Now()); next.state != "" {
		return next, nil
	}
	if err := d.send(ctx, live, coverage); err != nil {
		return next, err
	}
	if left, err := d.read(ctx); err == nil { // Otherwise the next pass looks.
		live = left
	}
	return observed(*object, live, true), nil
}

// read returns nil only if the API server says that no object has the name.
func (d *deletion) read(ctx context.Context) (*unstructured.Unstructured, error) {
	live, err := target.Client{Client: d.Client}.Read(ctx, d.target)
	if err == nil || target.Absent(err, d.target) {
		return live, nil
	}
	return nil, explain(d.target, err)
}

// permit checks today's policies, and that the object as it now is does not concern Countersign.
func (d *deletion) permit(ctx context.Context, live *unstructured.Unstructured) (*approvals.Coverage, error) {
	coverage, err := d.Policies.ForDeletion(ctx, d.proposal, int(d.object.Change))
	if err != nil {
		return nil, err
	}
	if err := coverage.Honours(&v1alpha1.Grant{Approvers: d.object.Order.Approvers}); err != nil {
		return nil, err
	}
	return coverage, d.Policies.CheckWrite(ctx, d.target, live.Object, nil)
}

// send deletes the object as it was judged. It first repeats the gate's records, in case that was killed before them.
func (d *deletion) send(ctx context.Context, live *unstructured.Unstructured, coverage *approvals.Coverage) error {
	var records []audit.Record
	for _, decision := range d.object.Decisions {
		records = append(records, approvals.DeletionDecisionRecord(d.proposal, d.target, decision))
	}
	intent := d.record(audit.Intent, "", fmt.Sprintf("Deleting %s with the UID %s, as chosen by %s.", d.target, d.object.UID, standing.Names(d.object.Order.Approvers)))
	intent.Policies = audit.Policies(coverage.Policies())
	if err := d.Audit.Append(ctx, append(records, intent)...); err != nil {
		return err
	}
	err := d.Client.Delete(ctx, live, client.Preconditions{UID: &d.object.UID, ResourceVersion: new(live.GetResourceVersion())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err != nil && !apierrors.IsNotFound(err) {
		return explain(d.target, err)
	}
	return err
}

func (d *deletion) record(stage audit.Stage, result, message string) audit.Record {
	digest := approvals.DeletionDigest(d.proposal, d.target, *d.object)
	event := result
	if result == string(v1alpha1.DeletionNeedless) { // That is how a deletion looks after a kill.
		event = string(v1alpha1.DeletionDone)
	}
	return audit.Record{
		ID: audit.ID("deletion", digest, event), Type: audit.TypeUndo, Stage: stage, Proposal: new(d.proposal.Ref()),
		Target: &d.target, Digest: digest, Result: result, Message: message,
	}
}
