package approvals

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// samePerson also goes by the user name, because a provider with two ways to sign in, such as Dex
// with two connectors, gives one person two subjects, and a policy would take both for that user.
func samePerson(a, b v1alpha1.Identity) bool { return a.Is(b) || a.Username == b.Username }

// mayHaveProposed also tries the other names that API servers commonly give a person, so that claim
// settings which differ from the cluster's do not at once allow self-approval. It may refuse, never grant.
func mayHaveProposed(who v1alpha1.Identity, proposer v1alpha1.Proposer) bool {
	name, email := strings.ToLower(proposer.Username), strings.ToLower(who.Email)
	return proposer.Username == who.Username || proposer.Username == who.Issuer+"#"+who.Subject ||
		strings.Contains(email, "@") && (name == email || strings.HasSuffix(name, ":"+email) || strings.HasSuffix(name, "#"+email))
}

// approvers returns the people who approve the digest, each once and as they last signed in.
func approvers(decisions []v1alpha1.Decision, digest string) []v1alpha1.Identity {
	var people []v1alpha1.Identity
	for _, who := range standing.Approvers(decisions, digest) {
		people = append(slices.DeleteFunc(people, func(earlier v1alpha1.Identity) bool { return samePerson(earlier, who) }), who)
	}
	return people
}

// completes reports whether a vote would make up the quorum. One that is repeated can, after its
// author has joined a group or the policies were relaxed.
func (c *Coverage) completes(decisions []v1alpha1.Decision, vote v1alpha1.Decision) bool {
	return c.missing(approvers(append(slices.Clip(decisions), vote), vote.Digest)) == ""
}
