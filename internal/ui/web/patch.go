package web

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
)

// patchPage is a patch that the visitor may see.
type patchPage struct {
	*view.Patch
	place
	// stored is what an invite's digest is checked against, as its action may no longer be on offer.
	stored  v1alpha1.Patch
	Access  approvals.Access
	History history
	// Approved is the Proposal that was approved, while it exists and the visitor may see it.
	Approved *proposalPage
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
	ref := patchRefOf(v)
	if v.unchanged(ref.Key(), v1alpha1.NewPatch(ref.Namespace)) {
		return nil
	}
	page, err := s.loadPatch(v, ref)
	if err != nil {
		return err
	}
	if v.answersAnother(page.Ref.UID) {
		return s.explainNamesake(v)
	}
	if grant := page.Grant; grant != nil && grant.Proposal != nil {
		page.Approved, _ = s.loadProposal(v, *grant.Proposal) // Without it the page lacks only a link.
	}
	page.History, page.Typed = s.history(v, page.Ref.UID), v.answer.Typed
	v.live = &live{Version: v.versionOf(page.stored), UID: string(page.Ref.UID)}
	return s.render(v, "patch", "Patch of "+page.Target.String(), page)
}

// loadPatch returns errHidden unless the visitor may see the patch.
func (s *Server) loadPatch(v *visit, ref v1alpha1.PatchRef) (*patchPage, error) {
	p := v1alpha1.NewPatch(ref.Namespace)
	if err := s.load(v, ref.Key(), ref.UID, p); err != nil {
		return nil, err
	}
	access, err := v.cluster.gate.PatchAccess(v.Context(), *v.who, p)
	if err != nil {
		return nil, err
	}
	if !access.See {
		return nil, errHidden
	}
	return &patchPage{Patch: view.OfPatch(p), place: v.cluster.place(), stored: p, Access: v.cluster.allowed(access)}, nil
}

// Choices are the offers that the visitor can take up, the next step first.
func (p *patchPage) Choices() []view.Offer {
	choices := slices.DeleteFunc(slices.Clone(p.Offers), func(offer view.Offer) bool { return !p.mayChoose(offer.Action) })
	if at := slices.IndexFunc(choices, func(offer view.Offer) bool { return offer.Action == p.Headline.Next.Action }); at > 0 {
		return slices.Concat(choices[at:at+1], choices[:at], choices[at+1:])
	}
	return choices
}

// refills reports whether the page still has the form that was refused.
func (p *patchPage) refills() bool {
	return slices.ContainsFunc(p.Choices(), func(offer view.Offer) bool { return string(offer.Action) == p.Typed.Get("action") })
}

func (p *patchPage) mayChoose(action v1alpha1.Action) bool {
	return p.Access.Approve || p.Access.Confirm && action == v1alpha1.ActionPullRequest
}

func (p *patchPage) confirmsEdit(action v1alpha1.Action) bool {
	return action == v1alpha1.ActionPullRequest && p.Confirmation(action) != nil
}

// Label names an action on a button.
func (p *patchPage) Label(action v1alpha1.Action) string {
	if p.confirmsEdit(action) {
		return "Confirm and open pull request"
	}
	if action == v1alpha1.ActionKeep {
		return "Keep"
	}
	return actionLabel(action)
}

// Effect says what choosing an action does.
func (p *patchPage) Effect(action v1alpha1.Action) string {
	if p.confirmsEdit(action) {
		return "Accepts the consequences above. The pull request opens once the quorum of every policy that covers them or the change has confirmed."
	}
	for _, offer := range p.Offers {
		if offer.Action == action && offer.Effect != "" {
			return offer.Effect
		}
		if offer.Action == action && len(offer.Terms) > 0 {
			return strings.Join(offer.Terms, " ") + " It takes the policy's quorum."
		}
	}
	return actionEffect(action)
}
