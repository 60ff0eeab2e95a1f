package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

var ctx = context.Background()

// scene is one spec's own namespace, which holds the ConfigMap "settings" and has a policy to itself.
type scene struct {
	name   string
	policy *v1alpha1.ApprovalPolicy
}

func newScene(edits ...func(*v1alpha1.ApprovalPolicySpec)) *scene {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "scene-"}}
	Expect(admin.Create(ctx, namespace)).To(Succeed())
	s := &scene{name: namespace.Name}
	Expect(admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings"), Data: map[string]string{"size": "small", "colour": "red"}})).To(Succeed())
	s.policy = &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: sandbox.AgentNamespace, Name: sandbox.AgentName}, {Kind: "User", Name: "admin"}},
		Targets: []v1alpha1.PolicyTarget{
			{Group: "*", Kind: "*", Namespaces: []string{s.name + "*"}, Verbs: []v1alpha1.Verb{"patch", "create"}},
			{Kind: "Namespace", Names: []string{s.name + "*"}, Verbs: []v1alpha1.Verb{"patch", "create"}},
		},
		Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
		Slack:     &v1alpha1.SlackRoute{Channel: "C" + strings.ToUpper(strings.TrimPrefix(s.name, "scene-"))},
	}}
	for _, edit := range edits {
		edit(&s.policy.Spec)
	}
	Expect(admin.Create(ctx, s.policy)).To(Succeed())
	DeferCleanup(func() {
		Expect(admin.DeleteAllOf(ctx, &v1alpha1.Proposal{}, client.InNamespace(s.name))).To(Succeed())
		// Each preview, decision and write lists all policies, so every one that stayed would slow the later specs.
		Expect(client.IgnoreNotFound(admin.Delete(ctx, s.policy))).To(Succeed())
	})
	return s
}

func quorumOfTwo(spec *v1alpha1.ApprovalPolicySpec) { spec.RequiredApprovals = new(int32(2)) }

func alwaysClosed(spec *v1alpha1.ApprovalPolicySpec) {
	spec.Windows = []v1alpha1.Window{{Kind: "deny", Schedule: "0 * * * *", Duration: "2h"}}
}

func (s *scene) editPolicy(edit func(*v1alpha1.ApprovalPolicySpec)) {
	GinkgoHelper()
	before := s.policy.DeepCopy()
	edit(&s.policy.Spec)
	Expect(admin.Patch(ctx, s.policy, client.MergeFrom(before))).To(Succeed())
}

func (s *scene) openWindow() {
	s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Windows = nil })
}

func (s *scene) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func raw(format string, args ...any) *runtime.RawExtension {
	return &runtime.RawExtension{Raw: fmt.Appendf(nil, format, args...)}
}

func (s *scene) setting(key, value string) v1alpha1.ProposedPatch {
	return v1alpha1.ProposedPatch{Namespace: s.name, PatchSpec: v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}, Patch: raw(`{"data":{%q:%q}}`, key, value),
	}}
}

func (s *scene) draft(patches ...v1alpha1.ProposedPatch) *v1alpha1.Proposal {
	return &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, GenerateName: "p-"}, Spec: v1alpha1.ProposalSpec{Title: "Change a setting", Patches: patches}}
}

// submit creates a Proposal as the agent, and waits for the phase.
func submit(p *v1alpha1.Proposal, phase v1alpha1.Phase) *v1alpha1.Proposal {
	GinkgoHelper()
	Expect(agent.Create(ctx, p)).To(Succeed())
	awaitPhase(p, phase)
	return p
}

func (s *scene) propose(patches ...v1alpha1.ProposedPatch) *v1alpha1.Proposal {
	GinkgoHelper()
	return submit(s.draft(patches...), v1alpha1.PhaseAwaitingApproval)
}

func (s *scene) values() map[string]string {
	GinkgoHelper()
	settings := &corev1.ConfigMap{ObjectMeta: s.meta("settings")}
	return reread(settings).Data
}

// overwrite changes a setting behind Countersign's back.
func (s *scene) overwrite(key, value string) {
	GinkgoHelper()
	Expect(admin.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, merge(`{"data":{%q:%q}}`, key, value))).To(Succeed())
}

func (s *scene) patches() []v1alpha1.ObjectPatch {
	GinkgoHelper()
	var list v1alpha1.ObjectPatchList
	Expect(admin.List(ctx, &list, client.InNamespace(s.name))).To(Succeed())
	return list.Items
}

