package approvals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/status"
)

// MaxReason is the longest reason, in characters, that a decision stores. A longer one is cut,
// because a rejection must count however much its author had to say.
const MaxReason = 3000

// MaxBreakGlass is the longest that a change can last on one person's word.
const MaxBreakGlass = 7 * 24 * time.Hour

// maxIdentifier is above the length of any digest or UID.
const maxIdentifier = 100

// Request is one person's decision on a Proposal or on a patch.
type Request struct {
	// Cluster, if set, is the only one whose gate counts the decision.
	Cluster string            `json:"cluster,omitempty"`
	Who     v1alpha1.Identity `json:"who,omitzero"`
	Channel v1alpha1.Channel  `json:"channel,omitempty"`
	// Source is the channel's own id for the decision. A withdrawal takes back only the vote with the same one.
	Source  string           `json:"source,omitempty"`
	Action  v1alpha1.Action  `json:"action,omitempty"`
	Verdict v1alpha1.Verdict `json:"verdict,omitempty"`
	// Exactly one of Proposal and Patch is set.
	Proposal *v1alpha1.ProposalRef `json:"proposal,omitempty"`
	Patch    *v1alpha1.PatchRef    `json:"patch,omitempty"`
	// Digest names what the person saw. For keeping a Proposal, that is its KeepDigest. For undoing one it is its
	// UndoDigest, and for deleting a created object the DeletionDigest, which also says which object.
	Digest string `json:"digest,omitempty"`
	// Changes takes the place of Digest for an independent Proposal.
	Changes     []Chosen          `json:"changes,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	BreakGlass  bool              `json:"breakGlass,omitempty"`
	RevertAfter v1alpha1.Duration `json:"revertAfter,omitempty"`
	// MadeAt is when the person decided, if the channel hears of decisions only later.
	MadeAt time.Time `json:"madeAt,omitzero"`
}

// Result is a decision that is stored.
type Result struct {
	// Message tells the person what happens next.
	Message string
	// Quorum is true if this decision completed the approval.
	Quorum bool
	// Uncounted is how many of the chosen changes it does not count for.
	Uncounted int
}

// Gate authorises and stores every decision.
type Gate struct {
	// Client must not read from a cache.
	Client   client.Client
	Policies Policies
	Grants   Grants
	Audit    *audit.Log
	Cooldown Cooldown
	Cluster  string
	// Auditors is nil if there are none. As a pointer, it keeps a Gate comparable, which the release's was.
	Auditors *Auditors
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

// Decide counts a decision, or returns a *Refusal that says why not. Repeating a decision changes nothing.
func (g *Gate) Decide(ctx context.Context, req Request) (Result, error) {
	req.Reason = strings.TrimSpace(req.Reason)
	if utf8.RuneCountInString(req.Reason) > MaxReason {
		req.Reason = string([]rune(req.Reason)[:MaxReason-1]) + "…"
	}
	// A malformed request is not recorded, as it would put its sender's own text into the log.
	if err := cmp.Or(req.validate(), req.validateBreakGlass()); err != nil {
		return Result{}, err
	}
	if req.Cluster != "" && req.Cluster != g.Cluster {
		return Result{}, Refuse(ReasonGone, "This decision is for cluster %.63s, which is not served here.", req.Cluster)
	}
	if req.Proposal != nil && len(req.Changes) > 0 {
		return g.decideChanges(ctx, req)
	}
	var result Result
	// After a conflict the whole decision is judged again, as what it was judged by has changed.
	err := status.Retry(status.Patient, func() (err error) {
		switch {
		case req.Undoes():
			result, err = g.decideUndo(ctx, req)
		case req.Proposal != nil:
			result, err = g.decideProposal(ctx, req)
		default:
			result, err = g.decidePatch(ctx, req)
		}
		return err
	})
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		g.recordRefusal(ctx, req, refusal)
	}
	return result, err
}

var knownActions = []v1alpha1.Action{
	v1alpha1.ActionApply, v1alpha1.ActionKeep, v1alpha1.ActionApproveAsPullRequest, v1alpha1.ActionPullRequest, v1alpha1.ActionIgnoreRule, v1alpha1.ActionRevert,
	v1alpha1.ActionExtendHold, v1alpha1.ActionReapply, v1alpha1.ActionPause, v1alpha1.ActionEndRule, v1alpha1.ActionDelete,
}

func (r Request) validate() error {
	switch {
	case r.Who.Issuer == "" || r.Who.Subject == "" || r.Who.Username == "":
		return Refuse(ReasonBadRequest, "Sign in first.")
	case (r.Proposal == nil) == (r.Patch == nil):
		return Refuse(ReasonBadRequest, "A decision names one Proposal or one patch.")
	case r.Verdict != v1alpha1.VerdictApprove && (r.Patch != nil || r.Undoes() || r.Verdict != v1alpha1.VerdictReject && r.Verdict != v1alpha1.VerdictWithdraw):
		return Refuse(ReasonBadRequest, "%.40q is not a possible answer here.", r.Verdict)
	case r.Action == v1alpha1.ActionKeep && r.Verdict == v1alpha1.VerdictReject:
		return Refuse(ReasonBadRequest, "A rejection is of the change, not of keeping it.")
	case !slices.Contains(knownActions, r.Action):
		return Refuse(ReasonBadRequest, "%.40q is not something to decide on.", r.Action)
	case len(r.Digest) > maxIdentifier, r.Proposal != nil && len(r.Proposal.UID) > maxIdentifier, r.Patch != nil && len(r.Patch.UID) > maxIdentifier:
		return Refuse(ReasonBadRequest, "The decision's digest or UID is malformed.")
	}
	return nil
}

func (r Request) validateBreakGlass() error {
	switch {
	case !r.BreakGlass && r.RevertAfter != "":
		return Refuse(ReasonBadRequest, "Only a break-glass approval takes a time to revert.")
	case r.BreakGlass && (r.Action != v1alpha1.ActionApply || r.Verdict != v1alpha1.VerdictApprove):
		return Refuse(ReasonBadRequest, "Breaking glass only approves a Proposal to be applied.")
	case r.BreakGlass && (r.Reason == "" || r.RevertAfter.Or(0) <= 0):
		return Refuse(ReasonBadRequest, "Breaking glass needs a reason and a time after which to revert, such as 2h.")
	case r.RevertAfter.Or(0) > MaxBreakGlass:
		return Refuse(ReasonBadRequest, "A break-glass change can last at most %.0fh. To keep it, have it approved in the usual way.", MaxBreakGlass.Hours())
	}
	return nil
}

// authorise is the one check of who may decide.
func authorise(req Request, proposer v1alpha1.Proposer, coverage *Coverage) error {
	who, policies := req.Who, strings.Join(coverage.Names(), ", ")
	switch {
	case mayHaveProposed(who, proposer):
		return Refuse(ReasonOwnProposal, "You proposed this change, so someone else must decide on it.")
	case req.BreakGlass && !coverage.breaksGlass(who):
		return Refuse(ReasonNotAnApprover, "%s may not break glass under every covering policy (%s).", who.Username, policies)
	case !req.BreakGlass && !coverage.approves(who):
		return Refuse(ReasonNotAnApprover, "%s is not an approver of this change: %s.", who.Username, coverage.missing(nil))
	}
	return nil
}

func (g *Gate) now() time.Time {
	if g.Clock == nil {
		return time.Now()
	}
	return g.Clock.Now()
}

func (g *Gate) decision(req Request) v1alpha1.Decision {
	return v1alpha1.Decision{
		Who: req.Who, Verdict: req.Verdict, Action: req.Action, Channel: req.Channel, Source: req.Source,
		Time: metav1.NewTime(g.now()), Digest: req.Digest, Reason: req.Reason, BreakGlass: req.BreakGlass, RevertAfter: req.RevertAfter,
	}
}

// repeats matches a stored decision that says what the request says, through whichever channel.
func (r Request) repeats(d v1alpha1.Decision) bool {
	return samePerson(d.Who, r.Who) && cmp.Or(d.Proof, d.Digest) == r.Digest && d.Verdict == r.Verdict && d.Action == r.Action && d.BreakGlass == r.BreakGlass
}

// overtakenBy matches a later vote from another channel that allows less than the request does.
func (r Request) overtakenBy(d v1alpha1.Decision) bool {
	return r.Verdict == v1alpha1.VerdictApprove && reach(d.Action) < reach(r.Action) &&
		samePerson(d.Who, r.Who) && d.Channel != r.Channel && !r.MadeAt.IsZero() && !r.MadeAt.After(d.Time.Time)
}

var alreadyCounted = Result{Message: "Your decision was already counted."}
