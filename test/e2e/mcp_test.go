package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/test/standins/gitops"
)

var _ = Describe("The MCP server", func() {
	var s *scene
	var bot operator
	var session *sdk.ClientSession
	BeforeEach(func() {
		s = newScene(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Targets = []v1alpha1.PolicyTarget{
				{Kind: "ConfigMap", Namespaces: spec.Targets[0].Namespaces, Paths: []string{"/data"}},
				{Group: "apps", Kind: "Deployment", Namespaces: spec.Targets[0].Namespaces},
			}
		})
		bot = s.leastAgent()
		server := bot.command(filepath.Join(bin, "countersign"), "mcp")
		server.Stderr = GinkgoWriter
		var err error
		session, err = sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(ctx, &sdk.CommandTransport{Command: server}, nil)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(session.Close)
	})
	call := func(tool string, wantError bool, format string, args ...any) string {
		GinkgoHelper()
		result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(format, args...))})
		Expect(err).NotTo(HaveOccurred())
		text := result.Content[0].(*sdk.TextContent).Text
		Expect(result.IsError).To(Equal(wantError), text)
		return text
	}
	answer := func(tool, format string, args ...any) (result map[string]any) {
		GinkgoHelper()
		Expect(json.Unmarshal([]byte(call(tool, false, format, args...)), &result)).To(Succeed())
		return result
	}
	mistake := func(tool, format string, args ...any) string {
		GinkgoHelper()
		return call(tool, true, format, args...)
	}
	// change is a Proposal for the scene's ConfigMap, with the patch's and the Proposal's further members.
	change := func(patch, more string) string {
		return fmt.Sprintf(`{"title":"Resize","patches":[{"namespace":%q,"targetRef":{"apiVersion":"v1","kind":"ConfigMap","name":"settings"},%s}]%s}`, s.name, patch, more)
	}

	It("proposes changes that are decided alone, tells which was refused, and asks for the undo of what was applied", func() {
		patch := func(body string) string {
			return fmt.Sprintf(`{"namespace":%q,"targetRef":{"apiVersion":"v1","kind":"ConfigMap","name":"settings"},"patch":%s}`, s.name, body)
		}
		const draft = `{"title":"Resize","name":%q,"mode":"Independent","patches":[%s]}`
		uncovered := patch(`{"metadata":{"labels":{"a":"b"}}}`)
		Expect(mistake("propose", draft, "none", uncovered)).To(ContainSubstring("Change 1: No ApprovalPolicy"))
		Expect(call("propose", false, strings.Replace(draft, "{", `{"dryRun":true,`, 1), "dry", patch(`{"data":{"size":"large"}}`)+","+uncovered)).To(
			containAll(`\"large\"`, "This change would be refused"))
		Expect(answer("propose", draft, "two", patch(`{"data":{"size":"large"}}`)+","+uncovered)).To(And(
			HaveKeyWithValue("parts", HaveLen(2)), HaveKeyWithValue("outcomes", ContainElement(HaveKeyWithValue("state", "Refused")))))
		approve(partOf(bot.proposal("two"), 1))
		Expect(answer("get_proposal", `{"name":"two","waitSeconds":60}`)).To(HaveKeyWithValue("phase", "PartlyApplied"))
		Expect(answer("request_undo", `{"name":"two","reason":"It did not help."}`)).To(HaveKeyWithValue("state", "UndoRequested"))
		Expect(answer("list_proposals", `{}`)).To(HaveKeyWithValue("proposals", HaveLen(2)))
	})

	It("lets an agent learn the policy, propose, hear a rejection's reason, try again and withdraw", func() {
		tools, err := session.ListTools(ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(tools.Tools).To(HaveExactElements(HaveField("Name", "explain_owner"), HaveField("Name", "get_proposal"), HaveField("Name", "list_policies"),
			HaveField("Name", "list_proposals"), HaveField("Name", "propose"), HaveField("Name", "request_undo"), HaveField("Name", "withdraw_proposal")))
		Expect(json.Marshal(tools.Tools[4].InputSchema)).To(And(containAll("RFC 7386", "jsonPatch"), Not(ContainSubstring("x-kubernetes"))))

		policies := call("list_policies", false, "{}")
		Expect(policies).To(And(containAll(`"policy":"`+s.name, `"paths":["/data"]`), Not(ContainSubstring("sre"))))
		Expect(answer("list_policies", "{}")["policies"]).To(HaveLen(1))

		Expect(call("propose", false, "%s", change(`"patch":{"data":{"size":"huge"}}`, `,"dryRun":true`))).To(containAll(`"before":"\"small\""`, "Nothing was created"))
		Expect(bot.proposals()).To(BeEmpty())
		huge := change(`"patch":{"data":{"size":"huge"}}`, `,"name":"huge"`)
		for range 2 {
			Expect(answer("propose", "%s", huge)).To(And(HaveKeyWithValue("phase", "AwaitingApproval"), HaveKeyWithValue("reviewURL", box.URL+"/proposals/"+bot.home+"/huge")))
		}
		Expect(answer("get_proposal", `{"name":"huge","waitSeconds":1}`)).To(HaveKeyWithValue("final", false))
		go func() {
			defer GinkgoRecover()
			click("approver1", bot.proposal("huge"), "reject")
		}()
		Expect(answer("get_proposal", `{"name":"huge","waitSeconds":120}`)).To(And(HaveKeyWithValue("phase", "Rejected"), HaveKeyWithValue("rejectionReason", "not today")))
		Expect(mistake("propose", "%s", change(`"patch":{"data":{"size":"huge"}}`, `,"dryRun":true`))).To(containAll("RecentlyRejected", "propose something else"))

		name := answer("propose", "%s", change(`"patch":{"data":{"size":"large","colour":null}}`, ""))["name"].(string)
		approve(bot.proposal(name))
		Expect(answer("get_proposal", `{"name":%q,"waitSeconds":120}`, name)).To(And(HaveKeyWithValue("phase", "Applied"), HaveKeyWithValue("final", true)))
		Expect(s.values()).To(Equal(map[string]string{"size": "large"}))
		Expect(mistake("withdraw_proposal", `{"name":%q}`, name)).To(ContainSubstring("propose the opposite change"))

		By("learning that the change did not last")
		outcome := func() map[string]any { return answer("get_proposal", `{"name":%q}`, name) }
		s.overwrite("size", "small")
		Eventually(outcome).Should(And(HaveKeyWithValue("reason", "Drifted"), HaveKeyWithValue("next", ContainSubstring("not in effect"))))
		s.overwrite("size", "large")
		Eventually(outcome).Should(HaveKeyWithValue("reason", "Applied"))

		By("asking for an undo, which takes a person")
		Expect(answer("request_undo", `{"name":%q,"reason":"It got <!channel> slower."}`, name)).To(HaveKeyWithValue("state", "UndoRequested"))
		Eventually(card(bot.proposal(name))).Should(containAll("asks for an undo", "It got <!channel> slower."))
		Expect(s.values()).To(Equal(map[string]string{"size": "large"}))
		click("approver1", bot.proposal(name), "revert")
		Expect(answer("get_proposal", `{"name":%q,"waitSeconds":120}`, name)).To(And(
			HaveKeyWithValue("headline", "Undone"), HaveKeyWithValue("outcomes", ConsistOf(HaveKeyWithValue("state", "Undone")))))
		Expect(mistake("request_undo", `{"name":%q,"reason":"Again."}`, name)).To(ContainSubstring("nothing left to undo"))

		By("keeping to its own Proposals")
		other := s.draft(s.setting("other", "x"))
		other.Namespace = bot.home
		submit(other, v1alpha1.PhaseAwaitingApproval)
		Expect(mistake("withdraw_proposal", `{"name":%q}`, other.Name)).To(ContainSubstring("only your own"))
		Expect(mistake("request_undo", `{"name":%q,"reason":"No."}`, other.Name)).To(ContainSubstring("Only its proposer"))
		answer("propose", "%s", change(`"patch":{"data":{"size":"tiny"}}`, `,"name":"tiny"`))
		Expect(answer("list_proposals", `{"open":true}`)["proposals"]).To(HaveExactElements(HaveKeyWithValue("name", "tiny")))
		Expect(answer("withdraw_proposal", `{"name":"tiny"}`)).To(HaveKeyWithValue("withdrawn", "tiny"))
		Eventually(bot.proposals).ShouldNot(ContainElement(HaveField("Name", "tiny")))
	})

	It("passes on what a change removes and what the API server warns of, and is not final before the health check", func() {
		s.install(autoscaledWeb)
		proposed := call("propose", false, `{"title":"t","name":"image","patches":[{"namespace":%q,"targetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"},
			"verify":{"timeout":"2s"},"patch":{"spec":{"template":{"spec":{"containers":[{"name":"new","image":"web:2","resources":{"limits":{"memory":"512m"}}}]}}}}}]}`, s.name)
		Expect(proposed).To(containAll("and so removes [name=", "give the same text as strategicMerge", "The API server warns: ", "fractional byte value"))
		approve(bot.proposal("image"))
		Expect(answer("get_proposal", `{"name":"image","waitSeconds":120}`)).To(And(HaveKeyWithValue("final", true), HaveKeyWithValue("state", "Unhealthy")))
		Expect(kubectl("", "get", "proposal", "-n", bot.home, "image")).To(ContainSubstring("Undone, as it was not healthy"))
	})

	It("makes each everyday change with the one call that its description shows", func() {
		const pod = "/spec/template/spec"
		s.install(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {
			tolerations: [{key: gpu, operator: Exists}],
			containers: [{name: proxy, image: proxy}, {name: app, image: "shop/web:1.5", env: [{name: MODE, value: fast}], resources: {limits: {cpu: "1"}}}]}}}}`)
		web := &unstructured.Unstructured{}
		web.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
		live := func(path string) func() string {
			return func() string {
				Expect(admin.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "web"}, web)).To(Succeed())
				return fieldpath.Lookup(web.Object, pod+path)
			}
		}
		arguments := func(form, more string) string {
			return fmt.Sprintf(`{"title":"t","patches":[{"namespace":%q,"targetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"},%s}]%s}`, s.name, form, more)
		}
		apply := func(form string) *v1alpha1.Proposal {
			GinkgoHelper()
			p := bot.proposal(answer("propose", "%s", arguments(form, ""))["name"].(string))
			approve(p)
			awaitPhase(p, v1alpha1.PhaseApplied)
			return p
		}
		tools, err := session.ListTools(ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		examples := map[string]string{}
		for _, match := range regexp.MustCompile(`(?m)^- ([^:]+): (.+)$`).FindAllStringSubmatch(tools.Tools[slices.IndexFunc(tools.Tools, func(t *sdk.Tool) bool { return t.Name == "propose" })].Description, -1) {
			examples[match[1]] = match[2]
		}
		image, limit, variable := examples["Roll back an image"], examples["Raise or add a limit"], examples["Add or change a variable"]
		Expect(mistake("propose", "%s", arguments(strings.Replace(image, `"app"`, `"ap"`, 1), `,"dryRun":true`))).To(containAll("has no item [name=ap], but has [name=proxy], [name=app]"))
		Expect(call("propose", false, "%s", arguments(`"strategicMerge":{"spec":{"template":{"spec":{"tolerations":[{"key":"spot","operator":"Exists"}]}}}}`, `,"dryRun":true`))).To(
			containAll("and so removes", "gpu", "add at "+pod+"/tolerations/-"))

		for _, form := range []string{image, limit, strings.Replace(limit, `"memory":"1Gi"`, `"cpu":2`, 1), examples["Add a toleration"]} {
			apply(form)
		}
		temporary, sidecar := apply(variable+`,"revertAfter":"1h"`), apply(examples["Remove a sidecar"])
		Expect(live("/tolerations")()).To(MatchJSON(`[{"key":"gpu","operator":"Exists"},{"key":"spot","operator":"Exists"}]`))
		Expect(live("/containers/1")()).To(BeEmpty())
		Expect(live("/containers/0/image")()).To(Equal(`"shop/web:1.4"`))
		Expect(live("/containers/0/resources")()).To(MatchJSON(`{"limits":{"cpu":"2","memory":"1Gi"}}`))
		Expect(live("/containers/0/env")()).To(MatchJSON(`[{"name":"MODE","value":"fast"},{"name":"LEVEL","value":"debug"}]`))
		for _, p := range s.patches() {
			awaitReason(&p, v1alpha1.ReasonApplied)
		}

		By("restarting, cordoning and evicting")
		awaitReason(patchOf(apply(examples["Restart, with the present time"])), v1alpha1.ReasonDone)
		Expect(live("")()).NotTo(BeEmpty())
		Expect(fieldpath.Lookup(web.Object, "/spec/template/metadata/annotations")).To(ContainSubstring("restartedAt"))
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
		Expect(admin.Create(ctx, node)).To(Succeed())
		s.install(`{apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: web}]}}`)
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Targets = append(spec.Targets, v1alpha1.PolicyTarget{Kind: "Node", Names: []string{s.name}, Paths: []string{"/spec/unschedulable"}},
				v1alpha1.PolicyTarget{Kind: "Pod", Namespaces: []string{s.name}, Verbs: []v1alpha1.Verb{v1alpha1.VerbEvict}})
		})
		Expect(kubectl("", "create", "clusterrole", s.name, "--verb=get", "--resource=nodes,pods")).To(ContainSubstring("created"))
		Expect(kubectl("", "create", "clusterrolebinding", s.name, "--clusterrole", s.name, "--serviceaccount", bot.home+":bot")).To(ContainSubstring("created"))
		Eventually(kubectl).WithArguments("", "auth", "can-i", "get", "pods", "--as", "system:serviceaccount:"+bot.home+":bot").Should(HavePrefix("yes"))
		drain := answer("propose", `{"title":"t","patches":[{"targetRef":{"apiVersion":"v1","kind":"Node","name":%q},%s}],%s}`,
			s.name, examples["Cordon a Node"], strings.Replace(examples["Evict a Pod"], "shop", s.name, 1))["name"].(string)
		approve(bot.proposal(drain))
		Expect(answer("get_proposal", `{"name":%q,"waitSeconds":120}`, drain)).To(HaveKeyWithValue("phase", "Applied"))
		Eventually(func() []v1alpha1.ChangeStatus { return bot.proposal(drain).Status.Changes }).Should(HaveExactElements(HaveField("State", "Done"), HaveField("State", "Evicted")))
		Expect(reread(node).Spec.Unschedulable).To(BeTrue())
		Expect(kubectl("", "get", "pods", "-n", s.name)).To(HavePrefix("No resources"))

		By("taking a temporary variable over whole, and undoing both kinds of item")
		longer := apply(strings.Replace(variable, "debug", "trace", 1) + `,"revertAfter":"2h"`)
		awaitReason(patchOf(temporary), v1alpha1.ReasonSuperseded)
		for _, p := range []*v1alpha1.Proposal{longer, sidecar} {
			Eventually(card(p)).Should(ContainSubstring("Undo"))
			click("approver1", p, "revert")
			awaitReason(patchOf(p), v1alpha1.ReasonReverted)
		}
		Expect(live("/containers/0/name")()).To(Equal(`"proxy"`))
		Expect(live("/containers/1/env")()).To(MatchJSON(`[{"name":"MODE","value":"fast"}]`))
	})

	It("explains an owner that the agent cannot read, and says how to correct each mistake", func() {
		web := gitops.Object(gitops.Deployment, "/metadata/namespace", s.name, gitops.TrackingID, fmt.Sprintf(`"%[1]s:apps/Deployment:%[1]s/web"`, s.name))
		application := gitops.Object(gitops.Application, "/metadata/name", s.name, "/spec/destination/namespace", s.name, "/status/resources/0/namespace", s.name)
		Expect(admin.Create(ctx, application)).To(Succeed())
		DeferCleanup(admin.Delete, ctx, application)
		Expect(admin.Create(ctx, web, client.FieldOwner("argocd-controller"))).To(Succeed())
		const object = `{"apiVersion":"apps/v1","kind":"Deployment","namespace":%q,"name":"web"%s}`
		Eventually(func() map[string]any { return answer("explain_owner", object, s.name, `,"paths":["/spec/replicas"]`) }).Should(And(
			HaveKeyWithValue("conflict", string(metav1.ConditionTrue)), HaveKeyWithValue("owner", HaveKeyWithValue("repoURL", "https://git.example.com/org/apps.git"))))
		Expect(answer("explain_owner", object, s.name, "")).To(And(HaveKeyWithValue("conflict", "Unknown"), HaveKeyWithValue("message", ContainSubstring("Name a field"))))
		Expect(mistake("explain_owner", object, "default", "")).To(ContainSubstring("No ApprovalPolicy lets"))
		Expect(mistake("explain_owner", object, s.name+"-other", "")).To(ContainSubstring("Grant it get on deployments.apps"))
		Expect(mistake("explain_owner", object, s.name, `,"paths":["spec.replicas"]`)).To(ContainSubstring("must be a JSON pointer"))

		By("keeping a large integer")
		Expect(call("propose", false, `{"title":"t","dryRun":true,"patches":[{"namespace":%q,"targetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"web"},
			"patch":{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":9007199254740993}}}}}]}`, s.name)).To(ContainSubstring(`"after":"9007199254740993"`))

		for arguments, advice := range map[string][]string{
			change(`"patch":{"immutable":true}`, ""):                             {"NotCovered", "The paths allowed are /data", "list_policies"},
			change(`"patch":{"data":{"a":1}}`, `,"dryRun":true`):                 {"PreflightRejected", "of type string", "Correct the value"},
			change(`"pach":{"data":{"a":"b"}}`, ""):                              {`unknown field "patches[0].pach"`},
			change(`"patch":{"data":{"a":"b"}}`, `,"dry_run":true`):              {`unknown field "dry_run"`, "nothing was proposed"},
			change(`"patch":"data: {a: b}"`, ""):                                 {"patch", `want "object"`},
			change(`"patch":{"data":{"a":"b"}},"revertAfter":"2d"`, ""):          {"patches[0].revertAfter", "no unit for days"},
			change(`"jsonPatch":[{"op":"add","path":"/a/@/b","value":"b"}]`, ""): {"selector"},
			change(`"strategicMerge":{"data":{"a":["b"]}}`, ""):                  {"schema of ConfigMap has no list at /data/a"},
			`{"title":"Nothing"}`:                                                {"needs a patch or an object"},
		} {
			Expect(mistake("propose", "%s", arguments)).To(containAll(advice...))
		}
		Expect(bot.proposals()).To(HaveExactElements(HaveField("Status.Phase", v1alpha1.PhaseRefused)))
		Expect(mistake("get_proposal", `{"name":"%s/x"}`, s.name)).To(ContainSubstring(`RBAC rule {apiGroups: ["countersign.dev"], resources: [proposals], verbs: [get]}`))
	})
})
