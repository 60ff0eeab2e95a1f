package hold

import (
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Over says why the hold of a patch, which must have one, keeps nothing any more, or nothing. It judges by the patch
// alone, so that the webhook need not wait for the controller, and checks no signature.
func Over(p v1alpha1.Patch, now time.Time) string {
	status, remedy := p.GetStatus(), standing.Remedy(p)
	switch h := status.Hold; {
	case !standing.Holding(p):
		return "It has ended."
	case p.GetDeletionTimestamp() != nil:
		return "The patch was deleted."
	case h.Until != nil && !now.Before(h.Until.Time):
		return "Its time ran out at " + h.Until.UTC().Format(time.RFC3339) + "."
	case standing.HoldIsForUndo(p):
		return undoOver(p)
	case standing.GitOps(p).HandedOverAt != "":
		return "Git declares the change."
	case standing.Undoing(p) || standing.Reason(p) == v1alpha1.ReasonReverted:
		return "An undo of the change began."
	case standing.Retired(p):
		return "A newer patch replaced this one."
	case !standing.Granted(p) || status.Grant.Digest == status.VoidedDigest || h.Order == nil && h.Digest != status.Grant.Digest:
		return "Its approval no longer counts."
	case standing.SourceOf(p).Unreached():
		return "" // The owner would go back to a value that neither the approvers nor Git want.
	case standing.SourceOf(p).Stopped():
		return "Git has changed since this was approved."
	case remedy.Type == v1alpha1.RemedyPullRequest && remedy.State == v1alpha1.RemedyClosed && remedy.Order != h.ClosedBefore:
		return "The pull request was closed without a merge."
	case status.State == v1alpha1.StateError:
		return "The patch stopped with an error."
	}
	return ""
}

func undoOver(p v1alpha1.Patch) string {
	switch remedy := standing.Remedy(p); {
	case !standing.Granted(p):
		return "Its approval no longer counts."
	case remedy.Reverts == nil || remedy.Order != p.GetStatus().Hold.Digest || !standing.OpenOrMerged(remedy):
		why := "The reverting pull request was not merged, so Git decides what is live."
		// A server-side apply under the hold leaves such a field without a manager, and nobody then removes it.
		for _, f := range p.GetStatus().Undo {
			if f.After == "" && f.Before != "" && !f.SideEffect {
				why += " Git lacks " + f.Path + ", but its owner may leave it live: remove it by hand if so."
			}
		}
		return why
	case remedy.Reverts.ReachedAt != "":
		return "Git declares the old values."
	}
	return ""
}

// Manager returns the field manager whose writes a hold is about, or "" under an owner that no hold is known to work for.
func Manager(h *v1alpha1.Hold) string { return managers[h.Owner.Kind] }
