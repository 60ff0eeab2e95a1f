package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// member is a patch in a batch, for the length of a pass.
type member struct {
	orders
	// remedy is its seat, in the journal's working copy.
	remedy *v1.Remedy
	// end is set once it is leaving, and trouble while a fault holds it up. Without either, it has a situation.
	end       *ending
	trouble   error
	situation *situation
	// reversal comes with the situation of a member that undoes.
	reversal reversal
	// vetoed is set if it is refused although an edit was found.
	vetoed bool
	// without are the created objects that would be in its pull request, were they not being undone.
	without []int32
	// intents are recorded before a push.
	intents []audit.Record
}

// runBatches is one reconciliation of a Proposal's pull requests. It takes all the patches that the Proposal made, in its order.
func runBatches(ctx context.Context, proposal *v1.Proposal, patches []orders) (failures error) {
	gathering := applying(proposal) || slices.ContainsFunc(patches, func(o orders) bool { return expected(o.journal.facts) })
	var batches []*batch
	for _, o := range patches {
		m := &member{orders: o, remedy: seatOf(o.journal.facts.state)}
		if m.remedy == nil {
			continue
		}
		if !m.undoes() {
			m.without = unwantedFor(proposal, m.remedy.Owner)
		}
		if m.end = decideLeave(o.journal.facts, *m.remedy); m.end == nil && (m.onBranch() || !gathering) {
			if err := m.look(ctx); interrupted(ctx, err) {
				return err
			} else if err != nil {
				m.stumble(err)
			}
		}
		at := slices.IndexFunc(batches, func(b *batch) bool { return together(b.members[0].remedy, m.remedy) })
		if at < 0 {
			at, batches = len(batches), append(batches, &batch{
				settings: o.settings, publisher: o.publisher, proposal: proposal, gathering: gathering,
				leftOut: failedFor(m.remedy, patches), refused: map[v1.ObjectRef]string{},
			})
		}
		b := batches[at]
		b.members, b.gathering = append(b.members, m), b.gathering || fault.Passing(m.trouble) != nil
	}
	for _, b := range batches {
		failures = errors.Join(failures, b.advance(ctx))
		for _, m := range b.members {
			failures = errors.Join(failures, m.finish(ctx))
		}
	}
	return failures
}

func sameOwners(a, b *v1.GitOpsOwner) bool {
	return a == b || a != nil && b != nil && sameOwner(*a, *b)
}

// together reports whether two seats are for one pull request: for one owner, and both changes or both undos.
func together(a, b *v1.Remedy) bool {
	return sameOwners(a.Owner, b.Owner) && (a.Reverts == nil) == (b.Reverts == nil)
}

// failedFor says which changes a seat's pull request has left out in earlier passes.
func failedFor(seat *v1.Remedy, patches []orders) (lines []string) {
	for _, o := range patches {
		f := o.journal.facts
		if remedy := f.state.Remedy; f.state.Preparing == nil && standing.InState(remedy, v1.RemedyFailed) && remedy.Batch != nil && together(remedy, seat) {
			lines = append(lines, fmt.Sprintf("%s: %s", f.patch.Target(), remedy.Message))
		}
	}
	return lines
}

func those(members []*member, keep func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !keep(m) })
}

func (m *member) onBranch() bool { return m.remedy.PullRequest != nil }

// look reads the policies, the target and the owner, as the pull request can be merged at any time.
func (m *member) look(ctx context.Context) (err error) {
	if m.undoes() {
		m.reversal, err = reverts{m.orders}.read(ctx, m.remedy)
		m.situation = m.reversal.situation
		return err
	}
	if m.situation, err = m.reread(ctx, m.remedy); err != nil {
		return err
	}
	return m.situation.allowPullRequest(m.publisher.Host)
}

// stumble takes a fault, and reports whether that makes the member leave.
func (m *member) stumble(err error) bool {
	if _, m.end = decideFault(m.journal.facts, *m.remedy, err, m.clock.Now()); m.end == nil {
		m.trouble = err
	}
	return m.end != nil
}

// leave ends the member's remedy, going by what came of withdrawing the pull request.
func (m *member) leave(ctx context.Context, pull *v1.PullRequest, mergedAs pullrequest.Merge, err error) error {
	if !m.onBranch() {
		return m.journal.apply(ctx, decideEnd(m.journal.facts, *m.remedy, *m.end, pullrequest.Merge{}, nil))
	}
	m.remedy.PullRequest = pullrequest.Share(pull, m.remedy.PullRequest, "")
	return m.journal.apply(ctx, decideEnd(m.journal.facts, *m.remedy, *m.end, mergedAs, err))
}

// finish shows what holds the member up, and stores what the pass has changed.
func (m *member) finish(ctx context.Context) error {
	var next plan
	if m.end == nil && m.trouble != nil {
		next, _ = decideFault(m.journal.facts, *m.remedy, m.trouble, m.clock.Now())
	}
	if m.remedy.State == v1.RemedyAwaitingConfirmation {
		next.remedy = nil // Its message says what to confirm, and where.
	}
	retry := m.journal.apply(ctx, next)
	return cmp.Or(m.journal.save(ctx), retry)
}

// goAlone gives members that cannot be in the batch's pull request one of their own, or else the offer of one.
func goAlone(ctx context.Context, why string, members ...*member) error {
	for _, m := range members {
		if m.onBranch() || m.remedy.State != "" {
			m.stumble(fault.Refuse("%s Choose the pull request again to get one for this change.", why))
			continue
		}
		m.remedy.Batch, m.remedy.Edit, m.remedy.Message = nil, nil, why+" This change gets one of its own."
		if err := m.journal.save(ctx); err != nil {
			return err
		}
	}
	return errRedraw
}
