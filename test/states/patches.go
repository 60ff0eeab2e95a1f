package states

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

// granted gives an approved Proposal its patches, which the patch controller has not seen yet.
func granted(s *State) {
	p := s.Proposal
	for _, change := range p.Status.Preview {
		if change.Verb == v1.VerbCreate {
			p.Status.Created = append(p.Status.Created, change.Target)
			p.Status.CreatedObjects = append(p.Status.CreatedObjects, v1.CreatedObject{Change: int32(len(p.Status.Created)), UID: "object-uid"})
			continue
		}
		n := len(s.Patches)
		patch := v1.NewPatch(change.Target.Namespace)
		patch.SetNamespace(change.Target.Namespace)
		patch.SetName(fmt.Sprint("raise-", n))
		patch.SetUID(types.UID(fmt.Sprint("patch-uid-", n)))
		patch.SetGeneration(1)
		patch.SetCreationTimestamp(at(11))
		grant := p.Status.Grant.DeepCopy()
		grant.Generation, grant.Fields = 1, change.Fields
		*patch.GetSpec(), patch.GetStatus().Grant = p.Spec.Patches[n].PatchSpec, grant
		s.Patches, p.Status.Patches = append(s.Patches, patch), append(p.Status.Patches, patch.Ref())
	}
}

func setState(status *v1.PatchStatus, state v1.State, reason, message string) {
	status.State, status.Reason, status.ObservedGeneration = state, message, 1
	ready := metav1.ConditionFalse
	switch state {
	case v1.StateApplied:
		ready, status.Outcome = metav1.ConditionTrue, v1.OutcomeSuccess
	case v1.StateError:
		status.Outcome = v1.OutcomeFailure
	}
	setCondition(&status.Conditions, v1.ConditionReady, ready, reason, message)
}

// first is the status of the patch that the later steps are about.
func (s *State) first() *v1.PatchStatus { return s.Patches[0].GetStatus() }

func applied(s *State) {
	approved(s)
	granted(s)
	for _, patch := range s.Patches {
		status := patch.GetStatus()
		status.Undo, status.AppliedGeneration, status.Cycle = status.Grant.Fields, 1, 1
		status.FirstAppliedTime, status.LastAppliedTime = microAt(12), microAt(12)
		setState(status, v1.StateApplied, v1.ReasonApplied, "The patch is applied.")
		setCondition(&status.Conditions, v1.ConditionGitOpsConflict, metav1.ConditionFalse, "NotManaged", "No GitOps tool manages this object.")
	}
	phase(v1.PhaseApplied, "Applied", "Every change is applied.")(s)
}

func failed(s *State) {
	setState(s.first(), v1.StateError, v1.ReasonLivePatchRejected, "A webhook refused the write.")
	phase(v1.PhaseFailed, v1.ReasonLivePatchRejected, "Nothing was applied.")(s)
}

func contested(s *State) {
	s.first().GitOps = &v1.GitOpsStatus{Owner: argo(), OwnerName: "Application argocd/shop", Offers: []v1.RemedyType{v1.RemedyPullRequest, v1.RemedyIgnoreRule}}
	setCondition(&s.first().Conditions, v1.ConditionGitOpsConflict, metav1.ConditionTrue, "SelfHeal", "Argo CD puts the field back.")
}

func drifted(s *State, value, manager string) {
	s.first().Live = []v1.LiveValue{{Path: "/data/cpu", Value: value, Managers: []string{manager}}}
	setCondition(&s.first().Conditions, v1.ConditionDrifted, metav1.ConditionTrue, v1.ReasonDrifted, "It has drifted.")
}

func overwritten(s *State) {
	s.Patches[0].GetSpec().Drift = nil
	drifted(s, `"7"`, "kubectl-edit")
	setState(s.first(), v1.StateNeedsUpdate, v1.ReasonDrifted, "Field manager kubectl-edit changed /data/cpu.")
}

func waitingFor(reason, message string) step {
	return func(s *State) {
		setState(s.first(), v1.StatePending, reason, message)
		phase(v1.PhaseApproved, reason, message)(s)
	}
}

func verified(s *State) { s.Proposal.Spec.Patches[0].Verify = &v1.Verify{Timeout: "5m"} }

func oneTime(s *State) {
	s.Proposal.Spec.Patches[0].Once, s.Proposal.Spec.Patches[0].Drift = true, nil
}

func done(s *State) {
	setState(s.first(), v1.StateRetired, v1.ReasonDone, "ConfigMap shop/limits was changed once, and is not watched.")
}

func handedOver(s *State) {
	remedy(v1.Remedy{State: v1.RemedyMerged, URL: "https://git.example/shop/pull/7", Message: "It was merged."})(s)
	s.first().GitOps.Offers, s.first().GitOps.HandedOverAt = nil, "0123456789ab"
	setState(s.first(), v1.StateRetired, v1.ReasonHandedOver, "Git declares the change as of revision 0123456789ab.")
}

func beingRepaired(s *State) {
	drifted(s, `"100"`, "argocd-controller")
	s.first().DriftRetryCount, s.first().NextDriftRetryTime = 1, microAt(40)
	setState(s.first(), v1.StateNeedsUpdate, v1.ReasonDrifted, "The field was put back.")
}

func outOfRepairs(s *State) {
	drifted(s, `"100"`, "argocd-controller")
	s.first().DriftRetryCount = 3
	setState(s.first(), v1.StateError, v1.ReasonDriftRetryLimitExceeded, "The field was put back four times.")
	setCondition(&s.Proposal.Status.Conditions, v1.ConditionInEffect, metav1.ConditionFalse, v1.ReasonDriftRetryLimitExceeded, "The change no longer holds.")
}

