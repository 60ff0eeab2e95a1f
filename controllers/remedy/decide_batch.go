package remedy

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// seatOf returns the remedy with which a patch is in a batch, or nil. After a merge each patch goes its own way again.
func seatOf(state *v1.GitOpsStatus) *v1.Remedy {
	remedy := cmp.Or(state.Preparing, state.Remedy)
	if !standing.InState(remedy, "", v1.RemedyOpen, v1.RemedyAwaitingConfirmation) || remedy.Batch == nil {
		return nil
	}
	return remedy
}

// onBranch reports whether a batch's branch may hold the patch's change.
func onBranch(state *v1.GitOpsStatus) bool {
	seat := seatOf(state)
	return seat != nil && seat.PullRequest != nil
}

// confirmedElsewhere reports whether a patch waits for a confirmation that another of its batch asks for.
func confirmedElsewhere(state *v1.GitOpsStatus) bool {
	seat := seatOf(state)
	return standing.InState(seat, v1.RemedyAwaitingConfirmation) && seat.Edit == nil
}

// batchOf returns the Proposal in whose batch a patch is or may come to be. It is empty if there is none.
func batchOf(patch v1.Patch) v1.ProposalRef {
	if seat := seatOf(standing.GitOps(patch)); seat != nil {
		return seat.Batch.Proposal
	}
	if grant := patch.GetStatus().Grant; grant != nil && grant.Proposal != nil {
		return *cmp.Or(grant.PartOf, grant.Proposal)
	}
	return v1.ProposalRef{}
}

// applying reports whether a Proposal, which is nil if it is gone, has patches yet to grant, to write or to call off.
func applying(p *v1.Proposal) bool {
	switch {
	case p == nil:
		return false
	case standing.Independent(p):
		// Changes that wait for people, a window or a target hold up no other, and join the pull request later.
		return slices.ContainsFunc(p.Status.Changes, func(c v1.ChangeStatus) bool { return headline.Situation(c.State) == headline.Applying })
	}
	return standing.OwesUndo(p) || p.Status.Phase == v1.PhaseApproved && (!standing.GitOnly(p.Status.Grant) || len(p.Status.Patches) < len(p.Spec.Patches))
}

// expected reports whether a patch is about to join its batch without anyone's help, so that a push would soon be outdated.
func expected(f facts) bool {
	checking := standing.Kept(f.grant) && standing.Verifying(f.patch) && !standing.Failed(f.patch) && standing.RevertAfter(f.patch.GetSpec(), f.grant) == ""
	return checking || joining(f) || undoExpected(f)
}

// joining reports whether a patch has an order for a pull request that its own pass is about to take up.
func joining(f facts) bool {
	step, _ := decideOrder(f)
	return step == takeUp && f.order.Action == v1.ActionPullRequest
}

// decideLeave returns how a patch leaves its batch, or nil if it stays.
func decideLeave(f facts, seat v1.Remedy) *ending {
	if seat.Reverts != nil {
		return decideUndoDrop(f, seat)
	}
	if joining(f) || f.ordered(seat.Order) && f.state.HandedOverAt == "" {
		return nil
	}
	return decideDrop(f, seat)
}

// contentsOf names the changes of some members, in the order that a batch keeps them in.
func contentsOf(members []*member) string {
	var parts []string
	for _, m := range members {
		patch := m.journal.facts.patch
		parts = append(parts, fmt.Sprintf("%s %s %q", patch.GetUID(), m.remedy.Order, cededBy(patch)))
		if len(m.without) > 0 {
			parts = append(parts, fmt.Sprint("without ", m.without))
		}
	}
	return audit.ID(parts...)
}

// provenFor reports whether the last proof was for exactly these members.
func provenFor(members []*member) bool {
	contents := contentsOf(members)
	return !slices.ContainsFunc(members, func(m *member) bool { return m.remedy.Batch.Contents != contents })
}

// asking reports whether members wait for a confirmation that one of them is asking for.
func asking(members []*member) bool {
	return !slices.ContainsFunc(members, func(m *member) bool { return m.remedy.State != v1.RemedyAwaitingConfirmation || m.onBranch() }) &&
		slices.ContainsFunc(members, func(m *member) bool { return m.remedy.Edit != nil }) && provenFor(members)
}

// decideShare moves one member along with the pull request of its batch. end is set for one that is leaving.
// One that came too late for a merged or closed pull request waits for the next.
func decideShare(f facts, remedy v1.Remedy, end *ending, pull *v1.PullRequest, news pullrequest.News) plan {
	over, own := news.State == pullrequest.Merged || news.State == pullrequest.Closed, remedy.PullRequest
	missed := own == nil || news.Lacks(pull, own) && (end != nil || remedy.State != v1.RemedyOpen)
	if !missed {
		remedy.PullRequest = pullrequest.Share(pull, own, "")
	}
	switch {
	case end != nil && !missed && news.State == pullrequest.Merged:
		return decideNews(f, remedy, news)
	case end != nil:
		left := *end
		if own != nil && news.State == pullrequest.Open {
			left.why += fmt.Sprintf("%s%d, which went on with the Proposal's others.", standing.TakenOutMark, pull.Number)
		}
		return decideEnd(f, remedy, left, pullrequest.Merge{}, nil)
	case over && missed:
		remedy.PullRequest = nil
		return plan{remedy: &remedy}
	}
	return decideNews(f, remedy, news)
}

// decideAsk has a member wait for a confirmation, which only the one that is given the edit asks for.
func decideAsk(f facts, remedy v1.Remedy, why string, asker v1.PatchRef, edit *v1.GitEdit) plan {
	if remedy.PullRequest, remedy.Edit = nil, edit; asker != f.patch.Ref() {
		remedy.Edit, why = nil, fmt.Sprintf("%s Confirm them once, on %s, for all the changes that share the pull request.", why, asker)
	}
	return enter(f, remedy, v1.RemedyAwaitingConfirmation, why)
}

// batchCaveat says what a merge of a shared pull request brings besides the change.
func batchCaveat(remedy v1.Remedy) string {
	caveat := " The Proposal's changes for this owner share the pull request."
	if remedy.Edit != nil {
		caveat += " Its consequences were confirmed."
	}
	if remedy.Batch.LeftOut != "" {
		caveat += " Left out: " + remedy.Batch.LeftOut
	}
	return caveat
}
