package argocd_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/argocd"
	"github.com/countersign/countersign/internal/gitops"
	. "github.com/countersign/countersign/test/standins/gitops"
)

type objects = gitops.Fixed

const (
	webID        = "shop:apps/Deployment:shop/web"
	installation = "/metadata/annotations/argocd.argoproj.io~1installation-id"
	instance     = "/metadata/labels/app.kubernetes.io~1instance"
)

var replicas = v1.FieldChange{Path: "/spec/replicas", Before: "2", After: "5"}

func web(pairs ...string) *unstructured.Unstructured {
	return Object(Deployment, append([]string{TrackingID, webID}, pairs...)...)
}

func app(pairs ...string) *unstructured.Unstructured { return Object(Application, pairs...) }

func settings(data string) *unstructured.Unstructured {
	return Object("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd}}", "/data", data)
}

func finder(cluster ...*unstructured.Unstructured) gitops.Finder {
	return gitops.Finder{Tools: []gitops.Tool{&argocd.Tool{Cluster: objects(cluster), Destinations: []string{"prod"}}}}
}

func owner(t *testing.T, cluster ...*unstructured.Unstructured) *gitops.Found {
	t.Helper()
	found, err := finder(cluster...).Load(t.Context(), v1.GitOpsOwner{Kind: "Application", Namespace: cluster[0].GetNamespace(), Name: cluster[0].GetName()})
	if err != nil || found == nil {
		t.Fatalf("no owner: %v", err)
	}
	return found
}

func TestTracking(t *testing.T) {
	role := Object("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'shop:reader.v1'}}", TrackingID, "shop:rbac.authorization.k8s.io/ClusterRole:shop/shop:reader.v1")
	crd := Object("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pools.example.com}}")
	labelled := web(TrackingID, "", instance, "shop")
	const owned, none = gitops.ReasonWillRevert, gitops.ReasonNotManaged
	for name, c := range map[string]struct {
		live          *unstructured.Unstructured
		cluster       objects
		reason, owner string
	}{
		"annotation":                      {web(), objects{app()}, owned, "argocd/shop"},
		"label":                           {labelled, objects{app(), settings("{application.resourceTrackingMethod: label}")}, owned, "argocd/shop"},
		"annotation and a cut-off label":  {web(instance, "sh"), objects{app(), settings("{application.resourceTrackingMethod: annotation+label}")}, owned, "argocd/shop"},
		"stale annotation in label mode":  {web(TrackingID, "old:apps/Deployment:shop/web"), objects{app(), settings("{application.resourceTrackingMethod: label}")}, owned, "argocd/shop"},
		"a chart's label alone":           {labelled, objects{app("/status/resources", "[]")}, none, ""},
		"label, written by a distant hub": {web(TrackingID, "", instance, "shop", "/metadata/managedFields", "[{manager: argocd-controller, operation: Update}]"), nil, gitops.ReasonOwnerUnreadable, "argocd/shop"},
		"cluster-scoped, with colons":     {role, objects{app("/status/resources", "[{group: rbac.authorization.k8s.io, kind: ClusterRole, name: 'shop:reader.v1', status: Synced}]")}, owned, "argocd/shop"},
		"a CRD has no marks":              {crd, objects{app("/status/resources", "[{group: apiextensions.k8s.io, kind: CustomResourceDefinition, name: pools.example.com, status: Synced}]")}, owned, "argocd/shop"},
		"copied id":                       {web("/metadata/name", "copy"), objects{app()}, none, ""},
		"copy in another namespace":       {web("/metadata/namespace", "other"), objects{app()}, none, ""},
		"listed copy":                     {web(TrackingID, "shop:example.com/Pool:shop/web"), objects{app("/status/resources/0/status", "")}, none, ""},
		"copy that Git declares":          {web(TrackingID, "shop:example.com/Pool:shop/web"), objects{app()}, owned, "argocd/shop"},
		"hook":                            {web(), objects{app("/status/resources/0/hook", "true")}, none, ""},
		"to be pruned":                    {web(), objects{app("/status/resources/0/requiresPruning", "true")}, gitops.ReasonNoConflict, "argocd/shop"},
		"not listed":                      {web(), objects{app("/status/resources", "[]")}, gitops.ReasonUnconfirmed, ""},
		"no such Application":             {web(), nil, gitops.ReasonOwnerUnreadable, "argocd/shop"},
		"any namespace":                   {web(TrackingID, "team_"+webID), objects{app("/metadata/namespace", "team", "/status/controllerNamespace", "argocd"), app("/status/resources", "[]")}, owned, "team/shop"},
		"installed elsewhere":             {web(), objects{app("/metadata/namespace", "gitops", "/status/controllerNamespace", "gitops")}, owned, "gitops/shop"},
		"same installation id":            {web(installation, "a"), objects{app(), settings("{installationID: a}")}, owned, "argocd/shop"},
		"another installation id":         {web(installation, "b"), objects{app(), settings("{installationID: a}")}, gitops.ReasonUnconfirmed, ""},
		"id, and an Argo CD without one":  {web(installation, "b"), objects{app()}, gitops.ReasonUnconfirmed, ""},
		"namesake on another cluster":     {web(), objects{app("/spec/destination", "{name: staging}")}, gitops.ReasonUnconfirmed, ""},
		"this cluster by a given name":    {web(), objects{app("/spec/destination", "{name: prod}")}, owned, "argocd/shop"},
		"two Applications":                {web(), objects{app(), app("/metadata/name", "other")}, gitops.ReasonSeveralOwners, ""},
		"listed here, tracked elsewhere":  {web(TrackingID, "far:apps/Deployment:shop/web"), objects{app()}, gitops.ReasonSeveralOwners, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got, err := finder(c.cluster...).Assess(t.Context(), c.live, []v1.FieldChange{replicas})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(got.Reason).To(Equal(c.reason), got.Message)
			if c.owner == "" {
				g.Expect(got.Owner).To(BeNil())
			} else {
				g.Expect(got.Owner.Namespace + "/" + got.Owner.Name).To(Equal(c.owner))
			}
		})
	}
}