func votingOnRule(s *State) {
	s.first().GitOps.Confirm = []string{"The rule also wakes /data/memory."}
	s.first().Decisions = []v1.Decision{
		decision("approver2", v1.ActionIgnoreRule, "sha256:earlier"),
		decision("approver1", v1.ActionIgnoreRule, approvals.ActionDigest(s.Patches[0], v1.ActionIgnoreRule)),
	}
}

func ruleInForce(s *State) {
	gitOps := s.first().GitOps
	gitOps.Offers, gitOps.Remedy = nil, &v1.Remedy{Type: v1.RemedyIgnoreRule, State: v1.RemedyActive, Order: "order-1", Message: "Git no longer controls the field."}
	gitOps.Rules = []v1.IgnoreRule{{Owner: *argo(), Paths: []string{"/data/cpu"}, State: v1.RuleActive, ApprovedBy: "approver1", Reason: "It is tuned live.", Since: at(50)}}
	setCondition(&s.first().Conditions, v1.ConditionGitOpsConflict, metav1.ConditionFalse, "Ignored", "Argo CD ignores the field.")
}

const gitChanged = `Git has changed since this was approved: at 0123456789ab, /data/cpu is "150" where it was "100".`

func changedUnderRule(s *State) {
	setCondition(&s.first().Conditions, v1.ConditionSourceChanged, metav1.ConditionTrue, v1.ReasonIgnored, gitChanged+" An ignore rule covers this, so the patch goes on.")
}

func sourceChanged(s *State) {
	const message = gitChanged + " The patch has stopped."
	s.first().GitOps.Offers = nil
	setState(s.first(), v1.StateError, v1.ReasonSourceChanged, message)
	setCondition(&s.first().Conditions, v1.ConditionSourceChanged, metav1.ConditionTrue, v1.ReasonSourceChanged, message)
	setCondition(&s.Proposal.Status.Conditions, v1.ConditionInEffect, metav1.ConditionFalse, v1.ReasonSourceChanged, message)
}

func preparing(s *State) {
	remedy(v1.Remedy{State: v1.RemedyClosed, Message: "It was closed unmerged."})(s)
	s.first().GitOps.Preparing = &v1.Remedy{Type: v1.RemedyPullRequest, Order: "order-2", Message: "The repository cannot be reached."}
}

func remedy(r v1.Remedy) step {
	r.Type, r.Order = v1.RemedyPullRequest, "order-1"
	return func(s *State) { s.first().GitOps.Remedy = &r }
}

func toConfirm(s *State) {
	s.Proposal.Status.Decisions[1].Action = v1.ActionApproveAsPullRequest
	remedy(v1.Remedy{
		State: v1.RemedyAwaitingConfirmation, Message: "Nothing has been pushed.",
		Edit: &v1.GitEdit{Files: []string{"apps/shop/values.yaml"}, Diff: " limits:\n-  cpu: 100\n+  cpu: 200\n"},
	})(s)
	status := s.first()
	status.GitOps.Offers, status.GitOps.Confirm = []v1.RemedyType{v1.RemedyPullRequest}, []string{"The worker's limit changes too.", "sha256:consequences"}
	status.Decisions = []v1.Decision{decision("approver1", v1.ActionPullRequest, approvals.ActionDigest(s.Patches[0], v1.ActionPullRequest))}
	setState(status, v1.StatePending, v1.ReasonAwaitingPullRequest, "It waits for its pull request.")
	for _, conditions := range []*[]metav1.Condition{&status.Conditions, &s.Proposal.Status.Conditions} {
		setCondition(conditions, v1.ConditionAwaitingConfirmation, metav1.ConditionTrue, v1.ReasonConsequences, "The worker's limit changes too.")
	}
}

func reverted(s *State) {
	setState(s.first(), v1.StateRetired, v1.ReasonReverted, "Restored /data/cpu.")
	setCondition(&s.Proposal.Status.Conditions, v1.ConditionInEffect, metav1.ConditionFalse, v1.ReasonReverted, "The change was undone.")
}

func paused(s *State) {
	setState(s.first(), v1.StatePending, v1.ReasonPaused, "Paused until 2020-03-03T09:00:00Z by approver1.")
	s.first().SteerOrder = &v1.Order{Action: v1.ActionPause, Approvers: []v1.Identity{{Username: "approver1"}}, Time: at(0)}
}

func undoneInVain(s *State) {
	reverted(s)
	setState(s.first(), v1.StateRetired, v1.ReasonReverted, "Nothing was restored."+standing.UndoLeftMark+"/data/cpu.")
}

func edited(s *State) {
	s.Patches[0].SetGeneration(2)
	s.first().Request = &v1.ApprovalRequest{Proposal: v1.ProposalRef{Namespace: "shop", Name: "edit", UID: "edit-uid"}, Generation: 2}
	setState(s.first(), v1.StatePending, v1.ReasonAwaitingApproval, "The edit waits for approval.")
}

func grantedAnew(s *State) {
	status := s.first()
	status.Grant.Proposal, status.Grant.Generation = &status.Request.Proposal, 2
	status.Grant.Fields = []v1.FieldChange{{Path: "/data/cpu", Before: `"200"`, After: `"300"`}}
	setState(status, v1.StatePending, v1.ReasonWindowClosed, "It waits for its window.")
}
