//go:build interop

package interop

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

const (
	rules         = "/spec/ignoreDifferences"
	comparedRules = "/status/sync/comparedTo/ignoreDifferences"
	tierRule      = "[{group: apps, kind: Deployment, jsonPointers: [" + tier + "]}]"
)

// argoRules are the rules that only Argo CD can keep.
func argoRules(t tool) {
	It("keeps two patches under their rules when Git reorders the containers, and one when the other goes", func() {
		s := t.manage(newScene(), "app")
		spec := field(s.owner, "/spec")()
		underRule := func(member string) change {
			c := s.propose(member, repairOnce).approve()
			c.choose(v1.RemedyIgnoreRule)
			c.awaitRule()
			return c
		}
		raised, deleted := underRule(setCPU), underRule(deleteTier)
		s.unrelatedCommit("memory: 64Mi", "memory: 96Mi")
		Expect(s.live(containers + "/[name=app]/resources/requests/memory")()).To(Equal("96Mi"))
		moved := strings.Replace(appContainer, "64Mi", "96Mi", 1)
		s.unrelatedCommit(moved+proxyContainer, proxyContainer+moved)
		Expect([]string{s.live(cpu)(), s.live(proxyCPU)(), s.live(tier)()}).To(Equal([]string{"750m", "10m", ""}))
		Expect(s.live(containers+"/0/name")()).To(Equal("app"), "the new order waits for the rule to go")
		Eventually(raised.card).Should(ContainSubstring("keep the live order"))
		raised.expectUndisturbed()

		raised.delete()
		Eventually(s.live(cpu)).Should(Equal("100m"))
		Eventually(s.live(containers + "/0/name")).Should(Equal("proxy"))
		deleted.expectUndisturbed()
		deleted.delete()
		deleted.awaitGone()
		Expect(field(s.owner, "/spec")()).To(Equal(spec))
	})

	It("applies Git's changes to the rest of a list that has a field under a rule", func() {
		const env = containers + "/[name=app]/env"
		const variables = "          env:\n            - {name: LEVEL, value: info}\n            - {name: REGION, value: north}\n"
		manifest := strings.NewReplacer("image: app:1\n", "image: app:1\n"+variables, "  namespace: SCENE\n", "").Replace(webManifest)
		s := t.manage(newScene(files{webFile: manifest}), "app")
		c := s.propose(`jsonPatch: [{op: replace, path: /spec/template/spec/containers/0/env/@/value, selector: 'item.name == "LEVEL"', value: debug}]`, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		s.unrelatedCommit("value: north}\n", "value: south}\n            - {name: ZONE, value: a}\n", proxyContainer, proxyContainer+"        - {name: logs, image: \"logs:1\"}\n")
		Expect(s.live(env)()).To(MatchJSON(`[{"name":"LEVEL","value":"debug"},{"name":"REGION","value":"south"},{"name":"ZONE","value":"a"}]`))
		Expect(s.live(containers + "/[name=logs]/image")()).To(Equal("logs:1"))
		s.unrelatedCommit("            - {name: REGION, value: south}\n", "")
		Expect(s.live(env)()).To(MatchJSON(`[{"name":"LEVEL","value":"debug"},{"name":"ZONE","value":"a"}]`))
		s.unrelatedCommit("            - {name: LEVEL, value: info}\n", "")
		Expect(s.live(env)()).To(MatchJSON(`[{"name":"ZONE","value":"a"}]`))
	})

	It("keeps a container's deleted field away under a rule", func() {
		s := t.manage(newScene(files{webFile: strings.Replace(webManifest, "image: app:1\n", "image: app:1\n          workingDir: /srv\n", 1)}), "app")
		c := s.propose(`jsonPatch: [{op: remove, path: /spec/template/spec/containers/@/workingDir, selector: 'item.name == "app"'}]`, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		s.unrelatedCommit("memory: 64Mi", "memory: 96Mi")
		Expect(s.live(containers + "/[name=app]")()).To(And(ContainSubstring("96Mi"), Not(ContainSubstring("workingDir"))))
		c.expectUndisturbed()
	})

	It("removes a container that has a field under a rule", func() {
		s := t.manage(newScene(), "app")
		c := s.propose(setCPU, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		s.unrelatedCommit(appContainer, "")
		Expect(s.live(containers + "/[name=app]")()).To(BeEmpty())
	})
}

func argoForeignRules() {
	It("reverts at the next unrelated commit under a rule without the sync option", func() {
		s := argo.manage(newScene(), "app", rules, tierRule)
		c := s.propose(setTier)
		Expect(c.preview().Message).To(ContainSubstring("unrelated commit"))
		c.approve().awaitReady(v1.ReasonApplied)
		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal("bronze"))
	})

	It("asks again before it wakes a rule, and leaves that rule when its own goes", func() {
		s := argo.manage(newScene(), "app", rules, "[{kind: Service, jsonPointers: [/spec/clusterIP]}]")
		spec := field(s.owner, "/spec")()
		c := s.propose(setTier, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		c.await("to ask again", func(p state) any { return p.gitOps().Confirm }, ContainElement(ContainSubstring("Service: /spec/clusterIP")))
		Expect(field(s.owner, "/spec")()).To(Equal(spec))
		Eventually(c.card).Should(ContainSubstring("/spec/clusterIP"))
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		c.delete()
		c.awaitGone()
		Expect(field(s.owner, "/spec")()).To(Equal(spec))
	})

	It("gets no rule inside a custom resource's list, which would keep Git's other changes out", func() {
		const pool = "apiVersion: SCENE.example.com/v1\nkind: Pool\nmetadata: {name: batch, namespace: SCENE}\nspec: {zone: north, sizes: [{name: a, max: 1}, {name: b, max: 2}]}\n"
		s := argo.manage(newScene(files{"app/crd.yaml": poolCRD, "app/pool.yaml": pool}), "app")
		Eventually(field(s.owner, "/status/sync/status")).Should(Equal("Synced"))
		c := s.propose(`targetRef: {apiVersion: SCENE.example.com/v1, kind: Pool, name: batch}`,
			`jsonPatch: [{op: replace, path: /spec/sizes/@/max, selector: 'item.name == "a"', value: 7}]`).approve()
		c.awaitConflict(metav1.ConditionTrue, "list of a custom resource")
		Expect(c.state().gitOps().Offers).To(And(ContainElement(v1.RemedyPullRequest), Not(ContainElement(v1.RemedyIgnoreRule))))

		c.awaitReady(v1.ReasonDrifted)
		mergePatch(s.owner, `{"spec":{"ignoreDifferences":[{"group":"*","kind":"Pool","jsonPointers":["/spec/sizes/0/max"]}],"syncPolicy":{"syncOptions":["RespectIgnoreDifferences=true"]}}}`)
		Eventually(field(s.owner, comparedRules)).ShouldNot(BeEmpty())
		Eventually(field(s.owner, "/operation")).Should(BeEmpty())
		c.applyAgain()
		s.edit("app/pool.yaml", "max: 2", "max: 3", "north", "south")
		Eventually(field(s.object(pool), "/spec/zone")).Should(Equal("south"))
		Expect(field(s.object(pool), "/spec/sizes/[name=b]/max")()).To(Equal("2"))
	})
}

const poolCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.SCENE.example.com, labels: {team: capacity}}
spec:
  group: SCENE.example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
