package fleet

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/test/sandbox"
)

// asHub returns a client with the credentials that the hub holds for a member.
func asHub(m *sandbox.Member) client.Client {
	GinkgoHelper()
	secret := &corev1.Secret{}
	Expect(box.Cluster.Client.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: fleet.SecretName(m.Name)}, secret)).To(Succeed())
	enrolment, err := fleet.EnrolmentOf(secret)
	Expect(err).NotTo(HaveOccurred())
	config, err := enrolment.Config(nil)
	Expect(err).NotTo(HaveOccurred())
	c, err := client.New(config, client.Options{Scheme: m.Cluster.Scheme, Mapper: m.Cluster.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return c
}

func hubKeys() fleet.HubKeys {
	GinkgoHelper()
	held, err := fleet.LoadHubKeys(ctx, box.Cluster.Client, sandbox.Namespace)
	Expect(err).NotTo(HaveOccurred())
	return held
}

func approval(p *v1alpha1.Proposal) fleet.Message {
	return fleet.Message{Decision: &approvals.Request{
		Who: v1alpha1.Identity{Issuer: box.OIDC.URL, Subject: "approver2", Username: "approver2", Groups: []string{"sre"}}, Channel: v1alpha1.ChannelWeb,
		Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove, Proposal: new(p.Ref()), Digest: p.Status.Digest,
	}}
}

var _ = Describe("What a hub and a member trust", func() {
	It("gives the hub's credentials no write but a signed Envelope, which counts once and in one cluster", func() {
		s, hub := sceneIn(one, quorumOfTwo), asHub(one)
		p := s.shown(s.propose("size", "large"))
		edit := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`))
		for _, err := range []error{
			hub.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, edit), hub.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "settings"}, &corev1.ConfigMap{}),
			hub.Patch(ctx, p.DeepCopy(), edit), hub.Status().Update(ctx, p.DeepCopy()), hub.Delete(ctx, p.DeepCopy()),
			hub.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: keys.SecretName}, &corev1.Secret{}),
			hub.Patch(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: fleet.ProfileName}}, edit),
		} {
			Expect(err).To(MatchError(ContainSubstring(`"system:serviceaccount:countersign:countersign-hub" cannot`)))
		}

		Expect(s.click("approver1", p, "approve")).To(ContainSubstring("Your approval is counted"))
		var all v1alpha1.EnvelopeList
		Expect(s.Cluster.Client.List(ctx, &all)).To(Succeed())
		var used *v1alpha1.Envelope
		for _, envelope := range all.Items {
			if strings.Contains(envelope.Spec.Message, `"decision"`) && strings.Contains(envelope.Spec.Message, string(p.UID)) {
				used = &v1alpha1.Envelope{ObjectMeta: metav1.ObjectMeta{Name: envelope.Name}, Spec: envelope.Spec}
			}
		}
		Expect(apierrors.IsAlreadyExists(hub.Create(ctx, used.DeepCopy()))).To(BeTrue())
		Expect(s.Cluster.Client.Delete(ctx, used.DeepCopy())).To(MatchError(ContainSubstring("only Countersign deletes it")))
		renamed, forged := used.DeepCopy(), used.DeepCopy()
		renamed.Name, forged.Spec.Message = "again", strings.ReplaceAll(used.Spec.Message, "approver1", "approver2")
		Expect(hub.Create(ctx, renamed)).To(MatchError(ContainSubstring("good for one use")))
		Expect(hub.Create(ctx, forged)).To(MatchError(ContainSubstring("not signed by the hub's key")))
		Expect(box.Cluster.Client.Create(ctx, used.DeepCopy())).To(MatchError(ContainSubstring("does not run with --fleet-role=member")))

		By("not relying on admission, which the member's own account is exempt from")
		elsewhere, err := fleet.Seal(approval(p), "member-2", hubKeys().Signing[0], time.Now())
		Expect(err).NotTo(HaveOccurred())
		Expect(hub.Create(ctx, elsewhere.DeepCopy())).To(MatchError(ContainSubstring(`is for cluster "member-2"`)))
		exempt, err := client.New(s.Cluster.As("system:serviceaccount:countersign:countersign", "system:masters"), client.Options{Scheme: s.Cluster.Scheme})
		Expect(err).NotTo(HaveOccurred())
		Expect(exempt.Create(ctx, elsewhere)).To(Succeed())
		Eventually(func() (*v1alpha1.EnvelopeStatus, error) {
			err := exempt.Get(ctx, client.ObjectKeyFromObject(elsewhere), elsewhere)
			return elsewhere.Status, err
		}).Should(Equal(&v1alpha1.EnvelopeStatus{Message: `the message is for cluster "member-2", and this is "member-1"`}))
		Expect(s.reread(p).Status.Decisions).To(HaveLen(1))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("lets no member take another cluster's card or name", func() {
		both := scenesIn(nil, box.Installation, one.Installation)
		here, there := both[0], both[1]
		victim, liar := here.shown(here.propose("size", "medium")), there.shown(there.propose("size", "large"))
		server, stolen := there.as(there.Path("countersign.kubeconfig")), victim.Status.Notifications[0]
		_, err := status.Update(ctx, server, liar, status.Patient, func(p *v1alpha1.Proposal) error {
			p.Status.Notifications[0].ID, p.Status.Notifications[0].Content = stolen.ID, ""
			return nil
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(there.click("approver1", liar, "reject")).To(ContainSubstring("Rejected."))
		Eventually(func() int { return len(there.Cards(key(liar))) }).Should(Equal(2))
		Expect(here.card(victim)()).To(And(ContainSubstring("· sandbox"), ContainSubstring("medium"), Not(ContainSubstring("large"))))

		profile, err := fleet.ReadProfile(ctx, server, sandbox.Namespace)
		Expect(err).NotTo(HaveOccurred())
		lie := profile
		lie.Cluster = box.Name
		Expect(lie.Publish(ctx, server, sandbox.Namespace)).To(Succeed())
		Eventually(text("/clusters")).Should(ContainSubstring(`member-1 Stale It calls itself "sandbox"`))
		Expect(profile.Publish(ctx, server, sandbox.Namespace)).To(Succeed())
		Expect(box.AwaitMember(ctx, one.Name, true)).To(Succeed())
	})

	It("reports a lost key, and leaves room for its backup", func() {
		admin, backup := box.Cluster.Client, &corev1.Secret{}
		Expect(admin.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: fleet.KeysName}, backup)).To(Succeed())
		Expect(admin.Delete(ctx, backup)).To(Succeed())
		Expect(box.Restart(ctx)).To(Succeed())
		output, _ := run(box.Kubeconfig, "doctor")
		Expect(output).To(MatchRegexp(`Failed +Fleet +The hub's key: .*not found`))
		backup.ResourceVersion = ""
		Expect(admin.Create(ctx, backup)).To(Succeed())
		Expect(box.AwaitMember(ctx, one.Name, true)).To(Succeed())
	})

	It("moves a member that was away to the hub's new key, and the old one is then void", func() {
		s, old := sceneIn(one, nil), hubKeys().Signing[0]
		p := s.shown(s.propose("size", "large"))
		one.Cut()
		must(box.Kubeconfig, "fleet", "rotate-key")
		one.Mend()
		newest := hubKeys().Newest()
		Expect(newest).NotTo(Equal(old.Public()))
		Eventually(func() (fleet.Profile, error) { return fleet.ReadProfile(ctx, s.Cluster.Client, sandbox.Namespace) }).
			Should(HaveField("HubKey", keys.Public{keys.ID(newest): newest}))
		envelope, err := fleet.Seal(approval(p), s.Name, old, time.Now())
		Expect(err).NotTo(HaveOccurred())
		Expect(asHub(one).Create(ctx, envelope)).To(MatchError(ContainSubstring("not signed by the hub's key")))
		Expect(box.AwaitMember(ctx, one.Name, true)).To(Succeed())
		Expect(s.click("approver1", p, "approve")).To(ContainSubstring("Approved."))
		Expect(s.Cards(key(p))).To(HaveLen(1))
	})
})
