package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/oidc"
)

// addPolicy covers the scene a second time.
func (s *scene) addPolicy(edit func(*v1alpha1.ApprovalPolicySpec)) *scene {
	GinkgoHelper()
	second := &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.name + "-second"}, Spec: *s.policy.Spec.DeepCopy()}
	edit(&second.Spec)
	Expect(admin.Create(ctx, second)).To(Succeed())
	return &scene{name: s.name, policy: second}
}

// overtaken calls first once, just before something is created.
type overtaken struct {
	client.Client
	first func()
}

func (o overtaken) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	o.first()
	return o.Client.Create(ctx, object, options...)
}

var _ = Describe("An ApprovalPolicy", func() {
	It("as shipped covers the shipped Proposal, and no field beside its wildcard path", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Proposers = nil })
		sample := func(name string, into client.Object) {
			text, err := os.ReadFile("../../config/samples/" + name)
			Expect(err).NotTo(HaveOccurred())
			Expect(yaml.UnmarshalStrict([]byte(strings.NewReplacer("shop", s.name, "rightsizer", sandbox.AgentName).Replace(string(text))), into)).To(Succeed())
		}
		Expect(kubectl("", "create", "deployment", "web", "--image=web", "-n", s.name)).Error().NotTo(HaveOccurred())
		Expect(kubectl("", "set", "resources", "deployment", "web", "--limits=memory=256Mi", "-n", s.name)).Error().NotTo(HaveOccurred())
		policy, p, image := &v1alpha1.ApprovalPolicy{}, &v1alpha1.Proposal{}, &v1alpha1.Proposal{}
		sample("policy.yaml", policy)
		sample("proposal.yaml", p)
		sample("proposal.yaml", image)
		p.Namespace, image.Namespace, image.Name = s.name, s.name, "image"
		Expect(admin.Create(ctx, policy)).To(Succeed())
		Eventually(func() string { return ready(reread(policy).Status.Conditions).Reason }).Should(Equal("Valid"))

		image.Spec.Patches[0].StrategicMerge = raw(`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"other"}]}}}}`)
		Expect(ready(submit(image, v1alpha1.PhaseRefused).Status.Conditions).Reason).To(Equal(approvals.ReasonNotCovered))

		submit(p, v1alpha1.PhaseAwaitingApproval)
		Eventually(notified(p)).Should(HaveField("Reason", "NoChannel"))
		decideOnPage("approver1", p, "Apply", nil)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(kubectl("", "get", "deployment", "web", "-n", s.name, "-o", "jsonpath={.spec.replicas} {..limits.memory}")).To(Equal("3 512Mi"))
	})

	It("that overlaps another adds its channel, its expiry, its approvers and its window", func() {
		s := newScene()
		strict := s.addPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Targets[0].Paths, spec.ExpiresAfter, spec.Slack.Channel = []string{"/data/size"}, "2h", spec.Slack.Channel+"2"
			spec.Approvers = []v1alpha1.Subject{{Kind: "User", Name: "outsider"}}
			alwaysClosed(spec)
		})
		Expect(s.propose(s.setting("colour", "blue")).Status.Review.Policies).To(ConsistOf(s.name))
		p := s.propose(s.setting("size", "large"))
		Expect(p.Status.Review.ExpiresAt.Sub(p.CreationTimestamp.Time)).To(BeNumerically("~", 2*time.Hour, time.Minute))
		Eventually(notified(p)).Should(HaveField("Status", metav1.ConditionTrue))
		Expect(box.Slack.Cards(key(p))).To(HaveLen(2))

		click("approver1", p, "approve")
		Eventually(card(p)).Should(ContainSubstring("Policy %s needs 1 more from user outsider.", strict.policy.Name))
		Expect(click("outsider", p, "approve")).To(ContainSubstring("waits for its window"))
		awaitReason(patchOf(p), v1alpha1.ReasonWindowClosed)

		By("applying it when the window ends by itself, on the clocks of its own zone")
		zone, err := time.LoadLocation("Asia/Kathmandu")
		Expect(err).NotTo(HaveOccurred())
		end := time.Now().Add(2 * time.Second)
		start := end.Add(-time.Hour).In(zone).Truncate(time.Minute)
		strict.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Windows = []v1alpha1.Window{{Kind: "deny", Schedule: start.Format("4 15 * * *"), Duration: v1alpha1.Duration(end.Sub(start).String()), TimeZone: zone.String()}}
		})
		Eventually(s.values).Should(HaveKeyWithValue("size", "large"))
		Expect(time.Now()).To(BeTemporally(">=", end))
	})

	It("that is relaxed approves nothing by itself, and one that is tightened counts at once", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		s.editPolicy(quorumOfTwo)
		Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).To(HaveField("Quorum", false))
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.RequiredApprovals = nil })
		Eventually(card(p)).Should(ContainSubstring("must confirm by approving again"))
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
	})

	It("that drops a proposer still lets its approvers undo what that proposer did, and its deletion is recorded", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Proposers = spec.Proposers[1:] })
		patch := patchOf(p)
		undo := approval(p, "outsider")
		undo.Proposal, undo.Patch, undo.Action, undo.Digest = nil, new(patch.Ref()), v1alpha1.ActionRevert, approvals.ActionDigest(patch, v1alpha1.ActionRevert)
		Expect(gate.Decide(ctx, undo)).Error().To(HaveField("Reason", approvals.ReasonNotAnApprover))
		undo.Who = approval(p, "approver1", "sre").Who
		Expect(gate.PatchAccess(ctx, undo.Who, patch)).To(HaveField("See", true))
		Expect(gate.Decide(ctx, undo)).To(HaveField("Quorum", true))
		Eventually(s.values).Should(HaveKeyWithValue("size", "small"))

		since := time.Now()
		Expect(admin.Delete(ctx, s.policy)).To(Succeed())
		Eventually(func() (messages []string, err error) {
			public, err := ring.Public(ctx)
			Expect(err).NotTo(HaveOccurred())
			_, err = audit.Read(ctx, admin, sandbox.Namespace, public, audit.Selection{Since: since}, func(record audit.Record) error {
				messages = append(messages, record.Message)
				return nil
			})
			return messages, err
		}).WithPolling(time.Second).Should(ContainElement("ApprovalPolicy " + s.name + " is deleted."))
	})

	It("with a slip in a path holds what waits, with its votes, and refuses what is new", func() {
		s := newScene(quorumOfTwo)
		p := s.propose(s.setting("size", "large"))
		Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).To(HaveField("Quorum", false))
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Targets[0].Paths = []string{"data"} })
		Eventually(card(p)).Should(ContainSubstring("must be mended first"))
		Expect(gate.Decide(ctx, approval(p, "approver2", "sre"))).Error().To(HaveField("Reason", approvals.ReasonPolicyInvalid))
		Expect(ready(submit(s.draft(s.setting("colour", "blue")), v1alpha1.PhaseRefused).Status.Conditions).Reason).To(Equal(approvals.ReasonPolicyInvalid))
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Targets[0].Paths = []string{"/data"} })
		Expect(gate.Decide(ctx, approval(p, "approver2", "sre"))).To(HaveField("Quorum", true))
	})

	It("with a closed window says so on the card, and tells an approver whose approval will lapse first", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.ExpiresAfter, spec.Windows = "1h", []v1alpha1.Window{{Kind: "deny", Schedule: fmt.Sprintf("0 %d * * *", time.Now().UTC().Hour()), Duration: "12h"}}
		})
		p := s.propose(s.setting("size", "large"))
		Eventually(card(p)).Should(ContainSubstring("so it allows none before"))
		Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).To(HaveField("Message", MatchRegexp("lapses at .*, before its window opens")))
	})

	It("counts a person once whom the provider knows under two subjects", func() {
		s := newScene(quorumOfTwo)
		p := s.propose(s.setting("size", "large"))
		for _, subject := range []string{"ldap:1", "github:1"} {
			request := approval(p, "approver1", "sre")
			request.Who.Subject = subject
			Expect(gate.Decide(ctx, request)).To(HaveField("Quorum", false))
		}
		Expect(votes(p)).To(HaveLen(1))
	})

	It("lets glass be broken on the page, by those whom every policy names", func() {
		box.OIDC.SetGroups("oncall", "on-call")
		onCall := func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.BreakGlass = []v1alpha1.Subject{{Kind: "Group", Name: "on-call"}}
		}
		s := newScene(quorumOfTwo, alwaysClosed, onCall)
		other := s.addPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.BreakGlass = nil })
		p := s.propose(s.setting("size", "large"))
		Expect(reviewPage(oidc.NewBrowser(), "oncall", p).Form("BreakGlass")).To(BeNil())

		other.editPolicy(onCall)
		Expect(decideOnPage("oncall", p, "BreakGlass", url.Values{"reason": {"The shop is down."}, "revertAfter": {"9000h"}})).To(ContainSubstring("at most 168h"))
		Expect(decideOnPage("oncall", p, "BreakGlass", url.Values{"reason": {"The shop is down."}, "revertAfter": {"2h"}})).To(HavePrefix("Approved"))
		awaitPhase(p, v1alpha1.PhaseApplied)
		Eventually(card(p)).Should(ContainSubstring("oncall broke glass, to be undone after 2h"))
	})

	DescribeTable("lets glass be broken on an approved Proposal that waits for its window", func(keys ...string) {
		box.OIDC.SetGroups("oncall", "on-call")
		s := newScene(alwaysClosed, func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.BreakGlass = []v1alpha1.Subject{{Kind: "Group", Name: "on-call"}}
		})
		var changes []v1alpha1.ProposedPatch
		for _, key := range keys {
			changes = append(changes, s.setting(key, "urgent"))
		}
		p := s.propose(changes...)
		approve(p)
		Eventually(func() string { return reread(p).Status.Headline }).Should(Equal("Waiting for its window"))
		Expect(reviewPage(oidc.NewBrowser(), "approver2", p).Form("BreakGlass")).To(BeNil())

		Expect(decideOnPage("oncall", p, "BreakGlass", url.Values{"reason": {"The shop is down."}, "revertAfter": {"2h"}})).To(ContainSubstring("replaces the earlier approval"))
		awaitPhase(p, v1alpha1.PhaseApplied)
		for _, key := range keys {
			Expect(s.values()).To(HaveKeyWithValue(key, "urgent"))
		}
		Expect(s.patches()).To(HaveEach(HaveField("Status", And(HaveField("Temporary", true), HaveField("Grant.ApprovedBy", "oncall")))))
		Expect(audit.About(ctx, admin, patchOf(p).GetUID())).To(ContainElement(HaveField("Message", ContainSubstring("Glass was broken"))))
		Expect(reviewPage(oidc.NewBrowser(), "oncall", p).Form("BreakGlass")).To(BeNil())
	}, Entry("whose patch waits", "size"), Entry("with several changes", "size", "colour"))

	DescribeTable("says in Ready what is wrong with it",
		func(spoil func(*v1alpha1.ApprovalPolicySpec), status metav1.ConditionStatus, cause string) {
			s := newScene(spoil)
			Eventually(func() metav1.Condition { return ready(reread(s.policy).Status.Conditions) }).
				Should(And(HaveField("Status", status), HaveField("Message", ContainSubstring(cause))))
		},
		Entry("a channel's name", func(s *v1alpha1.ApprovalPolicySpec) { s.Slack.Channel = "#approvals" }, metav1.ConditionFalse, "spec.slack.channel"),
		Entry("a forgotten group", func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[1].Kind = "Deployment" }, metav1.ConditionTrue, `no kind "Deployment" in group ""`),
		Entry("lower case", func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[1].Kind = "namespace" }, metav1.ConditionTrue, "spec.targets[1] matches nothing"),
	)
})

