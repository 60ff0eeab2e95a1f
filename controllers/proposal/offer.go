package proposal

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
)

// gitObstacle says why a change cannot go to Git, or returns "". owner is nil unless exactly one is confirmed.
func gitObstacle(spec *v1alpha1.PatchSpec, owner *gitops.Found, host gitops.Host) string {
	if spec.Once {
		return "The change is meant to be made once, and Git would keep it for good."
	}
	if spec.RevertAfter != "" {
		return "The change is meant for a limited time, and Git would keep it for good."
	}
	if owner != nil && host != nil {
		if _, err := owner.Editable(host); err != nil {
			return err.Error()
		}
	}
	return ""
}

// offersPullRequest says whether the Proposal can be approved as a pull request.
func (d *drawing) offersPullRequest() bool {
	return d.wantsPullRequest() && d.gitObstacle == ""
}

// wantsPullRequest needs every change to have an owner to send it to, and one of them to need it.
func (d *drawing) wantsPullRequest() bool {
	conflict := d.gitOnly || d.gitOnlyPolicy != ""
	for _, change := range d.preview {
		if change.GitOps == nil || change.GitOps.Owner == nil || change.GitOps.Conflict == metav1.ConditionUnknown || change.Target.Subresource != "" {
			return false
		}
		conflict = conflict || change.GitOps.Conflict == metav1.ConditionTrue
	}
	return conflict && d.gitAllowed
}

// offerWarning returns what an approver must know about the offer, or its absence.
func (d *drawing) offerWarning(spec *v1alpha1.ProposalSpec) string {
	switch {
	case !d.wantsPullRequest():
	case d.gitObstacle != "":
		return "No pull request is offered. " + d.gitObstacle
	case slices.ContainsFunc(spec.Patches, func(p v1alpha1.ProposedPatch) bool { return p.Verify.Enabled() }):
		return "If this is approved as a pull request, the target's health is not checked and nothing is undone."
	}
	return ""
}

// checkWay refuses a Proposal that could not be approved in any way.
func (d *drawing) checkWay(spec *v1alpha1.ProposalSpec) error {
	switch instead := cmp.Or(d.gitObstacle, "Make the change in Git."); {
	case d.offersPullRequest():
	case d.gitOnly:
		return approvals.Refuse(v1alpha1.ReasonPreflightRejected, "Config Sync refuses live writes to these fields, and a pull request is not possible here. %s", instead)
	case d.gitOnlyPolicy != "" && (!d.coverage.Breakable() || !spec.OnlyPatches()):
		return approvals.Refuse(approvals.ReasonGitOnly, "ApprovalPolicy %s allows no live write, and a pull request is not possible here. %s", d.gitOnlyPolicy, instead)
	}
	return nil
}

func (d *drawing) gitOnlyWarning() string {
	switch {
	case d.gitOnlyPolicy == "":
		return ""
	case d.offersPullRequest():
		return "ApprovalPolicy " + d.gitOnlyPolicy + " allows no live write, so this is approved as a pull request."
	}
	return "ApprovalPolicy " + d.gitOnlyPolicy + " allows no live write, and a pull request is not possible here. Only breaking glass can approve this."
}
