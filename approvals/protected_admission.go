package approvals

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
)

// interceptor holds what webhook configurations and admission policies, mutating or validating, have in common.
type interceptor struct {
	Webhooks []admissionv1.ValidatingWebhook `json:"webhooks"`
	Spec     struct {
		MatchConstraints admissionv1.MatchResources `json:"matchConstraints"`
	} `json:"spec"`
}

// concernsAdmission says what a webhook configuration or an admission policy has to do with Countersign, or nothing.
func (p Protected) concernsAdmission(versions ...map[string]any) (string, error) {
	for _, version := range versions {
		var object interceptor
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(version, &object); err != nil {
			return "", err
		}
		var groups []string
		for _, rule := range object.Spec.MatchConstraints.ResourceRules {
			groups = append(groups, rule.APIGroups...)
		}
		for _, hook := range object.Webhooks {
			if service := hook.ClientConfig.Service; service != nil && service.Namespace == p.Namespace {
				return "calls a Service in Countersign's namespace", nil
			}
			for _, rule := range hook.Rules {
				groups = append(groups, rule.APIGroups...)
			}
		}
		if slices.Contains(groups, v1alpha1.GroupVersion.Group) {
			return "has a rule for Countersign's kinds", nil
		}
	}
	return "", nil
}
