package patch_test

import (
	"context"
	"encoding/pem"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// meddle treats an object as its label "meddle" says.
func meddle(_ context.Context, req admission.Request) admission.Response {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(req.Object.Raw); err != nil {
		return admission.Denied(err.Error())
	}
	ours, live := req.UserInfo.Username == "countersign", !*req.DryRun
	size, _, _ := unstructured.NestedString(object.Object, "data", "size")
	switch mode := object.GetLabels()["meddle"]; {
	case mode == "refuse" && (ours || !live), mode == "refuse-live" && ours && live:
		return admission.Denied("not on my watch")
	case mode == "fail" && ours:
		return admission.Errored(500, context.DeadlineExceeded)
	case mode == "drop", mode == "drop-live" && ours && live:
		return admission.Patched("", jsonpatch.NewOperation("add", "/data/size", "small"))
	case mode == "rewrite" && size == "large":
		return admission.Patched("", jsonpatch.NewOperation("add", "/data/size", "LARGE"), jsonpatch.NewOperation("add", "/data/stamp", string(req.UID)))
	}
	return admission.Allowed("")
}

func serveWebhook() {
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(meddle)})
	DeferCleanup(server.Close)
	create(&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "meddle"}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "meddle.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig:   admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "meddle", Operator: metav1.LabelSelectorOpExists}}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.OperationAll},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}},
	}}})
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe", Labels: map[string]string{"meddle": "refuse"}}}
	Eventually(func() error { return admin.Create(ctx, probe.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("not on my watch")))
}
