package approvals

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
)

// creation returns what a Proposal's signed spec says of a created object.
func creation(p *v1alpha1.Proposal, change int) (Change, error) {
	if change < 1 || change > len(p.Spec.Objects) {
		return Change{}, Refuse(ReasonBadRequest, "Change %d creates no object.", change)
	}
	changes, err := Declared(&v1alpha1.ProposalSpec{Objects: p.Spec.Objects[change-1 : change]})
	if err != nil {
		return Change{}, err
	}
	return changes[0], nil
}

// ForDeletion returns the policies whose quorum it takes to delete an object that a Proposal created.
func (p Policies) ForDeletion(ctx context.Context, proposal *v1alpha1.Proposal, change int) (*Coverage, error) {
	created, err := creation(proposal, change)
	if err != nil {
		return nil, err
	}
	if err := p.Protected.Check(created.Target); err != nil {
		return nil, err
	}
	policies, err := p.list(ctx)
	if err != nil {
		return nil, err
	}
	return p.coverDeletion(ctx, policies, proposal.Spec.Proposer, created)
}

// coverDeletion goes by the labels that the object has now.
func (p Policies) coverDeletion(ctx context.Context, policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, created Change) (*Coverage, error) {
	deleted := created
	deleted.Verb = v1alpha1.VerbDelete
	s := p.sceneOf(proposer, []Change{created, deleted})
	policies, err := s.applicable(ctx, policies)
	if err != nil {
		return nil, err
	}
	changes, err := s.route(ctx, policies)
	if err != nil {
		return nil, err
	}
	return coverDeletion(policies, proposer, changes[0], changes[1])
}

// applicable returns the proposer's own policies. As for a patch, any proposer's will do once those are gone.
func (s *scene) applicable(ctx context.Context, policies []v1alpha1.ApprovalPolicy) ([]v1alpha1.ApprovalPolicy, error) {
	mine := own(policies, s.proposer)
	changes, err := s.route(ctx, mine)
	if slices.ContainsFunc(changes, func(change Change) bool { return len(governing(mine, change)) > 0 }) {
		return mine, nil
	}
	return policies, err
}

// coverDeletion needs a policy with the verb delete. Those over the creation have their say too, so that a strict one is not stepped around.
func coverDeletion(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, created, deleted Change) (*Coverage, error) {
	if checkCovered(governing(policies, deleted), proposer, deleted) != nil {
		return nil, Refuse(ReasonNotCovered, "No ApprovalPolicy allows deleting it. Add the verb delete to the target that covers its creation, or delete it by hand.")
	}
	coverage := &Coverage{changes: []Change{created, deleted}}
	for _, change := range coverage.changes {
		coverage.add(policies, resolveAll(policies, change), change)
	}
	return coverage, coverage.Broken()
}

// decideDeletion counts a vote to delete a created object, and signs the order at quorum.
func (g *Gate) decideDeletion(ctx context.Context, req Request, part UndoPart) (Result, error) {
	p, err := g.readProposal(ctx, req)
	if err != nil {
		return Result{}, err
	}
	if _, err := g.Grants.VerifyPlan(ctx, p); errors.Is(err, ErrNoGrant) {
		return Result{}, Refuse(ReasonNotOffered, "Proposal %s has no valid approval.", req.Proposal.Key())
	} else if err != nil {
		return Result{}, err
	}
	coverage, err := g.Policies.ForDeletion(ctx, p, part.Change)
	if err != nil {
		return Result{}, err
	}
	if err := authorise(req, p.Spec.Proposer, coverage); err != nil {
		return Result{}, err
	}
	object := standing.Created(p, part.Change)
	switch {
	case object == nil || req.Digest != DeletionDigest(p, part.Target, *object):
		return Result{}, errUndoStale
	case object.Order != nil:
		return Result{}, Refuse(ReasonClosed, "Its deletion has its quorum already.")
	}
	decision := g.decision(req)
	result, changed := tallyDeletion(object, decision, coverage)
	if !changed {
		return result, nil
	}
	if object.Order != nil {
		if object.Order.Signature, err = g.Grants.sign(ctx, purposeDeletion, about(p, nil, object.Order)); err != nil {
			return Result{}, err
		}
	}
	return result, g.commit(ctx, p, DeletionDecisionRecord(p, part.Target, decision), coverage)
}

// tallyDeletion adds a vote, and at quorum an order that is yet to be signed.
func tallyDeletion(object *v1alpha1.CreatedObject, vote v1alpha1.Decision, coverage *Coverage) (result Result, changed bool) {
	object.Decisions = slices.DeleteFunc(object.Decisions, func(d v1alpha1.Decision) bool { return vote.Time.Sub(d.Time.Time) >= coverage.Expiry() })
	earlier := func(d v1alpha1.Decision) bool { return samePerson(d.Who, vote.Who) }
	repeated := slices.ContainsFunc(object.Decisions, func(d v1alpha1.Decision) bool { return earlier(d) && d.Action == vote.Action })
	object.Decisions = append(slices.DeleteFunc(object.Decisions, earlier), vote)
	people := approvers(object.Decisions, vote.Digest)
	if missing := coverage.missing(people); missing != "" {
		return Result{Message: "Your vote to delete it is counted; " + missing + "."}, !repeated
	}
	object.Order = &v1alpha1.Order{Action: v1alpha1.ActionDelete, Digest: vote.Digest, Approvers: people, Reason: vote.Reason, Time: vote.Time}
	object.State, object.Message = v1alpha1.DeletionOrdered, "It is about to be deleted."
	result = Result{Message: "Counted. Countersign will delete it, unless a GitOps tool manages it.", Quorum: true}
	// Whoever chose to undo the whole has not agreed to a deletion from under its patches.
	if len(votesFor(object.Decisions, v1alpha1.ActionRevert)) > 0 {
		object.Order.Action, result.Message = v1alpha1.ActionRevert, "Counted. Countersign will delete it after any undo of the patches, unless a GitOps tool manages it."
	}
	return result, true
}

// DeletionDecisionRecord returns the outcome record of a stored vote to delete a created object.
func DeletionDecisionRecord(p *v1alpha1.Proposal, target v1alpha1.ObjectRef, d v1alpha1.Decision) audit.Record {
	record := decisionRecord(d).About(target)
	record.Proposal = new(p.Ref())
	return record
}

// VerifyDeletion returns the object that an order names, if the order is ours, for this very Proposal, object and UID.
func (g Grants) VerifyDeletion(ctx context.Context, p *v1alpha1.Proposal, object v1alpha1.CreatedObject) (v1alpha1.ObjectRef, error) {
	created, err := creation(p, int(object.Change))
	if err != nil || object.Order == nil || object.Order.Digest != DeletionDigest(p, created.Target, object) {
		return created.Target, ErrNoGrant
	}
	return created.Target, g.verify(ctx, purposeDeletion, about(p, nil, object.Order), object.Order.Signature)
}
