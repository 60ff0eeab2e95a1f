package approvals

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// reach orders the ways to approve a Proposal, from the one that allows least.
func reach(action v1alpha1.Action) int {
	return slices.Index([]v1alpha1.Action{v1alpha1.ActionApproveAsPullRequest, v1alpha1.ActionApply, v1alpha1.ActionKeep}, action)
}

func votesFor(decisions []v1alpha1.Decision, action v1alpha1.Action) []v1alpha1.Decision {
	return slices.DeleteFunc(slices.Clone(decisions), func(d v1alpha1.Decision) bool { return d.Action != action })
}

// agreement returns what the votes on a preview add up to and who stands behind that, or else whose votes are missing.
// Nobody is taken to have agreed to more than they chose. keeping has the policies over the consequences too.
func agreement(decisions []v1alpha1.Decision, digest string, coverage, keeping *Coverage) (action v1alpha1.Action, people []v1alpha1.Identity, missing string) {
	people, keepers := approvers(decisions, digest), approvers(votesFor(decisions, v1alpha1.ActionKeep), digest)
	switch missing = coverage.missing(people); {
	case missing != "":
		return "", nil, missing
	case len(votesFor(decisions, v1alpha1.ActionApproveAsPullRequest)) > 0:
		return v1alpha1.ActionApproveAsPullRequest, people, ""
	case keeping != nil && keeping.missing(keepers) == "":
		return v1alpha1.ActionKeep, keepers, ""
	case keeping != nil && len(keepers) == len(people):
		return "", nil, keeping.missing(keepers)
	}
	return v1alpha1.ActionApply, people, ""
}
