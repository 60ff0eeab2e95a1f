package remedy

import (
	"context"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/writeback"
)

// drafter reads what a remedy's pull request takes, and leaves in intents what must be recorded before a push.
func (o orders) drafter(remedy *v1.Remedy, intents *[]audit.Record) pullrequest.Drafter {
	return func(ctx context.Context) (*pullrequest.Draft, error) {
		s, err := o.reread(ctx, remedy)
		if err != nil {
			return nil, err
		}
		*intents = intent(o.journal.facts, s)
		if remedy.Type == v1.RemedyIgnoreRule {
			ignore, err := o.request(ctx, s)
			if err != nil {
				return nil, err
			}
			return author{o.settings, o.journal.facts}.rule(ignore, s.found.Owner)
		}
		if err := s.allowPullRequest(o.publisher.Host); err != nil {
			return nil, err
		}
		if err := o.sources().recordBasis(ctx, s); err != nil {
			return nil, err
		}
		if o.journal.facts.source().Stopped() {
			return nil, errSourceChanged
		}
		draft := author{o.settings, o.journal.facts}.change(s)
		draft.Vet = func(ctx context.Context, proof forge.Proof) (pullrequest.Remarks, error) {
			return o.vet(ctx, s, remedy, proof, intents)
		}
		if origin, err := o.cluster.origin(ctx, o.journal.facts.grant); err != nil {
			return nil, err
		} else if origin != nil {
			draft.Story.Rationale = origin.Spec.Rationale
		}
		draft.Autoscaled, err = o.cluster.autoscaled(ctx, s)
		return draft, err
	}
}

// vet decides whether the proven edit for a change may be pushed, and then keeps its consequences in the remedy.
// People are asked last, so never about an edit that would be refused.
func (o orders) vet(ctx context.Context, s *situation, remedy *v1.Remedy, proof forge.Proof, intents *[]audit.Record) (remarks pullrequest.Remarks, err error) {
	if err := o.sources().vet(ctx, s, proof); err != nil {
		return remarks, err
	}
	f := o.journal.facts
	var coverage *approvals.Coverage
	if err = pullrequest.CheckShowable(proof.Consequences); err == nil && len(proof.Consequences) > 0 {
		coverage, err = o.cluster.cover(ctx, s.patch, f.order, proof.Consequences)
	}
	if err == nil {
		remarks.Rehearsal, err = o.cluster.rehearse(ctx, s, proof)
	}
	if err != nil {
		return remarks, fault.WithDiff(err, proof.Diff)
	}
	edit, err := pullrequest.Confirmed(f.order, proof, s.patch.Target())
	if err != nil {
		return remarks, err
	}
	if remedy.Edit = edit; edit != nil {
		remarks.ConfirmedBy, *intents = standing.Names(f.order.Approvers), append(*intents, confirmedRecord(f, f.order, coverage))
	}
	return remarks, nil
}

// changeDraft asks for the patch's own change. Like editDraft, it is enough for a look, and an author completes it for a push.
func changeDraft(s *situation) *pullrequest.Draft {
	return &pullrequest.Draft{
		Owner: s.found, Changes: []writeback.Change{s.change()}, ClusterName: writeback.ClusterNameOf(s.live),
	}
}

// editDraft asks for an edit of an owner that lives in Git.
func editDraft(edit *gitops.Edit) (*pullrequest.Draft, error) {
	switch {
	case len(edit.Fields) == 0:
		return nil, fault.Refuse("%s holds such a rule already.", gitops.RefOf(edit.Object))
	case edit.Through == nil:
		return nil, fault.Refuse("No repository declares %s any more.", gitops.RefOf(edit.Object))
	}
	return &pullrequest.Draft{Owner: edit.Through, Exact: true, Changes: []writeback.Change{{Target: gitops.RefOf(edit.Object), Fields: edit.Fields}}}, nil
}
