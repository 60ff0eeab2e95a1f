package approvals

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestAHoldOnAPrivilegedFieldNeedsThePolicysConsent(t *testing.T) {
	g := NewWithT(t)
	const containers = "/spec/template/spec/containers"
	web := v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}
	coverage := &Coverage{policies: []v1alpha1.ApprovalPolicy{{Spec: v1alpha1.ApprovalPolicySpec{Targets: []v1alpha1.PolicyTarget{{Group: "*", Kind: "*"}}}}}}
	image := []v1alpha1.FieldChange{{Path: containers + "/[name=app]/image", After: `"app:2"`}}
	privileged := []v1alpha1.FieldChange{{Path: containers, After: `[{"image":"app","securityContext":{"privileged":true}}]`}}
	g.Expect(coverage.HoldObstacle(web, image)).To(BeEmpty())
	g.Expect(coverage.HoldObstacle(web, privileged)).To(ContainSubstring("security context"))
	coverage.policies[0].Spec.IgnorablePaths = []string{containers}
	g.Expect(coverage.HoldObstacle(web, privileged)).To(BeEmpty())
	coverage.policies[0].Spec.Remedies = []v1alpha1.RemedyType{v1alpha1.RemedyPullRequest}
	g.Expect(coverage.HoldObstacle(web, image)).To(ContainSubstring("do not list Hold"))
}

func TestNoProposerSetsOrRemovesTheHoldsLabel(t *testing.T) {
	g := NewWithT(t)
	ref, plain := v1alpha1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "it"}, map[string]any{}
	held := map[string]any{"metadata": map[string]any{"labels": map[string]any{v1alpha1.LabelHeld: "true"}}}
	for _, write := range [][2]map[string]any{{nil, held}, {plain, held}, {held, plain}} {
		g.Expect(Policies{}.CheckWrite(t.Context(), ref, write[0], write[1])).To(HaveField("Reason", ReasonProtectedTarget))
	}
	g.Expect(Policies{}.CheckWrite(t.Context(), ref, held, held)).To(Succeed())
}
