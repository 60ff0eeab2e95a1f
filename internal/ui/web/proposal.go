package web

import (
	"fmt"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/view"
)

// proposalPage is a Proposal that the visitor may see.
type proposalPage struct {
	*view.Proposal
	place
	Access  approvals.Access
	History history
	stored  *v1alpha1.Proposal
	version string
	// Typed is the form that was just refused, to fill it in again.
	Typed url.Values
}

func proposalPath(ref v1alpha1.ProposalRef) string {
	return "/proposals/" + ref.Namespace + "/" + ref.Name
}

func proposalRefOf(v *visit) v1alpha1.ProposalRef {
	return v1alpha1.ProposalRef{Namespace: v.PathValue("namespace"), Name: v.PathValue("name")}
}

func (s *Server) showProposal(v *visit) error {
	ref := proposalRefOf(v)
	if v.unchanged(ref.Key(), &v1alpha1.Proposal{}) {
		return nil
	}
	p := &v1alpha1.Proposal{}
	if err := s.load(v, ref.Key(), "", p); err != nil {
		return err
	} else if standing.Independent(p) {
		return s.showBatch(v, p)
	}
	page, err := s.pageOf(v, p)
	if err != nil {
		return err
	}
	if v.answersAnother(page.Ref.UID) {
		return s.explainNamesake(v)
	}
	page.History, page.Typed = s.history(v, page.Ref.UID), v.answer.Typed
	v.live = &live{Version: page.version, UID: string(page.Ref.UID), Digest: page.Digest}
	return s.render(v, "proposal", page.Spec.Title, page)
}

// loadProposal returns errHidden unless the visitor may see the Proposal.
func (s *Server) loadProposal(v *visit, ref v1alpha1.ProposalRef) (*proposalPage, error) {
	p := &v1alpha1.Proposal{}
	if err := s.load(v, ref.Key(), ref.UID, p); err != nil {
		return nil, err
	}
	return s.pageOf(v, p)
}

func (s *Server) pageOf(v *visit, p *v1alpha1.Proposal) (*proposalPage, error) {
	access, err := v.cluster.gate.Access(v.Context(), *v.who, p)
	if err != nil {
		return nil, err
	}
	if !access.See {
		return nil, errHidden
	}
	patches, err := approvals.PatchesOf(v.Context(), v.cluster.gate.Client, p)
	if err != nil {
		return nil, err
	}
	return &proposalPage{Proposal: view.Of(p, patches...), place: v.cluster.place(), Access: v.cluster.allowed(access), stored: p, version: v.versionOf(p, patches...)}, nil
}

func (s *Server) load(v *visit, key client.ObjectKey, uid types.UID, object client.Object) error {
	if !validName(key.Namespace, key.Name) {
		return errHidden
	}
	err := v.cluster.gate.Client.Get(v.Context(), key, object)
	if apierrors.IsNotFound(err) || err == nil && uid != "" && uid != object.GetUID() {
		return errHidden
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", key, err)
	}
	return nil
}

func validName(namespace, name string) bool {
	return len(validation.IsDNS1123Subdomain(name)) == 0 && (namespace == "" || len(validation.IsDNS1123Label(namespace)) == 0)
}

// Choices are the ways in which the visitor can approve.
func (p *proposalPage) Choices() []v1alpha1.Action {
	if !p.Open() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Review.Actions), func(action v1alpha1.Action) bool { return !p.mayChoose(action) })
}

func (p *proposalPage) mayChoose(action v1alpha1.Action) bool {
	return p.Access.Approve || p.Access.Confirm && action == v1alpha1.ActionKeep ||
		p.Access.Delete && (action == v1alpha1.ActionRevert || action == v1alpha1.ActionDelete)
}

// ApprovedBy reports whether a person has approved the present preview.
func (p *proposalPage) ApprovedBy(who v1alpha1.Identity) bool {
	return p.Review != nil && slices.ContainsFunc(p.Review.Approvers, who.Is)
}

// Previewing reports whether a preview is being drawn, the first or a new one.
func (p *proposalPage) Previewing() bool { return p.Stage == view.StagePreviewing }

// Address is where the page's forms go.
func (p *proposalPage) Address() string { return p.Prefix + proposalPath(p.Ref) }

// refills reports whether the page still has the form that was refused.
func (p *proposalPage) refills() bool {
	if p.Typed.Has("breakGlass") {
		return p.CanBreakGlass()
	} else if p.Typed.Get("verdict") == string(v1alpha1.VerdictReject) {
		return p.Open() && p.Access.Approve
	}
	return slices.ContainsFunc(p.UndoChoices(), func(choice undoChoice) bool { return choice.Digest == p.Typed.Get("digest") })
}

// CanBreakGlass leaves out what the gate would refuse.
func (p *proposalPage) CanBreakGlass() bool { return p.Access.BreakGlass && p.Breakable() }

// Manifest is the request as its proposer wrote it.
func (p *proposalPage) Manifest() (string, error) {
	manifest, err := yaml.Marshal(struct {
		Objects   []runtime.RawExtension   `json:"objects,omitempty"`
		Patches   []v1alpha1.ProposedPatch `json:"patches,omitempty"`
		Evictions []v1alpha1.Eviction      `json:"evictions,omitempty"`
	}{p.Spec.Objects, p.Spec.Patches, p.Spec.Evictions})
	return string(manifest), err
}
