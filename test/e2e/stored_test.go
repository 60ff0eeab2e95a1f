package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"gomodules.xyz/jsonpatch/v2"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

const workloadFile = "app/web.yaml"

func (m *managed) workload(container string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          %s
`, m.name, strings.ReplaceAll(container, "\n", "\n          "))
}

func (m *managed) replacing(member, value string) v1alpha1.ProposedPatch {
	change := m.change("apps/v1", "Deployment", "web", "")
	change.Patch, change.JSONPatch = nil, []v1alpha1.SelectorOperation{{
		Op: v1alpha1.OpReplace, Path: "/spec/template/spec/containers/@/" + member, Selector: `item.name == "app"`, Value: &extensionsv1.JSON{Raw: []byte(value)},
	}}
	return change
}

// mirrorImages has a webhook send the first container of the scene's Deployments to another registry.
func (m *managed) mirrorImages() {
	GinkgoHelper()
	webhook := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		var deployment appsv1.Deployment
		if err := json.Unmarshal(request.Object.Raw, &deployment); err != nil {
			return admission.Denied(err.Error())
		}
		image := strings.Replace(deployment.Spec.Template.Spec.Containers[0].Image, "registry.example/", "mirror.example/", 1)
		return admission.Patched("", jsonpatch.NewOperation("replace", "/spec/template/spec/containers/0/image", image))
	})})
	DeferCleanup(webhook.Close)
	configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: m.name}, Webhooks: []registrationv1.MutatingWebhook{{
		Name: "mirror.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
		ClientConfig:      registrationv1.WebhookClientConfig{URL: &webhook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: m.name}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
		}},
	}}}
	Expect(admin.Create(ctx, configuration)).To(Succeed())
	DeferCleanup(func() error { return admin.Delete(ctx, configuration) })
	Eventually(func() (string, error) {
		probe := kinds.Object(m.workload("image: registry.example/probe"))
		err := admin.Create(ctx, probe, client.DryRunAll)
		return fmt.Sprint(probe.Object["spec"]), err
	}).Should(ContainSubstring("mirror.example/probe"))
}

var _ = Describe("What the API server makes of an edit", func() {
	It("stays out of Git where a webhook rewrites the value, and the patch is still handed over", func() {
		m := newRepository()
		m.mirrorImages()
		m.commit(workloadFile, m.workload("image: registry.example/web:1.0"))
		c := m.underFlux().apply(m.replacing("image", `"registry.example/web:1.1"`))
		Expect(c.patch.GetStatus().Undo).To(ConsistOf(HaveField("After", `"mirror.example/web:1.1"`)))
		c.choose(v1alpha1.ActionPullRequest)
		c.await(v1alpha1.RemedyOpen)
		Expect(m.file(m.pulls()[0].Head, workloadFile)).To(Equal(m.workload("image: registry.example/web:1.1")))
		Expect(m.pulls()[0].Body).To(MatchRegexp(`\n\+ +image: registry.example/web:1.1\n`))
		m.merge(1, github.Squash)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
	})

	DescribeTable("is tried by a dry run, which refuses an edit that makes the target invalid",
		func(serverSide bool) {
			m := newRepository()
			m.commit(workloadFile, m.workload("image: web\nresources: {requests: {cpu: 1}}"))
			c := m.underArgo().apply(m.replacing("resources/requests/cpu", "3"))
			if !serverSide {
				Expect(admin.Patch(ctx, &appsv1.Deployment{ObjectMeta: m.meta("web")}, merge(`{"metadata":{"managedFields":[{}]}}`))).To(Succeed())
			}
			m.commit(workloadFile, m.workload("image: web\nresources: {requests: {cpu: 1}, limits: {cpu: 2}}"))
			c.choose(v1alpha1.ActionPullRequest)
			remedy := c.await(v1alpha1.RemedyFailed)
			Expect(remedy.Message).To(containAll("would reject", "less than or equal to cpu limit"))
			Expect(remedy.Diff).To(ContainSubstring("requests: {cpu: 3}"))
			Expect(m.branches()).To(HaveLen(1))
		},
		Entry("applied on the server side", true),
		Entry("merged three ways", false),
	)
})
