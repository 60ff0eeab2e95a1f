package upgrade

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

// scene is a namespace with a policy of its own and the ConfigMap "settings", whose size one Proposal changes from small to large.
// People act through Slack alone: a gate in this process would store today's formats in the release's place.
type scene struct{ name string }

func newScene(name string, approvals int32) scene {
	GinkgoHelper()
	s := scene{name}
	Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	Expect(admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings"), Data: map[string]string{"size": "small"}})).To(Succeed())
	Expect(admin.Create(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers:         []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: sandbox.AgentNamespace, Name: sandbox.AgentName}},
		Targets:           []v1alpha1.PolicyTarget{{Kind: "ConfigMap", Namespaces: []string{name}}},
		Approvers:         []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
		RequiredApprovals: &approvals,
		Slack:             &v1alpha1.SlackRoute{Channel: slack.Channel},
	}})).To(Succeed())
	return s
}

func (s scene) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

// key names the scene's Proposal as Slack's cards do.
func (s scene) key() string { return s.name + "/resize" }

// propose completes the spec with the change of size, and waits for the preview.
func (s scene) propose(spec v1alpha1.PatchSpec) {
	GinkgoHelper()
	spec.TargetRef = v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}
	spec.Patch = &runtime.RawExtension{Raw: []byte(`{"data":{"size":"large"}}`)}
	Expect(agent.Create(ctx, &v1alpha1.Proposal{ObjectMeta: s.meta("resize"), Spec: v1alpha1.ProposalSpec{
		Title: "Change the size", Patches: []v1alpha1.ProposedPatch{{Namespace: s.name, PatchSpec: spec}},
	}})).To(Succeed())
	Eventually(s.proposal).Should(HaveField("Status.Phase", v1alpha1.PhaseAwaitingApproval))
}

// approve signs in if asked to.
func (s scene) approve(user string) {
	GinkgoHelper()
	reply := must(box.Click(ctx, slack.Click{User: user, Proposal: s.key(), Action: "approve"}))
	Expect(s.proposal().Status.Decisions).To(ContainElement(HaveField("Who.Username", user)), reply)
}

func (s scene) apply(spec v1alpha1.PatchSpec) {
	GinkgoHelper()
	s.propose(spec)
	s.approve("approver1")
	s.awaitApplied()
}

func (s scene) awaitApplied() {
	GinkgoHelper()
	Eventually(s.proposal).Should(HaveField("Status.Phase", v1alpha1.PhaseApplied))
	Expect(s.size()).To(Equal("large"))
}

func (s scene) proposal() *v1alpha1.Proposal {
	GinkgoHelper()
	return read(&v1alpha1.Proposal{ObjectMeta: s.meta("resize")})
}

func (s scene) patch() *v1alpha1.ObjectPatch {
	GinkgoHelper()
	patches := s.proposal().Status.Patches
	Expect(patches).To(HaveLen(1))
	return read(&v1alpha1.ObjectPatch{ObjectMeta: s.meta(patches[0].Name)})
}

// reason is that of the patch's Ready condition.
func (s scene) reason() string {
	if ready := meta.FindStatusCondition(s.patch().Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

func (s scene) size() string {
	GinkgoHelper()
	return read(&corev1.ConfigMap{ObjectMeta: s.meta("settings")}).Data["size"]
}

// drift changes the size behind Countersign's back.
func (s scene) drift() {
	GinkgoHelper()
	Expect(admin.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, merge(`{"data":{"size":"drifted"}}`))).To(Succeed())
}

// events returns the audit records of a type and a stage about the Proposal, without their retries.
func (s scene) events(kind audit.Type, stage audit.Stage) (events []audit.Record) {
	GinkgoHelper()
	seen := map[string]bool{}
	for _, record := range must(audit.About(ctx, admin, s.proposal().UID)) {
		if record.Type == kind && record.Stage == stage && !seen[record.ID] {
			events, seen[record.ID] = append(events, record), true
		}
	}
	return events
}

func read[T client.Object](object T) T {
	GinkgoHelper()
	Expect(admin.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}
