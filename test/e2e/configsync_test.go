package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

// preventDrift stands in for Config Sync's webhook: only the reconciler, played by admin, may change the scene's ConfigMaps and Deployments.
func (s *scene) preventDrift() {
	GinkgoHelper()
	content := func(object runtime.RawExtension) string {
		var parts struct{ Data, Spec json.RawMessage }
		_ = json.Unmarshal(object.Raw, &parts) // The API server sends JSON.
		return string(parts.Data) + string(parts.Spec)
	}
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		allowed := review.Request.UserInfo.Username == "admin" || content(review.Request.Object) == content(review.Request.OldObject)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: allowed, Result: &metav1.Status{
			Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: "cannot modify fields of an object managed by Config Sync",
		}}
		_ = json.NewEncoder(w).Encode(review)
	}))
	DeferCleanup(webhook.Close)
	configuration := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name:                    "v1.admission-webhook.configsync.gke.io",
		AdmissionReviewVersions: []string{"v1"},
		SideEffects:             new(registrationv1.SideEffectClassNone),
		ClientConfig:            registrationv1.WebhookClientConfig{URL: &webhook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})},
		NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.name}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"", "apps"}, APIVersions: []string{"v1"}, Resources: []string{"configmaps", "deployments"}},
		}},
	}}}
	Expect(admin.Create(ctx, configuration)).To(Succeed())
	DeferCleanup(func() error { return admin.Delete(ctx, configuration) })
	Eventually(func() error {
		return controller.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, merge(`{"data":{"size":"any"}}`), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("Config Sync")))
}

// underConfigSync commits an object's manifest to a repository of its own, and has a RepoSync manage the object from there.
// report has that name a commit as synced.
func (s *scene) underConfigSync(object client.Object, resourceID, manifest string) (repository string, report func(commit string)) {
	GinkgoHelper()
	repository = "example/" + s.name
	cloneURL, commit, err := box.GitHub.Commit(repository, map[string]string{"prod/object.yaml": manifest})
	Expect(err).NotTo(HaveOccurred())
	sync := standin.Object(fmt.Sprintf(`{apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: {name: repo-sync, namespace: %s},
spec: {sourceFormat: unstructured, git: {repo: %q, branch: main, dir: prod}}}`, s.name, cloneURL))
	Expect(admin.Create(ctx, sync)).To(Succeed())
	report = func(commit string) {
		Expect(admin.Status().Patch(ctx, sync, merge(`{"status":{"lastSyncedCommit":%q}}`, commit))).To(Succeed())
	}
	report(commit)
	Expect(admin.Patch(ctx, object, merge(`{"metadata":{"annotations":{
"configmanagement.gke.io/managed":"enabled","configsync.gke.io/manager":%q,"configsync.gke.io/resource-id":%q}}}`, s.name, resourceID))).To(Succeed())
	s.preventDrift()
	return repository, report
}

var _ = Describe("Config Sync", func() {
	It("gets a change that its webhook refuses as a pull request", func() {
		s := newScene()
		repository, report := s.underConfigSync(&corev1.ConfigMap{ObjectMeta: s.meta("settings")}, "_configmap_"+s.name+"_settings",
			"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: "+s.name+"}\ndata: {size: small, colour: red}\n")

		p := s.propose(s.setting("size", "large"))
		Expect(p.Status.Review.Actions).To(ConsistOf(v1alpha1.ActionApproveAsPullRequest))
		Expect(p.Status.Preview[0].GitOps.Owner.Tool).To(Equal(v1alpha1.ToolConfigSync))
		click("approver1", p, "approve-as-pr")
		Eventually(func() (github.Pull, error) { return box.GitHub.Pull(repository, 1) }).Should(And(
			HaveField("Diff", ContainSubstring("+data: {size: large, colour: red}")), HaveField("Body", ContainSubstring("not checked by a dry run"))))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))

		commit, err := box.GitHub.Merge(repository, 1, github.Squash)
		Expect(err).NotTo(HaveOccurred())
		s.overwrite("size", "large")
		report(commit)
		awaitReason(patchOf(p), v1alpha1.ReasonHandedOver)
	})

	It("is handed a change that no preview could show as a mutating webhook stores it", func() {
		m := &managed{scene: newScene()}
		m.mirrorImages()
		manifest := m.workload("image: registry.example/web:1.0")
		repository, report := m.underConfigSync(m.create(manifest), "apps_deployment_"+m.name+"_web", manifest)
		p := m.propose(m.replacing("image", `"registry.example/web:1.1"`))
		Expect(p.Status.Preview[0].Predicted).To(BeTrue())
		click("approver1", p, "approve-as-pr")
		contest{p, patchOf(p)}.await(v1alpha1.RemedyOpen)

		commit, err := box.GitHub.Merge(repository, 1, github.Squash)
		Expect(err).NotTo(HaveOccurred())
		Expect(admin.Patch(ctx, &appsv1.Deployment{ObjectMeta: m.meta("web")},
			merge(`{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"registry.example/web:1.1"}]}}}}`))).To(Succeed())
		report(commit)
		awaitReason(patchOf(p), v1alpha1.ReasonHandedOver)
	})
})
