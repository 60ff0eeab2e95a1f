package flux_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/flux"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	. "github.com/countersign/countersign/test/standins/gitops"
)

type objects = gitops.Fixed

const (
	ssa     = "/metadata/annotations/kustomize.toolkit.fluxcd.io~1ssa"
	entries = "/status/inventory/entries"
	mode    = "/spec/driftDetection/mode"
)

var tier = v1.FieldChange{Path: Tier, Before: `"bronze"`, After: `"gold"`}

func web(pairs ...string) *unstructured.Unstructured {
	return Object(Deployment, append([]string{FluxName, "shop", FluxNamespace, "flux-system"}, pairs...)...)
}

func charted(pairs ...string) *unstructured.Unstructured {
	return Object(Deployment, append([]string{"/metadata/labels/helm.toolkit.fluxcd.io~1name", "web", "/metadata/labels/helm.toolkit.fluxcd.io~1namespace", "shop"}, pairs...)...)
}

func kustomization(pairs ...string) *unstructured.Unstructured {
	return Object(Kustomization, pairs...)
}

func release(pairs ...string) *unstructured.Unstructured {
	return Object(`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web, namespace: shop},
spec: {interval: 5m, driftDetection: {mode: enabled}, chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}},
status: {inventory: {entries: [{id: shop_web_apps_Deployment}]}}}`, pairs...)
}

func finder(cluster ...*unstructured.Unstructured) gitops.Finder {
	return gitops.Finder{Tools: []gitops.Tool{&flux.Tool{Cluster: objects(cluster)}}}
}

func owner(t *testing.T, cluster ...*unstructured.Unstructured) *gitops.Found {
	t.Helper()
	found, err := finder(cluster...).Load(t.Context(), v1.GitOpsOwner{Kind: cluster[0].GetKind(), Namespace: cluster[0].GetNamespace(), Name: cluster[0].GetName()})
	if err != nil || found == nil {
		t.Fatalf("no owner: %v", err)
	}
	return found
}

func TestVerdicts(t *testing.T) {
	role := web("/apiVersion", "rbac.authorization.k8s.io/v1", "/kind", "ClusterRole", "/metadata/namespace", "", "/metadata/name", "shop:reader.v1")
	liveOnly := `[{manager: kustomize-controller, operation: Apply, fieldsV1: {"f:metadata": {"f:labels": {"f:example.com/tier": {}}}}}]`
	rule := func(target string) string { return "[{paths: [/metadata/labels], target: " + target + "}]" }
	for name, c := range map[string]struct {
		live    *unstructured.Unstructured
		cluster objects
		reverts metav1.ConditionStatus
		says    string
	}{
		"in the inventory":         {web(), objects{kustomization()}, "True", "within 10m"},
		"RBAC name with a colon":   {role, objects{kustomization(entries, "[{id: _shop__reader.v1_rbac.authorization.k8s.io_ClusterRole}]")}, "True", "flux-system/shop"},
		"copied labels":            {web("/metadata/name", "copy"), objects{kustomization()}, "False", "No GitOps tool"},
		"no inventory yet":         {web(), objects{kustomization("/status", "")}, "Unknown", "no inventory"},
		"no such Kustomization":    {web(), nil, "Unknown", "not on this cluster"},
		"namesake for elsewhere":   {web(), objects{kustomization("/spec/kubeConfig/secretRef/name", "far")}, "Unknown", "another cluster"},
		"two inventories":          {web(), objects{kustomization(), kustomization("/metadata/name", "other")}, "Unknown", "Several owners"},
		"suspended":                {web(), objects{kustomization("/spec/suspend", "true")}, "True", "until it is resumed"},
		"reconcile disabled":       {web("/metadata/labels/kustomize.toolkit.fluxcd.io~1reconcile", "Disabled"), objects{kustomization()}, "False", "does not apply"},
		"ssa Ignore":               {web(ssa, "ignore"), objects{kustomization()}, "False", "does not apply"},
		"ssa Merge":                {web(ssa, "Merge"), objects{kustomization()}, "True", "within 10m"},
		"IfNotPresent":             {web(ssa, "IfNotPresent"), objects{kustomization()}, "False", "never updates"},
		"IfNotPresent, only live":  {web(ssa, "IfNotPresent", "/metadata/managedFields", liveOnly), objects{kustomization()}, "True", "within 10m"},
		"rule":                     {web(), objects{kustomization("/spec/ignore", rule("{kind: 'Deploy.*', labelSelector: 'example.com/tier'}"))}, "False", "spec.ignore"},
		"rule without a target":    {web(), objects{kustomization("/spec/ignore", rule("null"))}, "False", "spec.ignore"},
		"two rules without one":    {web(), objects{kustomization("/spec/ignore", "[{paths: [/metadata/labels]}, {paths: [/spec/replicas]}]")}, "True", "within 10m"},
		"targets are anchored":     {web(), objects{kustomization("/spec/ignore", rule("{name: we}"))}, "True", "within 10m"},
		"drift detection":          {charted(), objects{release()}, "True", "Drift detection puts it back"},
		"drift detection off":      {charted(), objects{release(mode, "")}, "True", "next Helm upgrade"},
		"drift detection warns":    {charted(), objects{release(mode, "warn")}, "True", "next Helm upgrade"},
		"object exempt from drift": {charted("/metadata/annotations/helm.toolkit.fluxcd.io~1driftDetection", "disabled"), objects{release()}, "True", "next Helm upgrade"},
		"drift rule":               {charted(), objects{release("/spec/driftDetection/ignore", "[{paths: ['']}]")}, "False", "upgrade still resets"},
		"older helm-controller":    {charted("/metadata/annotations/meta.helm.sh~1release-name", "web"), objects{release("/status", "")}, "True", "HelmRelease shop/web"},
		"a namespace on a ClusterRole": {
			charted("/apiVersion", "rbac.authorization.k8s.io/v1", "/kind", "ClusterRole", "/metadata/namespace", ""),
			objects{release(entries, "[{id: shop_web_rbac.authorization.k8s.io_ClusterRole}]")}, "True", "HelmRelease shop/web",
		},
		"a namesake in another namespace": {charted("/metadata/namespace", "other"), objects{release()}, "False", "No GitOps tool"},
		"not in the release":              {charted(), objects{release(entries, "[]")}, "False", "No GitOps tool"},
	} {
		got, err := finder(c.cluster...).Assess(t.Context(), c.live, []v1.FieldChange{tier})
		if err != nil || got.Conflict != c.reverts || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: got %s %q (%v), want %s with %q", name, got.Conflict, got.Message, err, c.reverts, c.says)
		}
	}
}

