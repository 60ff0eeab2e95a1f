package headline

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// OfPatch says where a patch stands.
func OfPatch(p v1.Patch) Line {
	var tool, lost string
	if owner := standing.GitOps(p).Owner; owner != nil {
		tool = gitops.Name(v1.GitOpsOwner{Tool: owner.Tool})
		if slices.ContainsFunc(p.GetStatus().Live, func(live v1.LiveValue) bool { return putBack(p, live) }) {
			lost = "Put back by " + tool
		}
	}
	return cmp.Or(undoOf(p), situationOf(p)).naming(tool, lost)
}

// putBack reports whether the owner has written a value. Nobody manages an absent field, so there the verdict decides.
func putBack(p v1.Patch, live v1.LiveValue) bool {
	if len(live.Managers) > 0 {
		return gitops.ByTool(live.Managers)
	}
	added := func(f v1.FieldChange) bool { return f.Path == live.Path && f.Before == "" }
	return live.Value == "" && standing.Conflict(p).Status == metav1.ConditionTrue && slices.ContainsFunc(p.GetStatus().Undo, added)
}

// undoOf is empty unless an undo has begun. Where it takes a pull request, the patch's own reason says little of it.
func undoOf(p v1.Patch) Situation {
	status, reason, latest := p.GetStatus(), standing.CurrentReason(p), standing.LatestRemedy(p)
	asked := status.RevertOrder != nil && standing.Granted(p)
	switch {
	case reason == v1.ReasonUndoIncomplete:
		return UndoIncomplete
	case standing.RevertedInGit(p):
		return UndoneInGit
	case latest.Reverts != nil && latest.State == v1.RemedyOpen && standing.UndoHeld(p):
		return UndoHeld
	case latest.Reverts != nil && latest.State == v1.RemedyOpen:
		return UndoAwaitingMerge
	case latest.Reverts != nil && standing.InState(latest, v1.RemedyClosed, v1.RemedyFailed):
		return StillInGit
	case latest.Reverts != nil, asked && standing.InGit(p) && reason != v1.ReasonSuperseded:
		return Undoing
	case reason == v1.ReasonReverted:
		return undoneLive(p)
	case !standing.Retired(p) && reason != "" && standing.Undoing(p), asked && standing.Done(p):
		return Undoing
	}
	return ""
}

func undoneLive(p v1.Patch) Situation {
	switch {
	case standing.InGit(p):
		return StillInGit
	case standing.UndoneInVain(p):
		return NothingRestored
	case standing.Unhealthy(p):
		return Unhealthy
	}
	return Undone
}

var byReason = map[string]Situation{
	v1.ReasonHandedOver: InGit, v1.ReasonReverted: Undone, v1.ReasonSuperseded: Replaced, v1.ReasonAwaitingApproval: AwaitingApproval,
	v1.ReasonPaused: Paused, v1.ReasonRetrying: Retrying, v1.ReasonTargetNotFound: AwaitingTarget, v1.ReasonTargetMissing: TargetGone,
	v1.ReasonTargetAlreadyClaimed: Blocked, v1.ReasonSourceChanged: SourceChanged, v1.ReasonDone: Done,
}

func situationOf(p v1.Patch) Situation {
	status, reason := p.GetStatus(), standing.CurrentReason(p)
	if standing.Retired(p) {
		reason = standing.Reason(p)
	}
	begun, latest := standing.Applied(p) || status.FirstAppliedTime != nil, standing.LatestRemedy(p)
	drifted := reason == v1.ReasonDrifted || reason == v1.ReasonDriftRetryLimitExceeded || reason == v1.ReasonWindowClosed && standing.Drifted(status.Conditions)
	switch {
	case reason == "" && !standing.Granted(p):
		return AwaitingApproval
	case reason == "" || reason == v1.ReasonAwaitingApproval && standing.Granted(p) && status.VoidedDigest != status.Grant.Digest:
		return Applying
	case reason == v1.ReasonPaused && standing.Drifted(status.Conditions):
		return DriftedPaused
	case byReason[reason] != "":
		return byReason[reason]
	case reason == v1.ReasonAwaitingPullRequest:
		return pullRequestOf(latest)
	case reason == v1.ReasonApplied:
		return inForce(p)
	case drifted:
		return driftOf(p, reason)
	case reason == v1.ReasonWindowClosed:
		return AwaitingWindow
	case begun:
		return Stopped
	case reason == v1.ReasonNotApproved:
		return NotApproved
	}
	return Failed
}

func driftOf(p v1.Patch, reason string) Situation {
	switch {
	case remedying(p):
		return DriftedRemedying
	case reason == v1.ReasonDriftRetryLimitExceeded:
		return OutOfRepairs
	case p.GetStatus().NextDriftRetryTime != nil || reason == v1.ReasonWindowClosed:
		return Repairing
	}
	return Drifted
}

func remedying(p v1.Patch) bool {
	return standing.GitOps(p).Preparing != nil || standing.OpenOrMerged(standing.Remedy(p))
}

// pullRequestOf is for a change that reaches the cluster only through Git.
func pullRequestOf(remedy *v1.Remedy) Situation {
	switch remedy.State {
	case v1.RemedyAwaitingConfirmation:
		return AwaitingConfirmation
	case v1.RemedyOpen:
		return AwaitingMerge
	case v1.RemedyMerged:
		return AwaitingSync
	case v1.RemedyClosed, v1.RemedyFailed:
		return PullRequestStopped
	}
	return PreparingPullRequest
}

func inForce(p v1.Patch) Situation {
	latest, conflict := standing.LatestRemedy(p), standing.Conflict(p).Status
	held := standing.Holding(p) && p.GetStatus().Hold.State == v1.HoldActive
	active := func(rule v1.IgnoreRule) bool { return rule.State == v1.RuleActive }
	switch {
	case standing.AwaitsConfirmation(p.GetStatus().Conditions):
		return AwaitingConfirmation
	case standing.Extendable(p):
		return HoldExpiring
	case standing.Verifying(p):
		return Verifying
	case held && latest.State == v1.RemedyFailed:
		return HeldWithoutRemedy
	case held:
		return Held
	case latest.State == v1.RemedyMerged:
		return AwaitingSync
	case remedying(p) || standing.Holding(p):
		return Remedying
	case conflict == metav1.ConditionTrue:
		return Contested
	case slices.ContainsFunc(standing.GitOps(p).Rules, active):
		return Ignored
	}
	return InForce
}
