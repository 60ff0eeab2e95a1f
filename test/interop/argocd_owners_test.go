//go:build interop

package interop

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

const project = `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: SCENE, namespace: argocd},
spec: {sourceRepos: ["*"], sourceNamespaces: [SCENE], destinations: [{server: "*", namespace: "*"}]}}`

var chart = files{
	"chart/Chart.yaml":         "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
	"chart/values.yaml":        "front:\n  cpu: 50m\n",
	"chart/templates/web.yaml": strings.Replace(webManifest, "cpu: 100m", "cpu: {{ .Values.front.cpu }}", 1),
	"values/prod.yaml":         "front:\n  cpu: 100m # measured\n",
}

func revertedBy(name string) OmegaMatcher {
	return And(HaveField("Conflict", metav1.ConditionTrue), HaveField("Owner.Name", name))
}

func argoOwners() {
	It("is found for a CRD and a ClusterRole, and not for a copy", func() {
		const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'SCENE:reader', labels: {team: capacity}}}\n"
		s := argo.manage(newScene(files{"app/crd.yaml": poolCRD, "app/role.yaml": role}), "app")
		Eventually(field(s.owner, "/status/sync/status")).Should(Equal("Synced"))
		for _, object := range []string{"crd/pools.SCENE.example.com", "clusterrole/SCENE:reader"} {
			Expect(s.why(s.expand(object), "/metadata/labels/team")).To(revertedBy(s.name))
		}
		create(s.object(webManifest, "/metadata/name", "copy", standin.TrackingID, s.live(standin.TrackingID)()))
		s.unrelatedCommit()
		Expect(s.why("deploy/copy", tier).Owner).To(BeNil())
	})

	It("is found in any namespace", func() {
		s := newScene()
		create(s.object(project))
		argo.manage(s, "app", "/metadata/namespace", "SCENE", "/spec/project", "SCENE")
		Expect(s.why("deploy/web", tier)).To(And(revertedBy(s.name), HaveField("Owner.Namespace", s.name)))
	})

	It("holds our write during a deny window", func() {
		s := newScene()
		windows := create(s.object(project))
		argo.manage(s, "app", "/spec/project", "SCENE")
		mergePatch(windows, `{"spec":{"syncWindows":[{"kind":"deny","schedule":"0 * * * *","duration":"2h","applications":["scene-*"]}]}}`)
		c := s.propose(`patch: {metadata: {labels: {added: here}}}`)
		Expect(c.preview().Windows).To(ConsistOf(HavePrefix("deny")))
		c.approve().awaitReady(v1.ReasonWindowClosed)
		Expect(s.live("/metadata/labels/added")()).To(BeEmpty())
		mergePatch(windows, `{"spec":{"syncWindows":null}}`)
		c.awaitReady(v1.ReasonApplied)
	})

	It("removes an added field under Replace=true, unless a rule covers it", func() {
		s := argo.manage(newScene(), "app", "/spec/syncPolicy/syncOptions", "[Replace=true]")
		c := s.propose(`patch: {metadata: {labels: {added: here}}}`)
		Expect(c.preview().Conflict).To(Equal(metav1.ConditionTrue))
		c.approve().awaitReady(v1.ReasonApplied)
		s.unrelatedCommit()
		Expect(s.live("/metadata/labels/added")()).To(BeEmpty())

		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		s.unrelatedCommit()
		Expect(s.live("/metadata/labels/added")()).To(Equal("here"))
	})

	It("renders a Helm value from a second source to the approved value", func() {
		several := argoWith("/spec/source", "", "/spec/sources", `[
{repoURL: "REPOSITORY", targetRevision: main, path: chart, helm: {valueFiles: [$values/values/prod.yaml]}},
{repoURL: "REPOSITORY", targetRevision: main, ref: values}]`)
		several.revision = "/status/sync/revisions/0"
		s := several.manage(newScene(chart), "chart")
		c := s.propose(setCPU).approve()
		c.choose(v1.RemedyPullRequest)
		s.merge(github.Squash)
		Expect(s.file("values/prod.yaml")).To(Equal("front:\n  cpu: 750m # measured\n"))
		c.awaitReady(v1.ReasonHandedOver)
		Eventually(field(s.owner, "/status/sync/status")).Should(Equal("Synced"))
		Expect(s.live(cpu)()).To(Equal("750m"))
	})

	DescribeTable("is found under the tracking settings",
		func(settings, mark string) {
			mergePatch(argoSettings, `{"data":{`+settings+`}}`)
			DeferCleanup(mergePatch, argoSettings, `{"data":null}`)
			s := argo.manage(newScene(), "app")
			Eventually(s.live(mark)).ShouldNot(BeEmpty())
			Expect(s.why("deploy/web", tier)).To(revertedBy(s.name))
		},
		Entry("label", `"application.resourceTrackingMethod":"label"`, "/metadata/labels/app.kubernetes.io~1instance"),
		Entry("label, with a key of its own", `"application.resourceTrackingMethod":"label","application.instanceLabelKey":"example.com/app"`, "/metadata/labels/example.com~1app"),
		Entry("annotation+label", `"application.resourceTrackingMethod":"annotation+label"`, "/metadata/labels/app.kubernetes.io~1instance"),
		Entry("installation id", `"installationID":"north"`, "/metadata/annotations/argocd.argoproj.io~1installation-id"),
	)
}