func TestSources(t *testing.T) {
	g := NewWithT(t)
	at := func(ref string) gitops.Source {
		return owner(t, kustomization(), Object(GitRepository, "/spec/ref", ref)).Sources[0]
	}
	g.Expect(at("{branch: main}")).To(Equal(gitops.Source{URL: "ssh://git@git.example.com/org/apps", Branch: "main", Path: "shop", Commit: strings.Repeat("2", 40)}))
	g.Expect(at("").Branch).To(Equal("master"))
	g.Expect(at("{name: refs/heads/next, tag: v1}").Branch).To(Equal("next"))
	for _, pin := range []string{"{branch: main, commit: abc}", "{tag: v1}", "{semver: '>=1'}", "{name: refs/pull/1/head}"} {
		g.Expect(at(pin).Refusal).To(ContainSubstring("pinned"), pin)
	}
	g.Expect(owner(t, kustomization()).Sources[0].Refusal).To(ContainSubstring("missing"))
	g.Expect(owner(t, kustomization("/spec/sourceRef/kind", "Bucket"), Object(GitRepository, "/kind", "Bucket")).Sources[0].Refusal).To(ContainSubstring("not a Git repository"))
}

func TestExternalArtifact(t *testing.T) {
	for copies, path := range map[string]string{
		"{from: '@repo/deploy/**', to: '@artifact/'}":                                                        "deploy/shop",
		"{from: '@repo/**', to: '@artifact/'}":                                                               "shop",
		"{from: '@repo/a/**', to: '@artifact/shop/'}, {from: '@repo/b/**', to: '@artifact/shopping/'}":       "a",
		"{from: '@repo/a/**', to: '@artifact/shop/'}, {from: '@repo/env.yaml', to: '@artifact/shop/e.yaml'}": "",
		"{from: '@repo/**/*.yaml', to: '@artifact/'}":                                                        "",
		"{from: '@repo/**', to: '@artifact/', exclude: ['*.md']}":                                            "",
	} {
		generator := Object(`{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator, metadata: {name: split, namespace: flux-system},
spec: {sources: [{alias: repo, kind: GitRepository, name: apps}], artifacts: [{name: apps, copy: [` + copies + `]}]}}`)
		got := owner(t, kustomization("/spec/sourceRef/kind", "ExternalArtifact"), generator, Object(GitRepository)).Sources[0]
		if (got.Refusal != "") != (path == "") || (path != "" && (got.Path != path || got.Branch != "main")) {
			t.Errorf("%s: got %+v, want the path %q", copies, got, path)
		}
	}
}

