package remedy

import (
	"context"
	"fmt"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// reverts carries an undo into Git, once a pull request has brought the change there.
type reverts struct{ orders orders }

func (r reverts) advance(ctx context.Context) error {
	j := r.orders.journal
	step, remedy := decideRevert(j.facts)
	if step == takeUp {
		if err := j.setFinalizer(ctx, true); err != nil {
			return err
		}
		if err := j.apply(ctx, prepareRevert(j.facts)); err != nil {
			return err
		}
		step, remedy = decideRevert(j.facts)
	}
	switch step {
	case drop:
		return r.orders.end(ctx, remedy, decideUndoDrop(j.facts, *remedy))
	case publish:
		return r.orders.react(ctx, remedy, r.publish(ctx, remedy))
	}
	if undoAwaitsSync(j.facts.patch, j.facts.state) {
		return r.awaitSync(ctx, *j.facts.state.Remedy.DeepCopy())
	}
	return nil
}

// awaitSync notes when the owner reports a revision with the old values. If their hold ended at the merge, a self-heal
// from the commit before it would bring the change back.
func (r reverts) awaitSync(ctx context.Context, remedy v1.Remedy) error {
	j, publisher := r.orders.journal, r.orders.publisher
	undo, err := r.read(ctx, &remedy)
	if err != nil {
		return err
	}
	draft := undo.draft()
	places, err := pullrequest.Places(publisher.Reads(), draft.Owner)
	at, unseen := placeToRender(j.facts, places, &remedy)
	if err != nil || !unseen || draft.Owner.Overtaken {
		return err
	}
	if declares, err := publisher.Declares(ctx, draft, at); err != nil {
		return err
	} else if !declares {
		return j.apply(ctx, plan{undeclared: &at.Commit})
	}
	remedy.Reverts.ReachedAt = at.Commit
	remedy.Message = fmt.Sprintf("%s declares the old values at %s.", gitops.Name(*remedy.Owner), clip.Commit(at.Commit))
	return j.apply(ctx, plan{remedy: &remedy})
}

func (r reverts) publish(ctx context.Context, remedy *v1.Remedy) error {
	j := r.orders.journal
	book := &ledger{journal: j, slot: &remedy.PullRequest, order: remedy.Order}
	news, err := r.orders.publisher.Sync(ctx, book, func(ctx context.Context) (*pullrequest.Draft, error) { return r.draw(ctx, remedy, book) })
	if err != nil {
		return err
	}
	return j.apply(ctx, decideNews(j.facts, *remedy, news))
}

// draw reads what a reverting pull request of the patch's own takes.
func (r reverts) draw(ctx context.Context, remedy *v1.Remedy, book *ledger) (*pullrequest.Draft, error) {
	undo, err := r.read(ctx, remedy)
	if err != nil {
		return nil, err
	}
	f, draft := r.orders.journal.facts, undo.draft()
	author{r.orders.settings, f}.revert(draft, *remedy)
	book.intent = revertIntent(f, undo.back.Fields)
	draft.Vet = func(ctx context.Context, proof forge.Proof) (pullrequest.Remarks, error) {
		rehearsal, err := undo.vet(ctx, r.orders.cluster, proof, proof.Consequences)
		return pullrequest.Remarks{TakesBack: true, Rehearsal: rehearsal}, fault.WithDiff(err, proof.Diff)
	}
	return draft, nil
}

func earlierPull(merged *v1.MergedChange) string {
	if merged.URL == "" {
		return "an earlier commit"
	}
	return fmt.Sprintf("[an earlier pull request](%s)", merged.URL)
}

// revert gives an undo's draft its words and its branch.
func (a author) revert(draft *pullrequest.Draft, remedy v1.Remedy) {
	undo, merged := a.facts.undo, remedy.Reverts
	paths, changes := listFields(draft.Changes[0].Fields)
	summary := fmt.Sprintf("This undoes a change to %s that %s made. Until it is merged, %s renders that change.\n\n%s",
		pullrequest.Code(merged.Target.String()), earlierPull(merged), pullrequest.Text(gitops.Name(draft.Owner.Owner)), pullrequest.List(changes, pullrequest.AsIs))
	facts := append(a.granted(a.facts.patch.GetStatus().Grant), "Undo chosen by: "+pullrequest.Code(standing.Names(undo.Approvers)))
	if warning := otherOldValues(a.facts, remedy); warning != "" {
		facts = append(facts, pullrequest.Text(warning[1:]))
	}
	if undo.Reason != "" {
		facts = append(facts, "Reason: "+pullrequest.Text(undo.Reason))
	}
	draft.Branch, draft.Time, draft.Story = a.branch(undo.Digest), undo.Time.Time, a.story(a.title("Revert", paths), summary, facts...)
}

// revertIntent is intent for an undo.
func revertIntent(f facts, fields []v1.FieldChange) (records []audit.Record) {
	for _, decision := range f.patch.GetStatus().Decisions {
		if decision.Digest == f.undo.Digest {
			records = append(records, approvals.PatchDecisionRecord(f.patch, decision))
		}
	}
	r := record(f.patch, audit.TypeRemedy, audit.Intent, f.undo.Digest, string(v1.ActionRevert), "Reverting the change in Git, as chosen by "+standing.Names(f.undo.Approvers)+".", "")
	r.Fields = fields
	return append(records, r)
}
