package view_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func TestATeamsHeadlineSpeaksOfItsOwnChanges(t *testing.T) {
	own := view.Of(states.RightSizing().Proposal).Only(func(part v1.PartStatus) bool { return part.Change <= 3 })
	NewWithT(t).Expect(own.Headline.Detail).To(Equal("Waiting for approval: 3 of 3 changes."))
}

func TestADryRunBlamesAGitOpsToolOnlyIfThereIsOne(t *testing.T) {
	g, p := NewWithT(t), states.RightSizing().Proposal
	p.Status.Parts, p.Status.Changes = nil, nil // An Inquiry's answer has neither.
	g.Expect(view.Of(p).Headline.Next.Words).To(ContainSubstring("does not last"))
	for i := range p.Status.Preview {
		p.Status.Preview[i].GitOps = &v1.Ownership{Conflict: metav1.ConditionFalse}
	}
	g.Expect(view.Of(p).Headline.Next.Words).To(Equal("Read the changes, and approve or reject them."))
}
