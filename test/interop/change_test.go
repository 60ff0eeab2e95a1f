//go:build interop

package interop

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

// Members of a patch's spec, for propose.
const (
	setTier    = `patch: {metadata: {labels: {example.com/tier: gold}}}`
	deleteTier = `patch: {metadata: {labels: {example.com/tier: null}}}`
	setCPU     = `jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: 'item.name == "app"', value: 750m}]`
	repairOnce = `drift: {retryInterval: 1s, retryAmount: 1}`
)

// change is a Proposal, and one of its patches.
type change struct {
	key   client.ObjectKey
	index int
}

func (c change) nth(index int) change { return change{c.key, index} }

// propose has the agent propose one patch.
func (s *scene) propose(members ...string) change {
	GinkgoHelper()
	return s.submit(s.patch(members...))
}

// patch is one of the Deployment. Later members replace earlier ones.
func (s *scene) patch(members ...string) v1.ProposedPatch {
	GinkgoHelper()
	proposed := v1.ProposedPatch{Namespace: s.name, PatchSpec: v1.PatchSpec{TargetRef: v1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}}}
	for _, member := range members {
		Expect(yaml.UnmarshalStrict([]byte(s.expand(member)), &proposed)).To(Succeed())
	}
	return proposed
}

func (s *scene) submit(patches ...v1.ProposedPatch) change {
	GinkgoHelper()
	proposal := &v1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.AgentNamespace, GenerateName: s.name + "-"},
		Spec:       v1.ProposalSpec{Title: "Tune the shop", Patches: patches},
	}
	Expect(agent.Create(ctx, proposal)).To(Succeed())
	c := change{key: client.ObjectKeyFromObject(proposal)}
	Eventually(c.proposal).Should(HaveField("Phase", v1.PhaseAwaitingApproval))
	return c
}

func (c change) proposal() v1.ProposalStatus {
	GinkgoHelper()
	var proposal v1.Proposal
	Expect(admin.Get(ctx, c.key, &proposal)).To(Succeed())
	return proposal.Status
}

// preview is what approvers are told about the owner.
func (c change) preview() *v1.Ownership { return c.proposal().Preview[0].GitOps }

func (c change) clickAs(user, button string) string {
	GinkgoHelper()
	reply, err := box.Click(ctx, slack.Click{User: user, Proposal: c.key.String(), Action: button, Reason: "Set by the capacity team"})
	Expect(err).NotTo(HaveOccurred())
	GinkgoWriter.Printf("%s pressed %s: %s\n", user, button, reply)
	return reply
}

func (c change) approve() change {
	GinkgoHelper()
	Expect(c.clickAs("approver1", "approve")).To(ContainSubstring("Approved"))
	return c
}

// choose waits for a remedy to be offered, and presses its button.
func (c change) choose(remedy v1.RemedyType) {
	GinkgoHelper()
	c.await("to offer "+string(remedy), func(p state) any { return p.gitOps().Offers }, ContainElement(remedy))
	c.clickAs("approver1", map[v1.RemedyType]string{v1.RemedyPullRequest: "pull-request", v1.RemedyIgnoreRule: "ignore-rule"}[remedy])
}

// state is a patch's status.
type state struct{ *v1.PatchStatus }

func (p state) gitOps() v1.GitOpsStatus {
	if p.GitOps == nil {
		return v1.GitOpsStatus{}
	}
	return *p.GitOps
}

func (p state) condition(kind string) metav1.Condition {
	if condition := meta.FindStatusCondition(p.Conditions, kind); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

// patch returns the patch, which has no name before it is made and after it is gone.
func (c change) patch() v1.Patch {
	GinkgoHelper()
	refs := c.proposal().Patches
	if len(refs) <= c.index {
		return &v1.ObjectPatch{}
	}
	p := v1.NewPatch(refs[c.index].Namespace)
	Expect(client.IgnoreNotFound(admin.Get(ctx, refs[c.index].Key(), p))).To(Succeed())
	return p
}

func (c change) state() state { return state{c.patch().GetStatus()} }

func (c change) await(what string, part func(state) any, matcher OmegaMatcher) {
	GinkgoHelper()
	By("waiting for the patch " + what)
	Eventually(c.state).Should(WithTransform(part, matcher), func() string {
		status, _ := yaml.Marshal(c.state())
		return fmt.Sprintf("The patch's status is:\n%s", status)
	})
}

func (c change) awaitReady(reason string) {
	GinkgoHelper()
	c.await("to be "+reason, func(p state) any { return p.condition(v1.ConditionReady).Reason }, Equal(reason))
}

func (c change) awaitConflict(status metav1.ConditionStatus, says string) {
	GinkgoHelper()
	c.await("to have GitOpsConflict="+string(status), func(p state) any { return p.condition(v1.ConditionGitOpsConflict) },
		And(HaveField("Status", status), HaveField("Message", ContainSubstring(says))))
}

func (c change) awaitRemedy(wanted v1.RemedyState) {
	GinkgoHelper()
	c.await("to have a remedy that is "+string(wanted), func(p state) any { return p.gitOps().Remedy }, And(Not(BeNil()), HaveField("State", wanted)))
}

// awaitRule waits until an ignore rule is in force, and the patch is applied under it.
func (c change) awaitRule() {
	GinkgoHelper()
	c.awaitRemedy(v1.RemedyActive)
	c.awaitReady(v1.ReasonApplied)
	c.awaitConflict(metav1.ConditionFalse, "")
}

// expectUndisturbed checks that the patch has needed no repair in this cycle.
func (c change) expectUndisturbed() {
	GinkgoHelper()
	Expect(c.state().PatchStatus).To(And(HaveField("State", v1.StateApplied), HaveField("DriftRetryCount", BeZero())))
}

func (c change) delete() {
	GinkgoHelper()
	Expect(admin.Delete(ctx, c.patch())).To(Succeed())
}

func (c change) awaitGone() {
	GinkgoHelper()
	Eventually(func() string { return c.patch().GetName() }).Should(BeEmpty())
}

// applyAgain starts a new cycle.
func (c change) applyAgain() {
	GinkgoHelper()
	Expect(admin.Patch(ctx, c.patch(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"countersign.dev/apply-patch":"true"}}}`)))).To(Succeed())
	c.awaitReady(v1.ReasonApplied)
}

func (c change) card() string {
	message, _ := box.Slack.Card(c.key.String())
	return message.Plain()
}
