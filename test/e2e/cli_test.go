package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

var _ = Describe("The command line", func() {
	var s *scene
	var bot operator
	BeforeEach(func() {
		s = newScene(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Targets[0].Paths = []string{"/data"} })
		bot = s.leastAgent()
	})
	resize := func(size string, flags ...string) []string {
		return append([]string{"propose", "cm/settings", "-n", s.name, "-p", "data: {size: " + size + "}"}, flags...)
	}

	It("takes an agent's change from proposal to apply, and lets an operator pause and reapply it", func() {
		const unruly = "ok\x1b[2J\nPhase: Applied"
		waiting := bot.waitFor(resize("large", "--name=grow", "--title="+unruly, "--rationale="+unruly, "--wait")...)
		Eventually(func() string { return string(waiting.Out.Contents()) }).Should(containAll("/data/size\n    - \"small\"\n    + \"large\"", `ok\x1b[2J\nPhase: Applied`, "> Phase: Applied"))
		p := bot.proposal("grow")
		Expect(p.Spec.Proposer.Username).To(Equal(bot.user))
		Expect(bot.run("list", "--phase=awaitingapproval").Out).To(MatchRegexp(`^NAME .*\n%s +AwaitingApproval +0/1 .*Applied\n$`, key(p)))

		By("opening the review page, which decides nothing")
		opener, page := GinkgoT().TempDir(), box.URL+"/proposals/"+key(p)
		for _, name := range []string{"xdg-open", "open"} {
			Expect(os.WriteFile(filepath.Join(opener, name), []byte("#!/bin/sh\necho opened $1\n"), 0o700)).To(Succeed())
		}
		bot.env = []string{"PATH=" + opener}
		Expect(bot.run("approve", "grow")).To(And(toPrint(page), exitWith(0, "opened "+page)))
		Expect(reread(p).Status.Decisions).To(BeEmpty())

		click("approver1", p, "approve")
		Eventually(waiting).Should(gexec.Exit(0))
		Expect(waiting.Out).To(gbytes.Say(`grow: In force\..*\n  approver1@example.com approved \(Slack\)`))
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(bot.run("withdraw", "grow")).To(exitWith(3, "cannot be withdrawn: it is Applied"))

		By("showing each reader what they may see")
		Expect(bot.run("show", "grow")).To(toPrint("approver1@example.com approved (Slack)", "resources: [objectpatches], verbs: [get]", "resources: [auditsegments], verbs: [list]"))
		root, made := administrator(), patchOf(p)
		name := "objectpatch/" + made.Ref().Key().String()
		Expect(root.run("show", key(p))).To(toPrint(name, "decision: Approve, ConfigMap "+s.name+"/settings, by approver1@example.com (Slack)", "write: Applied, ConfigMap "+s.name+"/settings"))
		Expect(root.run("show", name)).To(toPrint("Approved by:", "+ \"large\""))
		Expect(root.run("list", "patches", "-n", s.name, "-o", "wide").Out).To(MatchRegexp(`%s +ConfigMap \S+ +Applied .* approver1`, name))

		By("holding a reapply back while the patch or its target is paused")
		s.overwrite("size", "tiny")
		Expect(bot.run("reapply", name)).To(exitWith(1, `RBAC rule {apiGroups: ["countersign.dev"], resources: [objectpatches], verbs: [get]} in the namespace `+s.name))
		Expect(root.run("pause", key(p), "--for=1h")).To(toPrint(name + " is paused until"))
		Expect(root.run("reapply", name)).To(exitWith(3, "is not applied: ", "Paused until"))
		Expect(root.run("pause", "cm/settings", "-n", s.name, "--until=2999-01-31")).To(toPrint("until 2999-01-31T00:00:00Z"))
		Expect(root.run("resume", name)).To(exitWith(3, "another holds", "on the target"))
		Expect(s.values()).To(HaveKeyWithValue("size", "tiny"))
		Expect(root.run("resume", "configmap/settings", "-n", s.name)).To(toPrint("is not paused"))
		Eventually(s.values).Should(HaveKeyWithValue("size", "large"))
		s.overwrite("size", "tiny")
		Expect(root.run("reapply", key(p))).To(toPrint("In force."))
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))
		Expect(reread(made).GetGeneration()).To(BeEquivalentTo(1))
	})

	It("ends a wait with the code of its outcome", func() {
		Expect(bot.run(resize("huge", "--name=slow", "--wait", "--timeout=2s", "-o", "name")...)).To(exitWith(4, bot.home+"/slow stays open"))

		By("taking the same request again as the same Proposal, and no other under that name")
		Expect(bot.run(resize("vast", "--name=slow")...)).To(exitWith(2, "already exists", "cannot be changed"))
		waiting := bot.waitFor(resize("huge", "--name=slow", "--wait", "-o", "json")...)
		Expect(bot.proposals()).To(HaveLen(1))
		click("approver1", bot.proposal("slow"), "reject")
		Eventually(waiting).Should(gexec.Exit(3))
		Expect(waiting.Err).To(gbytes.Say("Rejected by approver1: not today"))
		var result v1alpha1.Proposal
		Expect(json.Unmarshal(waiting.Out.Contents(), &result)).To(Succeed())
		Expect(result).To(And(HaveField("Kind", "Proposal"), HaveField("Status.Phase", v1alpha1.PhaseRejected)))
		Expect(bot.run("reject", "slow")).To(exitWith(3, "does not wait for a decision"))
		Expect(bot.run(resize("huge", "--dry-run")...)).To(exitWith(3, "This change was rejected"))

		waiting = bot.waitFor(resize("big", "--name=second", "--wait")...)
		Expect(bot.run("withdraw", "second")).To(toPrint("is withdrawn"))
		Eventually(waiting).Should(gexec.Exit(3))
		Expect(waiting.Err).To(gbytes.Say("was withdrawn"))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("tells in a dry run what a Proposal would be told, and no more", func() {
		var result v1alpha1.Proposal
		dry := bot.run(resize("large", "--dry-run", "-o", "yaml")...)
		Expect(yaml.UnmarshalStrict([]byte(dry.Out), &result)).To(Succeed(), dry.Err)
		Expect(result.Status.Review.Policies).To(ConsistOf(s.name))
		Expect(bot.run(resize("large", "--type=strategic", "--dry-run", "-o", "yaml")...)).To(toPrint("strategicMerge:", "path: /data/size"))
		Expect(bot.run(resize("large", "--type=json")...)).To(exitWith(2, "--type is strategic or merge"))
		Expect(bot.run(resize("5", "--dry-run")...)).To(And(exitWith(3, "ConfigMap.data of type string"), HaveField("Out", Not(ContainSubstring("colour")))))
		Expect(bot.run("propose", "cm/settings", "-n", s.name, "-p", "immutable: true", "--dry-run")).To(exitWith(3, "The paths allowed are /data"))

		By("recording what was shown, and what was refused")
		Expect(exportedRecords(auditor{box.Kubeconfig, ""}.run("export", "--target", "cm/"+s.name+"/settings"))).To(ContainElements(
			And(HaveField("Type", audit.TypeDryRun), HaveField("Result", "Drawn"), HaveField("Actor.Username", HaveSuffix(":bot")), HaveField("Fields", ConsistOf(HaveField("After", `"large"`)))),
			And(HaveField("Type", audit.TypeDryRun), HaveField("Result", "Refused"), HaveField("Message", ContainSubstring("The paths allowed are /data"))),
		))

		By("hiding a covered target that the agent may not get")
		hidden := s.name + "-hidden"
		Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: hidden}})).To(Succeed())
		Expect(admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: hidden, Name: "settings"}, Data: map[string]string{"size": "private"}})).To(Succeed())
		change := s.setting("size", "large")
		change.Namespace = hidden
		claimed := v1alpha1.Proposer{Username: "admin", Groups: []string{"system:masters"}}
		inquiry := &v1alpha1.Inquiry{ObjectMeta: metav1.ObjectMeta{Namespace: bot.home, Name: "q"}, Spec: v1alpha1.InquirySpec{
			Asker: claimed, Proposal: &v1alpha1.ProposalSpec{Title: "t", Proposer: claimed, Patches: []v1alpha1.ProposedPatch{change}},
		}}
		own := clientFor(bot.kubeconfig)
		Expect(own.Create(ctx, inquiry)).To(Succeed())
		Eventually(func() *v1alpha1.InquiryStatus { return reread(inquiry).Status }).ShouldNot(BeNil())
		Expect(inquiry.Status).To(And(HaveField("Refusal.Reason", "ProposerCannotRead"), HaveField("Preview", BeEmpty())))
		Expect(admin.Patch(ctx, inquiry, merge(`{"spec":{"asker":{"username":"admin"}}}`))).To(MatchError(ContainSubstring("immutable")))
		Expect(admin.Status().Patch(ctx, inquiry, merge(`{"status":{"refusal":null}}`))).To(MatchError(ContainSubstring("only Countersign writes")))
		var left v1alpha1.InquiryList
		Expect(own.List(ctx, &left, client.InNamespace(bot.home))).To(MatchError(ContainSubstring("forbidden")))
		Expect(admin.List(ctx, &left, client.InNamespace(bot.home))).To(Succeed())
		Expect(left.Items).To(HaveExactElements(HaveField("Name", "q")))

		Expect(bot.proposals()).To(BeEmpty())
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
		Expect(s.propose(s.setting("size", "large")).Status.Preview).To(Equal(result.Status.Preview))
	})

	It("proposes every document of a file, or none", func() {
		file := strings.ReplaceAll("\ufeff"+fmt.Sprintf(`apiVersion: rightsizing.kubex.ai/v1alpha1
kind: ObjectPatch
metadata: {name: plain, namespace: %[1]s}
spec:
  targetRef: {apiVersion: v1, kind: ConfigMap, name: settings}
  patch: {data: {colour: null}}
---
apiVersion: countersign.dev/v1alpha1
kind: Proposal
metadata: {name: grow}
spec:
  title: Grow
  patches:
    - {namespace: %[1]s, targetRef: {apiVersion: v1, kind: ConfigMap, name: settings}, patch: {data: {size: large}}, revertAfter: 1h}
`, s.name), "\n", "\r\n")
		Expect(bot.reading("%s", strings.Replace(file, "revertAfter", "revertafter", 1)).run("propose", "-f", "-")).To(exitWith(2, `line 8: unknown field "spec.patches[0].revertafter"`))
		Expect(bot.reading("%s", strings.Replace(file, "1h", "1d", 1)).run("propose")).To(exitWith(2, "line 8", "no unit for days"))
		Expect(bot.reading("%s", file).run("propose", "--proposal-namespace", s.name)).To(exitWith(1, "resources: [proposals], verbs: [create]} in the namespace "+s.name))
		Expect(bot.proposals()).To(BeEmpty())

		path := filepath.Join(GinkgoT().TempDir(), "changes.yaml")
		Expect(os.WriteFile(path, []byte(file), 0o600)).To(Succeed())
		Expect(bot.run("propose", "-f", path)).To(toPrint("/data/colour  (removed)\n    - \"red\"\n  Drift", "Undone after 1h."))
		var list v1alpha1.ProposalList
		Expect(json.Unmarshal([]byte(bot.run("list", "-o", "json").Out), &list)).To(Succeed())
		Expect(list.Items).To(HaveExactElements(HaveField("Name", HavePrefix("plain-")), HaveField("Name", "grow")))
		Expect(list.Items[0].Spec.Patches[0].Patch.Raw).To(MatchJSON(`{"data":{"colour":null}}`))
	})

	It("runs and completes as a kubectl plugin", func() {
		plugins := GinkgoT().TempDir()
		for _, name := range []string{"kubectl-countersign", "kubectl_complete-countersign"} {
			Expect(os.Symlink(filepath.Join(bin, "countersign"), filepath.Join(plugins, name))).To(Succeed())
		}
		root, program := administrator(), filepath.Join(box.Cluster.BinaryAssetsDirectory, "kubectl")
		root.env = []string{"PATH=" + plugins}
		p := s.propose(s.setting("size", "large"))
		Expect(root.runProgram(program, "countersign", "list", "-n", s.name, "-o", "name").Out).To(Equal(key(p) + "\n"))
		Expect(root.runProgram(program, "__complete", "countersign", "approve", "-n", s.name, "p-").Out).To(Equal(p.Name + "\n:4\n"))
		Expect(root.runProgram(program, "countersign", "show")).To(exitWith(2, "See 'kubectl countersign show --help'"))
	})
})