func TestSources(t *testing.T) {
	const repo, commit = "https://git.example.com/org/apps.git", "1111111111111111111111111111111111111111"
	g := NewWithT(t)
	first := func(pairs ...string) gitops.Source { return owner(t, app(pairs...)).Sources[0] }

	g.Expect(first()).To(Equal(gitops.Source{URL: repo, Branch: "main", Path: "shop", Commit: commit}))
	g.Expect(first("/spec/source/targetRevision", "HEAD").Branch).To(BeEmpty())
	g.Expect(first("/spec/source/targetRevision", "refs/heads/release/1.2").Branch).To(Equal("release/1.2"))
	for _, pin := range []string{commit, "v1.2.3", "refs/tags/stable", "1.*", ">=1.0.0"} {
		g.Expect(first("/spec/source/targetRevision", "'"+pin+"'").Refusal).To(ContainSubstring("pinned"), pin)
	}
	g.Expect(first("/spec/source/repoURL", "oci://registry.example.com/apps").Refusal).To(ContainSubstring("OCI"))
	for reported, isChart := range map[string]bool{"Helm": true, "Directory": false} {
		artifact := app("/spec/source/repoURL", "oci://registry.example.com/web", "/spec/source/path", ".", "/status/sourceType", reported)
		g.Expect(owner(t, artifact).InlineValues).To(Equal(isChart), reported)
	}
	g.Expect(owner(t, app("/spec/source/repoURL", "https://bot:hunter2@git.example.com/org/apps.git")).Owner.RepoURL).To(Equal(repo))

	several := owner(t, app("/status/sync/revisions", "[a, b, c]",
		"/spec/sources", "[{repoURL: 'https://x.example/a', path: a}, {repoURL: 'https://x.example/b', ref: values}, {repoURL: 'https://charts.example', chart: web}]"))
	g.Expect(several.Sources).To(HaveExactElements(HaveField("Commit", "b"), HaveField("Commit", "a"), HaveField("Refusal", ContainSubstring("Helm chart web"))))

	hydrator := []string{"/spec/sourceHydrator/drySource", "{repoURL: 'https://x.example/dry', path: base, targetRevision: main}", "/status/sourceHydrator/lastSuccessfulOperation"}
	g.Expect(first(append(hydrator, "{drySHA: dry, hydratedSHA: '"+commit+"'}")...)).To(Equal(gitops.Source{URL: "https://x.example/dry", Branch: "main", Path: "base", Commit: "dry"}))
	g.Expect(first(append(hydrator, "{drySHA: dry, hydratedSHA: newer}")...).Commit).To(BeEmpty())
}

