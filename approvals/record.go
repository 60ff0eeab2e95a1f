package approvals

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// DecisionRecord returns the outcome record of a stored decision on a Proposal.
func DecisionRecord(p *v1alpha1.Proposal, d v1alpha1.Decision) audit.Record {
	record := decisionRecord(d).About(Targets(&p.Spec)...)
	record.Proposal = new(p.Ref())
	for _, shown := range p.Status.Notifications {
		if shown.Channel == d.Channel && shown.URL != "" {
			record.Links = append(record.Links, shown.URL)
		}
	}
	return record
}

// RecordedTargets returns the objects that the records of a Proposal's beginning and end are about. An independent one leaves
// them to its parts, so that an object's history has each change once.
func RecordedTargets(p *v1alpha1.Proposal) []v1alpha1.ObjectRef {
	if standing.Independent(p) {
		return nil
	}
	return Targets(&p.Spec)
}

// DeletionRecord returns the record of deleting a Proposal whose end has not been recorded.
func DeletionRecord(p *v1alpha1.Proposal) audit.Record {
	record := audit.Record{ID: audit.ID("withdrawn", string(p.UID)), Type: audit.TypeProposal, Proposal: new(p.Ref()), Digest: p.Status.Digest, Result: "Withdrawn"}
	switch phase := p.Status.Phase; {
	case phase == v1alpha1.PhaseApproved && standing.AllOrNothing(p):
		record.Result, record.Message = "Deleted", "It was approved already. What has been applied is to be undone, and the rest is called off."
	case phase == v1alpha1.PhaseApproved:
		record.Result, record.Message = "Deleted", "It was approved already. What has been applied stays, and the rest is called off."
	case phase.Final():
		// The controller has yet to record it, and now never may.
		record.Result, record.Message = "Deleted", fmt.Sprintf("It had just ended as %s.", strings.ToLower(string(phase)))
	}
	return record.About(RecordedTargets(p)...)
}

// PatchDecisionRecord returns the outcome record of a stored decision on a patch.
func PatchDecisionRecord(p v1alpha1.Patch, d v1alpha1.Decision) audit.Record {
	record := decisionRecord(d)
	record.Patch, record.Target = new(p.Ref()), new(p.Target())
	if grant := p.GetStatus().Grant; grant != nil {
		record.Proposal = grant.Proposal
	}
	return record
}

func decisionRecord(d v1alpha1.Decision) audit.Record {
	result := string(d.Verdict)
	if d.Action != v1alpha1.ActionApply && d.Verdict == v1alpha1.VerdictApprove {
		result = string(d.Action)
	}
	if d.BreakGlass {
		result = "BreakGlass"
	}
	return audit.Record{
		ID:   audit.ID("decision", d.Digest+d.Proof, d.Who.Issuer, d.Who.Subject, string(d.Channel), d.Source, result),
		Type: audit.TypeDecision, Stage: audit.Outcome, Actor: audit.Person(d.Who, d.Channel),
		Digest: d.Digest, Result: result, Message: d.Reason,
	}
}

// commit records the intent, stores the decision in one resourceVersion-checked write, and records the outcome.
func (g *Gate) commit(ctx context.Context, object client.Object, outcome audit.Record, coverage *Coverage) error {
	intent := outcome
	intent.ID, intent.Stage, intent.Policies = audit.ID(outcome.ID, "intent"), audit.Intent, audit.Policies(coverage.Policies())
	if err := g.Audit.Append(ctx, intent); err != nil {
		return fmt.Errorf("recording the decision: %w", err)
	}
	if err := g.store(ctx, object); err != nil {
		return fmt.Errorf("storing the decision on %s: %w", object.GetName(), err)
	}
	// The decision stands by now, so it is acknowledged either way. The controller that acts on it repeats this record.
	if err := g.Audit.Append(ctx, outcome); err != nil {
		log.FromContext(ctx).Error(err, "recording a stored decision", "object", object.GetName())
	}
	return nil
}

func (g *Gate) store(ctx context.Context, object client.Object) error {
	cancelCooldown := func() {}
	if p, ok := object.(*v1alpha1.Proposal); ok && p.Status.Phase == v1alpha1.PhaseRejected {
		cancelCooldown = g.Cooldown.start(ctx, p, g.now())
	}
	err := status.Store(ctx, g.Client, object)
	if apierrors.IsConflict(err) { // After any other error the rejection may stand.
		cancelCooldown()
	}
	return err
}

// recordRefusal goes through the meter, so that nobody can fill the log by clicking.
func (g *Gate) recordRefusal(ctx context.Context, req Request, refusal *Refusal) {
	record := decisionRecord(g.decision(req)).About(g.targetsOf(ctx, req)...)
	record.ID = audit.ID(record.ID, "refused", refusal.Reason)
	record.Proposal, record.Patch = req.Proposal, req.Patch
	record.Result, record.Message = "Refused", fmt.Sprintf("%s was refused (%s): %s", record.Result, refusal.Reason, refusal.Message)
	if err := g.Audit.Meter.Note(ctx, audit.FromPerson(req.Who), fmt.Sprint(req.Proposal, req.Patch), record); err != nil {
		log.FromContext(ctx).Error(err, "recording a refused decision", "user", req.Who.Username)
	}
}

// targetsOf returns nothing if what the request names cannot be read: the refusal is recorded all the same.
func (g *Gate) targetsOf(ctx context.Context, req Request) []v1alpha1.ObjectRef {
	if req.Patch != nil {
		if p := v1alpha1.NewPatch(req.Patch.Namespace); g.Client.Get(ctx, req.Patch.Key(), p) == nil && stillThere(p, req.Patch.UID) {
			return []v1alpha1.ObjectRef{p.Target()}
		}
	} else if p := (&v1alpha1.Proposal{}); g.Client.Get(ctx, req.Proposal.Key(), p) == nil && stillThere(p, req.Proposal.UID) {
		return Targets(&p.Spec)
	}
	return nil
}
