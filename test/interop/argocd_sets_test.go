//go:build interop

package interop

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/test/standins/github"
)

const (
	applicationSet = `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: SCENE, namespace: argocd}, spec: {
goTemplate: true, goTemplateOptions: [missingkey=error], syncPolicy: {preserveResourcesOnDeletion: true},
generators: [{list: {elements: [{folder: app}, {folder: other}]}}], template: {metadata: {name: "SCENE-{{ .folder | lower }}"}}}}`
	templatePatch = "/spec/templatePatch"
)

// applicationSet returns a set that is yet to be created. Its children are the scene's owner and a sibling.
func (s *scene) applicationSet() (set, sibling *unstructured.Unstructured) {
	GinkgoHelper()
	s.commit(files{"other/settings.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n"})
	s.owner, sibling = argo.owner(s, s.name+"-app", "app"), argo.owner(s, s.name+"-other", "other")
	deleteLater(s.owner)
	deleteLater(sibling)
	return s.object(applicationSet, "/spec/template/spec", fieldpath.Lookup(argo.owner(s, s.name, "'{{ .folder }}'").Object, "/spec")), sibling
}

func manageFromSet(s *scene) {
	GinkgoHelper()
	set, _ := s.applicationSet()
	create(set)
	argo.awaitFirstSync(s)
}

func argoSets() {
	var s *scene
	var set, sibling *unstructured.Unstructured
	BeforeEach(func() {
		s = newScene()
		set, sibling = s.applicationSet()
	})

	It("changes one child", func() {
		create(set)
		argo.awaitFirstSync(s)
		Eventually(field(sibling, "/spec")).ShouldNot(BeEmpty())
		setSpec, childSpec, siblingSpec := field(set, "/spec")(), field(s.owner, "/spec")(), field(sibling, "/spec")()

		c := s.propose(setCPU, repairOnce)
		Expect(c.preview().Chain).To(ConsistOf("Argo CD ApplicationSet argocd/" + s.name))
		c.approve().choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		s.unrelatedCommit()
		Expect(s.live(cpu)()).To(Equal("750m"))
		Expect(field(sibling, "/spec")()).To(Equal(siblingSpec))

		c.delete()
		c.awaitGone()
		Expect(field(set, "/spec")()).To(Equal(setSpec))
		Eventually(field(s.owner, "/spec")).Should(Equal(childSpec))
	})

	It("keeps no rule for a child that it has stopped generating", func() {
		create(set)
		argo.awaitFirstSync(s)
		c := s.propose(setTier, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		mergePatch(set, `{"spec":{"generators":[{"list":{"elements":[{"folder":"other"}]}}]}}`)
		c.awaitRemedy(v1.RemedyClosed)
		Expect(field(set, templatePatch)()).NotTo(BeEmpty())

		c.delete()
		c.awaitGone()
		Expect(field(set, templatePatch)()).To(BeEmpty())
	})

	It("takes a rule by pull request where it lives in Git, and loses it the same way", func() {
		s.commit(files{ownerFile: asYAML(set)})
		deleteLater(set)
		root := create(argo.owner(s, s.name+"-root", "owners"))
		argo.awaitFirstSync(s)
		Eventually(field(root, "/status/sync/status")).Should(Equal("Synced"))
		c := s.propose(setTier, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		s.merge(github.Squash)
		c.awaitRule()
		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal("gold"))
		Expect(field(sibling, rules)()).To(BeEmpty())

		c.delete()
		s.merge(github.Squash)
		Expect(s.file(ownerFile)).To(Equal(asYAML(set)))
		Eventually(s.live(tier)).Should(Equal("bronze"))
	})
}
