package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/slack"
)

const (
	dialCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Dial, plural: dials}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

	approvalsRepository = "example/approvals"
	repairLimit         = 2
	briefLife           = 3 * time.Second
)

// dial is a target that counts its own writes: the API server raises its generation with each
// change, and the tests count theirs in spec.turns. No fault can hide a write from that.
// It shares its name with its Proposal, and the name's first word chooses the policy.
// Every method outlasts outages.
type dial struct {
	*world
	name string
}

func (d dial) String() string { return d.name + " in " + d.site.Name }

func (w *world) installDials() {
	GinkgoHelper()
	Expect(w.admin.Create(ctx, gitops.Object(dialCRD))).To(Succeed())
	Eventually(func() error {
		return w.agent.List(ctx, dialList())
	}).Should(Succeed())
}

func dialList() *unstructured.UnstructuredList {
	return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "DialList"}}
}

func (w *world) addPolicies() {
	GinkgoHelper()
	for name, spec := range map[string]v1alpha1.ApprovalPolicySpec{
		"one":    {},
		"two":    {RequiredApprovals: new(int32(2))},
		"brief":  {ExpiresAfter: v1alpha1.Duration(briefLife.String())},
		"review": {GitHub: &v1alpha1.GitHubRoute{Repository: approvalsRepository}},
	} {
		spec.Proposers = []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: sandbox.AgentNamespace, Name: sandbox.AgentName}, {Kind: "User", Name: "admin"}}
		spec.Targets = []v1alpha1.PolicyTarget{{Group: "example.com", Kind: "Dial", Names: []string{name + "-*"}}}
		spec.Approvers, spec.Slack = []v1alpha1.Subject{{Kind: "Group", Name: "sre"}}, &v1alpha1.SlackRoute{Channel: w.SlackChannel}
		Expect(w.admin.Create(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})).To(Succeed())
	}
}

// linkAccounts has everybody sign in, so that a later click is a decision by itself.
func (w *world) linkAccounts() {
	GinkgoHelper()
	_, _, err := w.GitHub.Commit(approvalsRepository, map[string]string{"README.md": "Approvals\n"})
	Expect(err).NotTo(HaveOccurred())
	inSlack, onGitHub := w.newDial("two-first"), w.newDial("review-first")
	inSlack.propose()
	onGitHub.propose()
	inSlack.decide("approver1", "approve")
	inSlack.clickUntil("outsider", "approve", "is not an approver")
	inSlack.decide("approver2", "approve")
	Expect(w.Review(ctx, "approver1", approvalsRepository, onGitHub.pullRequest(), "APPROVED")).To(Succeed())
	inSlack.await(v1alpha1.PhaseApplied)
	onGitHub.await(v1alpha1.PhaseApplied)
}

func (d dial) manifest() string {
	return fmt.Sprintf("apiVersion: example.com/v1\nkind: Dial\nmetadata:\n  name: %s\nspec:\n  level: low\n", d.name)
}

func (w *world) newDial(name string) dial {
	GinkgoHelper()
	d := dial{w, name}
	Eventually(func() error { return client.IgnoreAlreadyExists(w.admin.Create(ctx, gitops.Object(d.manifest()))) }).Should(Succeed())
	return d
}

// reading is a dial as it stands.
type reading struct {
	Level string
	// Turns are the tests' changes, and Writes are everybody else's.
	Turns, Writes int64
}

var (
	untouched = reading{Level: "low"}
	raised    = reading{Level: "high", Writes: 1}
)

func (d dial) read() reading {
	GinkgoHelper()
	live := gitops.Object(d.manifest())
	Eventually(func() error { return d.admin.Get(ctx, client.ObjectKeyFromObject(live), live) }).Should(Succeed())
	return readingOf(live)
}

func readingOf(live *unstructured.Unstructured) reading {
	level, _, _ := unstructured.NestedString(live.Object, "spec", "level")
	turns, _, _ := unstructured.NestedInt64(live.Object, "spec", "turns")
	return reading{Level: level, Turns: turns, Writes: live.GetGeneration() - 1 - turns}
}

// turn changes the level behind Countersign's back.
func (d dial) turn() { d.turnAs("person", "odd") }

