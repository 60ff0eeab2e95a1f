package approvals

import (
	"errors"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

var (
	agent = v1alpha1.Proposer{Username: "system:serviceaccount:agents:agent", Groups: []string{"system:serviceaccounts"}}
	web   = v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}
)

func group(name string) []v1alpha1.Subject { return []v1alpha1.Subject{{Kind: "Group", Name: name}} }

func person(name string, groups ...string) v1alpha1.Identity {
	return v1alpha1.Identity{Issuer: "https://id.example", Subject: name, Username: name, Groups: groups}
}

func policy(name string, paths ...string) v1alpha1.ApprovalPolicy {
	return v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: "agents", Name: "agent"}},
		Targets:   []v1alpha1.PolicyTarget{{Group: "apps", Kind: "Deployment", Paths: paths}},
		Approvers: group("sre"),
	}}
}

func patching(paths ...string) []Change {
	return []Change{{Verb: v1alpha1.VerbPatch, Target: web, Paths: paths}}
}

func cover(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, changes []Change) (*Coverage, error) {
	return coverBy(own(policies, proposer), proposer, changes)
}

func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason
	}
	return ""
}

func TestPathsMatchBySegment(t *testing.T) {
	for _, c := range []struct {
		pattern, path      string
		tentative, covered bool
	}{
		{"/spec/limits", "/spec/limits/cpu", false, true},
		{"/spec/limits/", "/spec/limits", false, true},
		{"/spec/limits", "/spec/limitsExtra", false, false},
		{"/spec/limits/cpu", "/spec/limits", false, false},
		{"/spec/containers/*/resources", "/spec/containers/[name=app]/resources/limits/cpu", false, true},
		{"/spec/containers/*/resources", "/spec/containers/[name=app]/image", false, false},
		{"/spec/containers/*/resources", "/spec/containers", false, false},
		{"/spec/containers/[name=app]", "/spec/containers/@/image", true, true},
		{"/spec/containers/[name=app]", "/spec/containers/@/image", false, false},
		{"/spec/containers/[name=app]", "/spec/containers/[name=proxy]/image", true, false},
		{"/spec/records/www", "/spec/records/@", true, false},
		{"/metadata/labels/example.com~1tier", "/metadata/labels/example.com~1tier", false, true},
		{"/metadata/labels/example.com", "/metadata/labels/example.com~1tier", false, false},
	} {
		change := patching(c.path)
		change[0].Tentative = c.tentative
		_, err := cover([]v1alpha1.ApprovalPolicy{policy("p", c.pattern)}, agent, change)
		if (err == nil) != c.covered {
			t.Errorf("pattern %s, path %s: got %v, want covered=%t", c.pattern, c.path, err, c.covered)
		}
	}
}

func TestTargetsAndProposersMustMatch(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*v1alpha1.ApprovalPolicySpec)
		covered bool
	}{
		"as it is":          {func(*v1alpha1.ApprovalPolicySpec) {}, true},
		"no proposers":      {func(s *v1alpha1.ApprovalPolicySpec) { s.Proposers = nil }, false},
		"a proposer group":  {func(s *v1alpha1.ApprovalPolicySpec) { s.Proposers = group("system:serviceaccounts") }, true},
		"another namespace": {func(s *v1alpha1.ApprovalPolicySpec) { s.Proposers[0].Namespace = "other" }, false},
		"the core group":    {func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[0].Group = "" }, false},
		"any kind":          {func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[0].Group, s.Targets[0].Kind = "*", "*" }, true},
		"a name pattern":    {func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[0].Names = []string{"w*"} }, true},
		"a dot is a dot":    {func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[0].Names = []string{"w.b*"} }, false},
		"other namespaces":  {func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[0].Namespaces = []string{"sho"} }, false},
		"only create":       {func(s *v1alpha1.ApprovalPolicySpec) { s.Targets[0].Verbs = []v1alpha1.Verb{"create"} }, false},
	} {
		p := policy("p")
		c.edit(&p.Spec)
		if _, err := cover([]v1alpha1.ApprovalPolicy{p}, agent, patching("/spec/replicas")); (err == nil) != c.covered {
			t.Errorf("%s: got %v, want covered=%t", name, err, c.covered)
		}
	}
	_, err := cover([]v1alpha1.ApprovalPolicy{policy("p")}, agent, []Change{{Verb: v1alpha1.VerbCreate, Target: web}})
	NewWithT(t).Expect(reasonOf(err)).To(Equal(ReasonNotCovered), "omitted verbs mean patch alone")
}

