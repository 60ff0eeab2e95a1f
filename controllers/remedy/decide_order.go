package remedy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// patience is how long passing faults may hold a remedy up. Repairs rest meanwhile, so it must end;
// it is longer than GitHub's rate limit can last.
const patience = 2 * time.Hour

// errUnconfirmedRule is a rule with consequences that its approvers have not been shown.
var errUnconfirmedRule = fault.Refuse("The rule needs RespectIgnoreDifferences=true, which also wakes other rules.")

// orderStep is what a patch's order needs next.
type orderStep string

const (
	rest orderStep = "rest"
	// drop is for a remedy whose order no longer stands.
	drop   orderStep = "drop"
	takeUp orderStep = "take up"
	// recheck is for one that awaits a confirmation: nobody should be asked for what could no longer be carried out.
	recheck orderStep = "recheck"
	// writeRule edits the owner, or publishes if that lives in Git.
	writeRule orderStep = "write the rule"
	publish   orderStep = "publish"
	// awaitOwner is for a rule that is on its owner or in Git. From there on, rules follows it.
	awaitOwner orderStep = "await the owner"
)

// decideOrder returns the next step, and the remedy that it is about.
func decideOrder(f facts) (orderStep, *v1.Remedy) {
	if revertStands(f.state) || f.undo != nil && standing.Reason(f.patch) != v1.ReasonUndoIncomplete {
		return rest, nil // From here on it is the undo's.
	}
	step, remedy := decideAlone(f)
	if seatOf(f.state) != nil && (step != takeUp || onBranch(f.state)) {
		return rest, nil // Its batch moves it on.
	}
	return step, remedy
}

func decideAlone(f facts) (orderStep, *v1.Remedy) {
	remedy, unconfirmed := underWay(f.state), awaiting(f.state)
	unwanted := f.order == nil || f.state.HandedOverAt != "" || f.source().Stopped()
	switch {
	case remedy != nil && !f.ordered(remedy.Order):
		return drop, remedy
	case unwanted && unconfirmed != nil:
		return drop, unconfirmed
	case unwanted:
		return rest, nil
	case remedyFor(f.state, f.order.Digest) == nil:
		return takeUp, nil
	case unconfirmed != nil:
		return recheck, unconfirmed
	case remedy == nil:
		return rest, nil
	case remedy.Type == v1.RemedyIgnoreRule:
		return ruleOrderStep(f, *remedy), remedy
	case remedy.State == v1.RemedyMerged:
		return rest, nil
	}
	return publish, remedy
}

func ruleOrderStep(f facts, remedy v1.Remedy) orderStep {
	switch rule := f.rule(remedy.Order); {
	case !f.preparing(remedy) && (rule == nil || rule.State != v1.RuleRequested):
		return awaitOwner
	case remedy.PullRequest == nil:
		return writeRule
	}
	return publish
}

// prepare takes the order up. shared says that the patch's Proposal has other changes.
func prepare(f facts, shared bool) plan {
	order := f.order
	remedy := &v1.Remedy{Type: v1.RemedyType(order.Action), Order: order.Digest, Owner: order.Owner, Ceded: cededDigest(f.patch)}
	if shared && remedy.Type == v1.RemedyPullRequest {
		remedy.Batch = &v1.Batch{Proposal: *cmp.Or(f.grant.PartOf, f.grant.Proposal)}
	}
	return plan{remedy: remedy, store: true}
}

// ending is the state in which a remedy is left once its pull request has been withdrawn.
type ending struct {
	state v1.RemedyState
	why   string
	// edit is what there is to confirm, and diff what to change by hand.
	edit *v1.GitEdit
	diff string
}

// decideDrop ends a remedy whose order no longer stands. A rule that has reached its owner or Git goes its own way, which is nil.
func decideDrop(f facts, remedy v1.Remedy) *ending {
	why, merged := "The patch has changed since this was chosen.", remedy.State == v1.RemedyMerged
	stopped := f.source().Stopped()
	if stopped {
		why = f.source().Record.Change.Message
	}
	switch rule := f.rule(remedy.Order); {
	case overruled(f.patch) && !f.preparing(remedy):
		return &ending{state: v1.RemedyFailed, why: outlived(f.patch, remedy)}
	case merged && (standing.Ended(f.patch) || standing.Undoing(f.patch)):
		return nil
	case rule != nil && rule.State != v1.RuleRequested:
		if !merged {
			return nil
		}
		// Without its order nothing checks that the merge stands, so repairs must not wait for it.
		why += " The rule has been merged, and becomes active if its owner picks it up."
	case f.state.HandedOverAt != "":
		why = "Git declares the change, so this is no longer needed."
	case standing.Ended(f.patch):
		why = whyEnded(f.patch)
	case standing.Undoing(f.patch):
		why = "The change is being undone."
	case merged && !stopped:
		why += " Git still declares the earlier change, which " + gitops.Name(*remedy.Owner) + " will apply."
	}
	return &ending{state: v1.RemedyClosed, why: why}
}

