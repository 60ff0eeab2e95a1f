package remedy

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/writeback"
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
		return r.end(ctx, remedy, ending{state: v1.RemedyClosed, why: "The patch was edited or deleted before its undo was merged. " + stillInGit(*remedy)})
	case publish:
		err := r.publish(ctx, remedy)
		if interrupted(ctx, err) {
			return err
		}
		next, end := decideFault(j.facts, *remedy, err, r.orders.clock.Now())
		if end != nil {
			end.why = "The change was not reverted in Git. " + end.why
			return r.end(ctx, remedy, *end)
		}
		return j.apply(ctx, next)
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
	draft, _, err := r.draft(ctx, &remedy)
	if err != nil {
		return err
	}
	places, err := pullrequest.Places(publisher.Reads(), draft.Owner)
	at, unseen := placeToRender(j.facts, places, &remedy)
	if err != nil || !unseen {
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

func (r reverts) end(ctx context.Context, remedy *v1.Remedy, end ending) error {
	j := r.orders.journal
	mergedAs, err := r.orders.publisher.Withdraw(ctx, remedy.PullRequest, end.why)
	if mergedAs != "" {
		return j.apply(ctx, decideRevertNews(j.facts, *remedy, pullrequest.News{State: pullrequest.Merged, Commit: mergedAs}))
	}
	return j.apply(ctx, decideEnd(j.facts, *remedy, end, "", err))
}

func (r reverts) publish(ctx context.Context, remedy *v1.Remedy) error {
	j := r.orders.journal
	book := &ledger{journal: j, slot: &remedy.PullRequest, order: remedy.Order}
	news, err := r.orders.publisher.Sync(ctx, book, func(ctx context.Context) (*pullrequest.Draft, error) { return r.draw(ctx, remedy, book) })
	if err != nil {
		return err
	}
	return j.apply(ctx, decideRevertNews(j.facts, *remedy, news))
}

// draft returns the request for the old values, without its words.
func (r reverts) draft(ctx context.Context, remedy *v1.Remedy) (*pullrequest.Draft, *situation, error) {
	f, merged := r.orders.journal.facts, remedy.Reverts
	found, err := r.orders.owners.Load(ctx, *remedy.Owner)
	if err != nil {
		return nil, nil, err
	} else if found == nil {
		return nil, nil, fault.Refuse("%s is gone.", gitops.Name(*remedy.Owner))
	}
	back := reversed(mergedChange(f.patch, merged), f.source())
	s := &situation{patch: f.patch, target: merged.Target, fields: back.Fields, found: found}
	if err := s.checkOwner(remedy.Owner, false); err != nil {
		return nil, nil, err
	}
	if len(back.Fields) == 0 {
		return nil, nil, fault.Refuse("The patch has no old values on record.")
	}
	// A successor exists only once the owner has applied the merge.
	if s.live, err = r.orders.cluster.read(ctx, s.target); apierrors.IsNotFound(err) {
		s.live = nil
	} else if err != nil {
		return nil, nil, err
	}
	draft := &pullrequest.Draft{Owner: found, Changes: []writeback.Change{back}}
	if s.live != nil {
		draft.ClusterName = writeback.ClusterNameOf(s.live)
	}
	return draft, s, nil
}

// draw asks no policy, as a slip in one must not stand in the way of an undo. The gate has asked who may order it.
func (r reverts) draw(ctx context.Context, remedy *v1.Remedy, book *ledger) (*pullrequest.Draft, error) {
	draft, s, err := r.draft(ctx, remedy)
	if err != nil {
		return nil, err
	}
	f, merged := r.orders.journal.facts, remedy.Reverts
	made, back := mergedChange(f.patch, merged), draft.Changes[0]
	if merged.NoHold = "The change is not in the object that was patched."; s.live != nil && s.target == f.patch.Target() {
		merged.NoHold = hold.Obstacle(s.found, s.live)
	}
	author{r.orders.settings, f}.revert(draft, merged)
	book.intent = revertIntent(f, back.Fields)
	draft.Vet = func(ctx context.Context, proof forge.Proof) (remarks pullrequest.Remarks, err error) {
		if err := checkRevertible(made, back, proof.Original); err != nil {
			return remarks, err
		}
		err = cmp.Or(checkTakesBack(proof.Consequences, merged.Consequences), pullrequest.CheckShowable(proof.Consequences))
		if remarks.TakesBack = true; err == nil && s.live != nil {
			remarks.Rehearsal, err = r.orders.cluster.rehearse(ctx, s, proof)
		}
		return remarks, fault.WithDiff(err, proof.Diff)
	}
	return draft, nil
}

// revert gives an undo's draft its words and its branch.
func (a author) revert(draft *pullrequest.Draft, merged *v1.MergedChange) {
	undo, earlier := a.facts.undo, "an earlier commit"
	if merged.URL != "" {
		earlier = fmt.Sprintf("[an earlier pull request](%s)", merged.URL)
	}
	paths, changes := listFields(draft.Changes[0].Fields)
	summary := fmt.Sprintf("This undoes a change to %s that %s made. Until it is merged, %s renders that change.\n\n%s",
		pullrequest.Code(merged.Target.String()), earlier, pullrequest.Text(gitops.Name(draft.Owner.Owner)), pullrequest.List(changes, pullrequest.AsIs))
	facts := []string{"Undo chosen by: " + pullrequest.Code(names(undo.Approvers))}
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
	r := record(f.patch, audit.TypeRemedy, audit.Intent, f.undo.Digest, string(v1.ActionRevert), "Reverting the change in Git, as chosen by "+names(f.undo.Approvers)+".", "")
	r.Fields = fields
	return append(records, r)
}
