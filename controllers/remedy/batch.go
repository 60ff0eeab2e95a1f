package remedy

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/pullrequest"
)

// errRedraw ends a proof from which a change has had to be left out.
var errRedraw = errors.New("the batch has lost a change")

// batch moves the pull request of one Proposal and owner on. It has no state but what its members' statuses hold.
type batch struct {
	settings  Settings
	publisher pullrequest.Publisher
	// proposal is nil if it is gone.
	proposal *v1.Proposal
	members  []*member
	// gathering keeps newcomers off the branch while more are on their way.
	gathering bool
	// leftOut says what the pull request lacks, and refused why each created object among that is.
	leftOut []string
	refused map[v1.ObjectRef]string
}

// advance tries again without each change that is found not to belong, until the rest has an outcome.
func (b *batch) advance(ctx context.Context) error {
	for {
		r := b.round()
		if err := r.run(ctx); !errors.Is(err, errRedraw) {
			return err
		}
		b.explain(ctx)
	}
}

func (b *batch) round() *round {
	r := &round{batch: b}
	var copies []*v1.PullRequest
	for _, m := range b.members {
		switch own := m.remedy.PullRequest; {
		case m.remedy.Batch == nil:
			continue
		case own != nil && len(copies) > 0 && own.Branch != copies[0].Branch:
			continue // Its turn comes when the first branch has ended.
		case own != nil:
			copies = append(copies, own)
		}
		switch {
		case m.end != nil:
			r.leaving = append(r.leaving, m)
		case m.onBranch() || m.trouble == nil && !b.gathering:
			r.staying = append(r.staying, m)
		}
	}
	r.pull = pullrequest.Join(copies)
	return r
}

// round is one try with a fixed set of changes. It is their pullrequest.Ledger.
type round struct {
	*batch
	staying, leaving []*member
	pull             *v1.PullRequest

	// objects are the created objects in the draft, which is nil unless there was something to prove.
	draft   *pullrequest.Draft
	objects []v1.ObjectRef
	// adds are their places in the Proposal.
	adds []int32
	// asker is the member on which a confirmation is missing.
	asker *member
}

func (r *round) run(ctx context.Context) error {
	if len(r.staying) == 0 {
		return r.close(ctx)
	}
	lapsed, err := r.lapsed(ctx)
	if err != nil {
		return r.falter(ctx, err)
	}
	if r.pull == nil && !lapsed && asking(r.staying) {
		return r.close(ctx)
	}
	// What is on the branch must change if one of its changes, or their confirmation, is not what it was.
	outgrown := lapsed || slices.ContainsFunc(r.leaving, (*member).onBranch) || !provenFor(those(r.staying, (*member).onBranch))
	if r.pull != nil && (outgrown || !provenFor(r.staying)) {
		r.pull.ProvenAt = ""
	}
	news, err := r.publisher.Sync(ctx, r, r.draw)
	if question, asks := errors.AsType[*pullrequest.Unconfirmed](err); asks {
		return r.ask(ctx, question)
	} else if err != nil {
		return r.falter(ctx, err)
	}
	if news.State == pullrequest.Amended && r.draft == nil {
		if outgrown {
			return r.giveUp("Someone else has pushed to the branch, so Countersign cannot bring it in line with what is now approved. Choose the pull request again.")
		}
		if late := those(r.staying, func(m *member) bool { return !m.onBranch() }); len(late) > 0 {
			return goAlone(ctx, "Someone else has pushed to the pull request of the Proposal's other changes.", late...)
		}
	}
	return r.spread(ctx, news)
}

// spread tells each member where the pull request stands.
func (r *round) spread(ctx context.Context, news pullrequest.News) (failures error) {
	for _, m := range r.staying {
		if r.draft != nil && news.State != pullrequest.Merged {
			r.enrol(m, r.pull.Head)
			r.noteProof(m)
		}
		if m.trouble == nil || news.State == pullrequest.Merged || news.State == pullrequest.Closed {
			m.trouble, failures = nil, errors.Join(failures, m.journal.apply(ctx, decideShare(m.journal.facts, *m.remedy, nil, r.pull, news)))
		}
		if !m.onBranch() {
			failures = errors.Join(failures, errOvertaken) // It came too late, and the next pass opens another.
		}
	}
	for _, m := range r.leaving {
		failures = errors.Join(failures, m.journal.apply(ctx, decideShare(m.journal.facts, *m.remedy, m.end, r.pull, news)))
	}
	return failures
}

// close ends the members that are leaving, and any pull request with them.
func (r *round) close(ctx context.Context) (failures error) {
	var mergedAs pullrequest.Merge
	var err error
	if last := those(r.leaving, (*member).onBranch); len(last) > 0 {
		mergedAs, err = r.publisher.Withdraw(ctx, r.pull, last[0].end.why)
	}
	for _, m := range r.leaving {
		failures = errors.Join(failures, m.leave(ctx, r.pull, mergedAs, err))
	}
	return failures
}

// ask withdraws any pull request, and has all wait for one confirmation.
func (r *round) ask(ctx context.Context, question *pullrequest.Unconfirmed) (failures error) {
	why := question.Message(r.pull)
	mergedAs, err := r.publisher.Withdraw(ctx, r.pull, why)
	if mergedAs.Commit != "" {
		return r.spread(ctx, mergedAs.News())
	} else if err != nil {
		return r.falter(ctx, err)
	}
	for _, m := range r.staying {
		r.noteProof(m)
		failures = errors.Join(failures, m.journal.apply(ctx, decideAsk(m.journal.facts, *m.remedy, why, r.asker.journal.facts.patch.Ref(), question.Edit)))
	}
	for _, m := range r.leaving {
		failures = errors.Join(failures, m.leave(ctx, r.pull, pullrequest.Merge{}, nil))
	}
	return failures
}

// falter takes an error that is about one change, or about them all.
func (r *round) falter(ctx context.Context, err error) (failures error) {
	if interrupted(ctx, err) || errors.Is(err, errRedraw) {
		return err
	}
	if blamed := r.blame(ctx, err); blamed != nil {
		return blamed
	}
	if ended := those(r.staying, func(m *member) bool { return m.stumble(err) }); len(ended) > 0 {
		return errRedraw
	}
	// A change that is no longer wanted must not wait, ready to be merged, for a person to clear an obstacle.
	if fault.Lasting(err) && slices.ContainsFunc(r.leaving, (*member).onBranch) {
		return r.giveUp("A change could not be taken out of the pull request: " + fault.Sentence(err))
	}
	for _, m := range r.leaving {
		if !m.onBranch() {
			failures = errors.Join(failures, m.leave(ctx, nil, pullrequest.Merge{}, nil))
		}
	}
	return errors.Join(err, failures)
}

// giveUp ends all that is on the branch.
func (r *round) giveUp(why string) error {
	for _, m := range those(r.staying, (*member).onBranch) {
		m.end = &ending{state: v1.RemedyFailed, why: why}
	}
	r.gathering = true // Newcomers wait for a branch of their own.
	return errRedraw
}
