package view_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func of(state string) *view.Proposal {
	s := states.Named(state)
	return view.Of(s.Proposal, s.Patches...)
}

func TestWhereAProposalStands(t *testing.T) {
	type row struct {
		stage          view.Stage
		outcome, tally string
		needsChoice    bool
	}
	table := map[string]row{
		"new":                             {view.StagePreviewing, "Pending", "", false},
		"refused":                         {view.StageDecided, "Refused", "", false},
		"waiting":                         {view.StageOpen, "AwaitingApproval", "1/2", true},
		"waiting with several changes":    {view.StageOpen, "AwaitingApproval", "0/2", true},
		"waiting for a second policy":     {view.StageOpen, "AwaitingApproval", "1/2", true},
		"waiting for Git only":            {view.StageOpen, "AwaitingApproval", "0/2", true},
		"waiting for the proof":           {view.StageOpen, "AwaitingApproval", "0/2", true},
		"waiting with Keep on offer":      {view.StageOpen, "AwaitingApproval", "1/2", true},
		"waiting with a refused edit":     {view.StageOpen, "AwaitingApproval", "0/2", true},
		"voting to keep":                  {view.StageDecided, "Applied", "2/2", true},
		"hold about to end":               {view.StageDecided, "Applied", "2/2", true},
		"hold ended":                      {view.StageDecided, "Applied", "2/2", true},
		"previewed again":                 {view.StagePreviewing, "Pending", "0/2", false},
		"withdrawn":                       {view.StageWithdrawn, "Withdrawn", "0/2", false},
		"rejected":                        {view.StageDecided, "Rejected", "1/2", false},
		"expired":                         {view.StageDecided, "Expired", "0/2", false},
		"approved":                        {view.StageDecided, "Approved", "2/2", false},
		"withdrawn after approval":        {view.StageWithdrawn, "Withdrawn", "2/2", false},
		"applied":                         {view.StageDecided, "Applied", "2/2", false},
		"applied with several changes":    {view.StageDecided, "Applied", "2/2", false},
		"glass broken":                    {view.StageDecided, "Applied", "1/2", false},
		"failed":                          {view.StageDecided, "Failed", "2/2", false},
		"being repaired":                  {view.StageDecided, "Applied", "2/2", true},
		"out of repairs":                  {view.StageDecided, "Applied", "2/2", true},
		"voting on an ignore rule":        {view.StageDecided, "Applied", "2/2", true},
		"changed in Git under a rule":     {view.StageDecided, "Applied", "2/2", false},
		"stopped by a change in Git":      {view.StageDecided, "Applied", "2/2", false},
		"ignore rule in force":            {view.StageDecided, "Applied", "2/2", false},
		"remedy being prepared":           {view.StageDecided, "Applied", "2/2", true},
		"pull request to confirm":         {view.StageDecided, "Approved", "2/2", true},
		"pull request open":               {view.StageDecided, "Applied", "2/2", false},
		"pull request failed":             {view.StageDecided, "Applied", "2/2", true},
		"reverted":                        {view.StageDecided, "Applied", "2/2", false},
		"undone but for a vote to delete": {view.StageDecided, "Applied", "2/2", false},
		"object being deleted":            {view.StageDecided, "Applied", "2/2", false},
		"deletion refused":                {view.StageDecided, "Applied", "2/2", false},
		"undone as a whole":               {view.StageDecided, "Applied", "2/2", false},
		"created by an earlier release":   {view.StageDecided, "Applied", "2/2", false},
		"patch edited":                    {view.StageDecided, "Applied", "2/2", false},
		"patch granted anew":              {view.StageDecided, "Applied", "2/2", false},
	}
	for state, want := range table {
		p := of(state)
		if got := (row{p.Stage, p.Outcome(), p.Tally(), p.NeedsChoice()}); got != want {
			t.Errorf("%s: got %+v, want %+v", state, got, want)
		}
	}
}

func TestAPullRequestThatGitDidNotNeedIsNotCalledMerged(t *testing.T) {
	g, remedy := NewWithT(t), &v1.Remedy{State: v1.RemedyMerged, URL: "https://git.example/shop/pull/7", Message: "Merged as c0ffee0."}
	g.Expect(view.RemedyState(remedy)).To(Equal("Merged"))
	remedy.Message = "Git already declares this at c0ffee0."
	g.Expect(view.RemedyState(remedy)).To(Equal("Not needed"))
}

func TestOnlyApprovalsOfThePresentDigestCount(t *testing.T) {
	g := NewWithT(t)
	p := states.Named("approved").Proposal
	p.Status.Decisions[0].Digest = "sha256:earlier"
	g.Expect(view.Of(p).Review.Approvers).To(ConsistOf(HaveField("Username", "approver2")))

	g.Expect(of("voting on an ignore rule").Patches[0].Offers).To(HaveExactElements(
		HaveField("Approvers", BeEmpty()),
		HaveField("Approvers", ConsistOf(HaveField("Username", "approver1"))),
		HaveField("Approvers", BeEmpty()),
	))
}

