package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/oidc"
)

var _ = Describe("An undo is never lost", func() {
	It("says on the card and in the inbox that it could not be made", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		click("approver1", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(admin.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, merge(`{"immutable":true}`))).To(Succeed())
		click("approver1", p, "revert")

		patch := patchOf(p)
		awaitReason(patch, v1alpha1.ReasonUndoIncomplete)
		DeferCleanup(func() { Expect(admin.Delete(ctx, patch)).To(Succeed()) })
		Eventually(card(p)).Should(And(ContainSubstring("Undo incomplete"), ContainSubstring("immutable"), Not(ContainSubstring("Restored"))))
		Eventually(func(g Gomega) {
			inbox, err := oidc.NewBrowser().SignIn(ctx, box.URL+"/", "approver1")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(inbox.Text()).To(MatchRegexp(`(?s)Not undone, although that is due.*` + s.name + `/settings`))
		}).Should(Succeed())
	})
})

func mayDelete(spec *v1alpha1.ApprovalPolicySpec) {
	for i := range spec.Targets {
		spec.Targets[i].Verbs = []v1alpha1.Verb{v1alpha1.VerbPatch, v1alpha1.VerbCreate, v1alpha1.VerbDelete}
	}
}

// awaitDeletion returns the message of a created object's state.
func awaitDeletion(p *v1alpha1.Proposal, change int, state v1alpha1.DeletionState) string {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		object := reread(p).Status.CreatedObjects[change-1]
		g.Expect(object.State).To(Equal(state), object.Message)
	}).Should(Succeed())
	return p.Status.CreatedObjects[change-1].Message
}

var _ = Describe("The undo of a Proposal", func() {
	const extra = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":"extra"}}`

	It("takes its patches back at once, deletes its objects at quorum, and leaves a Namespace to a vote of its own", func() {
		s := newScene(quorumOfTwo, mayDelete)
		repository := s.reviewOnGitHub()
		p := s.draft(s.setting("size", "large"), s.setting("colour", "blue"))
		p.Spec.Objects = append(p.Spec.Objects, *raw(extra, s.name), *raw(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"%s-new"}}`, s.name))
		submit(p, v1alpha1.PhaseAwaitingApproval)
		repository.awaitStatus("0 of 2 approvals")
		repository.review("approver2", github.Approved)
		click("approver1", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
		object, namespace := &corev1.ConfigMap{ObjectMeta: s.meta("extra")}, &corev1.Namespace{}
		namespace.Name = s.name + "-new"
		Expect(admin.Patch(ctx, object, merge(`{"metadata":{"finalizers":["example.com/keep"]}}`))).To(Succeed())
		repository.awaitComment("/countersign revert-all")

		Expect(click("outsider", p, "revert-all")).NotTo(ContainSubstring("undo counts"))
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))
		Expect(click("approver1", p, "revert-all")).To(containAll("3 of 4 changes", "is undoing the change", "needs 1 more", "everything in it"))
		Eventually(s.values).Should(Equal(map[string]string{"size": "small", "colour": "red"}))
		Expect(click("approver1", p, "revert-all")).To(ContainSubstring("needs 1 more"))
		Expect(reread(object).DeletionTimestamp).To(BeNil())

		repository.comment("approver2", "/countersign revert-all")
		Expect(awaitDeletion(p, 1, v1alpha1.DeletionUnderWay)).To(ContainSubstring("example.com/keep"))
		Eventually(card(p)).Should(And(ContainSubstring("still exists"), Not(ContainSubstring("has been deleted"))))
		Expect(admin.Patch(ctx, object, merge(`{"metadata":{"finalizers":null}}`))).To(Succeed())
		awaitDeletion(p, 1, v1alpha1.DeletionDone)
		Expect(admin.Get(ctx, client.ObjectKeyFromObject(object), object)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		repository.awaitComment("It has been deleted")
		Expect(history(p)).To(ContainElements("undo intent", "undo outcome Deleting", "undo outcome Deleted"))
		Expect(reread(namespace).DeletionTimestamp).To(BeNil())

		Expect(decideOnPage("approver1", p, "Delete-2", nil)).To(ContainSubstring("needs 1 more"))
		repository.comment("approver2", "/countersign delete 2")
		Expect(awaitDeletion(p, 2, v1alpha1.DeletionRefused)).To(containAll("has no right", `cannot delete resource "namespaces"`))
	})

	It("reverts a merged patch by pull request, and leaves an object that Git declares", func() {
		m := newRepository(mayDelete).underArgo()
		p := m.draft(m.setting("size", "large"))
		p.Spec.Objects = append(p.Spec.Objects, *raw(extra, m.name))
		approve(submit(p, v1alpha1.PhaseAwaitingApproval))
		awaitPhase(p, v1alpha1.PhaseApplied)
		c := contest{p, patchOf(p)}
		c.choose(v1alpha1.ActionPullRequest)
		m.merge(c.await(v1alpha1.RemedyOpen).PullRequest.Number, github.Squash)
		m.hint()
		c.await(v1alpha1.RemedyMerged)

		Expect(click("approver1", p, "revert-all")).To(containAll("1 of 2 changes", "Remove it from Git"))
		Eventually(m.pulls).Should(ContainElement(And(HaveField("Number", 2), HaveField("Diff", ContainSubstring("+  size: small")))))
		Expect(reread(p).Status.CreatedObjects).To(ConsistOf(And(HaveField("MergedIn", HaveSuffix("/1")), HaveField("Order", BeNil()))))
	})

	It("deletes nothing without the verb delete, and never a namesake", func() {
		s := newScene()
		p := s.draft()
		p.Spec.Objects = append(p.Spec.Objects, *raw(extra, s.name))
		approve(submit(p, v1alpha1.PhaseAwaitingApproval))
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(click("approver1", p, "delete-1")).To(ContainSubstring("Add the verb delete"))

		object := reread(&corev1.ConfigMap{ObjectMeta: s.meta("extra")})
		Expect(admin.Delete(ctx, object)).To(Succeed())
		object.UID, object.ResourceVersion = "", "" // As from a backup, with Countersign's annotation.
		Expect(admin.Create(ctx, object)).To(Succeed())
		s.editPolicy(mayDelete)
		Expect(click("approver1", p, "delete-1")).To(ContainSubstring("will delete it"))
		Expect(awaitDeletion(p, 1, v1alpha1.DeletionNeedless)).To(ContainSubstring("Another object has taken its name"))
		Expect(reread(object).DeletionTimestamp).To(BeNil())
	})
})
