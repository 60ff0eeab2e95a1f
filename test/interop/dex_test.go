//go:build interop

package interop

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

// dex is the provider behind every decision in this suite. It keeps its state in memory.
type dex struct {
	program
	issuer, password string
	end              func()
}

// Start implements sandbox.Provider.
func (d *dex) Start(redirectURL string) (string, error) {
	port := freePort()
	d.issuer, d.password = "http://"+address(port)+"/dex", rand.Text()
	hash, err := bcrypt.GenerateFromPassword([]byte(d.password), bcrypt.DefaultCost)
	if err != nil {
		return "", err
	}
	type object = map[string]any
	account := func(name string, groups ...string) object {
		return object{"email": email(name), "username": name, "userID": name, "groups": groups, "hash": string(hash)}
	}
	config, err := json.Marshal(object{
		"issuer": d.issuer, "storage": object{"type": "memory"}, "web": object{"http": address(port)}, "enablePasswordDB": true,
		"staticClients":   []object{{"id": oidc.ClientID, "name": "Countersign", "secret": oidc.ClientSecret, "redirectURIs": []string{redirectURL}}},
		"staticPasswords": []object{account("approver1", "sre"), account("approver2", "sre"), account("outsider")},
	})
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(logs, "dex.json"))
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return "", err
	}
	d.program = program{name: "dex", port: port, args: []string{"dex", "serve", path}}
	d.end = d.start()
	return d.issuer, nil
}

func (d *dex) stop() {
	if d.end != nil {
		d.end()
	}
}

// SignIn implements sandbox.Provider.
func (d *dex) SignIn(ctx context.Context, browser *oidc.Browser, page *oidc.Page, user string) (*oidc.Page, error) {
	page, err := browser.Submit(ctx, page.FormWith("password"), url.Values{"login": {email(user)}, "password": {d.password}})
	if err != nil {
		return nil, err
	}
	consent := page.FormWith("approval")
	if consent == nil {
		return nil, fmt.Errorf("no consent page follows the password: %.300s", page.Text())
	}
	return browser.Submit(ctx, consent, nil)
}

func email(user string) string { return user + "@example.com" }

var _ = Describe("Dex", Label("dex"), func() {
	var s *scene
	BeforeEach(func() {
		s = newScene()
		create(s.web())
	})

	expectApproved := func(c change, user string, channel v1.Channel) {
		GinkgoHelper()
		Eventually(c.proposal).Should(HaveField("Decisions", ConsistOf(And(HaveField("Channel", channel), HaveField("Who", And(
			HaveField("Issuer", provider.issuer), HaveField("Username", email(user)), HaveField("Groups", ContainElement("sre"))))))))
		c.awaitReady(v1.ReasonApplied)
	}
	label := func(name string) change { return s.propose("patch: {metadata: {labels: {" + name + ": here}}}") }
	// press does not follow a link to sign in.
	press := func(c change) slack.Reply {
		GinkgoHelper()
		Eventually(c.proposal).Should(HaveField("Notifications", ContainElement(HaveField("ID", Not(BeEmpty())))))
		reply, err := box.Slack.Click(ctx, slack.Click{User: "approver2", Proposal: c.key.String(), Action: "approve"})
		Expect(err).NotTo(HaveOccurred())
		return reply
	}

	It("tells an approver in Slack from an outsider", func() {
		c := s.propose(setTier)
		Expect(c.clickAs("outsider", "approve")).To(ContainSubstring("not an approver"))
		Expect(s.live(tier)()).To(Equal("bronze"))
		expectApproved(c.approve(), "approver1", v1.ChannelSlack)
	})

	It("rotates the refresh token at each decision, and asks for a sign-in once it has lost it", func() {
		label("first").clickAs("approver2", "approve")
		for _, name := range []string{"second", "third"} {
			c := label(name)
			Expect(press(c).SignInURL).To(BeEmpty())
			expectApproved(c, "approver2", v1.ChannelSlack)
		}

		provider.stop()
		provider.end = provider.start()
		c := label("fourth")
		Expect(press(c).SignInURL).NotTo(BeEmpty())
		Expect(c.proposal().Decisions).To(BeEmpty())
		c.clickAs("approver2", "approve")
		expectApproved(c, "approver2", v1.ChannelSlack)
	})

	It("signs an approver in to the review page", func() {
		c, browser := s.propose(setTier), box.Browser()
		page, err := browser.SignIn(ctx, box.URL+"/proposals/"+c.key.String(), "approver1")
		Expect(err).NotTo(HaveOccurred())
		Expect(page.Text()).To(ContainSubstring("Signed in as " + email("approver1")))
		Expect(browser.Submit(ctx, page.Form("Apply"), nil)).To(HaveField("Status", 200))
		expectApproved(c, "approver1", v1.ChannelWeb)
	})

	It("links a GitHub account", func() {
		mergePatch(s.object("{apiVersion: countersign.dev/v1alpha1, kind: ApprovalPolicy, metadata: {name: SCENE}}"), `{"spec":{"github":{"repository":"`+s.repository+`"}}}`)
		c := s.propose(setTier)
		Eventually(c.proposal).Should(HaveField("Notifications", ContainElement(And(HaveField("Channel", v1.ChannelGitHub), HaveField("ID", "1")))))
		Expect(box.Review(ctx, "approver1", s.repository, 1, github.Approved)).To(Succeed())
		expectApproved(c, "approver1", v1.ChannelGitHub)
	})
})
