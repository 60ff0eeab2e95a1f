package web

import (
	"net/url"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// patchView is a patch that the visitor may see. It needs no Proposal: its grant says who asked and who approved.
type patchView struct {
	Patch   v1alpha1.Patch
	Status  *v1alpha1.PatchStatus
	Access  approvals.Access
	History history
	// Proposal is the one that was approved, while it exists and the visitor may see it.
	Proposal *proposalView
	// Typed is the form that was just refused, to fill it in again.
	Typed url.Values
}

func patchPath(ref v1alpha1.PatchRef) string { return path.Join("/patches", ref.Namespace, ref.Name) }

func patchRefOf(v *visit) v1alpha1.PatchRef {
	ref := v1alpha1.NewPatch(v.PathValue("namespace")).Ref()
	ref.Namespace, ref.Name = v.PathValue("namespace"), v.PathValue("name")
	return ref
}

func (s *Server) showPatch(v *visit) error {
	view, err := s.loadPatch(v, patchRefOf(v))
	if err != nil {
		return err
	}
	if grant := view.Status.Grant; grant != nil && grant.Proposal != nil {
		view.Proposal, _ = s.loadProposal(v, *grant.Proposal) // Without it the page lacks only a link.
	}
	view.History, view.Typed = s.history(v, view.Patch.GetUID()), typed(v)
	return s.render(v, "patch", "Patch of "+view.Patch.Target().String(), view)
}

// loadPatch returns errHidden unless the visitor may see the patch.
func (s *Server) loadPatch(v *visit, ref v1alpha1.PatchRef) (*patchView, error) {
	p := v1alpha1.NewPatch(ref.Namespace)
	if err := s.load(v, ref.Key(), ref.UID, p); err != nil {
		return nil, err
	}
	access, err := s.Gate.PatchAccess(v.Context(), *v.who, p)
	if err != nil {
		return nil, err
	}
	if !access.See {
		return nil, errHidden
	}
	return &patchView{Patch: p, Status: p.GetStatus(), Access: access}, nil
}

// Fields are the values that were written, or until then the ones that were approved.
func (p *patchView) Fields() []v1alpha1.FieldChange {
	if len(p.Status.Undo) > 0 || p.Status.Grant == nil {
		return p.Status.Undo
	}
	return p.Status.Grant.Fields
}

// Terms says what the patch does after the first write.
func (p *patchView) Terms() []string {
	spec := *p.Patch.GetSpec()
	if grant := p.Status.Grant; grant != nil && grant.RevertAfter != "" && (spec.RevertAfter == "" || grant.RevertAfter.Or(0) < spec.RevertAfter.Or(0)) {
		spec.RevertAfter = grant.RevertAfter
	}
	return approvals.Terms(&spec)
}

// Actions are what the visitor can choose now.
func (p *patchView) Actions() []v1alpha1.Action {
	return slices.DeleteFunc(approvals.Actions(p.Patch), func(action v1alpha1.Action) bool { return !p.mayChoose(action) })
}

func (p *patchView) mayChoose(action v1alpha1.Action) bool {
	return p.Access.Approve || p.Access.Confirm && action == v1alpha1.ActionPullRequest
}

// Confirmation is what choosing an action accepts, or nil.
func (p *patchView) Confirmation(action v1alpha1.Action) *approvals.Confirmation {
	return approvals.ConfirmationFor(p.Patch, action)
}

func (p *patchView) confirmsEdit(action v1alpha1.Action) bool {
	return action == v1alpha1.ActionPullRequest && p.Confirmation(action) != nil
}

// Label names an action on a button.
func (p *patchView) Label(action v1alpha1.Action) string {
	if p.confirmsEdit(action) {
		return "Confirm and open pull request"
	}
	return actionLabel(action)
}

// Effect says what choosing an action does.
func (p *patchView) Effect(action v1alpha1.Action) string {
	if p.confirmsEdit(action) {
		return "Accepts the consequences above. The pull request opens once the quorum of every policy that covers them or the change has confirmed."
	}
	return actionEffect(action)
}

// Conflict is the GitOpsConflict condition, or nil.
func (p *patchView) Conflict() *metav1.Condition {
	return meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionGitOpsConflict)
}