// outlived tells people what is left to do about a change that Git has and its patch no longer wants.
func outlived(patch v1.Patch, remedy v1.Remedy) string {
	pull, fate := remedy.PullRequest, "A newer patch has replaced this one"
	if standing.Undoing(patch) {
		fate = "The patch is undone"
	}
	advice := fmt.Sprintf("Revert pull request %d of %s", pull.Number, pull.Repository)
	if remedy.Batch != nil {
		advice = fmt.Sprintf("Revert its part of pull request %d of %s", pull.Number, pull.Repository)
	}
	if pull.Number == 0 {
		advice = fmt.Sprintf("Revert it on branch %s of %s", pull.Base, pull.Repository)
	}
	return fmt.Sprintf("%s, but Git still declares its change. %s, or %s will apply it again.", fate, advice, gitops.Name(*remedy.Owner))
}

// decideFault ends a remedy that cannot go on. Otherwise its plan shows what holds the remedy up, or that nothing does any more.
func decideFault(f facts, remedy v1.Remedy, err error, now time.Time) (plan, *ending) {
	question, asks := errors.AsType[*pullrequest.Unconfirmed](err)
	switch {
	case err == nil && remedy.State == v1.RemedyMerged && standing.HeldUp(&remedy):
		remedy.Message = awaitingOwner(remedy)
		return plan{remedy: &remedy}, nil
	case err == nil:
		return plan{}, nil
	case asks:
		return plan{}, &ending{state: v1.RemedyAwaitingConfirmation, why: question.Message(remedy.PullRequest), edit: question.Edit}
	case errors.Is(err, errSourceChanged):
		return plan{}, &ending{state: v1.RemedyClosed, why: f.source().Record.Change.Message}
	case errors.Is(err, errUnconfirmedRule):
		return plan{}, &ending{state: v1.RemedyClosed, why: "Nothing was written. " + err.Error() + " Choose the ignore rule again to accept that."}
	case fault.Refused(err), f.preparing(remedy) && (fault.Lasting(err) || outOfPatience(cmp.Or(f.undo, f.order), remedy, now)):
		end := &ending{state: v1.RemedyFailed, why: fault.Sentence(err), diff: fault.ByHand(err)}
		if remedy.Reverts != nil {
			end.why = "The change was not reverted in Git. " + end.why
		}
		return plan{}, end
	}
	remedy.Message = standing.HeldUpPrefix + fault.Sentence(err)
	return plan{remedy: &remedy, retry: err}, nil
}

func outOfPatience(order *v1.Order, remedy v1.Remedy, now time.Time) bool {
	return now.Sub(order.Time.Time) > patience && (remedy.HeldUntil == nil || now.Sub(remedy.HeldUntil.Time) > patience)
}

// decideEnd goes by what came of withdrawing the remedy's pull request: a fault, or a merge that came first.
func decideEnd(f facts, remedy v1.Remedy, end ending, mergedAs pullrequest.Merge, err error) plan {
	remedy.Diff = ""
	switch {
	case fault.Lasting(err):
		end.why += " If a pull request is open, close it by hand: " + fault.Sentence(err)
	case err != nil:
		return plan{retry: err}
	case mergedAs.Commit != "":
		return decideNews(f, remedy, mergedAs.News())
	}
	remedy.Edit, remedy.Diff = end.edit, end.diff
	return enter(f, remedy, end.state, end.why)
}

// needsRecheck reports whether a pull request could be merged at any time, on an authority that was checked in an earlier pass.
func needsRecheck(remedy v1.Remedy, news pullrequest.News) bool {
	return remedy.State == v1.RemedyOpen && (news.State == pullrequest.Open || news.State == pullrequest.Amended)
}

