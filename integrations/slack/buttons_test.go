package slack

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/slack-go/slack"

	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func TestEveryButtonOfAMembersCardDecidesInThatCluster(t *testing.T) {
	g, member, seen := NewWithT(t), testSite, map[string]bool{}
	member.Member = true
	buttons := func(site Site, s states.State) (all []*slack.ButtonBlockElement) {
		for _, block := range site.card(view.Of(s.Proposal, s.Patches...)).Blocks {
			if row, ok := block.(*slack.ActionBlock); ok {
				for _, element := range row.Elements.ElementSet {
					all = append(all, element.(*slack.ButtonBlockElement))
				}
			}
		}
		return all
	}
	for _, s := range states.All() {
		own := buttons(testSite, s)
		for i, b := range buttons(member, s) {
			want, err := parseButton(own[i].ActionID, own[i].Value)
			g.Expect(want.Cluster, err).To(BeEmpty())
			want.Cluster, seen[b.ActionID] = "prod", true
			g.Expect(parseButton(b.ActionID, b.Value)).To(Equal(want))
			g.Expect(parseButton(b.ActionID, b.Value+"|other")).Error().To(MatchError(errUnknownButton))
		}
	}
	g.Expect(seen).To(And(HaveKey("approve"), HaveKey("reject"), HaveKey("revert"), HaveKey("revert-all"), HaveKey("ignore-rule")))
}