func TestChain(t *testing.T) {
	g := NewWithT(t)
	lists := func(kind, name string) string {
		return "{group: argoproj.io, kind: " + kind + ", namespace: argocd, name: " + name + ", status: Synced}"
	}
	root := app("/metadata/name", "root", "/spec/source/path", "root", "/status/resources", "["+lists("ApplicationSet", "fleet")+", "+lists("Application", "root")+"]")
	g.Expect(owner(t, generated(), applicationSet(), root).Chain()).To(Equal([]string{
		"Argo CD ApplicationSet argocd/fleet", "Argo CD Application argocd/root", "Argo CD Application argocd/root",
	}), "the root manages itself")
	g.Expect(owner(t, generated()).ParentDoubt).To(ContainSubstring("ApplicationSet fleet"))

	parent := app("/metadata/name", "root", "/spec/source/path", "root", "/status/resources", "["+lists("Application", "shop")+"]")
	chart := owner(t, app("/spec/source", "{repoURL: 'https://charts.example', chart: web}"), parent)
	g.Expect(chart.Sources[0]).To(And(HaveField("Path", "root"), HaveField("Inherited", true)), "inline values live in the parent's source")
}

func TestWindows(t *testing.T) {
	noon := time.Date(2026, 7, 1, 12, 0, 0, 0, time.UTC)
	project := func(name, windows string) *unstructured.Unstructured {
		return Object("{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: argocd, labels: {env: prod}}}", "/metadata/name", name, "/spec/syncWindows", windows)
	}
	const denyNow, allowNow, allowLater = "kind: deny, schedule: '0 11 * * *', duration: 2h", "kind: allow, schedule: '0 11 * * *', duration: 2h", "kind: allow, schedule: '0 15 * * *', duration: 1h"
	for windows, wait := range map[string]time.Duration{
		"{" + denyNow + ", applications: ['sh*']}":                                           time.Hour,
		"{" + denyNow + ", namespaces: [shop]}":                                              time.Hour,
		"{" + denyNow + ", clusters: ['https://kubernetes.*']}":                              time.Hour,
		"{" + denyNow + "}":                                                                  0,
		"{" + denyNow + ", applications: [other], namespaces: [shop]}":                       time.Hour,
		"{" + denyNow + ", applications: [other], namespaces: [shop], andOperator: true}":    0,
		"{" + denyNow + ", applications: ['*'], timeZone: Asia/Tokyo}":                       0,
		"{" + denyNow + ", applications: ['*'], timeZone: Nowhere/Town}":                     time.Hour,
		"{" + allowNow + ", applications: ['*']}, {" + denyNow + ", applications: ['*']}":    time.Hour,
		"{" + allowLater + ", applications: ['*']}":                                          3 * time.Hour,
		"{" + allowLater + ", applications: ['*']}, {" + allowNow + ", applications: ['*']}": 0,
		"{kind: deny, schedule: '0 0 31 2 *', duration: 1h, applications: ['*']}":            0,
		"{kind: deny, schedule: '@daily', duration: 1h, applications: ['*']}":                5 * time.Minute,
		"{kind: deny, schedule: 'TZ=UTC', duration: 1h, applications: ['*']}":                5 * time.Minute,
	} {
		until, why, err := finder(app(), project("default", "["+windows+"]")).Hold(t.Context(), web(), noon)
		if err != nil || (why == "") != (wait == 0) || (wait > 0 && until.Sub(noon) != wait) {
			t.Errorf("%s: held until %s (%q, %v), want for %s", windows, until, why, err, wait)
		}
	}
	found := owner(t, app(), project("default", "[]"), project("global", "[{"+denyNow+", applications: ['*']}]"),
		settings(`{globalProjects: "[{projectName: global, labelSelector: {matchLabels: {env: prod}}}]"}`))
	NewWithT(t).Expect(found.Windows).To(ConsistOf(`deny every day at 11:00 for 2h (UTC) in AppProject global`))
}