// turnAs asks for a level under a field manager's name, exactly once however often it must be tried.
func (d dial) turnAs(manager, level string) {
	GinkgoHelper()
	next := d.read().Turns + 1
	Eventually(func() error {
		if d.read().Turns == next {
			return nil
		}
		change := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"level":%q,"turns":%d}}`, level, next))
		return d.admin.Patch(ctx, gitops.Object(d.manifest()), change, client.FieldOwner(manager))
	}).Should(Succeed())
}

func (d dial) key() client.ObjectKey {
	return client.ObjectKey{Namespace: sandbox.AgentNamespace, Name: d.name}
}

func (d dial) draft() *v1alpha1.Proposal {
	return &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.AgentNamespace, Name: d.name}, Spec: v1alpha1.ProposalSpec{
		Title: "Raise " + d.name,
		Patches: []v1alpha1.ProposedPatch{{PatchSpec: v1alpha1.PatchSpec{
			TargetRef:   v1alpha1.TargetRef{APIVersion: "example.com/v1", Kind: "Dial", Name: d.name},
			Patch:       &runtime.RawExtension{Raw: []byte(`{"spec":{"level":"high"}}`)},
			RetryAmount: new(int32(0)),
			Drift:       &v1alpha1.DriftPolicy{RetryInterval: "1ms", RetryAmount: new(int32(repairLimit)), StabilizationWindow: "24h"},
		}}},
	}}
}

func (d dial) propose() { d.proposeFor("") }

// proposeFor asks for a change that is undone after a time.
func (d dial) proposeFor(life v1alpha1.Duration) {
	GinkgoHelper()
	p := d.draft()
	p.Spec.Patches[0].RevertAfter = life
	Eventually(func() error { return client.IgnoreAlreadyExists(d.agent.Create(ctx, p.DeepCopy())) }).Should(Succeed())
}

func (d dial) proposal() *v1alpha1.Proposal {
	GinkgoHelper()
	p := &v1alpha1.Proposal{}
	Eventually(func() error { return d.admin.Get(ctx, d.key(), p) }).Should(Succeed())
	return p
}

func (d dial) await(phase v1alpha1.Phase) {
	GinkgoHelper()
	Eventually(func() v1alpha1.ProposalStatus { return d.proposal().Status }).Should(HaveField("Phase", phase), d.describe)
}

// describe gives what is needed to explain a failure that will not repeat.
func (d dial) describe() string {
	status, _ := json.Marshal(d.proposal().Status)
	text := d.String() + " " + string(status)
	for _, pull := range must(d.GitHub.Pulls()) {
		if d.mentionedIn(pull.Body) {
			text += fmt.Sprintf("\n%+v", pull)
		}
	}
	return text
}

func (d dial) patch() *v1alpha1.ClusterObjectPatch {
	GinkgoHelper()
	p := &v1alpha1.ClusterObjectPatch{}
	Eventually(func() []v1alpha1.PatchRef { return d.proposal().Status.Patches }).ShouldNot(BeEmpty(), d.String)
	Eventually(func() error { return d.admin.Get(ctx, d.proposal().Status.Patches[0].Key(), p) }).Should(Succeed())
	return p
}

func (d dial) pullRequest() (number int) {
	GinkgoHelper()
	Eventually(func() int {
		for _, n := range d.proposal().Status.Notifications {
			if n.Channel == v1alpha1.ChannelGitHub && n.Digest != "" {
				_, _ = fmt.Sscan(n.ID, &number) // It stays 0 while the id is empty.
			}
		}
		return number
	}).ShouldNot(BeZero(), d.String)
	return number
}

// review approves on GitHub, and signs in if it is asked to: a kill during a refresh ends a link.
func (d dial) review(user string) {
	GinkgoHelper()
	number := d.pullRequest()
	must(d.GitHub.Review(approvalsRepository, number, user, github.Approved, ""))
	Eventually(func() []v1alpha1.Decision {
		for _, comment := range must(d.GitHub.Pull(approvalsRepository, number)).Comments {
			if address := d.Invite(comment.Body); address != "" {
				bounded, cancel := context.WithTimeout(ctx, d.clickPatience)
				_, _ = d.Browser().Follow(bounded, address, user) // The next round tries again.
				cancel()
			}
		}
		return d.proposal().Status.Decisions
	}).WithPolling(2*time.Second).ShouldNot(BeEmpty(), d.describe)
}

func (d dial) click(user, button string) (string, error) {
	bounded, cancel := context.WithTimeout(ctx, d.clickPatience)
	defer cancel()
	answer, err := d.Click(bounded, slack.Click{User: user, Cluster: d.site.Name, Proposal: d.key().String(), Action: button})
	if d.answers.note(press{d.name, user, button}, answer); refused.MatchString(answer) {
		d.checkRefusal(user)
	}
	return answer, err
}

func (d dial) clickUntil(user, button, answer string) {
	GinkgoHelper()
	Eventually(d.click).WithArguments(user, button).WithPolling(300*time.Millisecond).Should(MatchRegexp(answer), d.String)
}

// counted matches each answer that tells a person that their decision stands.
const counted = `^(Cluster \S+: )?(Approved|Rejected|Counted)\b|(is|already) counted`

var acknowledges = regexp.MustCompile(counted)

// decide clicks until the decision is acknowledged, and requires that it is stored by then.
func (d dial) decide(user, button string) {
	GinkgoHelper()
	d.clickUntil(user, button, counted)
	d.expectDecision(user)
}

func (d dial) expectDecision(user string) {
	GinkgoHelper()
	Expect(d.proposal().Status.Decisions).To(ContainElement(HaveField("Who.Username", user)), "%s lost an acknowledged decision", d)
}

func (d dial) mentionedIn(text string) bool {
	return strings.Contains(text, d.name) && strings.Contains(text, d.site.Name)
}
