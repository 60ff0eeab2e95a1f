package links_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
)

func invite(channel v1alpha1.Channel, reason string) links.Invite {
	return links.Invite{
		Account: links.Account{Channel: channel, Realm: "T0123456789", ID: "U0123456789", Name: strings.Repeat("n", 80)},
		Request: approvals.Request{
			Channel: channel, Source: "1700000000.000001", Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictReject, Reason: reason,
			Proposal: &v1alpha1.ProposalRef{Namespace: strings.Repeat("a", 63), Name: strings.Repeat("b", 253), UID: "0b9f6c1e-7d0a-4c55-9a53-2f1d8e6b7a40"},
			Digest:   "sha256:" + strings.Repeat("0", 64),
		},
	}
}

func token(g Gomega, invites *links.Invites, invite links.Invite) string {
	address, err := invites.URL(invite)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(address)).To(BeNumerically("<", 3000), "Slack's limit for a button's URL")
	g.Expect(address).To(MatchRegexp(`^https://countersign\.example/link\?invite=[\w-]+$`))
	parsed, err := url.Parse(address)
	g.Expect(err).NotTo(HaveOccurred())
	return parsed.Query().Get(links.InviteParameter)
}

func newInvites() *links.Invites {
	return &links.Invites{BaseURL: "https://countersign.example/", Sealer: links.NewSealer()}
}

func TestInviteOpensAsItWasSealed(t *testing.T) {
	g, invites := NewWithT(t), newInvites()
	for length := range 12 { // Every amount of base64 padding occurs.
		want := invite(v1alpha1.ChannelSlack, strings.Repeat("é", length))
		g.Expect(invites.Open(token(g, invites, want))).To(Equal(want))
	}
}

func TestLongReasonIsCutAndMarked(t *testing.T) {
	g, invites := NewWithT(t), newInvites()
	for _, letter := range []string{"a", "<", "界", "🚀"} {
		opened, err := invites.Open(token(g, invites, invite(v1alpha1.ChannelGitHub, strings.Repeat(letter, 65000))))
		g.Expect(opened.Request.Reason, err).To(MatchRegexp("^" + letter + "{20,}…$"))
	}
}

func TestInviteExpires(t *testing.T) {
	for channel, lifetime := range map[v1alpha1.Channel]time.Duration{v1alpha1.ChannelSlack: time.Hour, v1alpha1.ChannelGitHub: 7 * 24 * time.Hour} {
		g, invites, clock := NewWithT(t), newInvites(), clocktesting.NewFakeClock(time.Now())
		invites.Sealer.Clock = clock
		sealed := token(g, invites, invite(channel, ""))
		clock.Step(lifetime - time.Second)
		g.Expect(invites.Open(sealed)).To(HaveField("Account.Channel", channel))
		clock.Step(time.Second)
		g.Expect(invites.Open(sealed)).Error().To(MatchError(links.ErrSeal))
	}
}

func TestOnlyOurOwnInvitesOpen(t *testing.T) {
	g, invites := NewWithT(t), newInvites()
	good := token(g, invites, invite(v1alpha1.ChannelSlack, ""))
	cookie, err := links.Seal(invites.Sealer, "session", invite(v1alpha1.ChannelSlack, ""), time.Hour)
	g.Expect(err).NotTo(HaveOccurred())
	for _, bad := range []string{"", good[:len(good)-8], good[:100] + "AAAAAAAA" + good[108:], cookie, token(g, newInvites(), invite(v1alpha1.ChannelSlack, ""))} {
		g.Expect(invites.Open(bad)).Error().To(MatchError(links.ErrSeal))
	}
}
