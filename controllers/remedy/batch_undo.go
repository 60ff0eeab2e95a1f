package remedy

import (
	"context"
	"fmt"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// undoes reports whether the member's batch reverts changes that shared a merged pull request.
func (m *member) undoes() bool { return m.remedy.Reverts != nil }

// drawUndo is draw for a batch that undoes.
func (r *round) drawUndo() *pullrequest.Draft {
	first := r.staying[0]
	draft := first.reversal.draft()
	draft.Changes, draft.Vet = nil, r.vetUndo
	var changes []string
	var choosers []v1.Identity
	for _, m := range r.staying {
		f, back := m.journal.facts, m.reversal.back
		draft.Changes, m.intents = append(draft.Changes, back), revertIntent(f, back.Fields)
		changes, choosers = append(changes, fieldLines(back.Target, back.Fields)...), withPeople(choosers, f.undo.Approvers)
		if f.undo.Time.After(draft.Time) {
			draft.Time = f.undo.Time.Time
		}
	}
	r.draft, draft.Branch = draft, r.branch(draft.Owner.Owner)
	draft.Story = r.story("Revert", first.journal.facts.patch.GetStatus().Grant)
	draft.Story.Summary = fmt.Sprintf("This undoes changes that %s made. Until it is merged, %s renders them.\n\n%s",
		earlierPull(first.remedy.Reverts), pullrequest.Text(gitops.Name(draft.Owner.Owner)), pullrequest.List(changes, pullrequest.AsIs))
	draft.Story.Facts = append(draft.Story.Facts, "Undo chosen by: "+pullrequest.Code(standing.Names(choosers)))
	if reason := first.journal.facts.undo.Reason; reason != "" {
		draft.Story.Facts = append(draft.Story.Facts, "Reason: "+pullrequest.Text(reason))
	}
	for _, m := range r.staying {
		if warning := otherOldValues(m.journal.facts, *m.remedy); warning != "" {
			draft.Story.Facts = append(draft.Story.Facts, pullrequest.Code(m.situation.target.String())+": "+pullrequest.Text(warning[1:]))
		}
	}
	return draft
}

// vetUndo judges each change as its own reverting pull request would.
func (r *round) vetUndo(ctx context.Context, proof forge.Proof) (pullrequest.Remarks, error) {
	remarks := pullrequest.Remarks{TakesBack: true}
	err := r.each(ctx, func(i int, m *member) error {
		about, brought := pullrequest.About(proof, i)
		rehearsal, err := m.reversal.vet(ctx, m.cluster, about, brought)
		if rehearsal != "" {
			remarks.Note(m.situation.target, rehearsal)
		}
		return err
	})
	return remarks, err
}
