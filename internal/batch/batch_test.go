package batch_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/batch"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

// of returns an independent Proposal with a part in each of the named states, none of which it has seen yet.
func of(named ...string) (whole *v1.Proposal, parts []*v1.Proposal) {
	whole = states.Named("new").Proposal
	whole.Spec.Mode, whole.Spec.Patches = v1.ModeIndependent, nil
	for i, name := range named {
		part := states.Named(strings.TrimSuffix(name, " and failing")).Proposal
		if strings.HasSuffix(name, " and failing") {
			approvals.SetPhase(part, v1.PhasePending, "PreviewFailing", "A webhook does not answer.")
		}
		if part.UID = types.UID(fmt.Sprint("part-", i)); part.Status.Review != nil {
			part.Status.PreviewCount = 1
		}
		whole.Spec.Patches, parts = append(whole.Spec.Patches, part.Spec.Patches[0]), append(parts, part)
	}
	batch.Begin(whole, func(change int) string { return fmt.Sprint("part-", change) })
	return whole, parts
}

func TestTheWholeSaysOnlyWhatItsPartsDo(t *testing.T) {
	for parts, want := range map[string]string{
		"waiting, new":               "Pending: Waiting for approval (1 of 2 changes)",
		"waiting, new and failing":   "AwaitingApproval: Cannot be previewed (1 of 2 changes)",
		"applied, new and failing":   "Pending: Cannot be previewed (1 of 2 changes)",
		"waiting, refused, applied":  "AwaitingApproval: Waiting for approval (1 of 3 changes)",
		"previewed again, applied":   "AwaitingApproval: Being previewed (1 of 2 changes)",
		"approved, rejected":         "Approved: Being applied (1 of 2 changes)",
		"applied, applied":           "Applied: In force",
		"applied, rejected, refused": "PartlyApplied: Partly in force (1 of 3 changes)",
		"applied, failed":            "PartlyApplied: Failed (1 of 2 changes)",
		"applied, reverted":          "Applied: Partly in force (1 of 2 changes)",
		"applied, out of repairs":    "Applied: Put back by Argo CD, out of repairs (1 of 2 changes)",
		"reverted, rejected":         "PartlyApplied: No change is in force",
		"rejected, expired":          "Rejected: No change is in force",
		"refused, refused":           "Refused: Refused",
		"withdrawn, withdrawn":       "Withdrawn: Withdrawn",
	} {
		whole, all := of(strings.Split(parts, ", ")...)
		batch.Gather(whole, all, "")
		NewWithT(t).Expect(fmt.Sprintf("%s: %s", whole.Status.Phase, view.Of(whole).Headline.Words)).To(Equal(want), parts)
		NewWithT(t).Expect(whole.Status.Conditions).To(ConsistOf(HaveField("Type", v1.ConditionReady)))
	}
}

func TestADeletedPartIsNotSaidToBeInForceOrUnmade(t *testing.T) {
	g := NewWithT(t)
	whole, parts := of("waiting", "approved", "applied", "rejected")
	batch.Gather(whole, parts, "")
	for range 2 {
		batch.Gather(whole, make([]*v1.Proposal, 4), "")
		g.Expect(whole.Status.Changes).To(HaveExactElements(HaveField("State", "Withdrawn"), HaveField("State", "Untracked"), HaveField("State", "Untracked"), HaveField("State", "Rejected")))
		g.Expect(whole.Status.Phase).To(Equal(v1.PhasePartlyApplied))
	}
}

func TestAPartHasOneChangeAndFewWords(t *testing.T) {
	g, whole := NewWithT(t), states.Named("waiting with several changes").Proposal
	whole.Spec.Mode, whole.Spec.Title, whole.Spec.Rationale = v1.ModeIndependent, strings.Repeat("é", 1000), strings.Repeat("x", 200<<10)
	g.Expect(batch.Part(whole, 1)).To(And(HaveField("Objects", whole.Spec.Objects), HaveField("Patches", BeEmpty())))
	last := batch.Part(whole, 3)
	g.Expect(last).To(And(HaveField("Objects", []runtime.RawExtension(nil)), HaveField("Patches", whole.Spec.Patches[1:]), HaveField("Proposer", whole.Spec.Proposer)))
	g.Expect(last.Mode).To(BeEmpty())
	g.Expect(last.Title).To(HaveSuffix("(change 3 of 3)"))
	g.Expect(len(last.Title)).To(BeNumerically("<=", 1000))
	g.Expect(len(last.Rationale)).To(BeNumerically("<", 3000))
}

func TestBrokenGlassIsNotPassedOffAsAnApproval(t *testing.T) {
	whole, parts := of("applied", "applied")
	parts[1].Status.Grant.BreakGlass = true
	batch.Gather(whole, parts, "")
	by := parts[0].Status.Grant.ApprovedBy
	NewWithT(t).Expect(whole.Status.Parts).To(HaveExactElements(HaveField("ApprovedBy", by), HaveField("ApprovedBy", by+" (broke glass)")))
}
