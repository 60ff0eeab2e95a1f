package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

var _ = Describe("A strategic merge", func() {
	It("is held, proposed to Git, handed over and reverted there, item by item", func() {
		const file, containers = "app/web.yaml", "/spec/template/spec/containers"
		m := newRepository(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Targets[0].Paths = []string{containers + "/[name=proxy]", containers + "/*/env"}
		})
		manifest := func(proxy, variable string) string {
			return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
%s        - name: app
          image: app
          env:
            - name: MODE
              value: fast
%s`, m.name, proxy, variable)
		}
		before := manifest("        - name: proxy\n          image: proxy\n", "")
		m.commit(file, before)
		change := func(items string) v1alpha1.ProposedPatch {
			return v1alpha1.ProposedPatch{Namespace: m.name, PatchSpec: v1alpha1.PatchSpec{
				TargetRef: v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, StrategicMerge: raw(`{"spec":{"template":{"spec":{"containers":[%s]}}}}`, items),
			}}
		}
		m.underFlux()
		Expect(awaitPhase(submit(m.draft(change(`{"name":"app","$patch":"delete"}`)), v1alpha1.PhaseRefused), v1alpha1.PhaseRefused).Message).To(ContainSubstring("change " + containers + "/[name=app] of"))

		p := m.propose(change(`{"name":"proxy","$patch":"delete"},{"name":"app","env":[{"name":"LEVEL","value":"debug"}]}`))
		Eventually(func() []v1alpha1.Action { return reread(p).Status.Review.Actions }).Should(ContainElement(v1alpha1.ActionKeep), card(p))
		click("approver1", p, "approve-and-keep")
		c, web := contest{p, patchOf(p)}, kinds.Object(before)
		c.await(v1alpha1.RemedyOpen)
		live := func() []string {
			return []string{field(web, containers+"/0/name"), field(web, containers+"/1/name"), field(web, containers+"/[name=app]/env/1/name")}
		}
		m.sync(m.owner)
		Expect(live()).To(Equal([]string{`"app"`, "", `"LEVEL"`}))

		Expect(m.file(m.merge(1, github.Squash), file)).To(Equal(manifest("", "            - name: LEVEL\n              value: debug\n")))
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)

		c.undoInGit()
		Eventually(c.hold).Should(HaveField("State", v1alpha1.HoldActive))
		m.sync(m.owner)
		Expect(live()).To(Equal([]string{`"proxy"`, `"app"`, ""}))
		Expect(m.file(m.merge(2, github.Squash), file)).To(Equal(before))
	})

	It("of a custom resource gets its list keys at admission, and from nobody else", func() {
		s := newScene()
		forged := []v1alpha1.ListKeys{{Path: "/metadata/finalizers", Type: v1alpha1.ListAtomic}}
		stamped := []v1alpha1.ListKeys{{Path: "/metadata/finalizers", Type: v1alpha1.ListSet}}
		spec := v1alpha1.PatchSpec{
			TargetRef:      v1alpha1.TargetRef{APIVersion: "kustomize.toolkit.fluxcd.io/v1", Kind: "Kustomization", Name: "app"},
			StrategicMerge: raw(`{"metadata":{"finalizers":["example.com/a"]}}`), ListKeys: forged,
		}
		p, written := s.propose(v1alpha1.ProposedPatch{Namespace: s.name, PatchSpec: spec}), &v1alpha1.ObjectPatch{ObjectMeta: s.meta("written"), Spec: spec}
		Expect(admin.Create(ctx, written)).To(Succeed())
		Expect(admin.Patch(ctx, written, merge(`{"spec":{"listKeys":null}}`))).To(Succeed())
		Expect([][]v1alpha1.ListKeys{p.Spec.Patches[0].ListKeys, written.Spec.ListKeys}).To(HaveEach(stamped))
		Expect(written.Generation).To(BeEquivalentTo(1))

		spec.TargetRef.Kind = "Missing"
		Expect(admin.Create(ctx, &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "missing"}, Spec: spec})).To(MatchError(ContainSubstring("schema has no kind Missing")))
	})
})
