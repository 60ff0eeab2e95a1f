package web_test

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

// awaitingConfirmation is a patch whose edit also changes a ConfigMap of another team.
func awaitingConfirmation(ctx context.Context, line string) v1alpha1.Patch {
	GinkgoHelper()
	patch := applied(ctx, "shop")
	theirs := v1alpha1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "agents", Name: "checkout"}
	gitOps := patch.GetStatus().GitOps
	gitOps.Confirm = []string{line, "sha256:consequences"}
	gitOps.Remedy = &v1alpha1.Remedy{
		Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyAwaitingConfirmation, Order: "first", Message: "Nothing has been pushed.",
		Edit: &v1alpha1.GitEdit{
			Consequences: []v1alpha1.Consequence{{Kind: v1alpha1.ConsequenceField, Object: theirs, Path: "/data/limit"}},
			Files:        []string{"apps/shop/values.yaml"}, Diff: "--- a/apps/shop/values.yaml\n+++ b/apps/shop/values.yaml\n@@ -1 +1 @@\n-limit: 100\n+limit: 200 # " + line + "\n",
		},
	}
	Expect(k8s.Status().Update(ctx, patch)).To(Succeed())
	return patch
}

var _ = Describe("A pull request's consequences", func() {
	It("are confirmed by the approvers of every covering policy, who get no other say", func(ctx context.Context) {
		patch := awaitingConfirmation(ctx, "Their limit changes too.")
		ours := visit(ctx, patchPageOf(patch), "approver1")
		Expect(ours.page).To(And(show("Pull request: Awaiting confirmation."), show("Their limit changes too."), show("+limit: 200"), Not(show("Adding the ignore rule accepts"))))
		Expect(ours.submit(ctx, "PullRequest")).To(say(http.StatusOK, "policy other-team needs 1 more"))
		Expect(latest(ctx, patch).GetStatus().RemedyOrder).To(BeNil())

		provider.SetGroups("neighbour", "other-team")
		theirs := visit(ctx, patchPageOf(patch), "neighbour")
		Expect(theirs.page).To(show("Confirm and open pull request"))
		Expect(theirs.page.Form("Revert")).To(BeNil())
		theirs.submit(ctx, "PullRequest")
		order := latest(ctx, patch).GetStatus().RemedyOrder
		Expect(order).To(And(HaveField("Approvers", HaveLen(2)), HaveField("Confirmed", ContainElement("sha256:consequences"))))
		Expect(gate.Grants.VerifyOrder(ctx, patch, order)).To(Succeed())
	})
})
