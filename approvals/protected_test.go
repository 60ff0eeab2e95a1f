package approvals

import (
	"context"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
)

const (
	clusterRoles = `
- {metadata: {name: countersign-targets}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {countersign.dev/aggregate-to-controller: "true"}}]}}
- {metadata: {name: opted, labels: {countersign.dev/aggregate-to-controller: "true"}}}
- {metadata: {name: countersign-extra, labels: {origin: ours}}}
- {metadata: {name: edit}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: edit}}]}}
- {metadata: {name: view, labels: {to: edit}}, aggregationRule: {clusterRoleSelectors: [{matchExpressions: [{key: seen, operator: Exists}]}, {matchLabels: {to: edit}}]}}
- {metadata: {name: admin}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: admin}}]}}
`
	bindings = `
- {roleRef: {kind: ClusterRole, name: countersign-targets}, subjects: [{kind: ServiceAccount, namespace: home, name: countersign}]}
- {roleRef: {kind: ClusterRole, name: discovery}, subjects: [{kind: Group, name: "system:authenticated"}]}
- {roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: Group, name: sre}]}
- {metadata: {namespace: shop}, roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: User, name: "system:serviceaccount:home:countersign"}]}
- {metadata: {namespace: shop}, roleRef: {kind: Role, name: scaler}, subjects: [{kind: Group, name: "system:serviceaccounts"}]}
- {metadata: {namespace: shop}, roleRef: {kind: Role, name: reader}, subjects: [{kind: Group, name: "system:serviceaccounts:shop"}]}
`
)

func parsed[T any](g Gomega, text string) (value T) {
	g.Expect(yaml.Unmarshal([]byte(text), &value)).To(Succeed())
	return value
}

