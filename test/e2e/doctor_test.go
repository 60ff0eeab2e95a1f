package e2e

import (
	"encoding/json"
	"os"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

var _ = Describe("doctor", func() {
	examine := func(o operator, code int) []v1alpha1.Check {
		GinkgoHelper()
		result := o.run("doctor", "-o", "json")
		Expect(result).To(exitWith(code), result.Out)
		Expect(result.Out).NotTo(ContainSubstring("not-the-secret"))
		var report struct{ Checks []v1alpha1.Check }
		Expect(json.Unmarshal([]byte(result.Out), &report)).To(Succeed())
		return report.Checks
	}
	finding := func(result v1alpha1.CheckResult, area, message, mend string) types.GomegaMatcher {
		return And(HaveField("Result", result), HaveField("Area", area), HaveField("Message", ContainSubstring(message)), HaveField("Mend", ContainSubstring(mend)))
	}
	// spoil edits an object until the spec ends.
	spoil := func(object client.Object, edit func()) {
		GinkgoHelper()
		sound := reread(object).DeepCopyObject().(client.Object)
		edit()
		spoiled := object.DeepCopyObject().(client.Object)
		Expect(admin.Patch(ctx, object, client.MergeFrom(sound))).To(Succeed())
		DeferCleanup(func() { Expect(admin.Patch(ctx, sound, client.MergeFrom(spoiled))).To(Succeed()) })
	}

	It("passes a sound installation, and names each fault with its mend", func() {
		// An earlier spec may have left a second policy.
		Expect(admin.DeleteAllOf(ctx, &v1alpha1.ApprovalPolicy{})).To(Succeed())
		s := newScene()
		_, _, err := box.GitHub.Commit("example/"+s.name, map[string]string{"README.md": "Approvals\n"})
		Expect(err).NotTo(HaveOccurred())
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.GitHub = &v1alpha1.GitHubRoute{Repository: "example/" + s.name}
		})
		bot := s.leastAgent()
		judged := func() {
			Eventually(func() bool { return reread(s.policy).Status.ObservedGeneration == s.policy.Generation }).Should(BeTrue())
		}
		judged()

		box.OIDC.Set(oidc.Behaviour{RedirectFirst: true})
		DeferCleanup(box.OIDC.Set, oidc.Behaviour{})
		checks := examine(administrator(), 0)
		Expect(checks).To(HaveEach(HaveField("Result", v1alpha1.CheckOK)))
		var areas []string
		for _, check := range checks {
			areas = append(areas, check.Area)
		}
		Expect(slices.Compact(areas)).To(Equal([]string{"CRDs", "Webhook", "RBAC", "Policies", "Keys", "Patches", "OIDC", "Slack", "GitHub", "Audit log", "Pages"}))

		By("telling an agent what it may not check")
		Expect(examine(bot, 0)).To(And(
			ContainElement(finding("OK", "Webhook", "It stamps", "")),
			ContainElement(finding("Warning", "Server", "resources: [approvalpolicies], verbs: [list]", "")),
			Not(ContainElement(HaveField("Area", "Slack")))))

		// The next spec must find the webhook as it was, and the API server learns of a change a little later.
		DeferCleanup(func() {
			Eventually(func() error { return agent.Create(ctx, s.draft(s.setting("a", "b")), client.DryRunAll) }).Should(Succeed())
		})

		By("spoiling one thing in each area")
		named := metav1.ObjectMeta{Name: "countersign"}
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "inquiries.countersign.dev"}}
		spoil(crd, func() {
			delete(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties["review"].Properties, "url")
		})
		hook := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: named}
		spoil(hook, func() { hook.Webhooks[0].FailurePolicy = new(admissionv1.Ignore) })
		validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named}
		spoil(validating, func() {
			validating.Webhooks[1].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"guarded": "true"}}
		})
		role := &rbacv1.ClusterRole{ObjectMeta: named}
		spoil(role, func() {
			role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "events") })
		})
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Slack.Channel, spec.Approvers = slack.ClosedChannel, nil
			spec.GitHub.Repository = "example/missing"
			spec.Targets = []v1alpha1.PolicyTarget{{Kind: "LimitRange"}, {Group: "apps", Kind: "deployment"}}
			spec.Proposers = []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: s.name, Name: "unbound"}}
		})
		judged()
		for _, name := range []string{"oidc-client-secret", "slack-client-secret", "github-client-secret"} {
			secret, err := os.ReadFile(box.Path(name))
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(os.WriteFile, box.Path(name), secret, os.FileMode(0o600))
			Expect(os.WriteFile(box.Path(name), []byte("not-the-secret\n"), 0o600)).To(Succeed())
		}
		box.GitHub.Fail("GET .*/rate_limit", 401, 1)
		DeferCleanup(box.GitHub.Recover)

		Expect(examine(administrator(), 3)).To(ContainElements(
			finding("Failed", "CRDs", "inquiries.countersign.dev lacks status.review.url", "Apply this version's CRDs"),
			finding("Failed", "Webhook", "stamp.countersign.dev lets requests through", "failurePolicy: Fail"),
			finding("Warning", "Webhook", "is not asked about every request", "namespaceSelector"),
			finding("Failed", "RBAC", `{apiGroups: [""], resources: [events], verbs: [create, patch]}`, "ClusterRole countersign"),
			finding("Failed", "Policies", "spec.approvers names 0 people", "kubectl edit approvalpolicy "+s.name),
			finding("Failed", "Policies", "names LimitRange, which the server may not get or patch", "resources: [limitranges]"),
			finding("Warning", "Policies", "deployment.apps, which the cluster does not have", "Correct the group and kind"),
			finding("Warning", "Policies", s.name+"/unbound", "kubectl create rolebinding"),
			finding("Failed", "OIDC", "does not accept the client id and secret", "--oidc-client-secret-file"),
			finding("Failed", "Slack", "bad_client_secret", "--slack-client-secret-file"),
			finding("Failed", "Slack", "not_in_channel", "Invite the app"),
			finding("Failed", "GitHub", "answered 401", "--github-token-file"),
			finding("Failed", "GitHub", "incorrect_client_credentials", "--github-client-secret-file"),
			finding("Failed", "GitHub", "example/missing: GitHub answered 404", "spec.github.repository"),
		))

		By("going on where the webhook does not answer")
		spoil(hook, func() {
			for i := range hook.Webhooks {
				hook.Webhooks[i].FailurePolicy = new(admissionv1.Fail)
				*hook.Webhooks[i].ClientConfig.URL += "-missing"
			}
		})
		Eventually(func() error { return agent.Create(ctx, s.draft(s.setting("a", "b")), client.DryRunAll) }).ShouldNot(Succeed())
		Expect(bot.run("propose", "cm/settings", "-n", s.name, "-p", "data: {a: b}")).To(exitWith(1, "server does not answer"))
		Expect(examine(administrator(), 3)).To(ContainElements(
			finding("Failed", "RBAC", "events", ""), finding("Failed", "Server", "failed calling webhook", "Pods are ready")))
	})
})
