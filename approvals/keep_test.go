package approvals

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestNobodyIsTakenToAgreeToMoreThanTheyChose(t *testing.T) {
	const keep, apply, asPull = v1alpha1.ActionKeep, v1alpha1.ActionApply, v1alpha1.ActionApproveAsPullRequest
	two, other := policy("two"), policy("other")
	two.Spec.RequiredApprovals, other.Spec.Approvers = new(int32(2)), []v1alpha1.Subject{{Kind: "Group", Name: "data"}}
	coverage, wider := &Coverage{policies: []v1alpha1.ApprovalPolicy{two}}, &Coverage{policies: []v1alpha1.ApprovalPolicy{two, other}}
	for _, c := range []struct {
		votes   []v1alpha1.Action
		keeping *Coverage
		want    v1alpha1.Action
	}{
		{[]v1alpha1.Action{keep}, coverage, ""},
		{[]v1alpha1.Action{keep, keep}, coverage, keep},
		{[]v1alpha1.Action{apply, keep}, coverage, apply},
		{[]v1alpha1.Action{keep, apply}, nil, apply},
		{[]v1alpha1.Action{asPull, keep}, coverage, asPull},
		{[]v1alpha1.Action{keep, keep}, wider, ""},
		{[]v1alpha1.Action{keep, keep, keep}, wider, keep},
		{[]v1alpha1.Action{keep, apply, keep}, wider, apply},
	} {
		var decisions []v1alpha1.Decision
		for i, action := range c.votes {
			who := person(fmt.Sprint(i), []string{"sre", "sre", "data"}[i])
			decisions = append(decisions, v1alpha1.Decision{Who: who, Verdict: v1alpha1.VerdictApprove, Action: action, Digest: "d"})
		}
		if got, _, missing := agreement(decisions, "d", coverage, c.keeping); got != c.want || (missing == "") != (c.want != "") {
			t.Errorf("%v add up to %q, short of %q; want %q", c.votes, got, missing, c.want)
		}
	}
}

// provenProposal only applies its first change, and keeps a lasting and a temporary change of one owner.
func provenProposal() *v1alpha1.Proposal {
	owned := func() v1alpha1.ChangePreview {
		return v1alpha1.ChangePreview{GitOps: &v1alpha1.Ownership{Owner: &v1alpha1.GitOpsOwner{Name: "shop", Revision: "a"}}}
	}
	return &v1alpha1.Proposal{
		Spec: v1alpha1.ProposalSpec{Patches: []v1alpha1.ProposedPatch{{}, {}, {PatchSpec: v1alpha1.PatchSpec{RevertAfter: "1h"}}}},
		Status: v1alpha1.ProposalStatus{
			Digest: "preview", Preview: []v1alpha1.ChangePreview{{}, owned(), owned()}, Review: &v1alpha1.Review{Keep: &v1alpha1.KeepOffer{Changes: []int32{2, 3}}},
			Proof: &v1alpha1.Proof{Preview: "preview", Edits: []v1alpha1.ProvenEdit{{Owner: *owned().GitOps.Owner, Changes: []int32{2}, Git: []v1alpha1.ChangeInGit{{Change: 2}}, Files: []string{"a.yaml"}, Digest: "consequences"}}},
		},
	}
}

func TestAVoteToKeepNamesWhatWasShown(t *testing.T) {
	shown := KeepDigest(provenProposal())
	same, none, another := Equal(shown), BeEmpty(), And(Not(BeEmpty()), Not(Equal(shown)))
	type status = v1alpha1.ProposalStatus
	for name, c := range map[string]struct {
		edit func(*status)
		want OmegaMatcher
	}{
		"a new commit":         {func(s *status) { s.Proof.Edits[0].Commit, s.Preview[1].GitOps.Owner.Revision = "b", "b" }, same},
		"other consequences":   {func(s *status) { s.Proof.Edits[0].Digest = "more" }, another},
		"another value in Git": {func(s *status) { s.Proof.Edits[0].Git[0].Values = []v1alpha1.GitValue{{Path: "/a"}} }, another},
		"other files":          {func(s *status) { s.Proof.Edits[0].Files[0] = "b.yaml" }, another},
		"a refusal":            {func(s *status) { s.Proof.Edits[0].Refusal = "No." }, another},
		"only the temporary":   {func(s *status) { s.Review.Keep.Changes, s.Proof = []int32{3}, nil }, another},
		"a new preview":        {func(s *status) { s.Digest = "redrawn" }, none},
		"another owner":        {func(s *status) { s.Preview[1].GitOps.Owner.Path = "elsewhere" }, none},
		"an obstacle":          {func(s *status) { s.Proof.Edits[0].Obstacle = "Not known." }, none},
		"no offer":             {func(s *status) { s.Review.Keep = nil }, none},
	} {
		g, p := NewWithT(t), provenProposal()
		p.Status.Decisions = []v1alpha1.Decision{{Action: v1alpha1.ActionApply}, {Action: v1alpha1.ActionKeep, Proof: shown}}
		c.edit(&p.Status)
		g.Expect(KeepDigest(p)).To(c.want, name)
		DropStaleKeeps(p)
		g.Expect(p.Status.Decisions).To(HaveLen(map[bool]int{true: 2, false: 1}[KeepDigest(p) == shown]), name)
	}
}

func TestAPatchIsGrantedOnlyItsOwnPartOfKeeping(t *testing.T) {
	g := NewWithT(t)
	granted := func(change int) *v1alpha1.Grant {
		grant := &v1alpha1.Grant{Action: v1alpha1.ActionKeep, Kept: keptChanges(provenProposal())}
		Narrow(grant, change)
		return grant
	}
	g.Expect(granted(1)).To(Equal(&v1alpha1.Grant{Action: v1alpha1.ActionApply}))
	g.Expect(granted(2).Kept).To(ConsistOf(And(HaveField("Owner.Name", "shop"), HaveField("Confirmed", "consequences"))))
	g.Expect(granted(3)).To(And(HaveField("Action", v1alpha1.ActionKeep), HaveField("Kept", ConsistOf(HaveField("Confirmed", "")))))
}