func TestWhichWritesConcernCountersign(t *testing.T) {
	const (
		pods      = `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`
		proposing = `rules: [{apiGroups: [countersign.dev], resources: [proposals], verbs: [create]}`
		includes  = "includes Countersign"
		bound     = "is bound to Countersign"
	)
	binds := func(kind, role, subject string) string {
		return `{roleRef: {kind: ` + kind + `, name: ` + role + `}, subjects: [` + subject + `]}`
	}
	to := func(subject string) string { return binds("ClusterRole", "view", subject) }
	const team = `{kind: Group, name: team}`
	for name, c := range map[string]struct{ object, before, after, want string }{
		"a binding to its account":               {"RoleBinding shop/b", "", to(`{kind: ServiceAccount, namespace: home, name: countersign}`), includes},
		"a binding to its user name":             {"RoleBinding shop/b", "", to(`{kind: User, name: "system:serviceaccount:home:countersign"}`), includes},
		"a binding to its namespace's accounts":  {"ClusterRoleBinding b", "", to(`{kind: Group, name: "system:serviceaccounts:home"}`), includes},
		"a binding to all accounts":              {"ClusterRoleBinding b", "", to(`{kind: Group, name: "system:serviceaccounts"}`), includes},
		"a binding to everyone":                  {"RoleBinding shop/b", to(team), to(team + `, {kind: Group, name: "system:authenticated"}`), includes},
		"taking it out of a binding":             {"RoleBinding shop/b", to(`{kind: Group, name: "system:authenticated"}`), to(team), includes},
		"binding its role to others":             {"RoleBinding shop/b", "", binds("ClusterRole", "countersign-targets", team), "one of Countersign's roles"},
		"binding a part of its role to others":   {"ClusterRoleBinding b", "", binds("ClusterRole", "opted", team), "one of Countersign's roles"},
		"editing a Role that is bound to it":     {"Role shop/scaler", "{}", pods, bound},
		"making a Role that a binding names":     {"Role shop/scaler", "", pods, bound},
		"a ClusterRole that everyone has":        {"ClusterRole discovery", "", pods, bound},
		"a ClusterRole bound in one namespace":   {"ClusterRole edit", "{}", pods, bound},
		"a new part of a bound role":             {"ClusterRole new", "", `metadata: {labels: {to: edit}}`, bound},
		"a part of a part":                       {"ClusterRole new", "{}", `metadata: {labels: {seen: ""}}`, bound},
		"a part that leaves":                     {"ClusterRole old", `metadata: {labels: {seen: ""}}`, "{}", bound},
		"a part that gains an aggregation rule":  {"ClusterRole view", `metadata: {labels: {to: edit}}`, `{metadata: {labels: {to: edit}}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: admin}}]}}`, bound},
		"opting a kind in":                       {"ClusterRole new", "", `metadata: {labels: {countersign.dev/aggregate-to-controller: "true"}}`, "has the label"},
		"a copy of its targets":                  {"ClusterRole new", "", `aggregationRule: {clusterRoleSelectors: [{matchLabels: {countersign.dev/aggregate-to-controller: "true"}}]}`, "aggregates Countersign's"},
		"its role by another label":              {"ClusterRole admin", "{}", `aggregationRule: {clusterRoleSelectors: [{matchLabels: {origin: ours}}]}`, "aggregates Countersign's"},
		"rights over its kinds":                  {"Role shop/new", "", proposing + "]", "who may write"},
		"rights over its webhook":                {"ClusterRole new", "", `rules: [{apiGroups: [admissionregistration.k8s.io], resourceNames: [countersign], verbs: [update]}]`, "who may write"},
		"a webhook over its kinds":               {"MutatingWebhookConfiguration w", "", `webhooks: [{rules: [{apiGroups: [countersign.dev]}]}]`, "a rule for"},
		"its webhook under another name":         {"ValidatingWebhookConfiguration w", `webhooks: [{clientConfig: {service: {namespace: home}}}]`, "{}", "calls a Service"},
		"an admission policy over its kinds":     {"MutatingAdmissionPolicy p", "", `spec: {matchConstraints: {resourceRules: [{apiGroups: [countersign.dev]}]}}`, "a rule for"},
		"what cannot be read":                    {"RoleBinding shop/b", "", `subjects: everyone`, "malformed"},
		"a role that it shares, for others":      {"RoleBinding shop/b", "", to(team), ""},
		"another namespace's accounts":           {"RoleBinding shop/b", "", to(`{kind: Group, name: "system:serviceaccounts:home2"}, {kind: ServiceAccount, name: countersign}`), ""},
		"a Role that merely has its name":        {"RoleBinding shop/b", "", binds("Role", "countersign", team), ""},
		"a Role that others have":                {"Role shop/reader", "{}", pods, ""},
		"a bound Role's namesake elsewhere":      {"Role ops/scaler", "", pods, ""},
		"a bound Role's namesake of other kinds": {"ClusterRole scaler", "", pods, ""},
		"a binding with a bound Role's name":     {"RoleBinding shop/scaler", "", to(team), ""},
		"a part of a role that others have":      {"ClusterRole new", "", `metadata: {labels: {to: admin}}`, ""},
		"a role that takes in a shared one":      {"ClusterRole admin", "{}", `aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: edit}}]}`, ""},
		"another rule in a proposer's Role":      {"Role shop/agent", proposing + "]", proposing + `, {apiGroups: [""], resources: [pods], verbs: [get]}]`, ""},
		"reading its kinds":                      {"Role shop/new", "", `rules: [{apiGroups: [countersign.dev], resources: [proposals], verbs: [get, list]}]`, ""},
		"another webhook":                        {"MutatingWebhookConfiguration w", "", `webhooks: [{rules: [{apiGroups: [apps]}], clientConfig: {service: {namespace: shop}}}]`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			facts := rbacFacts{roles: parsed[[]rbacv1.ClusterRole](g, clusterRoles), bindings: parsed[[]rbacv1.RoleBinding](g, bindings)}
			err := Protected{Namespace: "home"}.judge(refTo(c.object), parsed[map[string]any](g, c.before), parsed[map[string]any](g, c.after), facts)
			if c.want == "" {
				g.Expect(err).NotTo(HaveOccurred())
				return
			}
			g.Expect(err).To(MatchError(ContainSubstring(c.want)))
			protected := reasonOf(err) == ReasonProtectedTarget
			g.Expect(protected).To(Equal(c.want != "malformed"))
		})
	}
}

func refTo(object string) v1alpha1.ObjectRef {
	ref := v1alpha1.ObjectRef{APIVersion: "admissionregistration.k8s.io/v1"}
	ref.Kind, ref.Name, _ = strings.Cut(object, " ")
	if namespace, name, ok := strings.Cut(ref.Name, "/"); ok {
		ref.Namespace, ref.Name = namespace, name
	}
	if strings.Contains(ref.Kind, "Role") {
		ref.APIVersion = rbacv1.SchemeGroupVersion.String()
	}
	return ref
}

type unreadable struct {
	client.Reader
	err error
}

func (u unreadable) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return u.err
}

func TestTheGuardFailsClosed(t *testing.T) {
	g, outage := NewWithT(t), errors.New("no answer")
	check := func(object string, err error) error {
		return Policies{Reader: unreadable{err: err}, Protected: Protected{Namespace: "home"}}.CheckWrite(t.Context(), refTo(object), nil, map[string]any{})
	}
	g.Expect(reasonOf(check("Role shop/a", apierrors.NewForbidden(rbacv1.Resource("rolebindings"), "", outage)))).To(Equal(ReasonProtectedTarget))
	g.Expect(check("Role shop/a", outage)).To(MatchError(outage), "it is tried again")
	g.Expect(check("ValidatingWebhookConfiguration w", outage)).To(Succeed(), "other kinds need no facts")
}
