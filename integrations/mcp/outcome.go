package mcp

import (
	"cmp"
	"fmt"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
)

// summary is where a Proposal stands.
type summary struct {
	Name     string         `json:"name,omitempty"`
	Title    string         `json:"title"`
	Headline string         `json:"headline" jsonschema:"where it stands now, in the words that approvers see"`
	State    string         `json:"state" jsonschema:"the headline in one word, such as AwaitingApproval, Verifying, InForce, Held, InGit, Unhealthy or Undone"`
	Phase    v1alpha1.Phase `json:"phase" jsonschema:"Pending, AwaitingApproval or Approved; finally Applied, Failed, Rejected, Expired, Refused or Superseded, and with mode Independent also PartlyApplied or Withdrawn. Applied stays after an undo, so read state"`
	Final    bool           `json:"final" jsonschema:"whether the phase can no longer change, and no health check or undo is under way"`
	Reason   string         `json:"reason,omitempty" jsonschema:"the phase's cause in one word"`
	Message  string         `json:"message"`
}

// outcome is all that an agent needs of a Proposal.
type outcome struct {
	summary
	Next            string                   `json:"next" jsonschema:"what to do now"`
	RejectionReason string                   `json:"rejectionReason,omitempty" jsonschema:"the words of the person who rejected it"`
	ToConfirm       string                   `json:"toConfirm,omitempty" jsonschema:"the consequences that a pull request waits for approvers to confirm, and its edit"`
	Keep            []string                 `json:"keep,omitempty" jsonschema:"what approvers can do to keep the change against its GitOps owner: the edit of Git, and the hold"`
	Approvals       string                   `json:"approvals,omitempty" jsonschema:"approvals given and needed, such as 1/2"`
	ExpiresAt       string                   `json:"expiresAt,omitempty"`
	ReviewURL       string                   `json:"reviewURL,omitempty" jsonschema:"the page on which a person decides"`
	Undelivered     []string                 `json:"undelivered,omitempty" jsonschema:"why approvers may not have been told"`
	Outcomes        []v1alpha1.ChangeStatus  `json:"outcomes,omitempty" jsonschema:"where each change that has been begun stands now, with its pull request"`
	Parts           []string                 `json:"parts,omitempty" jsonschema:"with mode Independent, the name of each change's own Proposal, which the other tools take too"`
	Changes         []v1alpha1.ChangePreview `json:"changes,omitempty" jsonschema:"each field before and after, as JSON, with warnings and the GitOps verdict"`
}

func summarise(p *view.Proposal) summary {
	cause := cmp.Or(p.Lapse, &p.Cause)
	s := summary{
		Name: p.Ref.Name, Title: p.Spec.Title, Headline: p.Headline.Words, State: string(p.Headline.State),
		Phase: p.Phase, Final: p.Final(), Reason: cause.Reason, Message: cause.Explanation(),
	}
	if p.Phase == v1alpha1.PhaseApplied {
		s.Message = cmp.Or(p.Headline.Detail, p.Headline.Words)
	}
	return s
}

func describe(p *view.Proposal) *outcome {
	o := &outcome{summary: summarise(p), Approvals: p.Tally(), ToConfirm: p.ToConfirm, Keep: p.Keep.Lines(), Outcomes: p.Outcomes, Changes: p.Previews()}
	o.Next = nextFor(p, o.summary)
	if p.AutoApproved() {
		o.Approvals = "none: approved by " + p.Grant.ApprovedBy
	}
	if p.ToConfirm != "" {
		o.Next = "No pull request opens until approvers confirm what toConfirm lists; you cannot. " + o.Next
	}
	if review := p.Review; review != nil {
		o.ReviewURL = review.URL
		if p.Waiting() {
			o.ExpiresAt = review.ExpiresAt.UTC().Format(time.RFC3339)
		}
	}
	for _, part := range p.Parts {
		o.Parts = append(o.Parts, part.Name)
	}
	for _, decision := range p.Decisions {
		if decision.Verdict == v1alpha1.VerdictReject {
			o.RejectionReason = decision.Reason
		}
	}
	for _, sent := range p.Deliveries {
		if sent.Error != "" {
			o.Undelivered = append(o.Undelivered, string(sent.Channel)+": "+sent.Error)
		}
	}
	return o
}

