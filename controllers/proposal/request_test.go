package proposal

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

func TestWhichPatchesNeedARequest(t *testing.T) {
	byHand := func(object *v1alpha1.ObjectPatch) {
		object.Annotations = map[string]string{v1alpha1.AnnotationAuthor: "{}"}
	}
	deleted := func(object *v1alpha1.ObjectPatch) { object.DeletionTimestamp = new(metav1.NewTime(noon)) }
	requested := func(denial string) func(*v1alpha1.ObjectPatch) {
		return func(object *v1alpha1.ObjectPatch) { object.Status.Request = &v1alpha1.ApprovalRequest{Denial: denial} }
	}
	const pending = v1alpha1.StatePending
	for name, c := range map[string]struct {
		patch v1alpha1.Patch
		want  bool
	}{
		"written by hand":          {patchIn(pending, "AwaitingApproval", byHand), true},
		"made from a Proposal":     {patchIn(pending, "AwaitingApproval"), false},
		"edited and not judged":    {patchIn(pending, "AwaitingApproval", byHand, edited), false},
		"being deleted":            {patchIn(pending, "AwaitingApproval", byHand, deleted), false},
		"lapsed, its request open": {patchIn(pending, "NotApproved", byHand, requested("")), true},
		"denied":                   {patchIn(pending, "NotApproved", byHand, requested("No.")), false},
	} {
		NewWithT(t).Expect(needsRequester(c.patch)).To(Equal(c.want), name)
	}
}

func TestAPatchLearnsHowItsProposalEnded(t *testing.T) {
	g, object := NewWithT(t), patchIn(v1alpha1.StatePending, "AwaitingApproval")
	p := proposalFor(object, v1alpha1.Proposer{Username: "author"}, "countersign", noon)
	object.Status.Request = &v1alpha1.ApprovalRequest{Proposal: p.Ref()}
	name := "Proposal shop/" + p.Name

	g.Expect(denial(object, p)).To(BeEmpty())
	g.Expect(denial(object, &v1alpha1.Proposal{})).To(Equal(name + " was withdrawn."))
	approvals.SetPhase(p, v1alpha1.PhaseRejected, "Rejected", "Rejected by approver1.")
	g.Expect(denial(object, p)).To(Equal(name + " ended as rejected. Rejected by approver1."))
	edited(object)
	g.Expect(denial(object, p)).To(Equal(name + " was withdrawn."))
}

func TestEachCycleOfAPatchHasOneProposal(t *testing.T) {
	g, object := NewWithT(t), &v1alpha1.ClusterObjectPatch{ObjectMeta: metav1.ObjectMeta{Name: "grow", UID: "patch", Generation: 1}}
	key := func() string {
		return proposalFor(object, v1alpha1.Proposer{}, "countersign", noon).Ref().Key().String()
	}
	first := key()
	g.Expect(first).To(MatchRegexp(`^countersign/grow-[0-9a-f]{10}-1-0$`))
	g.Expect(key()).To(Equal(first))
	object.Status.Cycle++
	g.Expect(key()).NotTo(Equal(first))
}
