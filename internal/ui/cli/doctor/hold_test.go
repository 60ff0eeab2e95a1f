package doctor

import (
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/config"
)

func TestTheHoldsWebhookMustStayOutOfTheWay(t *testing.T) {
	type hook = admissionv1.ValidatingWebhook
	shipped, err := config.Read[configuration]("webhook/mutating.yaml")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	want := &shipped[0].Webhooks[1]
	for says, c := range map[string]struct {
		spoil  func(*hook)
		result v1alpha1.CheckResult
	}{
		"":                {spoil: func(*hook) {}},
		"is missing":      {func(h *hook) { h.Name = "another" }, v1alpha1.CheckWarning},
		"blocks updates":  {func(h *hook) { h.FailurePolicy = new(admissionv1.Fail) }, v1alpha1.CheckFailed},
		"does not lead":   {func(h *hook) { h.ClientConfig.Service.Path = new("/hold-typo") }, v1alpha1.CheckFailed},
		"does not select": {func(h *hook) { h.ObjectSelector = nil }, v1alpha1.CheckFailed},
		"sent Secrets":    {func(h *hook) { h.MatchConditions = h.MatchConditions[:1] }, v1alpha1.CheckFailed},
		"no caBundle":     {func(h *hook) { h.ClientConfig.CABundle = nil }, v1alpha1.CheckFailed},
		"every kind":      {func(h *hook) { h.Rules[0].Resources = []string{"deployments"} }, v1alpha1.CheckWarning},
		"can delay":       {func(h *hook) { h.TimeoutSeconds = new(int32(30)) }, v1alpha1.CheckWarning},
	} {
		g, d, have := NewWithT(t), &doctor{}, want.DeepCopy()
		have.ClientConfig.CABundle = []byte("a certificate")
		c.spoil(have)
		if d.compareHold(want, []hook{*have}); says == "" {
			g.Expect(d.Checks).To(BeEmpty())
		} else {
			g.Expect(d.Checks).To(ConsistOf(And(HaveField("Result", c.result), HaveField("Message", ContainSubstring(says)))), says)
		}
	}
}
