package hub

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

var sealKey = []byte("the hub's")

// honest returns each state as cluster eu would store it.
func honest(g Gomega) (all []*v1alpha1.Proposal) {
	for _, s := range states.All() {
		p := s.Proposal.DeepCopy()
		if p.UID, p.Status.Notifications = "0a-1", nil; p.Status.Digest != "" {
			digest, err := approvals.Digest("eu", p, p.Status.PreviewCount, p.Status.Preview)
			g.Expect(err).NotTo(HaveOccurred())
			p.Status.Digest = digest
		}
		all = append(all, p)
	}
	return all
}

func vetted(g Gomega, p *v1alpha1.Proposal, cluster string) *v1alpha1.Proposal {
	once := p.DeepCopy()
	g.Expect(vet(once, cluster, sealKey)).To(Succeed())
	twice := once.DeepCopy()
	g.Expect(vet(twice, cluster, sealKey)).To(Succeed())
	g.Expect(twice).To(Equal(once))
	return once
}

func TestOnlyThePreviewThatIsShownCanBeDecided(t *testing.T) {
	g, open := NewWithT(t), 0
	for _, p := range honest(g) {
		if p.Spec.Mode == v1alpha1.ModeIndependent {
			continue
		}
		g.Expect(vetted(g, p, "eu")).To(Equal(p))
		if p.Status.Phase.Final() || p.Status.Digest == "" {
			continue
		}
		open++
		harmless, elsewhere, retitled, disguised := p.DeepCopy(), p.DeepCopy(), p.DeepCopy(), p.DeepCopy()
		harmless.Status.Preview[0].Fields = []v1alpha1.FieldChange{{Path: "/metadata/labels/a", After: `"b"`}}
		elsewhere.Status.Preview[0].Target.Name = "unimportant"
		retitled.Spec.Title += "."
		for _, lie := range []*v1alpha1.Proposal{vetted(g, harmless, "eu"), vetted(g, elsewhere, "eu"), vetted(g, retitled, "eu"), vetted(g, p, "us")} {
			shown := view.Of(lie)
			g.Expect(shown.Digest + shown.DigestFor(v1alpha1.ActionKeep)).To(BeEmpty())
			g.Expect(shown.Open() || shown.Breakable()).To(BeFalse())
			g.Expect(shown.Deleted || shown.Headline.Words == "Cannot be previewed").To(BeTrue(), shown.Headline.Words)
		}
		disguised.Spec.Mode = v1alpha1.ModeIndependent
		g.Expect(vetted(g, disguised, "eu").Status.Digest).NotTo(Equal(p.Status.Digest))
	}
	g.Expect(open).To(BeNumerically(">", 3))
}

func TestOnlyTheHubsOwnNotificationsCount(t *testing.T) {
	g := NewWithT(t)
	p := honest(g)[0]
	n := v1alpha1.Notification{Channel: v1alpha1.ChannelGitHub, Destination: "acme/approvals", ID: "7", PullRequest: &v1alpha1.PullRequestProgress{Branch: "countersign/eu/approval-0a-1"}}
	n.Seal = seal(sealKey, "eu", p, n)
	p.Status.Notifications = []v1alpha1.Notification{n}
	g.Expect(vetted(g, p, "eu").Status.Notifications).To(ConsistOf(n))
	g.Expect(vetted(g, p, "us").Status.Notifications).To(BeEmpty())
	for name, lie := range map[string]func(*v1alpha1.Proposal, *v1alpha1.Notification){
		"another's pull request": func(_ *v1alpha1.Proposal, n *v1alpha1.Notification) { n.ID = "8" },
		"another branch":         func(_ *v1alpha1.Proposal, n *v1alpha1.Notification) { n.PullRequest.Branch = "main" },
		"no seal":                func(_ *v1alpha1.Proposal, n *v1alpha1.Notification) { n.Seal = "" },
		"another Proposal":       func(p *v1alpha1.Proposal, _ *v1alpha1.Notification) { p.UID = "0a-2" },
	} {
		edited := p.DeepCopy()
		lie(edited, &edited.Status.Notifications[0])
		g.Expect(vetted(g, edited, "eu").Status.Notifications).To(BeEmpty(), name)
	}
}

func TestANameThatCouldLeaveItsPlaceIsRefused(t *testing.T) {
	g := NewWithT(t)
	for _, lie := range []func(*v1alpha1.Proposal){
		func(p *v1alpha1.Proposal) { p.UID = "../../main" },
		func(p *v1alpha1.Proposal) { p.Name = "a|b" },
		func(p *v1alpha1.Proposal) { p.Namespace = "../../us/proposals/agents" },
	} {
		p := honest(g)[0]
		lie(p)
		g.Expect(vet(p, "eu", sealKey)).To(MatchError(ContainSubstring("no API server would take")))
	}
}