// allow gives a user rights in the scene, and returns a client that acts as them.
func (s *scene) allow(user string, rules ...rbacv1.PolicyRule) client.Client {
	GinkgoHelper()
	name := s.meta(strings.ReplaceAll(user, ":", "-"))
	Expect(admin.Create(ctx, &rbacv1.Role{ObjectMeta: name, Rules: append(rules, rbacv1.PolicyRule{APIGroups: []string{"countersign.dev"}, Resources: []string{"*"}, Verbs: []string{"*"}})})).To(Succeed())
	Expect(admin.Create(ctx, &rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}}})).To(Succeed())
	c, err := client.New(box.Cluster.As(user), client.Options{Scheme: box.Cluster.Scheme})
	Expect(err).NotTo(HaveOccurred())
	Eventually(func() error { return c.List(ctx, &v1alpha1.ObjectPatchList{}, client.InNamespace(s.name)) }).Should(Succeed())
	return c
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, raw(format, args...).Raw)
}

func reread[T client.Object](object T) T {
	GinkgoHelper()
	// Decoding leaves a field alone that the server no longer sends.
	key := client.ObjectKeyFromObject(object)
	reflect.ValueOf(object).Elem().SetZero()
	Expect(admin.Get(ctx, key, object)).To(Succeed())
	return object
}

func ready(conditions []metav1.Condition) metav1.Condition {
	if condition := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

// awaitPhase also waits for a final phase to be recorded.
func awaitPhase(p *v1alpha1.Proposal, phase v1alpha1.Phase) metav1.Condition {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(reread(p).Status.Phase).To(Equal(phase), ready(p.Status.Conditions).Message)
		g.Expect(p.Status.FinishedAt != nil).To(Equal(phase.Final()))
	}).Should(Succeed())
	return ready(p.Status.Conditions)
}

func awaitReason(p v1alpha1.Patch, reason string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		status := reread(p).GetStatus()
		g.Expect(ready(status.Conditions).Reason).To(Equal(reason), status.Reason)
		g.Expect(status.ObservedGeneration).To(Equal(p.GetGeneration()))
	}).Should(Succeed())
}

// patchOf waits for a Proposal's first patch.
func patchOf(p *v1alpha1.Proposal) v1alpha1.Patch {
	GinkgoHelper()
	Eventually(func() []v1alpha1.PatchRef { return reread(p).Status.Patches }).ShouldNot(BeEmpty())
	ref := p.Status.Patches[0]
	object := v1alpha1.NewPatch(ref.Namespace)
	Expect(admin.Get(ctx, ref.Key(), object)).To(Succeed())
	return object
}

func key(p *v1alpha1.Proposal) string { return p.Ref().Key().String() }

func click(user string, p *v1alpha1.Proposal, button string) string {
	GinkgoHelper()
	reply, err := box.Click(ctx, slack.Click{User: user, Proposal: key(p), Action: button, Reason: "not today"})
	Expect(err).NotTo(HaveOccurred())
	return reply
}

func card(p *v1alpha1.Proposal) func() string {
	return func() string {
		message, _ := box.Slack.Card(key(p))
		return message.Plain()
	}
}

// approval is what a channel would hand the gate for the Proposal as last read.
func approval(p *v1alpha1.Proposal, name string, groups ...string) approvals.Request {
	return approvals.Request{
		Who:     v1alpha1.Identity{Issuer: box.OIDC.URL, Subject: name, Username: name, Groups: groups},
		Channel: v1alpha1.ChannelWeb, Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove, Proposal: new(p.Ref()), Digest: p.Status.Digest,
	}
}

func approve(p *v1alpha1.Proposal) {
	GinkgoHelper()
	Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).To(HaveField("Quorum", true))
}

// history returns "type stage result" for each record about an object.
func history(object client.Object) []string {
	GinkgoHelper()
	records, err := audit.About(ctx, admin, object.GetUID())
	Expect(err).NotTo(HaveOccurred())
	var lines []string
	for _, record := range records {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(record.Type, " ", record.Stage, " ", record.Result)), " "))
	}
	return lines
}

func kubectl(input string, args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(box.Cluster.BinaryAssetsDirectory, "kubectl"), append([]string{"--kubeconfig", box.Kubeconfig, "--cache-dir", box.Path("cache")}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}
