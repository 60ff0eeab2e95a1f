package e2e

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
)

// chartRepository serves version 1.0.0 of the chart shop, and counts the requests that bring credentials.
func chartRepository(credentials *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		if r.Header.Get("Authorization") != "" {
			credentials.Add(1)
		}
		if r.URL.Path == "/index.yaml" {
			fmt.Fprint(w, "entries: {shop: [{version: 1.0.0, urls: [shop.tgz]}]}")
			return
		}
		compressed := gzip.NewWriter(w)
		archive := tar.NewWriter(compressed)
		Expect(errors.Join(archive.AddFS(fstest.MapFS{
			"shop/Chart.yaml":              {Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}\n")},
			"shop/templates/settings.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: {{ .Values.tier }} }}\n")},
		}), archive.Close(), compressed.Close())).To(Succeed())
	}
}

// These specs share their restarts. The last one leaves the server with the suite's own flags.
var _ = Describe("Remedies across restarts", Ordered, ContinueOnFailure, func() {
	var altered bool
	restart := func(flags ...string) {
		GinkgoHelper()
		altered = len(flags) > 0
		Expect(box.Restart(ctx, flags...)).To(Succeed())
	}
	AfterAll(func() {
		if altered {
			restart()
		}
	})

	It("edits live owners without GitHub, and says why it offers no pull request", func() {
		m := newRepository().underFlux()
		earlier := m.openPull()
		restart("--github-url=", "--github-token-file=", "--github-client-id=", "--github-client-secret-file=", "--github-webhook-secret-file=")
		Eventually(func() string { return earlier.await(v1alpha1.RemedyOpen).Message }).Should(ContainSubstring("no credentials for GitHub"))
		earlier.delete()
		Expect(history(earlier.patch)).To(ContainElement("remedy outcome Closed"))

		c := m.apply(m.setting("colour", "blue"))
		Expect(c.offers()).To(ConsistOf(v1alpha1.RemedyIgnoreRule))
		Expect(c.conflict().Message).To(ContainSubstring("no credentials for GitHub"))
		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyOpen)
		m.sync(m.owner)
		c.await(v1alpha1.RemedyActive)
		c.delete()
		Expect(field(m.owner, "/spec/ignore")).To(BeEmpty())
	})

	Context("with GitHub", func() {
		var charts *httptest.Server
		var credentials atomic.Int32
		BeforeAll(func() {
			charts = httptest.NewServer(chartRepository(&credentials))
			DeferCleanup(charts.Close)
			restart("--chart-host="+charts.Listener.Addr().String(), "--cleanup-timeout=1ms")
		})

		It("downloads a chart from a configured host, and sends it no credentials", func() {
			m := newRepository().underArgo()
			m.useSources(fmt.Sprintf(`[{"repoURL":%q,"chart":"shop","targetRevision":"1.0.0","helm":{"valueFiles":["$values/values.yaml"]}},{"repoURL":%q,"targetRevision":"main","ref":"values"}]`,
				charts.URL, box.GitHub.CloneURL(m.repository)), "1.0.0", m.commit("values.yaml", "tier: small\n"))
			m.openPull()
			Expect(m.file(m.pulls()[0].Head, "values.yaml")).To(Equal("tier: large\n"))
			Expect(credentials.Load()).To(BeZero())
		})

		It("does not keep a deleted patch for good while GitHub is down", func() {
			m := newRepository()
			m.commit("app/sync.yaml", m.kustomization("app", "app")) // As after Flux's bootstrap, the owner applies itself.
			c := m.underFlux().ignore("size")
			m.merge(1, github.Squash)
			m.sync(m.owner, m.owner)
			c.await(v1alpha1.RemedyActive)
			box.GitHub.Fail(m.repository, http.StatusBadGateway, -1)
			c.delete()
			Expect(history(c.patch)).To(ContainElement("remedy outcome RuleLeft"))
		})

		It("opens a pull request once, however often the server is killed or an answer is lost", func() {
			m := newRepository().underFlux()
			c := m.apply(m.setting("size", "large"))
			opening := "POST .*/" + m.repository + "/pulls"
			box.GitHub.Fail(opening, http.StatusBadGateway, -1)
			c.choose(v1alpha1.ActionPullRequest)
			Eventually(c.gitOps).Should(HaveField("Preparing", And(Not(BeNil()), HaveField("Message", ContainSubstring("502")))))
			pushed := box.GitHub.Branches(m.repository)
			Expect(pushed).To(HaveLen(2))

			restart()
			box.GitHub.Recover()
			box.GitHub.LoseAnswer(opening)
			c.await(v1alpha1.RemedyOpen)
			Expect(m.pulls()).To(HaveLen(1))
			Expect(box.GitHub.Branches(m.repository)).To(Equal(pushed))
		})
	})
})
