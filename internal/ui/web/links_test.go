package web_test

import (
	"context"
	"net/http"
	"net/url"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
	standin "github.com/countersign/countersign/test/standins/oidc"
)

// held is a Refresher that waits for its cue, so that a spec can act during a refresh.
type held struct {
	links.Refresher
	entered, cue chan struct{}
}

func (h held) Refresh(ctx context.Context, last links.Login) (links.Login, error) {
	h.entered <- struct{}{}
	<-h.cue
	return h.Refresher.Refresh(ctx, last)
}

// interrupted is an API server that is down for the second and third update.
type interrupted struct {
	client.Client
	updates int
}

func (c *interrupted) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if c.updates++; c.updates == 2 || c.updates == 3 {
		return syscall.ECONNREFUSED
	}
	return c.Client.Update(ctx, object, options...)
}

var _ = Describe("A link", func() {
	approver := slack("approver1")
	inSRE := HaveField("Groups", ConsistOf("sre"))

	secrets := func(ctx context.Context) []corev1.Secret {
		var list corev1.SecretList
		Expect(k8s.List(ctx, &list, client.InNamespace(home), client.HasLabels{"countersign.dev/identity"})).To(Succeed())
		return list.Items
	}

	// holdRefresh starts a refresh that stops just before it asks the provider. The result lets it go on, and waits for it.
	holdRefresh := func(ctx context.Context) (finish func() error) {
		store := *replicas[0].Links
		hold := held{store.Refresher, make(chan struct{}, 2), make(chan struct{})}
		store.Refresher = hold
		result := make(chan error, 1)
		go func() {
			_, err := store.Identity(ctx, approver)
			result <- err
		}()
		Eventually(hold.entered).Should(Receive())
		return func() error {
			close(hold.cue)
			return <-result
		}
	}

	It("notices a removed group at the next decision", func(ctx context.Context) {
		link(ctx, "approver1")
		Expect(identity(ctx, approver)).To(inSRE)
		provider.SetGroups("approver1", "sales")
		Expect(identity(ctx, approver)).To(HaveField("Groups", ConsistOf("sales")))
	})

	It("belongs to an id within a realm, not to a name", func(ctx context.Context) {
		link(ctx, "approver1")
		renamed, elsewhere := approver, approver
		renamed.Name, elsewhere.Realm = "new name", "T999"
		Expect(identity(ctx, renamed)).To(inSRE)
		Expect(identity(ctx, elsewhere)).Error().To(MatchError(links.ErrNotLinked))
	})

	It("never spends a rotating token twice, however many replicas decide at once", func(ctx context.Context) {
		link(ctx, "approver1")
		var clicks errgroup.Group
		for i := range 30 {
			clicks.Go(func() error {
				_, err := replicas[i%2].Links.Identity(ctx, approver)
				return err
			})
		}
		Expect(clicks.Wait()).To(Succeed())
		Expect(identity(ctx, approver)).To(inSRE)
	})

	It("keeps the rotated token when the API server restarts during the refresh", func(ctx context.Context) {
		link(ctx, "approver1")
		store := *replicas[0].Links
		store.Client = &interrupted{Client: store.Client}
		Expect(store.Identity(ctx, approver)).To(inSRE)
		Expect(identity(ctx, approver)).To(inSRE)
	})

	It("keeps the rotated token when the caller leaves during the refresh", func(ctx context.Context) {
		link(ctx, "approver1")
		leaving, leave := context.WithCancel(ctx)
		finish := holdRefresh(leaving)
		leave()
		Expect(finish()).To(Succeed())
		Expect(identity(ctx, approver)).To(inSRE)
	})

	It("keeps a sign-in that is made during a refresh of the revoked one", func(ctx context.Context) {
		link(ctx, "approver1")
		finish := holdRefresh(ctx)
		provider.Revoke("approver1")
		v := visit(ctx, site, "approver1")
		Expect(finish()).To(Succeed())
		Expect(v.open(ctx, site)).To(show("Signed in as approver1"))
	})

	It("waits for another replica's refresh, but not for ever", func(ctx context.Context) {
		link(ctx, "approver1")
		finish := holdRefresh(ctx)
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		// The deadline may also strike inside a read, whose error does not always wrap it.
		Expect(identity(brief, approver)).Error().To(MatchError(ContainSubstring("context deadline")))

		now.skip(time.Minute)
		Expect(identity(ctx, approver)).To(inSRE)
		Expect(finish()).To(Succeed(), "the late replica takes the newer answer")
	})

	It("yields no identity during an outage, and outlasts it", func(ctx context.Context) {
		link(ctx, "approver1")
		for _, outage := range []standin.Outage{standin.Failing, standin.RateLimited} {
			provider.Set(standin.Behaviour{Outage: outage})
			Expect(identity(ctx, approver)).Error().To(And(MatchError(ContainSubstring("does not answer")), Not(MatchError(links.ErrNotLinked))))
		}
		provider.Set(standin.Behaviour{})
		Expect(identity(ctx, approver)).To(inSRE)
	})

	It("counts nothing after a refresh whose answer was lost, and works again from the next sign-in", func(ctx context.Context) {
		user := newUser("unanswered")
		v := link(ctx, user)
		provider.Set(standin.Behaviour{Outage: standin.Losing})
		Expect(identity(ctx, slack(user))).Error().To(MatchError(ContainSubstring("does not answer")))
		provider.Set(standin.Behaviour{})
		for range 2 {
			Expect(identity(ctx, slack(user))).Error().To(MatchError(links.ErrNotLinked))
		}
		Expect(v.open(ctx, site)).NotTo(show("Signed in as"))
		Expect(replicas[0].Links.Sweep(ctx)).Error().NotTo(HaveOccurred())

		visit(ctx, site, user)
		Expect(identity(ctx, slack(user))).To(inSRE)
		Expect(v.open(ctx, site)).To(show("Signed in as " + user))
		Expect(linkRecords(ctx, user)).To(Equal([]string{"intent Linked", "outcome Linked"}))

		By("taking a click's invite through a new sign-in, in the browser that has the old one")
		provider.Set(standin.Behaviour{Outage: standin.Losing})
		Expect(identity(ctx, slack(user))).Error().To(HaveOccurred())
		provider.Set(standin.Behaviour{})
		Expect(identity(ctx, slack(user))).Error().To(MatchError(links.ErrNotLinked))
		v.page = must(v.SignIn(ctx, invite(slack(user), approval(propose(ctx))), user))
		Expect(v.submit(ctx, "confirm").Message()).To(ContainSubstring("Approved"))
	})

	It("outlasts a rotation of the provider's key, even while the new key cannot be fetched", func(ctx context.Context) {
		link(ctx, "approver1")
		provider.RotateKey()
		provider.Set(standin.Behaviour{KeysDown: true})
		Expect(identity(ctx, approver)).Error().To(MatchError(ContainSubstring("ID token is not valid")))
		provider.Set(standin.Behaviour{})
		Expect(identity(ctx, approver)).To(inSRE)
	})

	It("is refused with the reason once the groups no longer fit a token", func(ctx context.Context) {
		link(ctx, "approver1")
		provider.Set(standin.Behaviour{Overage: true})
		_, err := identity(ctx, approver)
		Expect(err).To(And(BeAssignableToTypeOf(&approvals.Refusal{}), HaveField("Reason", "GroupOverage")))
	})

	It("ends with a revoked sign-in, and does not return with the next", func(ctx context.Context) {
		user := newUser("revoked")
		link(ctx, user)
		provider.Revoke(user)
		Expect(identity(ctx, slack(user))).Error().To(MatchError(links.ErrNotLinked))
		Expect(visit(ctx, site+"/account", user).page).To(show("None."))
		Expect(identity(ctx, slack(user))).Error().To(MatchError(links.ErrNotLinked))
		Expect(linkRecords(ctx, user)).To(ContainElement("outcome Revoked"))
	})

	DescribeTable("expires and is then removed",
		func(ctx context.Context, user string, behaviour standin.Behaviour, lifetime time.Duration) {
			provider.Set(behaviour)
			link(ctx, newUser(user))
			Expect(replicas[0].Links.Sweep(ctx)).To(BeTemporally("~", now.Now().Add(links.Lifetime), time.Minute))
			now.skip(lifetime - 5*time.Minute)
			Expect(replicas[0].Links.Sweep(ctx)).To(BeTemporally("~", now.Now().Add(5*time.Minute), time.Minute))
			Expect(identity(ctx, slack(user))).To(inSRE)

			now.skip(5 * time.Minute)
			Expect(identity(ctx, slack(user))).Error().To(MatchError(links.ErrNotLinked))
			Expect(replicas[0].Links.Sweep(ctx)).Error().NotTo(HaveOccurred())
			Expect(secrets(ctx)).To(BeEmpty())
			Expect(linkRecords(ctx, user)).To(Equal([]string{"intent Linked", "outcome Linked", "intent Expired", "outcome Expired"}))
		},
		Entry("after 12 hours without a refresh token", "brief", standin.Behaviour{NoRefreshTokens: true}, 12*time.Hour),
		Entry("after 30 days with one", "lasting", standin.Behaviour{}, 30*24*time.Hour),
	)

	It("keeps no refresh token that nothing needs", func(ctx context.Context) {
		v := visit(ctx, site, "approver1")
		Expect(replicas[0].Links.Sweep(ctx)).Error().NotTo(HaveOccurred())
		Expect(secrets(ctx)).To(HaveLen(1))
		v.submit(ctx, "sign-out")
		Expect(secrets(ctx)).To(BeEmpty())

		visit(ctx, site, "approver1")
		now.skip(links.Lifetime - time.Hour)
		Expect(replicas[0].Links.Sweep(ctx)).To(BeTemporally("~", now.Now().Add(time.Hour), time.Minute))
		now.skip(time.Hour)
		Expect(replicas[0].Links.Sweep(ctx)).Error().NotTo(HaveOccurred())
		Expect(secrets(ctx)).To(BeEmpty())
	})

	It("is listed for its owner, who alone can unlink it, even during an outage", func(ctx context.Context) {
		user := newUser("unlinking")
		owner, other := link(ctx, user), link(ctx, "approver2")
		Expect(other.open(ctx, site+"/account")).To(And(show("U-approver2"), Not(show(user))))
		Expect(other.Submit(ctx, other.page.FormWith("unlink"), url.Values{"unlink": {slack(user).Key()}})).To(say(http.StatusNotFound, "not linked to you"))
		Expect(other.Submit(ctx, other.page.FormWith("unlink"), url.Values{"unlink": {"../%"}})).To(say(http.StatusNotFound, "not linked to you"))

		provider.Set(standin.Behaviour{Outage: standin.Failing})
		now.skip(time.Hour)
		Expect(owner.open(ctx, site+"/account")).To(show("U-" + user))
		Expect(owner.Submit(ctx, owner.page.FormWith("unlink"), nil)).To(And(say(http.StatusOK, "unlinked"), Not(show("U-"+user))))
		Expect(identity(ctx, slack(user))).Error().To(MatchError(links.ErrNotLinked))
		Expect(linkRecords(ctx, user)).To(Equal([]string{"intent Linked", "outcome Linked", "intent Unlinked", "outcome Unlinked"}))
	})

	It("moves to another person who proves the same account", func(ctx context.Context) {
		user := newUser("moving")
		first, browser := link(ctx, user), standin.NewBrowser()
		page := must(browser.Get(ctx, invite(slack(user), approvals.Request{})))
		proof := must(browser.Submit(ctx, page.FormWith("user"), url.Values{"user": {"approver2"}}))
		Expect(browser.Follow(ctx, proof.URL.String(), user)).To(HaveSuffix("is linked to approver2."))
		Expect(identity(ctx, slack(user))).To(HaveField("Username", "approver2"))
		Expect(first.open(ctx, site+"/account")).To(show("None."))
		Expect(linkRecords(ctx, user)).To(ContainElement("outcome Replaced"))
	})
})