func nextFor(p *view.Proposal, o summary) string {
	switch {
	case o.Phase == v1alpha1.PhaseRefused:
		return cmp.Or(corrections[o.Reason], nextByPhase[o.Phase])
	case p.UndoRequest != nil:
		return "You have asked for an undo. Nothing is undone until a person confirms, and they may not. " + keepWaiting
	case p.Independent() && !o.Phase.Final():
		return "Each change is decided and made alone; outcomes says where each stands, and why any was refused or rejected. " + keepWaiting
	case o.Phase.Final() && !o.Final:
		return "A health check may still undo the change, or an undo is under way. " + keepWaiting
	case p.Independent():
		return "Each change has ended by itself; outcomes says how. Propose again only what is still needed, and answer the reason of any rejection."
	case p.Terms != "" && o.Phase == v1alpha1.PhaseFailed:
		return "It was all or nothing; outcomes says what has been undone. Read the targets again before you propose anew."
	case o.Phase == v1alpha1.PhaseApplied && len(p.Spec.Patches)+len(p.Spec.Objects) == 0 && len(p.Spec.Evictions) > 0:
		return "Each Pod was evicted or had gone already; outcomes says which. An eviction cannot be undone."
	case p.Lapse != nil && p.Several():
		return "The changes were made, and at least one is not in effect now; outcomes says which, and why. Read its target before you rely on it."
	case p.Lapse != nil:
		return "The change was made, but is not in effect now; outcomes says why. Read the target before you rely on it."
	case o.Phase == v1alpha1.PhaseApplied && p.Headline.Tone != view.ToneGood:
		return "The change was made, and may not last; outcomes says where it stands. For approvers: " + p.Headline.Next.Words
	}
	return nextByPhase[o.Phase]
}

// whyEach gives the reasons of an independent Proposal whose changes were all refused.
func (o *outcome) whyEach() (lines string) {
	for _, change := range o.Outcomes {
		lines += fmt.Sprintf("\nChange %d: %s", change.Change, change.Message)
	}
	return lines
}

const (
	keepWaiting = "Call get_proposal with waitSeconds."
	askAdmin    = "You cannot correct this yourself: pass the message on to an administrator."
)

var nextByPhase = map[v1alpha1.Phase]string{
	v1alpha1.PhasePending:          keepWaiting,
	v1alpha1.PhaseAwaitingApproval: "Nothing changes until a person approves. " + keepWaiting,
	v1alpha1.PhaseApproved:         "It is approved, and not applied yet. " + keepWaiting,
	v1alpha1.PhaseApplied:          "The change is made. If it is lost or undone later, get_proposal says so, and request_undo asks for an undo. If a GitOps verdict has conflict True, it lasts only if approvers chose to keep it, or once they choose a remedy.",
	v1alpha1.PhaseFailed:           "The message says what was applied; that stays, unless mode is AllOrNothing. Read the targets again before you propose the rest.",
	v1alpha1.PhaseRejected:         "Nothing was changed. Do not propose the same change again; a new Proposal must answer the reason.",
	v1alpha1.PhaseExpired:          "Nothing was changed. Propose it again if it is still needed.",
	v1alpha1.PhaseSuperseded:       "Follow the newer Proposal that the message names.",
	v1alpha1.PhaseRefused:          "Correct what the message names, and propose again.",
}

// corrections say what an agent can do about each kind of refusal.
var corrections = map[string]string{
	approvals.ReasonNotCovered:        "Call list_policies, and change only the objects and paths that it lists. A list in patch replaces the whole list; use strategicMerge for one item.",
	approvals.ReasonProtectedTarget:   "No policy can allow this. Leave that object out.",
	approvals.ReasonRuleFailed:        "Propose values that meet the rule, and try them with dryRun. list_policies has every rule. Do not reach the same values in smaller steps.",
	approvals.ReasonNotRouted:         "If the message names no correction, tell the person you work for: an administrator must label the target or mend the policy.",
	approvals.ReasonGitOnly:           "This target changes only through Git. Tell the person you work for.",
	approvals.ReasonPolicyInvalid:     askAdmin,
	approvals.ReasonRecentlyRejected:  "Read the reason with get_proposal, and propose something else.",
	v1alpha1.ReasonTargetAccessDenied: askAdmin,
	v1alpha1.ReasonUnsupportedTarget:  "Check apiVersion and kind, which is case-sensitive. A namespaced target needs namespace beside targetRef; a cluster-scoped one must have none.",
	v1alpha1.ReasonTargetNotFound:     "Correct the namespace beside targetRef.",
	v1alpha1.ReasonInvalidPatch:       "Read the target again: a container must be named as it is there, a selector must match its items, and a path to replace must exist.",
	v1alpha1.ReasonPreflightRejected:  "Correct the value that the API server objects to, and try it with dryRun.",
	"ProposerCannotRead":              askAdmin,
	"TooManyOpen":                     "Withdraw a Proposal that is no longer needed, or wait for a decision on one.",
	"AllowanceSpent":                  "Stop proposing until the time that the message names, and tell the person you work for.",
}
