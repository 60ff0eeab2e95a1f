package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/view"
)

// namesRoom keeps a hundred changes' approvers well inside a status.
const namesRoom = 200

// Begin gives each change its place in the status, under the name that its part is to have.
func Begin(whole *v1.Proposal, name func(change int) string) {
	status := &whole.Status
	for i, target := range approvals.Targets(&whole.Spec) {
		number, verb := int32(i+1), v1.VerbPatch
		if i < len(whole.Spec.Objects) {
			verb = v1.VerbCreate
		} else if i >= len(whole.Spec.Objects)+len(whole.Spec.Patches) {
			verb = v1.VerbEvict
		}
		status.Parts = append(status.Parts, v1.PartStatus{Change: number, Name: name(i + 1), Phase: v1.PhasePending})
		status.Preview = append(status.Preview, v1.ChangePreview{Verb: verb, Target: target})
		status.Changes = append(status.Changes, headline.Previewing.Line().Change(number, ""))
	}
}

// Refuse ends a change whose part cannot be made.
func Refuse(whole *v1.Proposal, change int, why string) {
	whole.Status.Parts[change-1].Phase, whole.Status.Changes[change-1] = v1.PhaseRefused, headline.Refused.Line().Change(int32(change), why)
}

// Gather brings the status of a Proposal that has begun in step with its parts. One that is nil is gone, or was never made.
func Gather(whole *v1.Proposal, parts []*v1.Proposal, url string) {
	status := &whole.Status
	if len(status.Parts) == 0 {
		return
	}
	var digests []string
	status.UndoRequest = nil
	for i, part := range parts {
		switch {
		case part != nil && !standing.Withdrawn(part):
			follow(status, i, part)
			digests = append(digests, part.Status.Digest, approvals.KeepDigest(part))
		case part != nil || status.Parts[i].UID != "":
			lose(status, i)
		}
	}
	if status.Phase.Final() {
		return
	}
	phase, reason := phaseOf(status)
	if phase != v1.PhasePending {
		if review := reviewOf(parts); review != nil {
			// Nothing is decided by this digest. It tells one drawing of the table from the next.
			review.URL, status.Review, status.PreviewCount, status.Digest = url, review, 1, audit.ID(digests...)
		}
	}
	approvals.SetPhase(whole, phase, reason, tally(status.Parts))
	meta.RemoveStatusCondition(&status.Conditions, v1.ConditionApproved) // Only a part is ever approved.
}

func follow(status *v1.ProposalStatus, i int, part *v1.Proposal) {
	shown, entry := view.Of(part), &status.Parts[i]
	*entry = v1.PartStatus{Change: entry.Change, Name: part.Name, UID: part.UID, Phase: shown.Phase, PreviewCount: part.Status.PreviewCount}
	if review := part.Status.Review; review != nil {
		entry.SlackChannels = review.SlackChannels
		if shown.Open() {
			entry.Approvals, entry.ExpiresAt = shown.Count(), new(review.ExpiresAt)
		}
	}
	if shown.Grant != nil {
		if entry.ApprovedBy = clip.Text(shown.Grant.ApprovedBy, namesRoom); shown.Grant.BreakGlass {
			entry.ApprovedBy += " (broke glass)"
		}
	}
	if len(part.Status.Preview) > 0 {
		status.Preview[i] = part.Status.Preview[0]
	}
	detail := shown.Headline.Detail
	// A reader of the command line or of MCP would otherwise take it that a person has.
	if said := "Approved by " + entry.ApprovedBy + "."; shown.AutoApproved() && !strings.HasPrefix(detail, said) {
		detail = said + " " + detail
	}
	now := shown.Headline.State.Line().Change(entry.Change, detail)
	now.Headline = shown.Headline.Words
	for _, outcome := range shown.Outcomes {
		now.PullRequest, now.Verifying = outcome.PullRequest, outcome.Verifying
	}
	status.Changes[i], status.UndoRequest = now, cmp.Or(status.UndoRequest, shown.UndoRequest)
}