func TestChangesAndPatchesAreNumberedAfterCreatedObjects(t *testing.T) {
	g, s := NewWithT(t), states.Named("applied with several changes")
	p := view.Of(s.Proposal, s.Patches[1]) // The first patch has been deleted.
	g.Expect(p.Changes).To(HaveExactElements(
		And(HaveField("Number", 1), HaveField("Patch", BeNil()), HaveField("Terms", BeEmpty())),
		And(HaveField("Number", 2), HaveField("Patch.TargetRef.Name", "limits"), HaveField("Terms", HaveLen(1))),
		And(HaveField("Number", 3), HaveField("Patch.TargetRef.Name", "batch"), HaveField("Terms", ContainElement("Undone after 2h."))),
	))
	g.Expect(p.Patches).To(HaveExactElements(HaveField("Number", 3)))
}

func TestOffers(t *testing.T) {
	const pull, rule, undo = v1.ActionPullRequest, v1.ActionIgnoreRule, v1.ActionRevert
	for state, want := range map[string]struct {
		actions  []v1.Action
		confirms v1.Action
	}{
		"failed":                   {},
		"applied":                  {actions: []v1.Action{undo}},
		"out of repairs":           {actions: []v1.Action{pull, rule, undo}},
		"voting on an ignore rule": {actions: []v1.Action{pull, rule, undo}, confirms: rule},
		"pull request to confirm":  {actions: []v1.Action{pull}, confirms: pull},
		"pull request open":        {actions: []v1.Action{undo}},
		"reverted":                 {},
		"patch edited":             {},
	} {
		g, stored := NewWithT(t), states.Named(state).Patches[0]
		patch := view.OfPatch(stored)
		var actions []v1.Action
		for _, offer := range patch.Offers {
			actions = append(actions, offer.Action)
			g.Expect(offer.Digest).To(Equal(approvals.ActionDigest(stored, offer.Action)), state)
			g.Expect(patch.Confirmation(offer.Action) != nil).To(Equal(offer.Action == want.confirms), state)
		}
		g.Expect(actions).To(Equal(want.actions), state)
	}
}

func TestWhereAPatchStands(t *testing.T) {
	for state, want := range map[string][]string{
		"applied":              {"as approved", "settled"},
		"failed":               {"as approved", "settled", "stopped"},
		"being repaired":       {"as approved", "settled", "contested", "repairing"},
		"out of repairs":       {"as approved", "settled", "contested", "stopped"},
		"ignore rule in force": {"as approved", "settled", "tolerated"},
		"reverted":             {"as approved", "settled", "stopped"},
		"patch edited":         {"settled", "passing"},
		"patch granted anew":   {"granted anew", "settled"},
	} {
		p := of(state).Patches[0]
		var got []string
		for fact, holds := range map[string]bool{
			"as approved": p.AsApproved, "granted anew": p.GrantedAnew, "settled": p.Settled(), "passing": p.Passing(),
			"stopped": p.Stopped(), "repairing": p.Repairing(), "contested": p.Contested(), "tolerated": p.Tolerated(),
		} {
			if holds {
				got = append(got, fact)
			}
		}
		NewWithT(t).Expect(got).To(ConsistOf(want), state)
	}
}

func TestAnEditKeepsWhatWasWrittenApartFromWhatIsApproved(t *testing.T) {
	g := NewWithT(t)
	edited, anew := of("patch edited").Patches[0], of("patch granted anew").Patches[0]
	g.Expect(edited.SpecFields).To(BeEmpty())
	g.Expect(edited.Proposal.Name).To(Equal("edit"))
	g.Expect(anew.SpecFields).To(ConsistOf(HaveField("After", `"300"`)))
	g.Expect(anew.Fields).To(ConsistOf(HaveField("After", `"200"`)))
}

func TestBreakingGlass(t *testing.T) {
	g := NewWithT(t)
	for state, want := range map[string]bool{"waiting": true, "new": false, "approved": false, "withdrawn": false, "waiting with several changes": false, "waiting for Git only": false} {
		g.Expect(of(state).Breakable()).To(Equal(want), state)
	}
	g.Expect(of("glass broken").Patches[0].Terms).To(ContainElement("Undone after 1h."))
}

func TestAViewTravelsWholeAndWithoutSecrets(t *testing.T) {
	g := NewWithT(t)
	for _, s := range states.All() {
		before := s.Proposal.DeepCopy()
		sent, received := view.Of(s.Proposal, s.Patches...), &view.Proposal{}
		encoded, err := json.Marshal(sent)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Unmarshal(encoded, received)).To(Succeed())
		g.Expect(received).To(BeComparableTo(sent), s.Name)
		g.Expect(string(encoded)).NotTo(Or(ContainSubstring("credential-id"), ContainSubstring("signature")), s.Name)
		g.Expect(s.Proposal).To(Equal(before), "the object may be a cache's")
	}
}

func TestAVerdictSaysWhenAHoldStandsInItsWay(t *testing.T) {
	for state, held := range map[string]bool{"held": true, "hold about to end": true, "hold ended": false, "voting to keep": false} {
		message := of(state).Patches[0].GitOps.Verdict.Message
		if strings.HasPrefix(message, "Without the hold: ") != held {
			t.Errorf("%s: got %q", state, message)
		}
	}
}
