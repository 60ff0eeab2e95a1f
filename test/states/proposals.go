package states

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

func submitted() *v1.Proposal {
	return &v1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: "agents", Name: "raise", UID: "proposal-uid", CreationTimestamp: at(0)},
		Spec: v1.ProposalSpec{
			Title: "Raise the <limit>", Rationale: "Pods are *pending*.",
			Proposer: v1.Proposer{Username: "agent", Groups: []string{"agents"}, Extra: map[string][]string{"credential-id": {"JTI=1"}}},
			Patches: []v1.ProposedPatch{{Namespace: "shop", PatchSpec: v1.PatchSpec{
				TargetRef: v1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "limits"},
				Patch:     &runtime.RawExtension{Raw: []byte(`{"data":{"cpu":"200"}}`)},
				Drift:     &v1.DriftPolicy{RetryAmount: new(int32(3)), RetryInterval: "30s"},
			}}},
		},
	}
}

// several adds a created object, which comes first in a preview, and a second patch with other terms.
func several(s *State) {
	spec := &s.Proposal.Spec
	spec.Objects = []runtime.RawExtension{{Raw: []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"notes","namespace":"shop"}}`)}}
	spec.Patches = append(spec.Patches, v1.ProposedPatch{PatchSpec: v1.PatchSpec{
		TargetRef: v1.TargetRef{APIVersion: "karpenter.sh/v1", Kind: "NodePool", Name: "batch", Subresource: "scale"},
		JSONPatch: []v1.SelectorOperation{{Op: v1.OpRemove, Path: "/spec/weight"}},
		Verify:    &v1.Verify{Timeout: "5m"}, RevertAfter: "2h",
	}})
}

func evicting(s *State) {
	s.Proposal.Spec.Patches, s.Proposal.Spec.Evictions = nil, []v1.Eviction{{Namespace: "shop", Name: "web-0"}}
}

func eviction(state v1.EvictionState) step {
	return func(s *State) { s.Proposal.Status.Evictions = []v1.EvictionState{state} }
}

func argo() *v1.GitOpsOwner {
	return &v1.GitOpsOwner{Tool: v1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "shop", RepoURL: "https://git.example/shop", Path: "apps/shop"}
}

func preview(spec *v1.ProposalSpec) []v1.ChangePreview {
	if len(spec.Evictions) > 0 {
		return []v1.ChangePreview{{Verb: v1.VerbEvict, Target: spec.Evictions[0].Target(), Warnings: []string{"It runs on Node node-7. Replacing it is up to StatefulSet web."}}}
	}
	limit := v1.ChangePreview{
		Verb: v1.VerbPatch, Target: spec.Patches[0].Target(),
		Fields: []v1.FieldChange{{Path: "/data/cpu", Before: `"100"`, After: `"200"`, Managers: []string{"argocd"}}},
	}
	if len(spec.Objects) == 0 {
		return []v1.ChangePreview{limit}
	}
	limit.GitOps = &v1.Ownership{Owner: argo(), Conflict: metav1.ConditionTrue, Reason: "SelfHeal", Message: "Self-heal is on.", Windows: []string{"deny every day at 22:00 for 8h (UTC) in AppProject shop"}}
	limit.Fields = append(limit.Fields, v1.FieldChange{Path: "/data/file", Before: `"a\nb\n"`, After: `"a\nc\n"`, SideEffect: true})
	return []v1.ChangePreview{{
		Verb: v1.VerbCreate, Target: v1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "notes"},
		Fields: []v1.FieldChange{{Path: "/data", After: `{"a":"1"}`}},
		GitOps: &v1.Ownership{Conflict: metav1.ConditionFalse, Reason: "NotManaged", Message: "No GitOps tool manages this object."},
	}, limit, {
		Verb: v1.VerbPatch, Target: spec.Patches[1].Target(), Predicted: true, Warnings: []string{"An autoscaler sets this field."},
		Fields:     []v1.FieldChange{{Path: "/spec/weight", Before: "10"}, {Path: "/spec/replicas", Before: "2", After: "2"}},
		GitOps:     &v1.Ownership{Conflict: metav1.ConditionUnknown, Reason: "OwnerUnknown", Message: "Its owner cannot be read."},
		Supersedes: []v1.PatchRef{{Kind: v1.KindClusterObjectPatch, Name: "older"}},
	}}
}

func phase(phase v1.Phase, reason, message string) step {
	return func(s *State) {
		approvals.SetPhase(s.Proposal, phase, reason, message)
		if phase.Final() {
			s.Proposal.Status.FinishedAt = new(at(30))
		}
	}
}

func setCondition(conditions *[]metav1.Condition, kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message})
}

func previewed(s *State) {
	status := &s.Proposal.Status
	status.Digest, status.Preview = "sha256:first", preview(&s.Proposal.Spec)
	status.Review = &v1.Review{
		Policies: []string{"shop"}, RequiredApprovals: 2, ExpiresAt: at(24 * 60), URL: "https://countersign.example/proposals/agents/raise",
		Actions: []v1.Action{v1.ActionApply, v1.ActionApproveAsPullRequest},
	}
	if len(s.Proposal.Spec.Evictions) > 0 {
		status.Review.Actions = status.Review.Actions[:1]
	}
	phase(v1.PhaseAwaitingApproval, v1.ReasonAwaitingApproval, "Waiting for approval.")(s)
}

func twoPolicies(s *State) {
	status := &s.Proposal.Status
	status.Review.Policies, status.Review.RequiredApprovals = []string{"platform", "shop"}, 1
	status.Notifications = []v1.Notification{
		{Channel: v1.ChannelSlack, Destination: "C1", Error: "The app is not in the channel."},
		{Channel: v1.ChannelGitHub, Destination: "shop/approvals", URL: "https://git.example/shop/approvals/pull/1"},
	}
	setCondition(&status.Conditions, v1.ConditionNotified, metav1.ConditionFalse, "Failed", "Slack: the app is not in the channel.")
	phase(v1.PhaseAwaitingApproval, v1.ReasonAwaitingApproval, "Waiting for approval: policy platform needs 1 more.")(s)
}

func gitOnly(s *State) { s.Proposal.Status.Review.Actions = []v1.Action{v1.ActionApproveAsPullRequest} }

func voided(s *State) { approvals.Void(s.Proposal, "The target has changed.") }

func deleted(s *State) { s.Proposal.DeletionTimestamp = new(at(20)) }

func decision(name string, action v1.Action, digest string) v1.Decision {
	return v1.Decision{
		Who: v1.Identity{Issuer: "https://id.example", Subject: name, Username: name}, Verdict: v1.VerdictApprove,
		Action: action, Channel: v1.ChannelSlack, Time: at(10), Digest: digest,
	}
}

func vote(name string) step {
	return func(s *State) {
		status := &s.Proposal.Status
		status.Decisions = append(status.Decisions, decision(name, v1.ActionApply, status.Digest))
	}
}

func rejected(s *State) {
	vote("approver2")(s)
	last := &s.Proposal.Status.Decisions[1]
	last.Verdict, last.Reason = v1.VerdictReject, "Too costly."
	phase(v1.PhaseRejected, "Rejected", "Rejected by approver2: Too costly.")(s)
}

func approved(s *State) {
	previewed(s)
	vote("approver1")(s)
	vote("approver2")(s)
	p := s.Proposal
	p.Status.Grant = &v1.Grant{
		Action: v1.ActionApply, Digest: p.Status.Digest, Proposal: new(p.Ref()), Proposer: p.Spec.Proposer,
		ApprovedBy: "approver1, approver2", IssuedAt: *microAt(10), Signature: v1.Signature{KeyID: "key", Value: "signed"},
	}
	phase(v1.PhaseApproved, "Approved", "Approved by approver1, approver2.")(s)
}

func glassBroken(s *State) {
	status := &s.Proposal.Status
	status.Decisions = status.Decisions[:1]
	status.Decisions[0].BreakGlass, status.Decisions[0].RevertAfter, status.Decisions[0].Reason = true, "1h", "The shop is down."
	for _, grant := range []*v1.Grant{status.Grant, s.Patches[0].GetStatus().Grant} {
		grant.BreakGlass, grant.RevertAfter, grant.ApprovedBy = true, "1h", "approver1"
	}
}
