package approvals

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestOnePersonIsNoQuorumOfTwo(t *testing.T) {
	p := policy("p")
	p.Spec.RequiredApprovals = new(int32(2))
	p.Spec.Approvers = append(p.Spec.Approvers, v1alpha1.Subject{Kind: "User", Name: "first"})
	coverage := &Coverage{policies: []v1alpha1.ApprovalPolicy{p}}
	vote := func(subject, username string) v1alpha1.Decision {
		who := person(subject, "sre")
		who.Username = username
		return v1alpha1.Decision{Who: who, Verdict: v1alpha1.VerdictApprove, Digest: "d"}
	}
	for name, c := range map[string]struct {
		second v1alpha1.Decision
		quorum bool
	}{
		"named both as a user and through a group": {vote("1", "first"), false},
		"renamed":                   {vote("1", "renamed"), false},
		"through another connector": {vote("2", "first"), false},
		"someone else":              {vote("2", "second"), true},
	} {
		if got := coverage.completes([]v1alpha1.Decision{vote("1", "first")}, c.second); got != c.quorum {
			t.Errorf("%s: quorum is %t, want %t", name, got, c.quorum)
		}
	}
}

func TestAProposerIsKnownUnderTheClustersNameForThem(t *testing.T) {
	who := v1alpha1.Identity{Issuer: "https://id.example", Subject: "17", Username: "dev", Email: "Dev@example.com", Groups: []string{"sre"}}
	coverage := &Coverage{policies: []v1alpha1.ApprovalPolicy{policy("p")}}
	for name, own := range map[string]bool{
		"dev": true, "https://id.example#17": true, "dev@example.com": true, "oidc:dev@example.com": true, "https://id.example#dev@example.com": true,
		"webdev@example.com": false, "system:serviceaccount:agents:dev": false,
	} {
		g, proposer := NewWithT(t), v1alpha1.Proposer{Username: name}
		refusedAsOwn := reasonOf(authorise(Request{Who: who}, proposer, coverage)) == ReasonOwnProposal
		g.Expect(refusedAsOwn).To(Equal(own), name)
		g.Expect(access(who, proposer, coverage, nil)).To(Equal(Access{See: true, Approve: !own}), name)
	}
	who.Groups = nil
	NewWithT(t).Expect(access(who, v1alpha1.Proposer{Username: "dev@example.com"}, coverage, nil)).To(BeZero(), "an address alone shows nothing")
}

func TestAMalformedRequestIsRefusedBeforeAnythingIsReadOrRecorded(t *testing.T) {
	long := strings.Repeat("x", 60_000)
	for cause, spoil := range map[string]func(*Request){
		"Sign in":                 func(r *Request) { r.Who.Subject = "" },
		"one Proposal or one":     func(r *Request) { r.Patch = &v1alpha1.PatchRef{} },
		"not a possible answer":   func(r *Request) { r.Verdict = v1alpha1.Verdict(long) },
		"not something to decide": func(r *Request) { r.Action = v1alpha1.Action(long) },
		"digest or UID":           func(r *Request) { r.Digest = long },
		"Only a break-glass":      func(r *Request) { r.RevertAfter = "1h" },
		"such as 2h":              func(r *Request) { r.BreakGlass, r.Reason, r.RevertAfter = true, "Outage", "1d" },
		"at most 168h":            func(r *Request) { r.BreakGlass, r.Reason, r.RevertAfter = true, "Outage", "169h" },
	} {
		request := Request{Who: person("a"), Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove, Proposal: &v1alpha1.ProposalRef{}}
		spoil(&request)
		_, err := (&Gate{}).Decide(t.Context(), request)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring(long[:100])))))
	}
}
