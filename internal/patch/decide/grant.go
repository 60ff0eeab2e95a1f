package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// lateWrite is how long an API server may go on with a request that gave no answer.
const lateWrite = time.Minute

// authorise lets a patch go on only under a signed grant for this very spec.
func authorise(l *look) Step {
	grant, checked := l.facts.Grants[l.patch.GetUID()]
	if !checked {
		return ReadGrant{Of: l.patch}
	}
	// A cycle that starts now may have voided the grant that the stored patch has.
	if voided := l.status.VoidedDigest; grant == nil || voided != "" && voided == grant.Digest {
		if step := undoEarlier(l); step != nil {
			return step
		}
		return awaitGrant(l)
	}
	l.grant = grant
	return nil
}

// awaitGrant says why a patch has no grant.
func awaitGrant(l *look) Step {
	s := l.status
	if request := s.Request; request != nil && request.Generation == l.patch.GetGeneration() {
		if request.Denial == "" {
			return because(v1alpha1.ReasonAwaitingApproval, "Proposal %s asks for approval.", request.Proposal.Key())
		}
		if request.Cycle == s.Cycle {
			return because(v1alpha1.ReasonNotApproved, "%s", request.Denial)
		}
	}
	namespace, name, made := strings.Cut(l.patch.GetAnnotations()[v1alpha1.AnnotationProposal], "/")
	if !made {
		return because(v1alpha1.ReasonAwaitingApproval, "This spec has not been approved yet.")
	}
	key := types.NamespacedName{Namespace: namespace, Name: name}
	// A Proposal from a backup has a new UID too, but it has voided nothing, and asks again.
	voided := s.Grant != nil && s.Grant.Digest == s.VoidedDigest
	switch proposal := l.facts.CachedProposal.Value; {
	case !l.facts.CachedProposal.Known:
		return ReadProposal{Key: key}
	case proposal == nil, voided && withdrawn(proposal, s.Grant):
		return because(v1alpha1.ReasonNotApproved, "Proposal %s is gone, and left this patch no approval.", key)
	case proposal.Status.Phase.Final():
		return because(v1alpha1.ReasonNotApproved, "Proposal %s ended as %s, and left this patch no approval.", key, strings.ToLower(string(proposal.Status.Phase)))
	case s.VoidedDigest == "" && s.Grant == nil:
		// The grant follows the patch within moments, and a status stored now would only collide with it.
		return Idle{}
	}
	return because(v1alpha1.ReasonAwaitingApproval, "Proposal %s asks for approval again.", key)
}

// withdrawn reports whether the Proposal of a grant is gone, is being deleted, or has given way to a namesake.
func withdrawn(proposal *v1alpha1.Proposal, grant *v1alpha1.Grant) bool {
	return grant.Proposal != nil && (proposal == nil || proposal.DeletionTimestamp != nil || proposal.UID != grant.Proposal.UID)
}

// checkStillAsked voids a grant whose Proposal was deleted before it was used, as no card or page would report its write,
// or has ordered its undo already.
func checkStillAsked(l *look) Step {
	if l.grant.Proposal == nil || !l.unbegun() {
		return nil
	}
	key := l.grant.Proposal.Key()
	if order, signed := l.status.RevertOrder, l.facts.OrderSigned; order != nil && order.Cause != "" {
		if !signed.Known {
			return ReadOrder{}
		} else if signed.Value {
			return callOff(l, fmt.Sprintf("Proposal %s failed", key))
		}
	}
	switch cached, fresh := l.facts.CachedProposal, l.facts.FreshProposal; {
	case !cached.Known:
		return ReadProposal{Key: key}
	case !withdrawn(cached.Value, l.grant):
		return nil
	case !fresh.Known:
		return ReadProposal{Key: key, Fresh: true}
	case !withdrawn(fresh.Value, l.grant):
		return nil
	}
	return callOff(l, fmt.Sprintf("Proposal %s was deleted", key))
}

func callOff(l *look, why string) Step {
	if last := l.status.LastAttemptTime; l.status.PendingWrite != "" && last != nil && !l.reached(last.Add(lateWrite)) {
		return because(v1alpha1.ReasonRetrying, "%s, so the write that failed is not tried again. It may still arrive.", why)
	}
	return void(l, why+" before the patch was applied.")
}

// checkDeadline ends a grant that was not used in time.
func checkDeadline(l *look) Step {
	if deadline := l.grant.Deadline; !standing.Applied(l.patch) && deadline != nil && l.reached(deadline.Time) {
		v := because(v1alpha1.ReasonNotApproved, "The approval lapsed at %s, before the patch could be applied.", spell(deadline.Time))
		noteGrantEnded(l, "Lapsed", v.Message)
		return v
	}
	return nil
}

// reviewed reports whether the coming write is the one that approvers were shown.
func reviewed(l *look) bool { return !standing.Applied(l.patch) && !l.grant.Trusted }

// checkSeen voids the grant unless the dry run is what the approvers saw.
func checkSeen(l *look, trial Trial) Step {
	if !reviewed(l) {
		return nil
	}
	departures := patch.Unseen
	if l.grant.Predicted {
		departures = patch.Unforeseen
	}
	if paths := departures(l.grant.Fields, trial.Fields, trial.On); len(paths) > 0 {
		return voidMoved(l, paths)
	}
	return checkLaterChanges(l)
}

// checkLaterChanges voids the grant of a Proposal's first change if the target of a later one has
// moved. This patch may have waited long since the Proposal was dry-run as a whole.
func checkLaterChanges(l *look) Step {
	if l.grant.Proposal == nil {
		return nil
	}
	several := func(p *v1alpha1.Proposal) bool {
		return p != nil && p.Spec.Size() > 1 && len(p.Spec.Objects) == 0
	}
	cached, fresh := l.facts.CachedProposal, l.facts.FreshProposal
	switch {
	case !cached.Known:
		return ReadProposal{Key: l.grant.Proposal.Key()}
	case !fresh.Known && several(cached.Value):
		return ReadProposal{Key: l.grant.Proposal.Key(), Fresh: true}
	case !several(fresh.Value):
		return nil
	}
	preview := fresh.Value.Status.Preview
	if fresh.Value.Status.Digest != l.grant.Digest || len(preview) < 2 || preview[0].Target != l.patch.Target() ||
		!slices.Equal(approvals.FieldPaths(preview[0].Fields), approvals.FieldPaths(l.grant.Fields)) {
		return nil
	}
	switch moved := l.facts.LaterMoved; {
	case !moved.Known:
		// A target that appears later is its own patch's to judge.
		return ReadLater{Changes: slices.DeleteFunc(slices.Clone(preview[1:]), func(change v1alpha1.ChangePreview) bool { return change.TargetMissing })}
	case moved.Value != "":
		return void(l, moved.Value)
	}
	return nil
}

// voidMoved gives up a grant whose approvers saw other values than the target now has.
func voidMoved(l *look, paths []string) Verdict {
	return void(l, fmt.Sprintf("%s changed after the approval (%s).", l.patch.Target(), some(paths)))
}

func void(l *look, what string) Verdict {
	shelveUndo(l.status)
	l.status.VoidedDigest, l.status.RetryCount, l.status.PendingWrite = l.grant.Digest, 0, ""
	v := because(v1alpha1.ReasonAwaitingApproval, "%s The approval is void.", what)
	noteGrantEnded(l, "Voided", v.Message)
	return v
}

func noteGrantEnded(l *look, result, message string) {
	l.record(audit.Record{Type: audit.TypeGrant, Stage: audit.Outcome, Result: result, Message: message}, result)
}