var _ = Describe("A cool-down", func() {
	// rejectAfter rejects through a gate that calls first between its reading of the Proposal and its write.
	rejectAfter := func(p *v1alpha1.Proposal, first func()) (approvals.Cooldown, error) {
		replica := &approvals.Gate{Client: gate.Client, Policies: gate.Policies, Grants: gate.Grants, Audit: gate.Audit, Cluster: gate.Cluster}
		replica.Cooldown = approvals.Cooldown{Client: overtaken{controller, sync.OnceFunc(first)}, Namespace: sandbox.Namespace, Length: time.Hour}
		request := approval(p, "approver2", "sre")
		request.Verdict = v1alpha1.VerdictReject
		_, err := replica.Decide(ctx, request)
		return replica.Cooldown, err
	}

	It("begins before the proposer can see the rejection, and ends", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		var seen v1alpha1.Phase
		cooldown, err := rejectAfter(p, func() { seen = reread(p.DeepCopy()).Status.Phase })
		Expect(err).NotTo(HaveOccurred())
		Expect(seen).To(Equal(v1alpha1.PhaseAwaitingApproval))
		Expect(cooldown.Check(ctx, &p.Spec, p.Status.Preview, time.Now())).To(MatchError(ContainSubstring("rejected in Proposal %s", key(p))))
		Expect(cooldown.Check(ctx, &p.Spec, p.Status.Preview, time.Now().Add(time.Hour))).To(Succeed())
	})

	It("does not follow a rejection that an approval overtook", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		cooldown, err := rejectAfter(p, func() { approve(p) })
		Expect(err).To(HaveField("Reason", approvals.ReasonClosed))
		Expect(cooldown.Check(ctx, &p.Spec, p.Status.Preview, time.Now())).To(Succeed())
	})
})
