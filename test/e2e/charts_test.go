package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/test/standins/github"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

// chart commits a chart of the settings to a second repository. It renders only for a cluster that has Countersign's kinds.
func (m *managed) chart() (repository, commit string) {
	GinkgoHelper()
	repository = m.repository + "-charts"
	_, commit, err := box.GitHub.Commit(repository, map[string]string{
		"shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}\n", "shop/values.yaml": "tier: small\n",
		"shop/templates/settings.yaml": `{{ if .Capabilities.APIVersions.Has "countersign.dev/v1alpha1/Proposal" }}` + "\n" + m.manifest("{{ .Values.tier }}") + "{{ end }}\n",
	})
	Expect(err).NotTo(HaveOccurred())
	return repository, commit
}

// chartSources are an Application's sources for that chart and the file values.yaml.
func (m *managed) chartSources(charts, revision string) string {
	return fmt.Sprintf(`[{"repoURL":%q,"path":"shop","targetRevision":%q,"helm":{"valueFiles":["$values/values.yaml"]}},{"repoURL":%q,"targetRevision":"main","ref":"values"}]`,
		box.GitHub.CloneURL(charts), revision, box.GitHub.CloneURL(m.repository))
}

func (m *managed) useSources(sources string, revisions ...string) {
	GinkgoHelper()
	Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"source":null,"sources":%s},"status":{"sync":{"revision":null,"revisions":%s}}}`, sources, gitops.Canonical(revisions)))).To(Succeed())
}

var _ = Describe("A pull request for a chart in another repository", func() {
	It("edits the values that the chart has at the Application's tag", func() {
		m := newRepository().underArgo()
		charts, tagged := m.chart()
		Expect(box.GitHub.Git(charts, "-c", "user.name=a", "-c", "user.email=a@example.com", "tag", "-am", "Release", "v1.0.0", "main")).Error().NotTo(HaveOccurred())
		Expect(box.GitHub.Commit(charts, map[string]string{"shop/templates/settings.yaml": m.manifest("{{ .Values.renamed }}")})).Error().NotTo(HaveOccurred())
		m.useSources(m.chartSources(charts, "v1.0.0"), tagged, m.commit("values.yaml", "tier: small\n"))
		m.openPull()
		Expect(m.file(m.pulls()[0].Head, "values.yaml")).To(Equal("tier: large\n"))
	})

	It("does not turn to the chart's defaults when another cluster shares the values", func() {
		m := newRepository().underArgo()
		charts, tip := m.chart()
		sources := m.chartSources(charts, "main")
		other := kinds.Object(m.application("elsewhere", "app"), "/spec/source", "", "/spec/sources", sources)
		m.useSources(sources, tip, m.commit("values.yaml", "other: value\n", "clusters/other/app.yaml", gitops.Canonical(other.Object)))
		c := m.apply(m.setting("size", "large"))
		c.choose(v1alpha1.ActionPullRequest)
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring(other.GetName()))
		Expect(box.GitHub.Branches(charts)).To(HaveLen(1))
		Expect(m.pulls()).To(BeEmpty())
	})

	It("edits a HelmRelease's own values, and hands over once Helm has them", func() {
		m := newRepository()
		charts, tip := m.chart()
		release := func(tier string) string {
			return fmt.Sprintf(`apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: %s}
spec:
  chart:
    spec: {chart: shop, sourceRef: {kind: GitRepository, name: charts}}
  values:
    tier: %s
`, m.name, tier)
		}
		m.addSource()
		source := m.create(kinds.GitRepository, "/metadata", fmt.Sprintf("{name: charts, namespace: %s}", m.name), "/spec/url", box.GitHub.CloneURL(charts))
		Expect(admin.Status().Patch(ctx, source, merge(`{"status":{"artifact":{"revision":"main@sha1:%s"}}}`, tip))).To(Succeed())
		m.commit("root/release.yaml", release("small"))
		root := m.create(m.kustomization("root", "root"))
		m.owner = kinds.Object(release("small"))
		upgrade := func(size string) {
			settings := kinds.Object(m.manifest(size), "/metadata/labels", fmt.Sprintf("{helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: %s}", m.name))
			Expect(admin.Apply(ctx, client.ApplyConfigurationFromUnstructured(settings), client.FieldOwner("helm-controller"), client.ForceOwnership)).To(Succeed())
			Expect(admin.Status().Patch(ctx, m.owner, merge(`{"status":{"observedGeneration":%s,"inventory":{"entries":[{"id":"%s_settings__ConfigMap","v":"v1"}]}}}`,
				field(m.owner, "/metadata/generation"), m.name))).To(Succeed())
		}
		m.sync(root)
		upgrade("small")

		c := m.openPull()
		merged := m.merge(1, github.Squash)
		Expect(m.file("main", "root/release.yaml")).To(Equal(release("large")))
		Eventually(func() string { return c.await(v1alpha1.RemedyMerged).PullRequest.ProvenAt }).Should(Equal(merged))
		m.sync(root)
		Eventually(c.gitOps).Should(And(HaveField("Owner.Revision", BeEmpty()), HaveField("HandedOverAt", BeEmpty())))
		upgrade("large")
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
	})
})
