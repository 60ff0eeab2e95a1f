package proposal

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

// noteGitObstacle keeps the first reason why a change cannot go to Git. owner is nil unless exactly one is confirmed.
func (r *Reconciler) noteGitObstacle(d *drawing, spec *v1alpha1.PatchSpec, owner *gitops.Found) {
	if spec.RevertAfter != "" {
		d.gitObstacle = cmp.Or(d.gitObstacle, "The change is meant for a limited time, and Git would keep it for good.")
	}
	if owner != nil && r.Host != nil {
		if _, err := owner.Editable(r.Host); err != nil {
			d.gitObstacle = cmp.Or(d.gitObstacle, err.Error())
		}
	}
}

// offersPullRequest says whether the Proposal can be approved as a pull request.
func (r *Reconciler) offersPullRequest(d *drawing) bool {
	return r.wantsPullRequest(d) && d.gitObstacle == ""
}

// wantsPullRequest needs every change to have an owner to send it to, and one of them to need it.
func (r *Reconciler) wantsPullRequest(d *drawing) bool {
	conflict := d.gitOnly
	for _, change := range d.preview {
		if change.GitOps == nil || change.GitOps.Owner == nil || change.GitOps.Conflict == metav1.ConditionUnknown || change.Target.Subresource != "" {
			return false
		}
		conflict = conflict || change.GitOps.Conflict == metav1.ConditionTrue
	}
	return conflict && r.Host != nil && slices.Contains(d.coverage.Remedies(), v1alpha1.RemedyPullRequest)
}

// offerWarning returns what an approver must know about the offer, or its absence.
func (r *Reconciler) offerWarning(d *drawing, spec *v1alpha1.ProposalSpec) string {
	switch {
	case !r.wantsPullRequest(d):
	case d.gitObstacle != "":
		return "No pull request is offered. " + d.gitObstacle
	case slices.ContainsFunc(spec.Patches, func(p v1alpha1.ProposedPatch) bool { return p.Verify.Enabled() }):
		return "If this is approved as a pull request, the target's health is not checked and nothing is undone."
	}
	return ""
}
