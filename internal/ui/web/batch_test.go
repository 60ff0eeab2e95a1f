package web

import (
	"context"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

// rightSizing is the batch as someone sees it. The policy of catalogOf covers shop's changes, and not the bank's.
func rightSizing(who v1alpha1.Identity) (*batchPage, *catalog, error) {
	b := states.RightSizing()
	c := catalogOf(who, append(b.Parts, states.State{Proposal: b.Proposal})...)
	page, err := batchOf(context.Background(), c.gate, who, b.Proposal, b.Proposals())
	for _, r := range page.Rows {
		r.Part.Proposal = view.Of(r.Part.stored, b.Parts[r.Number-1].Patches...)
	}
	return page, c, err
}

func TestATeamSeesOnlyItsOwnChanges(t *testing.T) {
	g := NewWithT(t)
	page, c, err := rightSizing(member("approver3", "sre"))
	g.Expect(err).NotTo(HaveOccurred())
	html := drawn(t, "batch", page)
	g.Expect(html).NotTo(ContainSubstring("bank"))
	for _, shown := range []string{"and 2 more for other people", "×128", `value="1 2" data-all`, `value="3" data-all`, `name="Keep-1"`, `name="Revert-4"`, "Too costly."} {
		g.Expect(html).To(ContainSubstring(shown))
	}
	g.Expect(html).To(ContainSubstring("Applies exactly the chosen changes"))
	g.Expect(html).NotTo(Or(ContainSubstring(`name="digest-5"`), ContainSubstring(`name="Keep-3"`)))
	g.Expect(strings.Count(html, "Keeping accepts this consequence")).To(Equal(1), "what an owner's changes share is said once")

	rows, err := c.proposalRows(t.Context(), func(*v1alpha1.Proposal) bool { return true })
	g.Expect(rows, err).To(HaveExactElements(And(
		HaveField("Summary", "ConfigMap shop/checkout and 5 more"), HaveField("Note", "2 more for other people"), HaveField("Namespaces", Not(ContainElement("bank"))))))
	g.Expect(rows[0].need).To(Equal(needsDecision))
}

func TestWhoSeesAnIndependentProposal(t *testing.T) {
	g := NewWithT(t)
	_, _, err := rightSizing(member("stranger"))
	g.Expect(err).To(MatchError(errHidden))
	for _, who := range []v1alpha1.Identity{member("agent", "sre"), member("reader", "auditors")} {
		page, _, err := rightSizing(who)
		g.Expect(page.Rows, err).To(HaveLen(8))
		g.Expect(drawn(t, "batch", page)).NotTo(Or(ContainSubstring("checkbox"), ContainSubstring("<button")), who.Username)
	}
}

func TestAVoteNamesTheTickedChangesAsTheyWereShown(t *testing.T) {
	form := url.Values{"change": {"1 2", "2", "4"}, "digest-1": {"one"}, "digest-2": {"two"}, "digest-3": {"three"}, "Keep-1": {"kept"}, "Revert-4": {"undo"}}
	for choice, digests := range map[string][3]string{"Apply": {"one", "two"}, "Reject": {"one", "two"}, "BreakGlass": {"one", "two"}, "Keep": {"kept"}, "Revert": {2: "undo"}} {
		g, request := NewWithT(t), approvals.Request{RevertAfter: "1h"}
		form.Set("choice", choice)
		chooseChanges(form, &request)
		g.Expect(request.Changes).To(Equal([]approvals.Chosen{{Change: 1, Digest: digests[0]}, {Change: 2, Digest: digests[1]}, {Change: 4, Digest: digests[2]}}), choice)
		g.Expect(request.Verdict).To(BeEquivalentTo(map[bool]string{true: "Reject", false: "Approve"}[choice == "Reject"]))
		g.Expect([]bool{request.BreakGlass, request.RevertAfter != ""}).To(HaveEach(choice == "BreakGlass"))
	}
}
