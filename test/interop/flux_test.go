//go:build interop

package interop

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
)

func startFlux() {
	env := []string{"KUBECONFIG=" + box.Kubeconfig, "RUNTIME_NAMESPACE=flux-system"}
	storage, health := freePort(), freePort()
	program{name: "source-controller", port: storage, env: env, args: []string{
		"source-controller", "--metrics-addr=0", "--health-addr=" + address(freePort()), "--max-retry-delay=5s",
		"--storage-path=" + GinkgoT().TempDir(), "--storage-addr=" + address(storage), "--storage-adv-addr=" + address(storage),
	}}.run()
	program{name: "kustomize-controller", port: health, env: env, args: []string{
		"kustomize-controller", "--metrics-addr=0", "--health-addr=" + address(health), "--no-remote-bases",
	}}.run()
}

var flux = tool{
	manager:       "kustomize-controller",
	revision:      "/status/lastAppliedRevision",
	onCommitsOnly: []string{"/spec/interval", "1h"},
	owner: func(s *scene, name, folder string, pairs ...string) *unstructured.Unstructured {
		create(s.object(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: SCENE},
spec: {url: "REPOSITORY", ref: {branch: main}, interval: 2s, timeout: 60s}}`, "/metadata/name", name))
		// The variable turns substitution on, which the dollar sign and backslash in a rule have to get through.
		return s.object(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: SCENE},
spec: {sourceRef: {kind: GitRepository}, prune: false, interval: 3s, timeout: 30s, postBuild: {substitute: {region: north}}}}`,
			append([]string{"/metadata/name", name, "/spec/sourceRef/name", name, "/spec/path", "./" + folder}, pairs...)...)
	},
}

var _ = Describe("Flux", Label("flux"), Ordered, ContinueOnFailure, func() {
	BeforeAll(startFlux)

	scenarios(flux)
	keepsMany(flux, "/spec/interval", "15s")

	It("stays under a hold until it has fetched a newer value", Label("keep"), func() {
		s := flux.manage(newScene(), "app")
		c, w := held(flux, s)
		source := s.object("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: SCENE, namespace: SCENE}}")
		mergePatch(source, `{"spec":{"interval":"1h"}}`)
		Eventually(field(source, "/status/observedGeneration")).Should(Equal("2"))
		s.edit(webFile, "cpu: 100m", "cpu: 500m")
		c.awaitReady(v1.ReasonSourceChanged)
		w.awaitHealing(flux, 3, "web")

		mergePatch(source, `{"spec":{"interval":"2s"}}`)
		c.awaitHold(v1.HoldEnded)
		Expect(w.rollouts("web")).To(HaveExactElements("750m", "500m"))
	})

	It("reverts once it is resumed", func() {
		s := flux.manage(newScene(), "app")
		mergePatch(s.owner, `{"spec":{"suspend":true}}`)
		c := s.propose(setTier).approve()
		c.awaitConflict(metav1.ConditionTrue, "suspended")
		c.awaitReady(v1.ReasonApplied)
		mergePatch(s.owner, `{"spec":{"suspend":false}}`)
		c.awaitReady(v1.ReasonDrifted)
	})

	It("keeps a rule to one core object with a dot in its name, even while it is unhealthy", func() {
		settings := func(name string) string {
			return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", namespace: SCENE}\ndata: {level: info}\n"
		}
		s := newScene(files{"app/dot.yaml": settings("web.v1"), "app/dash.yaml": settings("web-v1")})
		flux.manageFromGit(s)
		mergePatch(s.owner, s.expand(`{"spec":{"healthChecks":[{"apiVersion":"v1","kind":"ConfigMap","namespace":"SCENE","name":"absent"}]}}`))
		c := s.propose(`targetRef: {apiVersion: v1, kind: ConfigMap, name: web.v1}`, `patch: {data: {level: debug}}`, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		s.merge(github.Squash)
		c.awaitRule()
		dot, dash := s.object(settings("web.v1")), s.object(settings("web-v1"))
		mergePatch(dash, `{"data":{"level":"debug"}}`)
		Eventually(field(dash, "/data/level")).Should(Equal("info"))
		Expect(field(dot, "/data/level")()).To(Equal("debug"))
	})

	It("takes a rule by pull request where it applies itself, as after a bootstrap", func() {
		const ownFile = "app/sync.yaml"
		s := newScene()
		s.owner = flux.owner(s, s.name, "app")
		s.commit(files{ownFile: asYAML(s.owner)})
		create(s.owner)
		flux.awaitFirstSync(s)
		c := s.propose(setTier, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		s.merge(github.Squash)
		c.awaitRule()
		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal("gold"))

		c.delete()
		s.merge(github.Squash)
		Expect(s.file(ownFile)).To(Equal(asYAML(s.owner)))
		Eventually(s.live(tier)).Should(Equal("bronze"))
	})

	It("goes on applying when Git drops a field that is under a rule", func() {
		s := flux.manage(newScene(), "app")
		c := s.propose(setTier, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		s.unrelatedCommit()
		s.unrelatedCommit(tierLine, "")
		Expect(s.live(tier)()).To(Equal("gold"))
	})

	It("gets no rule by index, which would move the value to another container", func() {
		s := flux.manage(newScene(), "app")
		c := s.propose(setCPU).approve()
		c.awaitConflict(metav1.ConditionTrue, "by index")
		Expect(c.state().gitOps().Offers).To(And(ContainElement(v1.RemedyPullRequest), Not(ContainElement(v1.RemedyIgnoreRule))))

		ruleByHand(s, c, containers+"/0/resources/requests/cpu")
		s.unrelatedCommit(appContainer+proxyContainer, proxyContainer+appContainer)
		Expect(s.live(proxyCPU)()).To(Equal("750m"))
	})

	It("gets no rule for a deleted label, which would come back empty", func() {
		s := flux.manage(newScene(), "app")
		c := s.propose(deleteTier).approve()
		c.awaitConflict(metav1.ConditionTrue, "empty value")
		Expect(c.state().gitOps().Offers).To(And(ContainElement(v1.RemedyPullRequest), Not(ContainElement(v1.RemedyIgnoreRule))))

		ruleByHand(s, c, tier)
		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal(`""`))
	})
})

// ruleByHand writes a rule that Countersign does not offer, and applies the reverted patch again under it.
func ruleByHand(s *scene, c change, pointer string) {
	GinkgoHelper()
	c.awaitReady(v1.ReasonDrifted)
	mergePatch(s.owner, `{"spec":{"ignore":[{"paths":["`+pointer+`"]}]}}`)
	Eventually(field(s.owner, "/status/observedGeneration")).Should(Equal(field(s.owner, "/metadata/generation")()))
	c.applyAgain()
}