func TestAMalformedPathBlocksAChangeWithoutRefusingIt(t *testing.T) {
	g := NewWithT(t)
	coverage, err := cover([]v1alpha1.ApprovalPolicy{policy("p", "spec")}, agent, patching("/spec/replicas"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(reasonOf(coverage.Broken())).To(Equal(ReasonPolicyInvalid))
	closed, _, _ := coverage.Closed(time.Now())
	g.Expect(closed).To(BeTrue())
}

func TestAnyKindInAnyNamespaceLeavesOutClusterScopedObjects(t *testing.T) {
	node := Change{Verb: v1alpha1.VerbPatch, Target: v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Node", Name: "a"}}
	g := NewWithT(t)
	g.Expect(matchesObject(&v1alpha1.PolicyTarget{Group: "*", Kind: "*", Namespaces: []string{"*"}}, node)).To(BeFalse())
	g.Expect(matchesObject(&v1alpha1.PolicyTarget{Group: "*", Kind: "*"}, node)).To(BeTrue())
	g.Expect(matchesObject(&v1alpha1.PolicyTarget{Kind: "Node", Namespaces: []string{"*"}}, node)).To(BeTrue())
}

func TestOverlappingPoliciesAllApply(t *testing.T) {
	g := NewWithT(t)
	lax, strict, unrelated := policy("lax", "/spec"), policy("strict", "/spec/containers/0/image"), policy("unrelated", "/metadata")
	strict.Spec.Approvers, strict.Spec.RequiredApprovals, strict.Spec.ExpiresAfter = group("security"), new(int32(2)), "1h"
	strict.Spec.Remedies = []v1alpha1.RemedyType{v1alpha1.RemedyPullRequest}
	lax.Spec.TrustedAuthors = lax.Spec.Proposers
	all := []v1alpha1.ApprovalPolicy{strict, lax, unrelated}

	for _, path := range []string{"/spec/containers", "/spec/containers/[name=app]/image"} {
		coverage, err := cover(slices.Clone(all), agent, patching(path))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(coverage.Names()).To(Equal([]string{"lax", "strict"}), "neither a parent nor another name for the item escapes the strict policy")
		g.Expect(coverage.Expiry()).To(Equal(time.Hour))
		g.Expect(coverage.Remedies()).To(ConsistOf(v1alpha1.RemedyPullRequest))
		g.Expect(coverage.Trusts(agent)).To(BeFalse())
		g.Expect(coverage.missing([]v1alpha1.Identity{person("a", "sre"), person("b", "sre")})).To(Equal("policy strict needs 2 more from group security"))
		g.Expect(coverage.missing([]v1alpha1.Identity{person("a", "sre", "security"), person("b", "security")})).To(BeEmpty())
	}
	coverage, err := cover(all, agent, patching("/spec/replicas"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(coverage.Names()).To(Equal([]string{"lax"}))
	g.Expect(coverage.Remedies()).To(HaveLen(3))
	g.Expect(coverage.Trusts(agent)).To(BeTrue())
}

func TestAGrantMustStillSatisfyThePolicies(t *testing.T) {
	g := NewWithT(t)
	p := policy("p")
	p.Spec.BreakGlass = group("oncall")
	coverage := &Coverage{policies: []v1alpha1.ApprovalPolicy{p}}
	g.Expect(coverage.Honours(&v1alpha1.Grant{Approvers: []v1alpha1.Identity{person("a", "sre")}})).To(Succeed())
	g.Expect(coverage.Honours(&v1alpha1.Grant{BreakGlass: true, Approvers: []v1alpha1.Identity{person("a", "oncall")}})).To(Succeed())
	for _, grant := range []*v1alpha1.Grant{
		{Approvers: []v1alpha1.Identity{person("a", "former")}},
		{BreakGlass: true, Approvers: []v1alpha1.Identity{person("a", "sre")}},
		{Trusted: true, Proposer: agent},
	} {
		g.Expect(reasonOf(coverage.Honours(grant))).To(Equal(ReasonPolicyNotMet))
	}
}

func TestIgnorableNeedsEveryGoverningPolicy(t *testing.T) {
	g := NewWithT(t)
	a, b := policy("a", "/spec"), policy("b", "/spec/template")
	a.Spec.IgnorablePaths = []string{"/spec"}
	coverage := &Coverage{policies: []v1alpha1.ApprovalPolicy{a, b}}
	g.Expect(coverage.Ignorable(web, "/spec/replicas")).To(BeTrue())
	g.Expect(coverage.Ignorable(web, "/spec/template/spec/containers")).To(BeFalse())
	g.Expect(coverage.Ignorable(web, "/metadata/labels/a")).To(BeFalse())
}

func TestProtectedTargets(t *testing.T) {
	g := NewWithT(t)
	protected := Protected{Namespace: "countersign"}
	role := v1alpha1.ObjectRef{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: "viewer"}
	for _, ref := range []v1alpha1.ObjectRef{
		{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: "db"},
		{APIVersion: "countersign.dev/v1alpha1", Kind: "ApprovalPolicy", Name: "p"},
		{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "countersign", Name: "any"},
		{APIVersion: "v1", Kind: "Namespace", Name: "countersign"},
		{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "proposals.countersign.dev"},
		{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration", Name: "countersign"},
		{APIVersion: role.APIVersion, Kind: "ClusterRoleBinding", Name: "countersign-targets"},
	} {
		g.Expect(reasonOf(protected.Check(ref))).To(Equal(ReasonProtectedTarget), ref.String())
	}
	g.Expect(protected.Check(role)).To(Succeed())
	g.Expect(protected.CheckContent(role, map[string]any{"rules": []any{}})).To(Succeed())
	for _, content := range []map[string]any{
		{"metadata": map[string]any{"labels": map[string]any{v1alpha1.LabelAggregate: "true"}}},
		{"subjects": []any{map[string]any{"kind": "ServiceAccount", "namespace": "countersign", "name": "countersign"}}},
		{"subjects": []any{map[string]any{"kind": "Group", "name": "system:serviceaccounts:countersign"}}},
	} {
		g.Expect(reasonOf(protected.CheckContent(role, map[string]any{}, content))).To(Equal(ReasonProtectedTarget))
	}
}

func TestProblemsNameTheirField(t *testing.T) {
	g := NewWithT(t)
	p := policy("p", "spec/replicas")
	p.Spec.Approvers, p.Spec.RequiredApprovals = []v1alpha1.Subject{{Kind: "User", Name: "a"}, {Kind: "User", Name: "a"}}, new(int32(2))
	p.Spec.Targets[0].Group = "apps/v1"
	g.Expect(Problems(&p.Spec)).To(ConsistOf(ContainSubstring("spec.targets[0].paths[0]"), ContainSubstring("spec.targets[0].group"), ContainSubstring("spec.requiredApprovals is 2")))
	g.Expect(Problems(new(policy("p").Spec))).To(BeEmpty())
}

func TestANameWithALineBreakDoesNotEscapeAWildcard(t *testing.T) {
	NewWithT(t).Expect(matchesName([]string{"*"}, "admin\nbinding")).To(BeTrue())
}
