package standing

import (
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Previewed reports whether the server has shown a Proposal to approvers, or refused it.
func Previewed(p *v1alpha1.Proposal) bool {
	return p.Status.Phase != "" && p.Status.Phase != v1alpha1.PhasePending
}

// Open reports whether a Proposal takes decisions.
func Open(p *v1alpha1.Proposal) bool {
	return p.Status.Phase == v1alpha1.PhaseAwaitingApproval && p.DeletionTimestamp == nil && p.Status.Review != nil
}

// Withdrawn reports whether a Proposal was deleted before it ended.
func Withdrawn(p *v1alpha1.Proposal) bool {
	return p.DeletionTimestamp != nil && !p.Status.Phase.Final()
}

// Approvers returns who has approved what a digest names, in the order of their decisions.
func Approvers(decisions []v1alpha1.Decision, digest string) []v1alpha1.Identity {
	var people []v1alpha1.Identity
	for _, d := range decisions {
		if d.Digest == digest && d.Verdict == v1alpha1.VerdictApprove {
			people = append(people, d.Who)
		}
	}
	return people
}

// Names lists people by their user names.
func Names(people []v1alpha1.Identity) string {
	all := make([]string, len(people))
	for i, who := range people {
		all[i] = who.Username
	}
	return strings.Join(all, ", ")
}

// AutoApproved reports whether policies gave a grant, which may be nil, without a person.
func AutoApproved(grant *v1alpha1.Grant) bool { return grant != nil && len(grant.AutoApprovedBy) > 0 }
