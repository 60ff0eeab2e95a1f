package doctor

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/proposer"
)

func parsed[T any](g Gomega, text string) (value T) {
	g.Expect(yaml.Unmarshal([]byte(text), &value)).To(Succeed())
	return value
}

func TestAnOlderCRDLacksFieldsAtAnyDepth(t *testing.T) {
	g := NewWithT(t)
	newer := parsed[apiextensionsv1.JSONSchemaProps](g, `properties: {spec: {properties: {patches: {items: {properties: {patch: {}, revertAfter: {}}}}}}, status: {}}`)
	older := parsed[apiextensionsv1.JSONSchemaProps](g, `properties: {spec: {properties: {patches: {items: {properties: {patch: {}}}}}}}`)
	g.Expect(missingFields(newer, older, "")).To(Equal([]string{"spec.patches.revertAfter", "status"}))
	g.Expect(missingFields(older, newer, "")).To(BeEmpty())
}

func TestAWebhookMustCoverEachOperationOfEachResource(t *testing.T) {
	g := NewWithT(t)
	rules := func(text string) []admissionv1.RuleWithOperations {
		return parsed[[]admissionv1.RuleWithOperations](g, text)
	}
	shipped := rules(`[{resources: [proposals, objectpatches], operations: [CREATE, UPDATE]}]`)
	split := rules(`[{resources: [proposals, objectpatches], operations: [CREATE]}, {resources: [proposals], operations: [UPDATE]}]`)
	g.Expect(uncovered(shipped, split)).To(Equal("UPDATE of objectpatches"))
	g.Expect(uncovered(split, shipped)).To(BeEmpty())
}

func TestAWebhookOutOfReachPointsToTheFirewallAndTheKubelet(t *testing.T) {
	d := &doctor{}
	d.unchecked(areaWebhook, "that the webhook answers", apierrors.NewInternalError(errors.New("failed calling webhook: context deadline exceeded")))
	NewWithT(t).Expect(d.Checks).To(ConsistOf(HaveField("Mend", MatchRegexp("firewall.*GKE.*Fargate.*webhookPort"))))
}

func TestWhatTheUserMayNotSeeIsNoFailure(t *testing.T) {
	forbidden := func(cause string) error { return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(cause)) }
	for _, c := range []struct {
		err    error
		result v1alpha1.CheckResult
		mend   string
	}{
		{forbidden(`cannot list resource "approvalpolicies" in API group "countersign.dev"`), v1alpha1.CheckWarning, "This needs the RBAC rule"},
		{&approvals.Refusal{}, v1alpha1.CheckWarning, "Run doctor as an administrator."},
		{forbidden("a webhook denied the request"), v1alpha1.CheckFailed, "Mend the cause"},
		{&meta.NoKindMatchError{}, v1alpha1.CheckFailed, "Mend the CRDs first."},
		{proposer.ErrUnanswered, v1alpha1.CheckFailed, "No replica leads"},
	} {
		d := &doctor{}
		d.unchecked(areaPolicies, "the policies", c.err)
		d.pass(0, areaPolicies, "All is well")
		NewWithT(t).Expect(d.Checks).To(ConsistOf(And(HaveField("Result", c.result), HaveField("Mend", HavePrefix(c.mend)))))
	}
}