// lose keeps of a deleted part only what cannot change.
func lose(status *v1.ProposalStatus, i int) {
	entry := &status.Parts[i]
	entry.Approvals, entry.ExpiresAt = "", nil
	switch {
	case entry.Phase == v1.PhaseApproved:
		entry.Phase = v1.PhaseWithdrawn
		status.Changes[i] = headline.Untracked.Line().Change(entry.Change, "Its Proposal was deleted after the approval. The change may have been made: the audit log tells.")
	case !entry.Phase.Final():
		entry.Phase, status.Changes[i] = v1.PhaseWithdrawn, headline.Withdrawn.Line().Change(entry.Change, "Its Proposal was deleted.")
	case !headline.Situation(status.Changes[i].State).Settled():
		status.Changes[i] = headline.Untracked.Line().Change(entry.Change, "Its Proposal has been deleted, which does not undo a change.")
	}
}

// phaseOf is Applied only if every change is.
func phaseOf(status *v1.ProposalStatus) (v1.Phase, string) {
	counts, unseen, failing := map[v1.Phase]int{}, false, false
	for i, part := range status.Parts {
		switch {
		case part.Phase != v1.PhasePending:
			counts[part.Phase]++
		case part.PreviewCount > 0: // It is about to be shown again.
			counts[v1.PhaseAwaitingApproval]++
		case headline.Situation(status.Changes[i].State) == headline.PreviewFailing:
			failing = true
		default:
			unseen = true
		}
	}
	phase := v1.PhasePending
	switch applied := counts[v1.PhaseApplied]; {
	case unseen && status.Review == nil:
	case counts[v1.PhaseAwaitingApproval] > 0:
		phase = v1.PhaseAwaitingApproval
	case counts[v1.PhaseApproved] > 0:
		phase = v1.PhaseApproved
	case failing:
		return phase, string(headline.PreviewFailing)
	case unseen:
	case applied == len(status.Parts):
		phase = v1.PhaseApplied
	case applied > 0:
		phase = v1.PhasePartlyApplied
	default:
		phase = endings[slices.IndexFunc(endings, func(phase v1.Phase) bool { return counts[phase] > 0 })]
	}
	return phase, string(phase)
}

// endings are in the order in which they name a Proposal of which no change was applied.
var endings = []v1.Phase{v1.PhaseFailed, v1.PhaseRejected, v1.PhaseExpired, v1.PhaseSuperseded, v1.PhaseWithdrawn, v1.PhaseRefused}

// tally names no target, so that anyone who may see one of the changes may read it.
func tally(parts []v1.PartStatus) string {
	words := map[v1.Phase]string{v1.PhasePending: "being previewed", v1.PhaseAwaitingApproval: "waiting for approval"}
	var counted []string
	for _, phase := range append([]v1.Phase{v1.PhasePending, v1.PhaseAwaitingApproval, v1.PhaseApproved, v1.PhaseApplied}, endings...) {
		if n := len(slices.DeleteFunc(slices.Clone(parts), func(part v1.PartStatus) bool { return part.Phase != phase })); n > 0 {
			counted = append(counted, fmt.Sprint(n, " ", cmp.Or(words[phase], strings.ToLower(string(phase)))))
		}
	}
	return "Of its changes: " + strings.Join(counted, ", ") + "."
}

// reviewOf is nil until a part has one. It names no GitHub repository: a review there approves a whole pull request, so each part has its own.
func reviewOf(parts []*v1.Proposal) (sum *v1.Review) {
	for _, part := range parts {
		if part == nil || part.Status.Review == nil {
			continue
		}
		if sum == nil {
			sum = &v1.Review{Policies: []string{}, Actions: []v1.Action{}}
		}
		review := part.Status.Review
		sum.Policies, sum.SlackChannels = union(sum.Policies, review.Policies), union(sum.SlackChannels, review.SlackChannels)
		sum.RequiredApprovals = max(sum.RequiredApprovals, review.RequiredApprovals)
		if review.ExpiresAt.After(sum.ExpiresAt.Time) {
			sum.ExpiresAt = review.ExpiresAt
		}
	}
	return sum
}

func union(some, more []string) []string {
	some = append(some, more...)
	slices.Sort(some)
	return slices.Compact(some)
}
