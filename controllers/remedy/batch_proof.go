package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// draw reads what the pull request takes. The patches come first in its changes, and then the created objects.
func (r *round) draw(ctx context.Context) (*pullrequest.Draft, error) {
	for _, m := range r.staying {
		if m.trouble != nil {
			return nil, m.trouble
		}
	}
	if r.staying[0].undoes() {
		return r.drawUndo(), nil
	}
	draft := changeDraft(r.staying[0].situation)
	draft.Changes, draft.Vet = nil, r.vet
	err := r.each(ctx, func(_ int, m *member) (err error) {
		change := m.situation.change()
		if err := m.sources().recordBasis(ctx, m.situation); err != nil {
			return err
		}
		if m.journal.facts.source().Stopped() {
			return errSourceChanged
		}
		change.Autoscaled, err = m.cluster.autoscaled(ctx, m.situation)
		draft.Changes, m.intents = append(draft.Changes, change), intent(m.journal.facts, m.situation)
		return err
	})
	if err == nil {
		err = r.addObjects(ctx, draft)
	}
	if err != nil {
		return nil, err
	}
	r.draft = draft
	r.describe()
	return draft, nil
}

// each checks every member. Those that fail for good leave, all at once, and any other fault holds the batch up.
func (r *round) each(ctx context.Context, check func(int, *member) error) (outcome error) {
	for i, m := range r.staying {
		if err := check(i, m); err == nil {
			continue
		} else if interrupted(ctx, err) || !m.stumble(err) {
			return cmp.Or(outcome, err)
		}
		outcome = errRedraw
	}
	return outcome
}

// vet judges each change as a pull request of its own would. People are asked last, so never about an edit that would be refused.
func (r *round) vet(ctx context.Context, proof forge.Proof) (remarks pullrequest.Remarks, err error) {
	var shown []v1.Consequence
	err = r.each(ctx, func(i int, m *member) error {
		about, brought := pullrequest.About(proof, i)
		if err := m.sources().vet(ctx, m.situation, about); err != nil {
			return err
		}
		if len(brought) > 0 {
			if _, err := m.cluster.cover(ctx, m.situation.patch, &v1.Order{}, brought); err != nil {
				return err
			}
			if err := pullrequest.CheckShowable(slices.Concat(shown, brought)); err != nil && len(shown) > 0 {
				return fault.Refuse("With the Proposal's other changes, the consequences are too many to show for one confirmation. Choose the pull request again once theirs is merged.")
			} else if err != nil {
				return err
			}
		}
		rehearsal, err := m.cluster.rehearse(ctx, m.situation, about)
		if err == nil {
			shown = append(shown, brought...)
			remarks.Note(m.situation.target, rehearsal)
		}
		return err
	})
	if err != nil {
		for _, m := range r.staying {
			m.vetoed = m.end != nil
		}
		return remarks, err
	}
	return remarks, r.confirm(ctx, proof, &remarks)
}

// confirm keeps the consequences in each remedy, provided that each patch's policies honour a confirmation of them.
func (r *round) confirm(ctx context.Context, proof forge.Proof, remarks *pullrequest.Remarks) error {
	edits := make([]*v1.GitEdit, len(r.staying))
	var people []v1.Identity
	for i, m := range r.staying {
		about, _ := pullrequest.About(proof, i)
		if edits[i] = pullrequest.EditOf(about, m.situation.target); edits[i] == nil {
			continue
		}
		order, coverage, err := r.confirmation(ctx, m, proof.Consequences)
		if err != nil {
			return err
		} else if order == nil {
			r.asker = m
			return &pullrequest.Unconfirmed{Edit: edits[i], Base: proof.Base, BaseSHA: proof.BaseSHA}
		}
		people, m.intents = withPeople(people, order.Approvers), append(m.intents, confirmedRecord(m.journal.facts, order, coverage))
	}
	for i, m := range r.staying {
		m.remedy.Edit = edits[i]
	}
	remarks.ConfirmedBy = standing.Names(people)
	return nil
}

// confirmation returns an order, of any patch in the batch, whose approvers are a quorum for a member and these consequences. It may be nil.
func (r *round) confirmation(ctx context.Context, m *member, consequences []v1.Consequence) (*v1.Order, *approvals.Coverage, error) {
	coverage, err := m.cluster.cover(ctx, m.journal.facts.patch, &v1.Order{}, consequences)
	if err != nil {
		return nil, nil, err
	}
	for _, other := range r.staying {
		if order := other.journal.facts.order; pullrequest.Confirms(order, consequences) && coverage.Honours(&v1.Grant{Approvers: order.Approvers}) == nil {
			return order, coverage, nil
		}
	}
	return nil, coverage, nil
}

// lapsed reports whether the policies no longer allow the consequences of the last proof, or no longer honour their confirmation.
func (r *round) lapsed(ctx context.Context) (bool, error) {
	for _, m := range r.staying {
		if m.remedy.Edit == nil {
			continue
		}
		order, _, err := r.confirmation(ctx, m, m.remedy.Edit.Consequences)
		if fault.Refused(err) || err == nil && order == nil && m.onBranch() {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

// blame leaves out the one change that a refusal is about, and returns nil for any other error.
func (r *round) blame(ctx context.Context, err error) error {
	failure, fromGit := errors.AsType[*forge.Failure](err)
	if !fromGit || failure.Change == 0 || r.draft == nil {
		return nil
	}
	at := failure.Change - 1
	if at >= len(r.staying) {
		r.refused[r.objects[at-len(r.staying)]] = fault.Sentence(err)
		return errRedraw
	}
	m := r.staying[at]
	if places, _ := pullrequest.Places(r.publisher.Host, m.situation.found); failure.Absent && len(places) > 1 {
		return goAlone(ctx, fmt.Sprintf("%s does not come from the same repository as the Proposal's other changes.", m.situation.target), m)
	}
	m.stumble(err)
	return errRedraw
}

// explain gives each change that was refused after its edit had been found that edit, without the others'.
func (b *batch) explain(ctx context.Context) {
	for _, m := range b.members {
		if m.vetoed && m.end != nil && m.end.state == v1.RemedyFailed {
			proof, err := b.publisher.Look(ctx, changeDraft(m.situation), nil)
			m.vetoed, m.end.diff = false, cmp.Or(fault.ByHand(err), clip.Text(proof.Diff, fault.MaxDiff))
		}
	}
}
