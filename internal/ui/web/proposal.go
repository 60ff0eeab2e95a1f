package web

import (
	"fmt"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// proposalView is a Proposal that the visitor may see.
type proposalView struct {
	*v1alpha1.Proposal
	Access  approvals.Access
	History history
	// Typed is the form that was just refused, to fill it in again.
	Typed url.Values
}

// change is a preview with what its patch does after the first write.
type change struct {
	v1alpha1.ChangePreview
	Terms []string
}

func proposalPath(ref v1alpha1.ProposalRef) string {
	return "/proposals/" + ref.Namespace + "/" + ref.Name
}

func proposalRefOf(v *visit) v1alpha1.ProposalRef {
	return v1alpha1.ProposalRef{Namespace: v.PathValue("namespace"), Name: v.PathValue("name")}
}

func (s *Server) showProposal(v *visit) error {
	view, err := s.loadProposal(v, proposalRefOf(v))
	if err != nil {
		return err
	}
	view.History, view.Typed = s.history(v, view.UID), typed(v)
	return s.render(v, "proposal", view.Spec.Title, view)
}

func typed(v *visit) url.Values {
	if v.notice == nil || v.notice.Tone == "good" {
		return nil
	}
	return v.PostForm
}

// loadProposal returns errHidden unless the visitor may see the Proposal.
func (s *Server) loadProposal(v *visit, ref v1alpha1.ProposalRef) (*proposalView, error) {
	p := &v1alpha1.Proposal{}
	if err := s.load(v, ref.Key(), ref.UID, p); err != nil {
		return nil, err
	}
	access, err := s.Gate.Access(v.Context(), *v.who, p)
	if err != nil {
		return nil, err
	}
	if !access.See {
		return nil, errHidden
	}
	return &proposalView{Proposal: p, Access: access}, nil
}

func (s *Server) load(v *visit, key client.ObjectKey, uid types.UID, object client.Object) error {
	if !validName(key.Namespace, key.Name) {
		return errHidden
	}
	err := s.Gate.Client.Get(v.Context(), key, object)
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

// Open reports whether the Proposal takes decisions.
func (p *proposalView) Open() bool {
	return p.Status.Phase == v1alpha1.PhaseAwaitingApproval && p.Status.Review != nil
}

// CanBreakGlass leaves out what the gate would refuse: creation, which is not undone, and a change that is only for Git.
func (p *proposalView) CanBreakGlass() bool {
	return p.Open() && p.Access.BreakGlass && len(p.Spec.Objects) == 0 && slices.Contains(p.Status.Review.Actions, v1alpha1.ActionApply)
}

// Approvals counts the approvals so far.
func (p *proposalView) Approvals() int { return approvalCount(p.Proposal) }

func approvalCount(p *v1alpha1.Proposal) int {
	count := 0
	for _, decision := range p.Status.Decisions {
		if decision.Verdict == v1alpha1.VerdictApprove {
			count++
		}
	}
	return count
}

// Explanation is the Ready condition's message.
func (p *proposalView) Explanation() string {
	if ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Message
	}
	return ""
}

// AwaitsConfirmation reports whether a patch's pull request waits for its consequences to be confirmed.
func (p *proposalView) AwaitsConfirmation() bool {
	return meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionAwaitingConfirmation)
}

// Undelivered says why a card or a pull request is missing, if one is.
func (p *proposalView) Undelivered() string {
	if notified := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionNotified); notified != nil && notified.Status == metav1.ConditionFalse {
		return notified.Message
	}
	return ""
}

// Changes pairs each preview with its patch. The objects come first, and have none.
func (p *proposalView) Changes() []change {
	changes := make([]change, len(p.Status.Preview))
	for i, preview := range p.Status.Preview {
		changes[i].ChangePreview = preview
		if n := i - len(p.Spec.Objects); n >= 0 && n < len(p.Spec.Patches) {
			changes[i].Terms = approvals.Terms(&p.Spec.Patches[n].PatchSpec)
		}
	}
	return changes
}

// Manifest is the request as its proposer wrote it.
func (p *proposalView) Manifest() (string, error) {
	manifest, err := yaml.Marshal(struct {
		Objects []runtime.RawExtension   `json:"objects,omitempty"`
		Patches []v1alpha1.ProposedPatch `json:"patches,omitempty"`
	}{p.Spec.Objects, p.Spec.Patches})
	return string(manifest), err
}