func TestReleaseIsEditedThroughItsParent(t *testing.T) {
	g := NewWithT(t)
	values := Object("{apiVersion: v1, kind: ConfigMap, metadata: {name: values, namespace: shop}}")
	cluster := objects{
		release(FluxName, "shop", FluxNamespace, "flux-system", "/spec/valuesFrom", "[{kind: ConfigMap, name: values}, {kind: Secret, name: values}]"),
		kustomization(entries, "[{id: shop_web_helm.toolkit.fluxcd.io_HelmRelease}]"), Object(GitRepository), values,
		Object("{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: shop}}"),
		kustomization("/metadata/name", "staging", "/status", ""), kustomization("/metadata/name", "unrelated", "/status", "", "/spec/sourceRef/name", "other"),
	}
	found := owner(t, cluster...)
	g.Expect(found.Chain()).To(Equal([]string{"Flux Kustomization flux-system/shop"}))
	g.Expect(found.Sources[0]).To(And(HaveField("Path", "shop"), HaveField("Inherited", true)))
	related, siblings, err := finder(cluster...).Surroundings(t.Context(), found, found.Sources[0])
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(related).To(ConsistOf(cluster[1], cluster[2], values))
	g.Expect(siblings).To(ConsistOf(cluster[1], cluster[5]))

	plan, err := found.Ignore(charted(), []v1.FieldChange{tier}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(plan.Through.Object).To(Equal(cluster[1]))
	g.Expect(plan.Fields).To(ConsistOf(HaveField("Path", "/spec/driftDetection/ignore")))
	g.Expect(plan.Notes).To(ContainElement(ContainSubstring("upgrade still resets")))
}

func TestRuleIsExactAndGoesAlone(t *testing.T) {
	g := NewWithT(t)
	service := web("/apiVersion", "v1", "/kind", "Service", "/metadata/name", "web.v1")
	start := kustomization("/spec/ignore", "[{paths: [/spec/other]}]", "/metadata/generation", "2", "/status/observedGeneration", "1")
	plan, err := owner(t, start).Ignore(service, []v1.FieldChange{tier}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(plan.Rule.Entry).To(Equal(`{"paths":["/metadata/labels/example.com~1tier"],"target":{"group":"^$","kind":"Service","name":"web\\.v1","namespace":"shop"}}`))

	edited := start.DeepCopy()
	g.Expect(fieldpath.Set(edited.Object, plan.Fields[0].Path, plan.Fields[0].After)).To(Succeed())
	found := owner(t, edited)
	g.Expect(found.Assess(service, []v1.FieldChange{tier}).Conflict).To(BeEquivalentTo("False"))
	for _, other := range [][]string{{"/apiVersion", "serving.knative.dev/v1", "/metadata/name", "web.v1"}, {"/apiVersion", "v1", "/metadata/name", "web-v1"}} {
		g.Expect(found.Assess(web(append(other, "/kind", "Service")...), []v1.FieldChange{tier}).Conflict).To(BeEquivalentTo("True"))
	}
	g.Expect(found.PickedUp(plan.Rule)).To(BeFalse())
	g.Expect(fieldpath.Set(edited.Object, "/status/conditions", `[{"type":"Ready","status":"False","observedGeneration":2}]`)).To(Succeed())
	g.Expect(found.PickedUp(plan.Rule)).To(BeTrue(), "an unhealthy Kustomization follows its rules too")
	g.Expect(fieldpath.Set(edited.Object, "/status/conditions", "")).To(Succeed())
	edited.SetGeneration(1)
	g.Expect(found.PickedUp(plan.Rule)).To(BeTrue())

	removal, err := found.Unignore(plan.Rule, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(removal.Fields).To(ConsistOf(HaveField("After", `[{"paths":["/spec/other"]}]`)))
	g.Expect(owner(t, start).Unignore(plan.Rule, nil)).To(HaveField("Fields", BeEmpty()))
	along := gitops.Rule{Version: gitops.RuleVersion, Entry: `{"paths":["/spec/other"]}`}
	g.Expect(found.Unignore(plan.Rule, nil, along)).To(HaveField("Fields", ConsistOf(HaveField("After", BeEmpty()))))
	_, err = found.Unignore(gitops.Rule{Version: 2}, nil)
	g.Expect(err).To(MatchError(ContainSubstring("by hand")))
}

func TestNoRuleWhereItWouldMisbehave(t *testing.T) {
	older := Object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: kustomizations.kustomize.toolkit.fluxcd.io},
spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {path: {type: string}}}}}}}]}}`)
	for says, c := range map[string]struct {
		cluster objects
		field   v1.FieldChange
	}{
		"go by index":           {objects{kustomization()}, v1.FieldChange{Path: CPU, Before: `"100m"`, After: `"1"`}},
		"with an empty value":   {objects{kustomization()}, v1.FieldChange{Path: Tier, Before: `"bronze"`}},
		"has no spec.ignore":    {objects{kustomization(), older}, tier},
		"upgrades read no rule": {objects{release(mode, "warn")}, tier},
	} {
		_, err := owner(t, c.cluster...).Ignore(web(), []v1.FieldChange{c.field}, nil)
		NewWithT(t).Expect(err).To(And(BeAssignableToTypeOf(&gitops.Refusal{}), MatchError(ContainSubstring(says))))
	}
}