// decideNews moves a remedy along with its pull request.
func decideNews(f facts, remedy v1.Remedy, news pullrequest.News) plan {
	if remedy.Reverts != nil {
		return decideRevertNews(f, remedy, news)
	}
	switch pull := remedy.PullRequest; news.State {
	case pullrequest.Merged:
		return merged(f, remedy, news.Commit).by(news)
	case pullrequest.Needless:
		remedy.Edit = nil
		next := enter(f, remedy, v1.RemedyMerged, fmt.Sprintf(standing.NeedlessPrefix+"declares this at %s. %s", clip.Commit(pull.ProvenAt), awaitingOwner(remedy)))
		next.undeclared = new("")
		return next
	case pullrequest.Closed:
		return enter(f, remedy, v1.RemedyClosed, "The pull request was closed without a merge.")
	case pullrequest.Amended:
		return enter(f, remedy, v1.RemedyOpen, fmt.Sprintf(
			"Someone else has pushed to the branch, so Countersign leaves it alone. Its proof covers only commit %s.%s", clip.Commit(pull.Head), caveat(f, remedy)))
	default:
		return enter(f, remedy, v1.RemedyOpen, fmt.Sprintf("Proven against %s at %s, and waiting to be merged.%s", pull.Base, clip.Commit(pull.ProvenAt), caveat(f, remedy)))
	}
}

// caveat says what a merge brings besides the change.
func caveat(f facts, remedy v1.Remedy) string {
	if rule := f.rule(remedy.Order); rule != nil {
		return " Once it is: " + rule.Message
	}
	if remedy.Batch != nil {
		return batchCaveat(remedy)
	}
	if remedy.Edit != nil {
		return " Its consequences were confirmed by " + standing.Names(f.order.Approvers) + "."
	}
	return ""
}

func merged(f facts, remedy v1.Remedy, commit string) plan {
	// The base may be back at the commit of the last proof, or the merge may have gone to another branch.
	remedy.PullRequest = provenAt(remedy.PullRequest, "")
	return enter(f, remedy, v1.RemedyMerged, fmt.Sprintf("Merged as %s. %s", clip.Commit(commit), awaitingOwner(remedy)))
}

// by adds to the record of a merge who made it.
func (p plan) by(news pullrequest.News) plan {
	if p.record != nil {
		p.record.MergedBy = news.By
	}
	return p
}

func provenAt(pull *v1.PullRequest, commit string) *v1.PullRequest {
	pull = pull.DeepCopy()
	pull.ProvenAt = commit
	return pull
}

func awaitingOwner(remedy v1.Remedy) string {
	message := "Waiting for " + gitops.Name(*remedy.Owner) + " to pick it up."
	if edit := remedy.Edit; edit != nil && edit.Successor != nil {
		message += fmt.Sprintf(" It will replace the target with %s.", edit.Successor)
	}
	return message
}

// enter records that a remedy has reached a state, and then stores that, with the state of its rule.
func enter(f facts, remedy v1.Remedy, state v1.RemedyState, message string) plan {
	if pull := remedy.PullRequest; pull != nil {
		remedy.URL = cmp.Or(pull.URL, remedy.URL)
	}
	if remedy.Message = message; remedy.State == state {
		return plan{remedy: &remedy}
	}
	remedy.State = state
	kind, recorded := audit.TypeRemedy, message
	var ruleState v1.RuleState
	switch state {
	case v1.RemedyAwaitingConfirmation:
		if remedy.Edit != nil {
			recorded += "\n" + strings.Join(pullrequest.ToConfirm(remedy.Edit.Consequences), "\n")
		}
	case v1.RemedyOpen:
		if remedy.PullRequest == nil {
			ruleState = v1.RuleWritten
		}
	case v1.RemedyMerged:
		kind, ruleState = audit.TypeMerge, v1.RuleWritten
	case v1.RemedyActive:
		ruleState = v1.RuleActive
	case v1.RemedyClosed, v1.RemedyFailed:
		remedy.Edit = nil
	}
	next := plan{
		record: new(record(f.patch, kind, audit.Outcome, remedy.Order, string(state), recorded, remedy.URL)),
		event:  &notice{reason: string(remedy.Type) + string(state), message: message, warning: state == v1.RemedyFailed},
		remedy: &remedy, store: true,
	}
	if rule := f.rule(remedy.Order); rule != nil && ruleState != "" {
		next.rule = ruleIn(*rule, ruleState)
	}
	return next
}
